package repo

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/agentfs-go/agentfs/overlay/internal/change"
	"github.com/agentfs-go/agentfs/overlay/internal/frozen"
	"github.com/agentfs-go/agentfs/overlay/internal/host"
	"github.com/agentfs-go/agentfs/overlay/internal/repo/git"
	"github.com/agentfs-go/agentfs/overlay/internal/rewrite"
	"github.com/agentfs-go/agentfs/overlay/internal/state"
	"github.com/agentfs-go/agentfs/overlay/internal/view"
)

// In a frozen overlay the agent's git begins as the owner's was in the snapshot. So that is what a pin notes, and what
// a branch starts from.

// snapshotOf returns the snapshot that holds a git directory, or nil if the agent sees the owner's own.
func snapshotOf(v *view.View, gitDir string) *frozen.Snapshot {
	if snapshot := v.Frozen(); snapshot != nil && !snapshot.IsLive(gitDir) {
		return snapshot
	}
	return nil
}

// Freezes says what a snapshot makes of a path that is git's, and whether it is one.
// rootIsGit is set if the whole root is a git directory.
func Freezes(path string, st host.Stat, rootIsGit bool) (choice frozen.Choice, isGits bool) {
	_, name := host.Split(path)
	switch {
	case !rootIsGit && !git.AtDir(path):
		return frozen.Copy, false
	case st.IsDir() && (name == git.DotGit || path == host.Top):
		return frozen.CopyAtOnce, true
	case strings.HasSuffix(name, ".lock") || name == "gc.pid" || strings.HasPrefix(name, "tmp_obj"):
		return frozen.Omit, true // the git that is at work would never remove the copy
	}
	return frozen.Copy, true
}

// eachFile visits the regular files at or below a path of a snapshot.
func eachFile(snapshot *frozen.Snapshot, path string, visit func(path string) error) error {
	st, err := snapshot.Stat(path)
	if st.IsRegular() {
		return visit(path)
	}
	entries, listErr := snapshot.List(path)
	for _, entry := range entries {
		err = errors.Join(err, eachFile(snapshot, host.Join(path, entry.Name), visit))
	}
	return errors.Join(err, listErr)
}

// eachObject visits the loose objects and the packs of a snapshot's git directory, by their name in that.
func eachObject(snapshot *frozen.Snapshot, gitDir string, visit func(name string) error) error {
	return eachFile(snapshot, below(gitDir, "objects"), func(path string) error {
		name := relative(gitDir, path)
		if git.ObjectDir(host.Parent(name)) || strings.HasSuffix(name, ".pack") || strings.HasSuffix(name, ".idx") {
			return visit(name)
		}
		return nil
	})
}

// linkPruned gives a scratch repository the objects that a frozen agent has and the owner has pruned since.
func linkPruned(v *view.View, gitDir, scratch string) error {
	snapshot := snapshotOf(v, gitDir)
	if snapshot == nil {
		return nil
	}
	return eachObject(snapshot, gitDir, func(name string) error {
		if st, _ := v.Workspace.Stat(below(gitDir, name)); st.Exists() {
			return nil
		}
		content, err := snapshot.RealPath(below(gitDir, name))
		target := filepath.Join(scratch, name)
		if err = errors.Join(err, os.MkdirAll(filepath.Dir(target), 0o700)); err != nil {
			return err
		}
		if err := os.Symlink(content, target); !errors.Is(err, fs.ErrExist) {
			return err
		}
		return nil
	})
}

// KeepPruned carries the objects that the owner has pruned into the next snapshot, for each git that is pinned.
// present is that snapshot as it was taken.
func KeepPruned(set *change.Set, next *frozen.Draft, present *frozen.Snapshot) (err error) {
	for _, repo := range set.Repos {
		gitDir := repo.Place.Origin
		old := snapshotOf(set.Overlay, gitDir)
		if old == nil || pinOf(set.Overlay, &repo.Place) == nil {
			continue
		}
		err = errors.Join(err, eachObject(old, gitDir, func(name string) error {
			if st, _ := present.Stat(below(gitDir, name)); st.Exists() {
				return nil
			}
			return next.Borrow(below(gitDir, name), old, below(gitDir, name))
		}))
	}
	return err
}

// withPast runs work on one work tree's git as a snapshot has it.
func (k *Keeper) withPast(v *view.View, snapshot *frozen.Snapshot, gitDir, tree string, work func(*git.Past) error) error {
	k.pastMu.Lock()
	defer k.pastMu.Unlock()
	dir := k.scratchDir() + "-past"
	_ = os.RemoveAll(dir)   // a kill may have left it
	defer os.RemoveAll(dir) //nolint:errcheck // as after a kill
	then := *v
	then.Host, then.Tables = snapshot, state.NewTables().With(view.Naming(snapshot))
	past, err := git.NewPast(dir, git.At(k.Host.Abs(below(gitDir, tree))), func() (err error) {
		for _, name := range append(shadowed(tree), sharedIndexes(snapshot, gitDir, tree)...) {
			err = errors.Join(err, eachFile(snapshot, below(gitDir, name), func(path string) error {
				st, _ := snapshot.Stat(path) // if this fails, so does the copy
				return exportFile(&then, change.Real(path, st), filepath.Join(dir, shadowName(tree, relative(gitDir, path))), 0o600)
			}))
		}
		return errors.Join(err, linkPruned(&then, gitDir, dir))
	})
	if err != nil {
		return err
	}
	return work(past)
}

// sharedIndexes lists the shared parts of a work tree's split index, by their name in the git directory.
func sharedIndexes(layer host.Layer, gitDir, tree string) (names []string) {
	entries, _ := layer.List(below(gitDir, tree))
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name, "sharedindex.") && entry.Type == unix.S_IFREG {
			names = append(names, filepath.Join(tree, entry.Name))
		}
	}
	return names
}

// ownersThen returns the owner's git as the agent's began: as it is now, or as the snapshot has it.
func (k *Keeper) ownersThen(v *view.View, dir *view.Place, trees []string) *git.Pin {
	snapshot := snapshotOf(v, dir.Origin)
	if snapshot == nil {
		return k.ownersNow(dir, trees)
	}
	pin := &git.Pin{Trees: map[string]git.Tree{}}
	for _, tree := range trees {
		// Without git there are no refs to note, and none will land.
		_ = k.withPast(v, snapshot, dir.Origin, tree, func(past *git.Past) (err error) {
			pin.Trees[tree] = past.Tree()
			if tree == "" {
				pin.Refs, err = past.Refs()
			}
			return err
		})
	}
	return pin
}

// indexWas reports whether the index that the agent's git began with has a digest.
func (k *Keeper) indexWas(v *view.View, gitDir, digest string) bool {
	if snapshotOf(v, gitDir) == nil {
		return k.Indexes.Had(git.At(k.Host.Abs(gitDir)), digest)
	}
	index, err := git.ReadIndex(func(name string) ([]byte, error) {
		st, _ := v.Host.Stat(host.Join(gitDir, name)) // if this fails, so does the read
		return v.Read(change.Real(host.Join(gitDir, name), st), git.FileMax)
	})
	return err == nil && index.Sum() == digest
}

// OwnersHead returns where the HEAD of the workspace's repository is. That is zero if there is none.
func (k *Keeper) OwnersHead() git.Head {
	owners, found := k.owners()
	if !found {
		return git.Head{}
	}
	return owners.Head()
}

// OwnerAhead counts the commits that the owner's HEAD has and some commit lacks.
func (k *Keeper) OwnerAhead(of string) int {
	owners, found := k.owners()
	if !found {
		return 0
	}
	return owners.Ahead(of)
}

// NoteHead has the changes from now on count as begun where the owner's HEAD is. A frozen overlay does not follow that
// as the agent works.
func (k *Keeper) NoteHead(e *rewrite.Editor) {
	entries, head := parseHeads(e.Tables.Note(noteHeads)), k.OwnersHead()
	if head != (git.Head{}) && (len(entries) == 0 || entries[len(entries)-1].Head != head) {
		e.PutNote(noteHeads, formatHeads(append(entries, headEntry{time.Now().UnixNano(), head})...))
	}
}

// IsAboutSnapshot reports whether a frozen overlay's note says where its snapshot was taken.
func IsAboutSnapshot(note string) bool { return note == noteHeads }

// readFrozen is for an agent that has not changed the git of its snapshot, and so is where that HEAD is. It gives a
// scratch folder what the owner has pruned of that history.
func (k *Keeper) readFrozen(v *view.View, gitDir string, owners git.Repo, scratch string, agent *line) error {
	snapshot := snapshotOf(v, gitDir)
	if snapshot == nil {
		return nil
	}
	return k.withPast(v, snapshot, gitDir, treeOf(owners), func(past *git.Past) error {
		head := past.Tree().Head
		*agent = line{head: head.Commit, from: head}
		return linkPruned(v, gitDir, scratch)
	})
}

// treeOf returns a work tree's key in a pin.
func treeOf(owners git.Repo) string {
	return strings.TrimPrefix(strings.TrimPrefix(owners.Dir, owners.Common), "/")
}
