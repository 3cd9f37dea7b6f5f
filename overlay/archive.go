package overlay

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"

	"github.com/agentfs-go/agentfs/overlay/internal/archive"
	"github.com/agentfs-go/agentfs/overlay/internal/change"
	"github.com/agentfs-go/agentfs/overlay/internal/merge"
	"github.com/agentfs-go/agentfs/overlay/internal/state"
	"github.com/agentfs-go/agentfs/overlay/internal/view"
	"github.com/agentfs-go/agentfs/policy"
	"golang.org/x/sys/unix"
)

// An opener opens a content that goes into an archive.
type opener func() (*view.Content, error)

// Archive writes the changes, their bases and the agent's commits as one archive, for Import in another clone.
// It holds nothing that policy hides. The result lists the changes, and its notes say what is left out.
func (o *Overlay) Archive(ctx context.Context, to io.Writer) (*Result, error) {
	return o.ArchiveWith(ctx, to, nil)
}

// ArchiveWith is Archive with a JSON value about the review, which ImportWith gives back.
func (o *Overlay) ArchiveWith(ctx context.Context, to io.Writer, review []byte) (result *Result, err error) {
	packs, err := os.CreateTemp(state.Dir(o.stateDir, o.name), "packs-")
	if err != nil {
		return nil, err
	}
	defer packs.Close()
	_ = os.Remove(packs.Name()) // the descriptor is all that is needed
	err = o.lookShown(ctx, func(set *change.Set) error {
		if err := o.verifyPaths(state.NewVerifier(o.db.Store), set.Overlay, state.Everywhere); err != nil {
			return err
		}
		result = &Result{Changes: listed(set, set.Diff.Changes)}
		changes, err := fileByFile(set)
		if err != nil {
			return err
		}
		manifest, contents := describeChanges(set, changes, result)
		manifest.Review, manifest.Unresolved = review, o.syncLeftWork(set.Overlay)
		histories, notes, err := o.repos.Histories(set, packs)
		if err != nil {
			return err
		}
		manifest.Histories, result.Notes = histories, append(result.Notes, notes...)
		return writeArchive(ctx, to, manifest, contents, packs)
	})
	return result, err
}

// fileByFile returns the changes, and one more for each file that only went along with a renamed folder.
func fileByFile(set *change.Set) (all []*change.Change, err error) {
	v, changed := set.Overlay, map[string]*change.Change{}
	for _, c := range set.All {
		if c.Kind != merge.Deleted {
			changed[c.Path] = c
		}
	}
	carries := func(c *change.Change) bool { return c.Kind == merge.Renamed && c.IsDir() }
	visit := func(place *view.Place) (enter bool, err error) {
		if c := changed[place.Path]; c != nil {
			return !carries(c), nil
		}
		file := merge.File{Mode: v.Stat(place).Mode}
		if !place.IsDir() {
			file.Content, err = change.ContentAt(v, place)
		}
		c := &merge.Change{Kind: merge.Added, Path: place.Path, Ours: file}
		if place.Backed() {
			c.Kind, c.Source, c.Base = merge.Renamed, place.Origin, file
		}
		all = append(all, &change.Change{Change: c})
		return true, err
	}
	for _, c := range set.All {
		all = append(all, c)
		if carries(c) {
			err = cmp.Or(err, v.Walk(new(*c.Place), visit))
		}
	}
	return all, err
}

// describeChanges gives each file a content of its own, even one that was only moved and still follows the workspace.
func describeChanges(set *change.Set, changes []*change.Change, result *Result) (*archive.Manifest, []opener) {
	manifest := &archive.Manifest{}
	var contents []opener
	v, unrevealed := set.Overlay, policy.New()
	if len(set.Hidden) > 0 {
		result.Notes = append(result.Notes, fmt.Sprintf("changes that policy hides are left out: %d", len(set.Hidden)))
	}
	for _, c := range changes {
		ours := change.ContentOf(c.Ours)
		vanished := c.Kind != merge.Deleted && !c.IsDir() && ours == nil
		if !archive.Carries(c.Type()) || vanished {
			result.note("%q is left out: it is no file, folder or link, or its source is gone", c.Path)
			continue
		}
		var one archive.Change
		if c.Base.Exists() && archive.Carries(c.Base.Type()) {
			one.Source, one.Base = []byte(c.Source), describeBase(c)
			if base := change.ContentOf(c.Base); one.Base.Kept {
				contents = append(contents, func() (*view.Content, error) { return v.OpenBlob(base.Base.Blob, base.Size) })
			}
		}
		if c.Kind != merge.Deleted {
			one.Path, one.File = []byte(c.Path), describeFile(c.Ours)
		}
		if one.File.Type() == unix.S_IFREG {
			contents = append(contents, func() (*view.Content, error) { return v.Open(ours.Place) })
		}
		if one.Base != nil && !c.IsDir() && unrevealed.Secret(c.Source) {
			result.note("%q is a secret of the workspace, and is in the archive since it was revealed", c.Source)
		}
		if c.Place != nil && len(c.Place.Inode.Xattrs) > 0 {
			result.note("the extended attributes of %q are left out", c.Path)
		}
		manifest.Changes = append(manifest.Changes, one)
	}
	return manifest, contents
}

func describeFile(file merge.File) *archive.File {
	described := &archive.File{Mode: file.Mode}
	if content := change.ContentOf(file); content != nil && file.IsRegular() {
		described.Size = content.Size
	} else if content != nil {
		described.Target = []byte(content.Target)
	}
	return described
}

func describeBase(c *change.Change) *archive.File {
	version := c.Base
	if c.Ours.Follows() && c.Ours.Content != nil {
		version.Content = c.Ours.Content // the agent has not changed the content, whatever that is by now
	}
	described := describeFile(version)
	if content := change.ContentOf(version); content != nil && version.IsRegular() {
		described.Sum = []byte(content.Sum())
		described.Kept, described.Unseen = content.Base.Is(state.Kept), content.Base.Is(state.Unseen)
	}
	return described
}

func writeArchive(
	ctx context.Context, to io.Writer, manifest *archive.Manifest, contents []opener, packs *os.File,
) error {
	w, err := archive.NewWriter(to, manifest)
	if err != nil {
		return err
	}
	for _, open := range contents {
		content, err := open()
		if err != nil {
			return err
		}
		err = w.Add(io.NewSectionReader(content, 0, content.Size), content.Size)
		if err = cmp.Or(err, content.Close(), ctx.Err()); err != nil {
			return err
		}
	}
	var at int64
	for _, history := range manifest.Histories {
		if err := w.Add(io.NewSectionReader(packs, at, history.Size), history.Size); err != nil {
			return err
		}
		at += history.Size
	}
	return w.Close()
}
