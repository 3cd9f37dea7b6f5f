package repo

import (
	"cmp"
	"encoding/hex"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/agentfs-go/agentfs/overlay/internal/change"
	"github.com/agentfs-go/agentfs/overlay/internal/merge"
	"github.com/agentfs-go/agentfs/overlay/internal/repo/git"
	"github.com/agentfs-go/agentfs/overlay/internal/view"
	"golang.org/x/sys/unix"
)

// A file is one side of a change. With no content, there is none.
type file struct {
	content *change.Content
	mode    uint32
}

// fileAt returns what the view has at a path. To git, a folder is nothing.
func fileAt(v *view.View, path string) file {
	v = v.Shown()
	place, err := v.Find(path)
	if err != nil || place.IsDir() {
		return file{}
	}
	content, _ := change.ContentAt(v, &place) // a link that has just gone has no target
	return file{content, v.Stat(&place).Mode}
}

func (f file) isLink() bool { return f.mode&unix.S_IFMT == unix.S_IFLNK }

// storable reports whether git can hold the file.
func (f file) storable() bool {
	return f.content != nil && (f.isLink() || f.mode&unix.S_IFMT == unix.S_IFREG && f.content.IsKept())
}

// is reports whether the file is a version of git's. When in doubt, it is not.
func (f file) is(version git.Version) bool {
	switch {
	case f.content == nil || !version.Exists():
		return f.content == nil && !version.Exists()
	case f.isLink():
		return version.IsLink() && version.Holds([]byte(f.content.Target))
	}
	content, err := f.content.Bytes(view.SumMax)
	return err == nil && version.Holds(content) && version.Executable() == (f.mode&0o100 != 0)
}

func (f file) fingerprint() string {
	switch {
	case f.content == nil:
		return "none"
	case f.isLink():
		return hex.EncodeToString([]byte(view.Sum([]byte(f.content.Target))))
	}
	return "sum" + hex.EncodeToString([]byte(f.content.Sum()))
}

// A fileChange is a change as git sees it, which knows no folders.
type fileChange struct {
	// source is the path of the base. It is the same as path, unless the file has moved.
	source, path string
	base, ours   file
	// own is nil for a file that has only moved with its folder.
	own *change.Change
}

// byFile spells some changes out, with a move for each file of a renamed folder.
func byFile(set *change.Set, changes []*change.Change) (files []fileChange, err error) {
	hasOwn := map[string]bool{}
	for _, c := range changes {
		if !c.Void && !c.IsDir() {
			files, hasOwn[c.Source] = append(files, newFileChange(c)), true
		}
	}
	for _, c := range changes {
		if c.Kind != merge.Renamed || !c.IsDir() || err != nil {
			continue
		}
		err = change.WalkReal(set.Overlay, c.Source, func(source string, kind uint32) error {
			path := c.Path + source[len(c.Source):]
			if kind != unix.S_IFDIR && !hasOwn[source] && set.Shows(path) {
				moved := fileAt(set.Overlay, path)
				files = append(files, fileChange{source: source, path: path, base: moved, ours: moved})
			}
			return nil
		})
	}
	return files, err
}

func newFileChange(c *change.Change) fileChange {
	f := fileChange{source: cmp.Or(c.Source, c.Path), path: c.Path, own: c}
	if c.Base.Exists() {
		f.base = file{c.Before(), c.Base.Mode}
		if !f.base.storable() {
			f.base = file{change.ContentOf(c.Now), c.Now.Mode}
		}
	}
	if c.Kind == merge.Deleted {
		f.path = f.source
	} else if part := c.Part(); part != nil {
		f.ours = file{part.(*change.Content), c.Ours.Mode}
	} else {
		f.ours = file{change.ContentOf(c.Ours), c.Ours.Mode}
	}
	return f
}

// landedFiles has the fingerprints of the agent's files that have landed while its history, or a branch that was made
// of it, went on. They are the agent's work, though they are no longer changes.
type landedFiles map[string]string

func landedIn(v *view.View) landedFiles {
	landed := landedFiles{}
	for entry := range strings.SplitSeq(v.Tables.Note(noteLanded), "\x00") {
		if fingerprint, path, ok := strings.Cut(entry, " "); ok {
			landed[path] = fingerprint
		}
	}
	return landed
}

func (l landedFiles) has(path string, f file) bool {
	return l[path] != "" && l[path] == f.fingerprint()
}

// landedNote returns that note as it is once the commit has landed.
func (c *Commit) landedNote() (string, error) {
	files, err := byFile(c.Set, slices.DeleteFunc(slices.Clone(c.Chosen), func(one *change.Change) bool {
		return one.Ignored || git.AtDir(one.Path)
	}))
	landed := landedIn(c.Overlay)
	for _, f := range files {
		landed[f.source] = file{}.fingerprint()
	}
	for _, f := range files {
		landed[f.path] = f.ours.fingerprint()
	}
	return landed.note(), err
}

// mergedNote returns that note with the changes that the workspace has come to have too, as from a branch.
func mergedNote(set *change.Set) string {
	landed := landedIn(set.Overlay)
	for _, c := range set.All {
		if !c.Void || c.IsDir() || c.Ignored || git.AtDir(c.Path) {
			continue
		}
		for _, path := range []string{cmp.Or(c.Source, c.Path), c.Path} {
			landed[path] = fileAt(set.Overlay, path).fingerprint()
		}
	}
	return landed.note()
}

func (l landedFiles) note() string {
	var note strings.Builder
	for _, path := range slices.Sorted(maps.Keys(l)) {
		fmt.Fprintf(&note, "%s %s\x00", l[path], path)
	}
	return note.String()
}
