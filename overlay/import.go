package overlay

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/agentfs-go/agentfs/internal/problem"
	"github.com/agentfs-go/agentfs/overlay/internal/archive"
	"github.com/agentfs-go/agentfs/overlay/internal/host"
	"github.com/agentfs-go/agentfs/overlay/internal/paths"
	"github.com/agentfs-go/agentfs/overlay/internal/state"
	"github.com/agentfs-go/agentfs/overlay/internal/tree"
	"github.com/agentfs-go/agentfs/overlay/internal/view"
	"golang.org/x/sys/unix"
)

// Import makes the changes of an Archive, all of them or none, in an overlay that has no changes and is not mounted.
// They pass the policy as an agent's would, and keep their bases, so a commit merges them with what this clone holds.
func (o *Overlay) Import(ctx context.Context, from io.Reader) error {
	return o.ImportWith(ctx, from, func([]byte) error { return nil })
}

// ImportWith is Import that first shows what ArchiveWith was given to a function, which may refuse it.
func (o *Overlay) ImportWith(ctx context.Context, from io.Reader, review func([]byte) error) error {
	reader, err := archive.NewReader(from)
	if err == nil {
		err = review(reader.Review)
	}
	if err != nil {
		return err
	}
	status, err := o.Status(ctx)
	if err != nil {
		return err
	}
	if status.holdsWork() {
		return problem.Busy.New("import it under a new name, with -n", "the overlay %s already holds work", o.name)
	}
	return o.tree.Transact(tree.Direct(os.Getpid()), func(c tree.Caller) error {
		i := &importer{Overlay: o, reader: reader, caller: c, files: paths.New(o.tree, c), bases: map[string]*state.Base{}}
		defer i.release()
		return i.run(ctx)
	})
}

// An importer does what the agent did, by path, and then says what each change was made from.
type importer struct {
	*Overlay
	reader *archive.Reader
	caller tree.Caller
	files  *paths.Fs
	// bases are those of the archive, by workspace path. Their contents are held until release.
	bases map[string]*state.Base
}

func (i *importer) release() {
	for _, base := range i.bases {
		i.db.Release(base.Blob)
	}
}

func (i *importer) run(ctx context.Context) error {
	changes := i.reader.Changes
	if err := i.vacate(changes); err != nil {
		return err
	}
	for _, c := range changes {
		if err := cmp.Or(ctx.Err(), i.readBase(c)); err != nil {
			return err
		}
		if err := i.create(string(c.Path), c.File); err != nil {
			return refusedAt(string(c.Path), err)
		}
	}
	for _, history := range i.reader.Histories {
		read := func(to io.Writer) error { return i.reader.Next(to, history.Size) }
		if err := i.repos.Receive(i.caller, history, read, i.put); err != nil {
			return err
		}
	}
	// A folder gets its mode once it is filled.
	for _, c := range slices.Backward(changes) {
		if err := i.finish(c); err != nil {
			return refusedAt(string(c.Path), err)
		}
	}
	for path, base := range i.bases {
		if err := i.rebase(path, base); err != nil {
			return refusedAt(path, err)
		}
	}
	if i.reader.Unresolved {
		if err := i.tree.SetNote(tree.Own(i.caller), noteSynced, leftWork); err != nil {
			return err
		}
	}
	return i.reader.Close()
}

func refusedAt(path string, err error) error {
	if _, explained := errors.AsType[*problem.Error](err); explained {
		return err
	}
	if wrapped, ok := errors.AsType[*fs.PathError](err); ok {
		err = wrapped.Err
	}
	return problem.New(err, "nothing was imported; where policy is why, `agentfs policy why PATH` names the rule",
		"cannot import %q: %v", path, err)
}

// find follows no symbolic link, so an archive reaches only the paths that it names.
func (i *importer) find(path string) (place view.Place, exists bool) {
	i.tree.Look(func(v *view.View) {
		found, err := v.Find(path)
		place, exists = found, err == nil
	})
	return place, exists
}

// vacate removes what the changes delete, move or replace, the deepest first.
func (i *importer) vacate(changes []archive.Change) error {
	var sources []string
	kept := map[string]bool{}
	for _, c := range changes {
		if c.Base != nil {
			sources = append(sources, string(c.Source))
		}
		if c.File.Type() == unix.S_IFDIR {
			kept[string(c.Path)] = true
		}
	}
	slices.SortFunc(sources, func(a, b string) int { return strings.Compare(b, a) })
	for _, source := range sources {
		place, exists := i.find(source)
		if !exists || place.IsDir() && kept[source] {
			continue
		}
		// A folder stays for what only this clone has in it.
		if err := i.files.Remove(source); err != nil && !errors.Is(err, unix.ENOTEMPTY) {
			return refusedAt(source, err)
		}
	}
	return nil
}

func (i *importer) readBase(c archive.Change) (err error) {
	if c.Base == nil || c.Base.Type() == unix.S_IFDIR {
		return nil
	}
	base := &state.Base{
		Stamp: host.Stamp{Mode: c.Base.Mode, Size: c.Base.Size}, Links: 1,
		Target: string(c.Base.Target), Sum: string(c.Base.Sum), Since: time.Now().UnixNano(),
	}
	if c.Base.Unseen {
		base.Flags |= state.Unseen
	}
	if c.Base.Kept {
		var text bytes.Buffer
		if err := i.reader.Next(&text, base.Size); err != nil {
			return err
		}
		base.Sum, base.Flags = view.Sum(text.Bytes()), base.Flags|state.Kept
		base.Blob, err = i.db.PutBlob(text.Bytes())
	}
	if earlier := i.bases[string(c.Source)]; earlier != nil {
		i.db.Release(earlier.Blob)
	}
	i.bases[string(c.Source)] = base
	return err
}

// makeWay leaves a path free in a real folder. A file that only this clone has there becomes a conflict.
func (i *importer) makeWay(path string) error {
	parent := host.Parent(path)
	if place, exists := i.find(parent); !exists || !place.IsDir() {
		if err := i.create(parent, &archive.File{Mode: unix.S_IFDIR}); err != nil {
			return err
		}
	}
	place, exists := i.find(path)
	if !exists {
		return nil
	}
	if err := i.files.Remove(path); err != nil || !place.Backed() {
		return err
	}
	return i.tree.SetBase(tree.Own(i.caller), place.Origin, &state.Base{Since: time.Now().UnixNano()})
}

func (i *importer) create(path string, file *archive.File) error {
	if file == nil {
		return nil
	}
	if place, exists := i.find(path); exists && place.IsDir() && file.Type() == unix.S_IFDIR {
		return nil
	}
	if err := i.makeWay(path); err != nil {
		return err
	}
	switch file.Type() {
	case unix.S_IFDIR:
		return i.files.Mkdir(path, 0o755)
	case unix.S_IFLNK:
		return i.files.SymlinkIfPossible(string(file.Target), path)
	}
	made, err := i.files.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if err != nil {
		return err
	}
	return cmp.Or(i.reader.Next(made, file.Size), made.Close())
}

// put writes one of git's own files.
func (i *importer) put(path string, content io.Reader) error {
	if err := i.makeWay(path); err != nil {
		return refusedAt(path, err)
	}
	made, err := i.files.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if err != nil {
		return refusedAt(path, err)
	}
	_, err = io.Copy(made, content)
	return cmp.Or(err, made.Close())
}

// finish gives a file its mode, less a stranger's set-id bits, and says where it was moved from.
func (i *importer) finish(c archive.Change) error {
	path := string(c.Path)
	place, exists := i.find(path)
	if c.File == nil || !exists || place.Type() != c.File.Type() {
		return nil
	}
	var mode uint32
	i.tree.Look(func(v *view.View) { mode = v.Stat(&place).Mode })
	if want := fs.FileMode(c.File.Mode).Perm(); place.Type() != unix.S_IFLNK && fs.FileMode(mode).Perm() != want {
		if err := i.files.Chmod(path, want); err != nil {
			return err
		}
	}
	if c.Base.Type() != place.Type() || place.IsDir() || !i.mayClaim(string(c.Source)) {
		return nil
	}
	return i.tree.SetOrigin(tree.Own(i.caller), path, string(c.Source))
}

// mayClaim reports whether the gate has let the import remove a workspace file, or there is none.
func (i *importer) mayClaim(path string) bool {
	var st host.Stat
	var err error
	i.tree.Look(func(v *view.View) { st, err = v.Host.Stat(path) })
	return err == nil && (!st.Exists() || i.db.Tables.Base(path) != nil)
}

// rebase gives a path the archive's base in the place of this clone's version.
func (i *importer) rebase(path string, base *state.Base) error {
	if !i.mayClaim(path) {
		return errors.New("this clone has a hidden file or a folder there")
	}
	if taken := i.db.Tables.Base(path); taken != nil && taken.IsRegular() && base.IsRegular() {
		// Git keeps only the executable bit, so the others may differ between clones.
		if (taken.Mode^base.Mode)&0o100 == 0 {
			base.Mode = taken.Mode
		}
	}
	return i.tree.SetBase(tree.Own(i.caller), path, base)
}
