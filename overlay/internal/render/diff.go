// Package render turns an overlay's changes into pairs of files, for a patch or a viewer.
package render

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/agentfs-go/agentfs/overlay/internal/change"
	"github.com/agentfs-go/agentfs/overlay/internal/host"
	"github.com/agentfs-go/agentfs/overlay/internal/merge"
	"github.com/agentfs-go/agentfs/overlay/internal/patch"
	"github.com/agentfs-go/agentfs/overlay/internal/repo/git"
	"github.com/agentfs-go/agentfs/overlay/internal/view"
	"github.com/agentfs-go/agentfs/policy"
	"golang.org/x/sys/unix"
)

// diffMax is the size of the largest file that a diff includes.
const diffMax = 64 << 20

// File is one file of a diff.
type File struct {
	Path, From, Kind string
	patch.Count
	Change *change.Change // nil unless the diff is against the bases
}

// Omission is a change that a diff leaves out.
type Omission struct{ Path, Why string }

// Emit takes the two sides of one file.
type Emit func(old, now patch.Side) (patch.Count, error)

// Differ finds the two sides of each file in a diff.
type Differ struct {
	// Request says which paths are wanted, and whether the ignored ones are.
	Request change.Request
	// ForAgent leaves out what policy does not let the agent read.
	ForAgent bool
	// Narrow holds the further rules of one caller. It may be nil.
	Narrow *policy.Policy
	Emit   Emit
	// Whole loads even the content of a file that only moves, which a patch does without.
	Whole bool

	Files   []File
	Omitted []Omission

	ctx     context.Context
	view    *view.View
	omitted map[string]bool
}

// A side is a file in some view, under the name that the diff gives it. The zero side is no file.
type side struct {
	path    string
	mode    uint32
	content *change.Content
	// readable is set if the agent may read it.
	readable bool
}

func sideOf(v *view.View, path string, place *view.Place) side {
	if place == nil {
		return side{path: path}
	}
	allow, _ := v.Rights(place)
	content, _ := change.ContentAt(v, place) // a link that has just gone has no target
	return side{path, v.Stat(place).Mode, content, allow&v.Allowed(path, false)&policy.Read != 0}
}

func (df *Differ) omit(path, why string) {
	if !df.omitted[path] && !df.hides(path) {
		df.omitted[path], df.Omitted = true, append(df.Omitted, Omission{path, why})
	}
}

// skipsIgnored leaves an ignored file out, unless it was asked for.
func (df *Differ) skipsIgnored(ignored bool, path, under string) bool {
	if !ignored || !df.Request.HoldsIgnored(path, under) {
		return false
	}
	if under != "" {
		path = under + "/"
	}
	df.omit(path, "ignored")
	return true
}

// Compare gives the differences from another view of the workspace.
func (df *Differ) Compare(ctx context.Context, other, v *view.View, ignorer *change.Ignorer) error {
	df.ctx, df.view, df.omitted = ctx, v, map[string]bool{}
	return change.Compare(other, v, func(path string, old, now *view.Place) error {
		if !df.Request.Paths.Cover(path) {
			return nil
		}
		sameMode := old != nil && now != nil && other.Stat(old).Mode == v.Stat(now).Mode
		if sameMode && change.SameContent(other, old, v, now) {
			return nil
		}
		if ignored, under := ignorer.Match(path, false); df.skipsIgnored(ignored, path, under) {
			return nil
		}
		return df.file(nil, sideOf(other, path, old), sideOf(v, path, now))
	})
}

// Changes gives each change against its base, so that the owner's edits do not show as reverted.
func (df *Differ) Changes(ctx context.Context, set *change.Set) error {
	df.ctx, df.view, df.omitted = ctx, set.Overlay, map[string]bool{}
	for _, c := range set.Listed(set.Diff.Changes) {
		moves := c.Kind == merge.Renamed && c.IsDir()
		var err error
		switch {
		case c.Worktree != nil && !c.Conflict.Exists():
		case !moves && !df.Request.Paths.Want(c.Change) || df.skipsIgnored(c.Ignored, c.Path, c.IgnoredUnder):
		case c.Conflict.Kind == merge.Vanished:
			df.omit(c.Path, c.Conflict.Why)
		case moves:
			err = df.moved(set, c.Source, c.Path)
		case c.IsDir() && c.Kind == merge.Modified:
			df.omit(c.Path, "a patch cannot hold a folder's mode")
		case c.IsDir():
			df.omit(c.Path, "a patch cannot hold an empty folder")
		default:
			err = df.file(c, df.before(c), sideOf(df.view, c.Path, c.Place))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// InWorktrees gives the files of some added worktrees as new ones. Changes leaves them all out.
func (df *Differ) InWorktrees(set *change.Set, wanted func(*change.Worktree) bool) error {
	for _, c := range set.Listed(set.Diff.Changes) {
		folded := c.Worktree != nil && !c.Conflict.Exists() && !c.IsDir()
		if !folded || !wanted(c.Worktree) || !df.Request.Paths.Want(c.Change) {
			continue
		}
		if err := df.file(c, side{}, sideOf(df.view, c.Path, c.Place)); err != nil {
			return err
		}
	}
	return nil
}

// Against gives the file at a path of the view against an old version. It follows Changes.
func (df *Differ) Against(old patch.Side, path string) error {
	if !df.Request.Paths.Cover(path) {
		return nil
	}
	now := side{path: path}
	if place, err := df.view.Find(path); err == nil && !place.IsDir() {
		now = sideOf(df.view, path, &place)
	}
	content := change.NewText(old.Content)
	content.Target = string(old.Content)
	return df.file(nil, side{path, old.Mode, content, df.view.Allowed(path, false)&policy.Read != 0}, now)
}

// before returns a change's base or, if the bytes of that were not kept, the workspace's file.
func (df *Differ) before(c *change.Change) side {
	old := side{c.Source, c.Base.Mode, c.Before(), df.view.Allowed(c.Source, false)&policy.Read != 0}
	if c.Base.Exists() && (c.Ours.Follows() || !old.content.IsKept()) {
		old.mode, old.content = c.Now.Mode, change.ContentOf(c.Now)
	}
	return old
}

// moved gives a rename for each file of a renamed directory that has no change of its own.
func (df *Differ) moved(set *change.Set, from, to string) error {
	entries, err := df.view.Host.List(from)
	if errors.Is(err, unix.EACCES) {
		df.omit(to, "it cannot be read")
		return nil
	}
	slices.SortFunc(entries, func(a, b host.Entry) int { return strings.Compare(a.Name, b.Name) })
	for _, entry := range entries {
		source, path := host.Join(from, entry.Name), host.Join(to, entry.Name)
		now, c := set.Workspace[source], set.Diff.BySource(source)
		switch {
		case err != nil || !now.Exists() || c != nil && !c.Void:
		case now.IsDir():
			err = df.moved(set, source, path)
		case df.Request.Paths.Cover(source) || df.Request.Paths.Cover(path):
			old := sideOf(df.view, source, change.Real(source, set.Stats[source]))
			readable := old.readable && df.view.Allowed(path, false)&policy.Read != 0
			err = df.file(nil, old, side{path, old.mode, old.content, readable})
		}
	}
	return err
}

func (df *Differ) file(c *change.Change, old, now side) error {
	if err := df.ctx.Err(); err != nil {
		return err
	}
	moves := old.mode != 0 && now.mode != 0 && old.path != now.path
	if moves && old.mode&unix.S_IFMT == unix.S_IFLNK {
		// git apply writes below a link only if the patch deletes that, not if it moves it.
		if there, err := df.view.Find(old.path); err == nil && there.IsDir() {
			return errors.Join(df.file(c, old, side{path: old.path}), df.file(c, side{}, now))
		}
	}
	file := File{Path: now.path, Kind: kindOf(old, now), Change: c}
	var loaded [2]patch.Side
	for i, s := range []side{old, now} {
		why, err := df.load(s, &loaded[i], old.content == now.content && !df.Whole)
		if why != "" {
			df.omit(file.Path, why)
		}
		if err != nil || why != "" {
			return err
		}
	}
	sameMode := patch.GitMode(old.mode) == patch.GitMode(now.mode)
	if moves {
		file.From = old.path
	} else if sameMode && bytes.Equal(loaded[0].Content, loaded[1].Content) {
		df.omit(file.Path, "a patch cannot hold this change of mode")
		return nil
	}
	var err error
	file.Count, err = df.Emit(loaded[0], loaded[1])
	df.Files = append(df.Files, file)
	return err
}

// load reads a side, or says why the diff leaves its file out. The content of a file that only moves is not needed.
func (df *Differ) load(s side, into *patch.Side, onlyMoves bool) (why string, err error) {
	if s.mode == 0 {
		return "", nil
	}
	*into = patch.Side{Path: s.path, Mode: s.mode}
	switch kind := s.mode & unix.S_IFMT; {
	case git.AtDir(s.path):
		return "git applies no patch inside a git directory", nil
	case df.ForAgent && !s.readable || df.withholds(s.path):
		return "policy denies reading it", nil
	case kind != unix.S_IFREG && kind != unix.S_IFLNK:
		return "a patch cannot hold a special file", nil
	case onlyMoves:
		return "", nil
	case kind == unix.S_IFLNK:
		into.Content = []byte(s.content.Target)
		return "", nil
	}
	into.Content, err = s.content.Bytes(diffMax)
	gone := errors.Is(err, change.ErrNoText) || errors.Is(err, unix.ENOENT) && s.content.IsReal()
	switch {
	case errors.Is(err, unix.EFBIG):
		return fmt.Sprintf("larger than %d MiB", diffMax>>20), nil
	case gone || errors.Is(err, unix.EACCES):
		return "it cannot be read", nil
	}
	return "", err
}

func kindOf(old, now side) string {
	switch {
	case old.mode == 0:
		return "added"
	case now.mode == 0:
		return "deleted"
	case old.path != now.path:
		return "renamed"
	}
	return "modified"
}
