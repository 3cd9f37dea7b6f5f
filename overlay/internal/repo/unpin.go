package repo

import (
	"strings"

	"github.com/agentfs-go/agentfs/overlay/internal/host"
	"github.com/agentfs-go/agentfs/overlay/internal/repo/git"
	"github.com/agentfs-go/agentfs/overlay/internal/rewrite"
	"github.com/agentfs-go/agentfs/overlay/internal/state"
	"github.com/agentfs-go/agentfs/overlay/internal/view"
)

// dropGit lets a git directory follow the owner's again. The agent's hooks and
// config stay; so do the locks of a git that is running, and the objects that it, or another worktree, may name.
func dropGit(e *rewrite.Editor, dir view.Place) error {
	if dir.Inode = e.Tables.Inode(dir.Inode.ID); dir.Inode == nil {
		return nil
	}
	dir.Origin = dir.Inode.Origin
	inUse := false
	for name, entry := range e.Tables.Entries(dir.Inode.ID) {
		isLock := strings.HasSuffix(name, ".lock")
		hasWorktrees := name == "worktrees" && dir.Path != host.Top && len(e.Tables.Entries(entry.Inode)) > 0
		inUse = inUse || isLock || hasWorktrees
	}
	// Git reads a message back from its file, and may hold no lock meanwhile.
	stays := func(own string) bool {
		return inUse && host.Within(own, "objects") || strings.HasSuffix(own, "_EDITMSG")
	}
	var sweep func(inode *state.Inode)
	sweep = func(inode *state.Inode) {
		for name, entry := range e.Tables.Entries(inode.ID) {
			child, own := e.Tables.Inode(entry.Inode), git.NameIn(dir.Origin, host.Join(inode.Origin, name))
			switch {
			case strings.HasSuffix(name, ".lock") || stays(own):
			case git.Bookkeeping(own):
				e.Unbind(inode.ID, name)
			case child.IsDir() && !child.Owns(state.OwnContent) && child.Origin == host.Join(inode.Origin, name):
				sweep(child)
			}
		}
	}
	sweep(e.Tables.Inode(dir.Inode.ID))
	shareObjectDirs(e, &dir)
	for path := range e.Tables.Bases() {
		if path == dir.Origin || !host.Within(path, dir.Origin) || !git.Bookkeeping(git.NameIn(dir.Origin, path)) {
			continue
		}
		// What still has this origin is in use, or has a name elsewhere: a local clone links the objects.
		switch inode := e.Tables.ByOrigin(path); {
		case inode == nil || git.ObjectDir(git.NameIn(dir.Origin, path)):
		case inode.IsDir() || stays(git.NameIn(dir.Origin, path)):
			continue
		default:
			if err := e.Sever(inode.ID); err != nil {
				return err
			}
		}
		e.DropBase(path)
	}
	e.PutNote(pinName(&dir), "")
	return nil
}

// shareObjectDirs lets the owner's objects show beside the agent's that stay.
func shareObjectDirs(e *rewrite.Editor, dir *view.Place) {
	objects := e.Tables.Inode(e.Tables.Entries(dir.Inode.ID)["objects"].Inode)
	if objects == nil || objects.Owns(state.OwnContent) {
		return
	}
	for name, entry := range e.Tables.Entries(objects.ID) {
		if inode := e.Tables.Inode(entry.Inode); git.ObjectDir("objects/"+name) && inode.IsDir() && inode.Owns(state.OwnContent) {
			e.Update(inode.ID, func(inode *state.Inode) { inode.Origin, inode.Own = host.Join(objects.Origin, name), 0 })
			e.PutEntry(objects.ID, name, state.Entry{Inode: inode.ID})
		}
	}
}
