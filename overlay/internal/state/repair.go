package state

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/agentfs-go/agentfs/internal/durable"
	"github.com/agentfs-go/agentfs/overlay/internal/fault"
	"github.com/agentfs-go/agentfs/overlay/internal/host"
	"github.com/agentfs-go/agentfs/overlay/internal/journal"
	"github.com/agentfs-go/agentfs/overlay/internal/store"
)

// A repair rebuilds an overlay from what can still be read.
type repair struct {
	db       *DB
	verifier *Verifier
	aside    string
	lost     []string
	// named are the contents that are kept, or that were set aside under their files' names.
	named map[store.ID]bool
}

// Repair makes a damaged overlay sound, and lists what was lost. All that it takes out goes to the folder aside
// first, and the journal is replaced last, so it can be killed and run again. The caller holds the overlay's lock.
func Repair(stateDir, name, aside string) (lost []string, err error) {
	r := &repair{aside: aside, named: map[store.ID]bool{}}
	if err := r.load(stateDir, name); err != nil {
		return nil, err
	}
	defer r.db.Store.Close()
	unshared, err := r.db.Store.Unshared()
	if err != nil {
		return nil, err
	}
	r.verifier = NewVerifier(r.db.Store)
	present := r.db.Tables.With(&Batch{})
	if err := r.mend(present, ""); err != nil {
		return nil, err
	}
	history, later := slices.Clone(r.db.history), present
	for i, l := range slices.Backward(history) {
		then := r.db.Tables.With(r.db.BackTo(l.ID))
		if err := r.mend(then, fmt.Sprintf("checkpoint %d", l.ID)); err != nil {
			return nil, err
		}
		history[i], later = &layer{l.Checkpoint, difference(later, then)}, then
	}
	if err := r.keepUnnamed(unshared); err != nil {
		return nil, err
	}
	if _, err := r.db.Store.WriteSums(name); err != nil {
		return nil, err
	}
	if err := errors.Join(r.db.Store.SyncAll(), fault.At("repair: replace")); err != nil {
		return nil, err
	}
	if err := durable.Replace(store.JournalPath(stateDir, name), image(present, history)); err != nil {
		return nil, err
	}
	return r.lost, unseal(stateDir, name)
}

// load reads the overlay as well as it can, and copies its own files aside.
func (r *repair) load(stateDir, name string) error {
	db, _, damage := load(stateDir, name)
	if damage != nil && !errors.Is(damage, journal.ErrDamaged) {
		return damage
	}
	for _, file := range []string{"journal", "pins", "sums", "seal"} {
		if err := r.setAside(filepath.Join(Dir(stateDir, name), file), file); err != nil {
			return err
		}
	}
	if damage == nil {
		r.db = db
		return nil
	}
	data, _ := os.ReadFile(store.JournalPath(stateDir, name)) // it may be missing
	frames, _ := journal.Salvage(data)
	r.db = newDB()
	for _, frame := range frames {
		_, _ = r.db.replayFrame(frame) // a malformed one is as good as lost
	}
	sound, err := parse(data)
	if err != nil || readSeal(stateDir, name).check(data, sound) != nil {
		r.lost = append(r.lost, "the changes that the unreadable part of the journal recorded, if any")
	}
	r.db.Store, err = store.Open(stateDir, name)
	if errors.Is(err, journal.ErrDamaged) || errors.Is(err, fs.ErrNotExist) {
		// Nothing says which contents a fork shares, so all count as shared.
		if err = store.Init(stateDir, name, slices.Collect(maps.Keys(r.db.refs))); err == nil {
			r.db.Store, err = store.Open(stateDir, name)
		}
	}
	if err == nil {
		_ = r.db.Store.LoadSums(r.db.versions()) // what is unreadable is taken again
	}
	return err
}

// setAside keeps a file of the state, if it exists, under a name in the folder aside.
func (r *repair) setAside(path, name string) error {
	from, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	defer from.Close()
	target := filepath.Join(r.aside, name)
	info, err := from.Stat()
	if err = errors.Join(err, os.MkdirAll(filepath.Dir(target), 0o700)); err != nil {
		return err
	}
	// A link needs no room. The overlay's own files are replaced, and the contents are never written again.
	if os.Link(path, target) == nil {
		return nil
	}
	to, err := os.OpenFile(target, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	return errors.Join(host.Copy(host.File(to.Fd()), host.File(from.Fd()), info.Size()), to.Close())
}

// mend makes one state sound. where names it, unless it is the present.
func (r *repair) mend(t *Tables, where string) error {
	dropLoose(t)
	found, err := r.verifier.Damaged(t, Everywhere)
	if err != nil {
		return err
	}
	paths := t.Paths()
	for _, damage := range found {
		if damage.Base {
			base := t.Base(damage.Path).Clone()
			base.Blob, base.Flags = 0, base.Flags&^Kept
			t.set(key{baseTable, 0, damage.Path}, base)
		}
		r.report(damage, where)
	}
	for id, inode := range t.inodes {
		if r.verifier.verify(inode) != nil {
			dropFile(t, inode, paths[id])
		}
	}
	dropLoose(t)
	for _, value := range t.all() {
		r.named[blobOf(value)] = true
	}
	return nil
}

// report lists a damaged content the first time that it is met, and sets it aside under its file's name.
func (r *repair) report(damage Damage, where string) {
	if r.named[damage.Blob] {
		return
	}
	line, folder := fmt.Sprintf("the agent's version of %q", damage.Path), "files"
	if damage.Base {
		line, folder = fmt.Sprintf("the base of %q, so your edits to it cannot be merged", damage.Path), "bases"
	}
	if where != "" {
		line, folder = line+", in "+where, filepath.Join(where, folder)
	}
	r.lost = append(r.lost, fmt.Sprintf("%s: it %s", line, string(damage.Why)))
	// If the name will not do, keepUnnamed sets it aside by its id.
	local := filepath.IsLocal(damage.Path)
	r.named[damage.Blob] = local && r.setAside(r.db.Store.Path(damage.Blob), filepath.Join(folder, damage.Path)) == nil
}

// keepUnnamed sets aside the contents that no record names, since the next start frees them.
func (r *repair) keepUnnamed(ids []store.ID) error {
	ids = slices.DeleteFunc(ids, func(id store.ID) bool { return r.named[id] })
	for _, id := range ids {
		if err := r.setAside(r.db.Store.Path(id), fmt.Sprintf("unnamed/%x", id)); err != nil {
			return err
		}
	}
	if len(ids) > 0 {
		r.lost = append(r.lost, fmt.Sprintf("the names of %d stored contents, whose bytes are in unnamed/", len(ids)))
	}
	return nil
}

// dropFile takes an inode out, with the claims that it stood on. Left alone, those would be deletions.
func dropFile(t *Tables, inode *Inode, paths []string) {
	t.set(key{inodeTable, inode.ID, ""}, nil)
	for _, path := range append(paths, inode.Origin) {
		// Another file may have taken the place of one that was moved.
		other := t.ByOrigin(path)
		if path != "" && (other == nil || slices.Contains(paths, path)) {
			t.set(key{baseTable, 0, path}, nil)
		}
	}
}

// dropLoose takes out the names that lead nowhere, and the files that no name leads to.
func dropLoose(t *Tables) {
	if root := t.inodes[RootID]; root == nil || !root.IsDir() {
		t.set(key{inodeTable, RootID, ""}, NewTables().inodes[RootID])
	}
	reached := map[uint64]bool{RootID: true}
	var walk func(dir *Inode)
	walk = func(dir *Inode) {
		for name, entry := range t.entries[dir.ID] {
			inode := t.inodes[entry.Inode]
			if inode == nil || inode.IsDir() && reached[inode.ID] {
				t.set(key{entryTable, dir.ID, name}, nil)
				t.set(key{baseTable, 0, host.Join(dir.Origin, name)}, nil)
				continue
			}
			if reached[inode.ID] = true; inode.IsDir() {
				walk(inode)
			}
		}
	}
	walk(t.inodes[RootID])
	for id, inode := range t.inodes {
		if !reached[id] && inode.HostLinks < 2 {
			dropFile(t, inode, nil)
		}
	}
	for dir, entries := range t.entries {
		if reached[dir] && t.inodes[dir].IsDir() {
			continue
		}
		for name := range entries {
			t.set(key{entryTable, dir, name}, nil)
		}
	}
}

// difference returns the records that turn one state into another.
func difference(from, to *Tables) map[key]any {
	undo := map[key]any{}
	for _, side := range []*Tables{from, to} {
		for k := range side.all() {
			if from.get(k) != to.get(k) {
				undo[k] = to.get(k)
			}
		}
	}
	return undo
}
