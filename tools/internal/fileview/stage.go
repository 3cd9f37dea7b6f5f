package fileview

import (
	"bytes"
	"io/fs"
	"slices"

	"github.com/agentfs-go/agentfs/tools/internal/toolerr"
)

// Stage holds changes to several files in memory, so that they can be checked
// against each other, and left undone in a dry run, before any is made.
type Stage struct {
	edit  *Edit
	files map[string]*Staged // by Place.String
	order []*Staged
}

// Staged is a file as it will be.
type Staged struct {
	Place
	Version
	Prune bool // once it is gone, remove the folders that it leaves empty

	touched bool
}

// Version is what a file holds. The zero value is no file.
type Version struct {
	Exists bool
	Link   bool        // Data is the target of a symbolic link
	Data   []byte      // nil if it is still that of Origin
	Mode   fs.FileMode // 0 for that of Origin, or the usual one
	Origin *Staged     // the real file that it stems from, if any
}

// NewStage returns an empty stage. From now on, paths resolve as if its removals had happened.
func (e *Edit) NewStage() *Stage {
	s := &Stage{edit: e, files: map[string]*Staged{}}
	e.Gone = func(p Place) bool {
		f := s.files[p.String()]
		return f != nil && f.touched && (!f.Exists || f.IsLink())
	}
	return s
}

// At returns the staged file at p, which starts as what is really there.
func (s *Stage) At(p Place) *Staged {
	f := s.files[p.String()]
	if f == nil {
		f = &Staged{Place: p}
		if p.Info != nil && !p.IsDir() {
			f.Version = Version{Exists: true, Link: p.IsLink(), Origin: f}
		}
		s.files[p.String()], s.order = f, append(s.order, f)
	}
	return f
}

// Set stages a version of the file.
func (f *Staged) Set(v Version) { f.Version, f.touched = v, true }

// Content returns what a version holds, reading at most limit bytes if it has to.
func (v Version) Content(limit int64) ([]byte, error) {
	if v.Data != nil || v.Origin == nil {
		return v.Data, nil
	}
	if v.Link {
		target, err := v.Origin.Readlink()
		return []byte(target), err
	}
	return v.Origin.ReadFile(limit)
}

// Check fails if the staged files cannot all exist.
func (s *Stage) Check() error {
	for _, f := range s.order {
		if !f.touched || !f.Exists {
			continue
		}
		for dir := f.Parent(); dir.Name != "."; dir = dir.Parent() {
			staged := s.files[dir.String()]
			if staged != nil && staged.Exists || staged == nil && f.blocker == dir.String() {
				return toolerr.NotADirectory.New("%q: %q is a file, not a folder", f.Place, dir)
			}
		}
		if f.IsDir() && !s.emptied(f.Place) {
			return f.NeedFile()
		}
	}
	return nil
}

// emptied reports whether a folder holds files, and all of them are staged to go.
func (s *Stage) emptied(dir Place) bool {
	entries, err := dir.ReadDir()
	return err == nil && len(entries) > 0 && !slices.ContainsFunc(entries, func(entry fs.DirEntry) bool {
		child := dir.Child(entry.Name())
		if entry.IsDir() {
			return !s.emptied(child)
		}
		staged := s.files[child.String()]
		return staged == nil || staged.Exists
	})
}

// Changed returns the files that are staged to change.
func (s *Stage) Changed() []*Staged {
	return slices.DeleteFunc(slices.Clone(s.order), func(f *Staged) bool { return !f.touched || !f.Exists && f.Info == nil })
}

// Flush makes the changes. It reads at most limit bytes of a file that it has to copy.
func (s *Stage) Flush(limit int64) error {
	changed := s.Changed()
	movedTo := s.renames(changed)
	for _, f := range changed {
		if f.Exists && f.Origin != nil && f.Origin != f && movedTo[f.Origin] != f {
			if err := f.detach(limit); err != nil {
				return err
			}
		}
	}
	for _, f := range changed {
		if err := s.vacate(f, movedTo[f]); err != nil {
			return err
		}
	}
	for _, f := range changed {
		if err := s.write(f); err != nil {
			return err
		}
	}
	tried := map[Place]bool{}
	for _, f := range changed {
		if dir := f.Parent(); f.Prune && !f.Exists && !tried[dir] {
			if err := s.prune(dir); err != nil {
				return err
			}
			tried[dir] = true
		}
	}
	return nil
}

// renames picks the moves that a rename can make, by their source: policy
// judges a rename as one, and it copies nothing. The others are swaps, chains
// and moves onto a path that has yet to be cleared.
func (s *Stage) renames(changed []*Staged) map[*Staged]*Staged {
	sources := map[*Staged]bool{}
	for _, f := range changed {
		sources[f.Origin] = true
	}
	movedTo := map[*Staged]*Staged{}
	for _, f := range changed {
		free := !sources[f] && !f.IsDir()
		for dir := f.Parent(); dir.Name != "." && free; dir = dir.Parent() {
			free = s.files[dir.String()] == nil
		}
		if from := f.Origin; from != nil && free && !from.Exists && from.Root == f.Root && movedTo[from] == nil {
			movedTo[from] = f
		}
	}
	return movedTo
}

// detach gives a version its own content and mode, before its origin changes.
func (f *Staged) detach(limit int64) (err error) {
	if f.Data, err = f.Content(limit); f.Mode == 0 && !f.Link {
		f.Mode = f.Origin.Info.Mode() & PermissionBits
	}
	f.Origin = nil
	return err
}

// vacate takes away the real file at f, unless it can be written over.
func (s *Stage) vacate(f, movedTo *Staged) error {
	if movedTo != nil {
		return s.edit.Rename(f.Place, movedTo.Place)
	}
	arrives := f.Origin != nil && f.Origin != f // by a rename, which replaces
	if f.Info == nil || f.IsDir() || arrives || f.Exists && !f.Link && !f.IsLink() || f.Exists && f.Origin == f {
		return nil
	}
	return s.edit.Remove(f.Place)
}

func (s *Stage) write(f *Staged) (err error) {
	if !f.Exists {
		return nil
	}
	if f.IsDir() || f.Link && f.Origin != nil && f.Data != nil {
		err = s.edit.Remove(f.Place)
	}
	switch {
	case err != nil, f.Data == nil && f.Origin != nil:
	case f.Link:
		return s.edit.Symlink(string(f.Data), f.Place)
	default:
		err = s.edit.Write(f.Place, bytes.NewReader(f.Data))
	}
	if err != nil || f.Mode == 0 || f.Link {
		return err
	}
	return s.edit.Chmod(f.Place, f.Mode)
}

// prune removes dir and its parents for as long as they are empty, and may be removed.
func (s *Stage) prune(dir Place) error {
	for ; dir.Name != "."; dir = dir.Parent() {
		if _, _, remove := dir.Rights(); !remove || dir.Refresh() != nil || !dir.IsDir() || !s.edit.isEmpty(dir) {
			break
		}
		if err := s.edit.Remove(dir); err != nil {
			return err
		}
	}
	return nil
}
