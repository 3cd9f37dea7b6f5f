package land

import (
	"errors"
	"io"
	"os"
	"path/filepath"

	"github.com/agentfs-go/agentfs/overlay/internal/fault"
	"github.com/agentfs-go/agentfs/overlay/internal/host"
	"golang.org/x/sys/unix"
)

// hands hold the directories that one pass over the steps works in.
type hands struct {
	*Record
	stages     map[int]*os.File
	last       *host.Dir
	lastPath   string
	movedFiles map[host.FileID]bool
	// touched names a directory of each mount on which a mode was changed.
	touched map[uint64]string
}

func (r *Record) newHands() *hands {
	return &hands{Record: r, stages: map[int]*os.File{}, movedFiles: map[host.FileID]bool{}, touched: map[uint64]string{}}
}

func (h *hands) close() {
	for _, stage := range h.stages {
		stage.Close()
	}
	h.dropLast()
}

func (h *hands) dropLast() {
	if h.last != nil {
		h.last.Close()
		h.last = nil
	}
}

// dir opens a workspace directory, until the next call.
func (h *hands) dir(path string) (fd int, err error) {
	if h.last == nil || h.lastPath != path {
		h.dropLast()
		if h.last, err = h.root.OpenDir(path); err != nil {
			return -1, err
		}
		h.lastPath = path
	}
	return h.last.FD, nil
}

func (h *hands) stage(index int) (fd int, err error) {
	if h.stages[index] == nil {
		if index == 0 {
			fd, err = unix.Open(filepath.Join(h.Record.dir, "stage"), unix.O_RDONLY|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
		} else {
			fd, err = h.openToRead(h.Stages[index])
		}
		if err != nil {
			return -1, err
		}
		h.stages[index] = os.NewFile(uintptr(fd), "stage")
	}
	return int(h.stages[index].Fd()), nil
}

func (h *hands) openToRead(path string) (int, error) {
	dir, err := h.root.OpenDir(path)
	if err != nil {
		return -1, err
	}
	defer dir.Close()
	return unix.Openat(dir.FD, ".", unix.O_RDONLY|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
}

func (h *hands) inWorkspace(step Step) (host.Stat, error) { return h.root.Stat(step.Path) }

func (h *hands) inStage(step Step) (host.Stat, error) {
	stage, err := h.stage(step.Stage)
	if errors.Is(err, unix.ENOENT) {
		return host.Stat{}, nil
	}
	if err != nil {
		return host.Stat{}, err
	}
	return h.root.StatAt(stage, step.Slot)
}

func (h *hands) emptyInStage(step Step) (bool, error) {
	fd, err := unix.Openat(int(h.stages[step.Stage].Fd()), step.Slot, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		return false, err
	}
	dir := os.NewFile(uintptr(fd), step.Path)
	defer dir.Close()
	if _, err = dir.Readdirnames(1); errors.Is(err, io.EOF) {
		return true, nil
	}
	return false, err
}

// ends returns a step's slot and its name in the workspace, which is good until the next call of dir.
func (h *hands) ends(step Step) (slot, path spot, err error) {
	parent, name := host.Split(step.Path)
	slot.name, path.name = step.Slot, name
	if slot.dir, err = h.stage(step.Stage); err == nil {
		path.dir, err = h.dir(parent)
	}
	return slot, path, err
}

// rename moves a step's file into the workspace or out of it, and never over another.
// Only a stage whose method is byFlags has steps that exchange.
func (h *hands) rename(step Step, inward, exchange bool) error {
	slot, path, err := h.ends(step)
	switch {
	case err != nil:
		return err
	case exchange:
		return slot.rename(path, unix.RENAME_EXCHANGE)
	case inward:
		return h.Methods[step.Stage].moveIn(slot, path)
	}
	return h.Methods[step.Stage].moveOut(path, slot)
}

// sync makes all durable on the filesystems of the stages, which are also those of the steps.
func (h *hands) sync(point string) error {
	if err := fault.At(point); err != nil {
		return err
	}
	for index := range h.Stages {
		stage, err := h.stage(index)
		if err == nil {
			err = unix.Syncfs(stage)
		}
		if err != nil && !errors.Is(err, unix.ENOENT) {
			return err
		}
	}
	for _, dir := range h.touched {
		if fd, err := h.openToRead(dir); err == nil {
			if err = errors.Join(unix.Syncfs(fd), unix.Close(fd)); err != nil {
				return err
			}
		}
	}
	return nil
}
