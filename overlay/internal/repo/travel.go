package repo

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/agentfs-go/agentfs/internal/problem"
	"github.com/agentfs-go/agentfs/overlay/internal/archive"
	"github.com/agentfs-go/agentfs/overlay/internal/change"
	"github.com/agentfs-go/agentfs/overlay/internal/host"
	"github.com/agentfs-go/agentfs/overlay/internal/repo/git"
	"github.com/agentfs-go/agentfs/overlay/internal/tree"
	"github.com/agentfs-go/agentfs/overlay/internal/view"
)

// Histories describes the agent's work in each pinned repository, and writes their packs one after the other.
// Its notes say what is left out.
func (k *Keeper) Histories(set *change.Set, packs io.WriteSeeker) (all []archive.History, notes []string, err error) {
	v, end := set.Overlay, int64(0)
	for _, one := range set.Repos {
		r := k.open(v, &one.Place, nil)
		if r == nil {
			continue
		}
		if one.Moved || r.dir.Path == host.Top {
			notes = append(notes, fmt.Sprintf("the agent's commits in %q are left out", r.dir.Path))
			continue
		}
		var parcel git.Parcel
		var paths []string
		var staged map[string][2]git.Version
		err := k.withShadow(v, r, func(shadow *git.Shadow) (err error) {
			if parcel, paths, err = shadow.Parcel(packs); err == nil {
				staged, err = shadow.Differences(parcel.Head.Commit, parcel.Index)
			}
			return err
		})
		if err != nil {
			return nil, nil, err
		}
		if err := r.refuseHidden(v, paths); err != nil {
			return nil, nil, err
		}
		start := end
		if end, err = packs.Seek(0, io.SeekCurrent); err != nil {
			return nil, nil, err
		}
		all = append(all, archive.History{
			Dir: r.dir.Path, Refs: parcel.Refs, Index: parcel.Index, Size: end - start,
			Began: [2]string{parcel.Began.Branch, parcel.Began.Commit}, Head: [2]string{parcel.Head.Branch, parcel.Head.Commit},
		})
		notes = slices.Concat(notes, r.leftBehind(v), k.ownersWork(set, r, staged))
	}
	more, err := k.checkMade(set)
	return all, append(notes, more...), err
}

func (r *repository) refuseHidden(v *view.View, paths []string) error {
	for _, name := range paths {
		if path := host.Join(r.work, name); v.Policy.Hidden(path, false) {
			return problem.Denied.New("have the agent take it out of its commits, or lift the rule",
				"the agent's git holds a version of %q, which policy hides", path)
		}
	}
	return nil
}

// checkMade looks for hidden files in the repositories that the agent has made. Those travel as files, with every object.
func (k *Keeper) checkMade(set *change.Set) (notes []string, err error) {
	for _, r := range madeAmong(set, set.All) {
		var paths []string
		err := k.withShadow(set.Overlay, r, func(shadow *git.Shadow) (err error) {
			paths, err = shadow.AllPaths()
			return err
		})
		if err != nil {
			notes = append(notes, fmt.Sprintf("%q is in the archive, though git cannot say what it holds: %v", r.dir.Path, err))
		}
		if err := r.refuseHidden(set.Overlay, paths); err != nil {
			return nil, err
		}
		notes = append(notes, k.ownersWork(set, r, nil)...)
	}
	return notes, nil
}

// ownersWork names the uncommitted work of the owner's that the agent's git takes along. staged is how its index differs
// from its HEAD, which is news to another clone even where the owner's index has the same.
func (k *Keeper) ownersWork(set *change.Set, r *repository, staged map[string][2]git.Version) (notes []string) {
	found := k.reportRepo(set.Overlay, r)
	for name, versions := range staged {
		if found.traces != nil && found.traces[name] == nil {
			found.traces[name] = &git.Trace{Before: versions[0], All: versions[1:], Latest: versions[1:]}
		}
	}
	carried, _ := found.against(set, r.work).carried(set.All) // a folder that cannot be read only makes the list longer
	for _, one := range carried {
		if one.Whose == Owner {
			notes = append(notes, fmt.Sprintf("the agent's git takes along the owner's %q: %s", one.Path, one.Why))
		}
	}
	return notes
}

func (r *repository) leftBehind(v *view.View) (notes []string) {
	if midway := r.midway(v); midway != "" {
		notes = append(notes, fmt.Sprintf("the agent's unfinished %s%s is left out", midway, in(r.work)))
	}
	found := errors.New("found")
	for _, name := range []string{"lfs/objects", "logs/refs/stash"} {
		if r.ownFiles(v, name, func(string, *view.Place) error { return found }) != nil {
			notes = append(notes, fmt.Sprintf("what the agent has in %q is left out", host.Join(r.dir.Path, name)))
		}
	}
	return notes
}

// Receive gives the view the history of an archive, as if the agent had made it here. read copies the pack, and
// put writes a file of the view. Preconditions: the caller is in a transaction.
func (k *Keeper) Receive(
	c tree.Caller, h archive.History, read func(io.Writer) error, put func(path string, content io.Reader) error,
) error {
	var dir view.Place
	var isRepo bool
	find := func(v *view.View) {
		var err error
		dir, err = v.Find(h.Dir)
		isRepo = err == nil && dir.Backed() && dir.IsDir() && change.IsGitDir(v, dir.Origin, true)
	}
	k.Tree.Look(find)
	if !isRepo {
		return problem.New(nil, "import it in a clone of the same repository, not in a linked worktree",
			"the archive holds git history for %q, which is no git directory here", h.Dir)
	}
	scratch, remove, err := k.scratch()
	defer remove()
	if err != nil {
		return err
	}
	pack, err := os.Create(scratch + "/pack")
	if err != nil {
		return err
	}
	defer pack.Close()
	if err := read(pack); err != nil {
		return err
	}
	parcel := git.Parcel{
		Refs: h.Refs, Index: h.Index,
		Began: git.Head{Branch: h.Began[0], Commit: h.Began[1]}, Head: git.Head{Branch: h.Head[0], Commit: h.Head[1]},
	}
	out := scratch + "/out"
	began, err := git.At(k.Host.Abs(dir.Origin)).Unpack(parcel, io.NewSectionReader(pack, 0, h.Size), scratch, out)
	if err != nil {
		return problem.New(err, "nothing was imported; if this clone is behind or shallow, `git fetch` first",
			"the agent's commits cannot be imported: %v", err)
	}
	err = filepath.WalkDir(out, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		file, err := os.Open(path)
		if err != nil {
			return err
		}
		defer file.Close()
		return put(h.Dir+path[len(out):], file)
	})
	if err != nil {
		return err
	}
	if err := k.pin(tree.Own(c), h.Dir); err != nil {
		return err
	}
	// The pin says where the agent began, so that what this clone has gained since is the owner's, and stays.
	k.Tree.Look(find)
	pin := k.ownersNow(&dir, nil)
	pin.Trees[""] = began
	moved := map[string][2]string{}
	if parcel.Head.Branch != "" {
		moved[parcel.Head.Branch] = [2]string{parcel.Head.Commit}
	}
	maps.Copy(moved, h.Refs)
	for name, ids := range moved {
		pin.Refs[name] = ids[0]
		if ids[0] == "" {
			delete(pin.Refs, name)
		}
	}
	return k.notePin(tree.Own(c), &dir, pin)
}
