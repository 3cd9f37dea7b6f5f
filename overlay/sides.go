package overlay

import (
	"context"
	"fmt"

	"github.com/agentfs-go/agentfs/overlay/internal/change"
	"github.com/agentfs-go/agentfs/overlay/internal/merge"
	"github.com/agentfs-go/agentfs/overlay/internal/repo/git"
	"github.com/agentfs-go/agentfs/overlay/internal/view"
	"github.com/agentfs-go/agentfs/policy"
	"golang.org/x/sys/unix"
)

// reveals reports whether the agent may have the bytes of the files at these paths. All that review puts into the
// view or says to the agent asks here.
func reveals(v *view.View, paths ...string) bool {
	for _, path := range paths {
		masked, _ := v.Policy.Masked(path)
		if path != "" && (masked != nil || v.Policy.Hidden(path, false) || v.Allowed(path, false)&policy.Read == 0) {
			return false
		}
	}
	return true
}

// mixesUnreadable reports whether merging a change would put lines of the owner's that the agent may not have into its file.
func mixesUnreadable(v *view.View, c *merge.Change) bool {
	if !c.Ours.IsRegular() || c.Ours.Follows() {
		return false
	}
	if c.Twin != nil && c.Twin.Now.IsRegular() && !reveals(v, c.Path, c.Twin.Source) {
		return true
	}
	return c.Now.IsRegular() && !reveals(v, c.Path, c.Source) && !c.Base.Same(c.Now)
}

// isHiddenSecret reports whether a path is that of a secret, other than one that only the agent has made.
// A comment from the time when it was revealed may quote it.
func isHiddenSecret(v *view.View, path string, inView bool) bool {
	if !v.IsSecret(path, unix.S_IFREG) {
		return false
	}
	owners, _ := v.Host.Stat(path)
	return !inView || owners.IsRegular()
}

// Side is one version of a file, for the owner to look at. The zero Side is no file.
type Side struct {
	// Type is as in a Change.
	Type string
	// Content is a file's bytes or a link's target. It is nil for more than 8 MiB, and for what was not kept.
	Content []byte
}

func newSide(mode uint32, content *change.Content) Side {
	if mode == 0 {
		return Side{}
	}
	side := Side{Type: typeName(mode & unix.S_IFMT)}
	switch {
	case content == nil:
	case side.Type == "symlink":
		side.Content = []byte(content.Target)
	case side.Type == "file":
		if data, err := content.Bytes(view.MergeMax); err == nil {
			side.Content = append([]byte{}, data...)
		}
	}
	return side
}

// IsText reports whether the side is a regular file that holds text.
func (s Side) IsText() bool { return s.Type == "file" && s.Content != nil && view.IsText(s.Content) }

// Sides are the versions of one path. No symbolic link is followed to find them.
type Sides struct {
	Path string
	// Source is the path of the base, if the file has changed.
	Source                string
	Base, View, Workspace Side
	// Marked is the text with conflict markers, if the path is in conflict and its versions are texts.
	Marked []byte
	// Stamp differs whenever one of the versions does.
	Stamp string
	// Hidden says that policy hides the path, and Readable that the agent may have the bytes of every version.
	Hidden, Readable bool
}

// Sides returns the versions of some paths, which need not have changed.
func (o *Overlay) Sides(ctx context.Context, paths ...string) (all []Sides, err error) {
	if _, err := change.NewPaths(paths); err != nil {
		return nil, err
	}
	err = o.look(ctx, func(set *change.Set) error {
		byPath := changesByPath(set)
		for _, path := range paths {
			all = append(all, sidesOf(set, path, byPath[path]))
		}
		return nil
	})
	return all, err
}

// changesByPath has, of two changes at one path, the one in conflict, or else the one that is no deletion.
func changesByPath(set *change.Set) map[string]*change.Change {
	byPath := map[string]*change.Change{}
	for _, c := range set.Listed(set.Diff.Changes) {
		if other := byPath[c.Path]; other == nil || !other.Conflict.Exists() {
			byPath[c.Path] = c
		}
	}
	return byPath
}

// sidesOf takes the change at a path, or nil.
func sidesOf(set *change.Set, path string, c *change.Change) Sides {
	v := set.Overlay
	sides := Sides{Path: path, Hidden: v.Policy.Hidden(path, false), Readable: reveals(v, path)}
	if place, err := v.Find(path); err == nil {
		content, _ := change.ContentAt(v, &place) // a link that has just gone has no target
		sides.View = newSide(place.Type(), content)
		sides.Readable = reveals(v, path, place.Origin)
	}
	if inView := sides.View.Type != ""; isHiddenSecret(v, path, inView) {
		sides.Hidden, sides.Readable = sides.Hidden || !inView, false
	}
	if c == nil {
		sides.Base, sides.Workspace = sides.View, sides.View
		return sides
	}
	source, theirs := c.Theirs()
	sides.Source = c.Source
	sides.Base, sides.Workspace = newSide(c.Base.Mode, c.Before()), newSide(theirs.Mode, change.ContentOf(theirs))
	sides.Readable = sides.Readable && reveals(v, c.Source, source)
	sides.Stamp = fmt.Sprintf("%s-%.16x", stamp(c), view.Sum(sides.Workspace.Content))
	switch {
	case !c.Conflict.Exists() || !sides.View.IsText():
	case c.Conflict.Kind == merge.Markers:
		sides.Marked = sides.View.Content
	case sides.Workspace.IsText():
		var base []byte
		if sides.Base.IsText() && c.Conflict.Kind == merge.Overlap {
			base = sides.Base.Content
		}
		// Without git there are still the three versions to show.
		sides.Marked, _, _ = git.Merge(base, sides.View.Content, sides.Workspace.Content, git.Neither)
	}
	return sides
}
