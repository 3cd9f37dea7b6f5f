package display

import (
	"errors"
	"fmt"
	"syscall"

	"github.com/agentfs-go/agentfs/internal/layout"
	"github.com/agentfs-go/agentfs/internal/problem"
)

// IsFull reports whether an error comes of a full disk or quota.
func IsFull(err error) bool { return errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) }

// OnFullDisk gives an error that comes of a full disk a hint that names the disk, and what would free it.
// The error seldom says which it is, so that is taken to be the one with less room.
func OnFullDisk(err error, place layout.Place) error {
	if !IsFull(err) {
		return err
	}
	state, workspace := room(place.State), room(place.Workspace)
	fix := fmt.Sprintf("nothing is lost; the disk of the state folder %s has %s free\n"+
		"`agentfs list --all` shows what takes the room, and `agentfs gc --all --older-than 0s` frees old checkpoints",
		place.State, Bytes(max(state, 0)))
	if workspace >= 0 && workspace < state && !sameDisk(place.State, place.Workspace) {
		fix = fmt.Sprintf("nothing is lost; the disk of the workspace %s has %s free: delete files there, "+
			"or land fewer with `agentfs commit PATH`", place.Workspace, Bytes(workspace))
	}
	return problem.New(err, fix, "%v", err)
}

// room returns the free bytes of a folder's disk, or -1.
func room(dir string) int64 {
	var disk syscall.Statfs_t
	if syscall.Statfs(dir, &disk) != nil {
		return -1
	}
	return int64(disk.Bavail) * disk.Bsize
}

func sameDisk(a, b string) bool {
	var one, other syscall.Stat_t
	return syscall.Stat(a, &one) == nil && syscall.Stat(b, &other) == nil && one.Dev == other.Dev
}
