package land

import (
	"errors"

	"github.com/agentfs-go/agentfs/overlay/internal/fault"
	"github.com/agentfs-go/agentfs/overlay/internal/host"
	"golang.org/x/sys/unix"
)

// A method is how files pass between a stage and the workspace without overwriting any. Records store it.
type method uint8

const (
	// byFlags uses RENAME_EXCHANGE and RENAME_NOREPLACE. It is the method of a record that names none.
	byFlags method = iota
	// byLinks brings a file in by a hard link, which fails if the name is taken.
	byLinks
	// byLooking renames a file in just after seeing that the name is free.
	byLooking
)

// The calls that some filesystems lack or get wrong. Tests put such flaws in their place.
var (
	renameat2 = unix.Renameat2
	linkat    = unix.Linkat
)

// A spot is a name in an open directory.
type spot struct {
	dir  int
	name string
}

func (s spot) stat() (host.Stat, error) { return host.StatAt(s.dir, s.name) }
func (s spot) unlink() error            { return unix.Unlinkat(s.dir, s.name, 0) }
func (s spot) link(to spot) error       { return linkat(s.dir, s.name, to.dir, to.name, 0) }

func (s spot) rename(to spot, flags uint) error {
	if flags == 0 {
		return unix.Renameat(s.dir, s.name, to.dir, to.name)
	}
	return renameat2(s.dir, s.name, to.dir, to.name, flags)
}

// cannotLink reports whether an error says that a file can have no further name. Besides the filesystems
// without hard links, that holds for folders and, under fs.protected_hardlinks, for other users' files.
func cannotLink(err error) bool {
	errno, _ := errors.AsType[unix.Errno](err)
	switch errno { //nolint:exhaustive // all others are failures
	case unix.EPERM, unix.ENOTSUP, unix.ENOSYS, unix.EMLINK, unix.EXDEV:
		return true
	}
	return false
}

// moveOut moves a file from the workspace to a slot, which is free since only its own step fills it.
func (m method) moveOut(path, slot spot) error {
	if m == byFlags {
		return path.rename(slot, unix.RENAME_NOREPLACE)
	}
	return path.rename(slot, 0)
}

// moveIn moves a file from its slot to the workspace. If the name there is taken, the error is EEXIST.
func (m method) moveIn(slot, path spot) error {
	switch m {
	case byFlags:
		return slot.rename(path, unix.RENAME_NOREPLACE)
	case byLinks:
		return linkIn(slot, path)
	default:
		return renameIfFree(slot, path)
	}
}

// linkIn leaves the file with both names if it is interrupted. See [hands.finishLinkIn].
func linkIn(slot, path spot) error {
	staged, err := slot.stat()
	if err != nil {
		return err
	}
	if staged.IsDir() {
		return renameIfFree(slot, path)
	}
	err = slot.link(path)
	if cannotLink(err) {
		return renameIfFree(slot, path)
	}
	if err != nil {
		return err
	}
	if err := fault.At("commit: linked"); err != nil {
		return err
	}
	return dropSlot(slot, path)
}

// dropSlot takes the staged name from a file that has both.
func dropSlot(slot, path spot) error {
	if err := slot.unlink(); err != nil {
		return err
	}
	// A FUSE server may give each name a node of its own. The kernel would then show the former
	// ctime and link count for a while, and their later change would pass for the owner's.
	const flags = unix.AT_SYMLINK_NOFOLLOW | unix.AT_STATX_FORCE_SYNC
	_ = unix.Statx(path.dir, path.name, flags, unix.STATX_BASIC_STATS, new(unix.Statx_t))
	return nil
}

// renameIfFree can overwrite a file that appears between its two calls. A folder can replace only an empty folder.
func renameIfFree(slot, path spot) error {
	_, err := path.stat()
	if err == nil {
		return unix.EEXIST
	}
	if !errors.Is(err, unix.ENOENT) {
		return err
	}
	err = slot.rename(path, 0)
	if errors.Is(err, unix.ENOTEMPTY) || errors.Is(err, unix.ENOTDIR) || errors.Is(err, unix.EISDIR) {
		return unix.EEXIST
	}
	return err
}
