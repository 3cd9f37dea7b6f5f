package land

import (
	"errors"
	"os"
	"path/filepath"

	"github.com/agentfs-go/agentfs/overlay/internal/host"
	"github.com/agentfs-go/agentfs/overlay/internal/view"
	"golang.org/x/sys/unix"
)

// make creates a file in a stage. A directory stays open to its owner until the last steps.
func (s *stager) make(dir int, step Step, file *File, entry *Entry) (err error) {
	if ahead := s.filled[step.Slot]; ahead != nil {
		entry.After = ahead.After
		return nil
	}
	if first, linked := s.groups[file.Group]; linked && first.Stage == step.Stage {
		// Where the filesystem has no hard links, each name gets a copy.
		if err := linkat(dir, first.Slot, dir, step.Slot, 0); !cannotLink(err) {
			entry.After = s.versions[file.Group]
			return err
		}
	}
	switch file.Mode & unix.S_IFMT {
	case unix.S_IFREG:
		err = s.makeRegular(dir, step.Slot, file, entry)
	case unix.S_IFDIR:
		if err = unix.Mkdirat(dir, step.Slot, 0o700); err == nil {
			err = finish(dir, step.Slot, file, file.Mode|0o700)
		}
	case unix.S_IFLNK:
		if entry.After.Target = file.Target; file.From != "" {
			entry.After.Target, err = s.root.Readlink(file.From)
		}
		if err == nil {
			err = unix.Symlinkat(entry.After.Target, dir, step.Slot)
			chown(dir, step.Slot, file)
		}
	default:
		if err = unix.Mknodat(dir, step.Slot, file.Mode, int(file.Rdev)); err == nil {
			chown(dir, step.Slot, file)
			err = unix.Fchmodat(dir, step.Slot, file.Mode&0o7777, 0)
		}
	}
	if file.Group != 0 {
		s.groups[file.Group], s.versions[file.Group] = step, entry.After
	}
	return err
}

// chown gives a file its owner and group, where this user may.
func chown(dir int, name string, file *File) {
	const flags = unix.AT_SYMLINK_NOFOLLOW | unix.AT_EMPTY_PATH
	if unix.Fchownat(dir, name, int(file.UID), int(file.GID), flags) != nil {
		_ = unix.Fchownat(dir, name, -1, int(file.GID), flags)
	}
}

func finish(dir int, name string, file *File, mode uint32) error {
	fd, err := unix.Openat(dir, name, unix.O_RDONLY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	return finishOpen(fd, file, mode)
}

func finishOpen(fd int, file *File, mode uint32) error {
	if err := setXattrs(fd, file.Xattrs); err != nil {
		return err
	}
	chown(fd, "", file)
	return unix.Fchmod(fd, mode&0o7777)
}

func (s *stager) makeRegular(dir int, slot string, file *File, entry *Entry) error {
	fd, err := unix.Openat(dir, slot, unix.O_RDWR|unix.O_CREAT|unix.O_EXCL|unix.O_CLOEXEC, 0o600)
	if err != nil {
		return err
	}
	made := host.File(fd)
	if file.From != "" {
		err = s.copyFrom(made, file)
	} else {
		err = file.Fill(made)
	}
	if err == nil && !s.Final {
		err = s.remember(made, slot, entry)
	}
	if err == nil {
		// One time for all, so that no landed file looks older than another.
		err = errors.Join(finishOpen(fd, file, file.Mode), unix.UtimesNanoAt(dir, slot, []unix.Timespec{s.now, s.now}, 0))
	}
	return errors.Join(err, made.Close())
}

func (s *stager) copyFrom(made host.File, file *File) error {
	source, st, err := s.root.OpenFile(file.From)
	if err != nil {
		return err
	}
	defer source.Close()
	if file.Xattrs, err = s.plan.Xattrs(file.From); err != nil {
		return err
	}
	return host.Copy(made, source, st.Size)
}

// remember keeps what undo needs to know of a landed file: its sum and, to merge with later edits, its text.
func (s *stager) remember(made host.File, slot string, entry *Entry) error {
	st, err := host.StatAt(int(made), "")
	if err != nil || st.Size > view.SumMax {
		return err
	}
	content := view.Content{File: made, Size: st.Size}
	if !entry.Before.IsRegular() && entry.Source == "" || st.Size > view.MergeMax {
		entry.After.Sum, err = content.Sum()
		return err
	}
	data, err := content.Bytes()
	if entry.After.Sum = view.Sum(data); err != nil || !view.IsText(data) {
		return err
	}
	entry.After.Kept = "n" + slot
	return os.WriteFile(filepath.Join(s.dir, "stage", entry.After.Kept), data, 0o600)
}
