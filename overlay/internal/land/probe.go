package land

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strconv"

	"github.com/agentfs-go/agentfs/overlay/internal/fault"
	"github.com/agentfs-go/agentfs/overlay/internal/host"
	"golang.org/x/sys/unix"
)

// The files that a probe makes. No slot has such a name.
const (
	probeSlot = "probe-slot"
	probePath = "probe-path"
)

// probe finds the method for a stage, whose first step is in dir. It tries the calls on files of its own, since a
// filesystem's type does not tell, and a call's success does not either: some take an exchange for a plain rename.
func (s *stager) probe(index int, dir string, mount uint64) error {
	stage, err := s.hands.stage(index)
	if err != nil {
		return err
	}
	if index == 0 {
		s.Methods[index], err = s.probeFromState(stage, s.homeFor(dir, mount))
	} else {
		s.Methods[index], err = findMethod(spot{stage, probeSlot}, spot{stage, probePath})
	}
	if err != nil {
		return fmt.Errorf("trying how renames work in %s: %w", s.root.Abs(dir), err)
	}
	return nil
}

// probeFromState gives the probe one end in the workspace, as each step has, in a folder that the view hides.
// Where it can make none, it relies on no flag.
func (s *stager) probeFromState(stage int, home string) (_ method, err error) {
	if home == "" {
		return byLinks, nil
	}
	folder := host.Join(home, s.stageName())
	// Recovery looks in the top folder unasked, which spares most commits a durable write.
	if home != host.Top {
		if err := s.announce(folder); err != nil {
			return 0, err
		}
	}
	parent, err := s.root.OpenDir(home)
	if err != nil {
		return 0, err
	}
	defer parent.Close()
	if unix.Mkdirat(parent.FD, s.stageName(), 0o700) != nil {
		return byLinks, nil //nolint:nilerr // the steps may not need this folder
	}
	// The sync of the stage makes this removal durable before there is a plan.
	defer func() { err = errors.Join(err, os.RemoveAll(procPath(parent.FD)+"/"+s.stageName())) }()
	dir, err := s.root.OpenDir(folder)
	if err != nil {
		return 0, err
	}
	defer dir.Close()
	return findMethod(spot{stage, probeSlot}, spot{dir.FD, probePath})
}

// findMethod works on two free names, and leaves them free.
func findMethod(slot, path spot) (method, error) {
	works, err := try(flagsWork, slot, path)
	if err != nil || works {
		return byFlags, err
	}
	works, err = try(linksWork, slot, path)
	if err != nil || works {
		return byLinks, err
	}
	return byLooking, nil
}

// try makes a file in the slot, runs a trial, and clears both names.
func try(trial func(slot, path spot) (bool, error), slot, path spot) (works bool, err error) {
	if err = slot.create(); err == nil {
		works, err = trial(slot, path)
	}
	err = errors.Join(err, fault.At("commit: probe"))
	for _, made := range []spot{slot, path} {
		if failure := made.unlink(); !errors.Is(failure, unix.ENOENT) {
			err = errors.Join(err, failure)
		}
	}
	return works, err
}

func flagsWork(slot, path spot) (bool, error) {
	first := slot.identity()
	if slot.rename(path, unix.RENAME_NOREPLACE) != nil {
		return false, nil //nolint:nilerr // that is the answer
	}
	if err := slot.create(); err != nil {
		return false, err
	}
	second := slot.identity()
	refuses := errors.Is(slot.rename(path, unix.RENAME_NOREPLACE), unix.EEXIST)
	if !refuses || slot.rename(path, unix.RENAME_EXCHANGE) != nil {
		return false, nil //nolint:nilerr // that is the answer
	}
	if slot.identity() != first || path.identity() != second {
		return false, nil
	}
	// The kernel exchanges the names in its cache whatever the server did. A listing asks the server.
	entries, err := os.ReadDir(procPath(slot.dir))
	return slices.ContainsFunc(entries, func(entry fs.DirEntry) bool { return entry.Name() == slot.name }), err
}

// linksWork requires both names to show one identity, since that is how a rollback knows its files.
func linksWork(slot, path spot) (bool, error) {
	err := slot.link(path)
	if cannotLink(err) {
		return false, nil
	}
	return err == nil && slot.identity() == path.identity(), err
}

func (s spot) create() error {
	fd, err := unix.Openat(s.dir, s.name, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL|unix.O_CLOEXEC, 0o600)
	if err != nil {
		return err
	}
	return unix.Close(fd)
}

// identity is zero if there is no file.
func (s spot) identity() host.FileID {
	st, _ := s.stat()
	return st.FileID
}

func procPath(fd int) string { return "/proc/self/fd/" + strconv.Itoa(fd) }
