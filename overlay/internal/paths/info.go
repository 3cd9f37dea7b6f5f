package paths

import (
	"io/fs"
	"path"
	"syscall"
	"time"

	"github.com/agentfs-go/agentfs/overlay/internal/host"
	"golang.org/x/sys/unix"
)

var specialBits = [...]struct {
	unix uint32
	fs   fs.FileMode
}{{unix.S_ISUID, fs.ModeSetuid}, {unix.S_ISGID, fs.ModeSetgid}, {unix.S_ISVTX, fs.ModeSticky}}

func unixMode(mode fs.FileMode) uint32 {
	bits := uint32(mode.Perm())
	for _, bit := range specialBits {
		if mode&bit.fs != 0 {
			bits |= bit.unix
		}
	}
	return bits
}

func fsMode(bits uint32) fs.FileMode {
	mode := fs.FileMode(bits).Perm()
	for _, bit := range specialBits {
		if bits&bit.unix != 0 {
			mode |= bit.fs
		}
	}
	switch bits & unix.S_IFMT {
	case unix.S_IFDIR:
		mode |= fs.ModeDir
	case unix.S_IFLNK:
		mode |= fs.ModeSymlink
	case unix.S_IFIFO:
		mode |= fs.ModeNamedPipe
	case unix.S_IFSOCK:
		mode |= fs.ModeSocket
	case unix.S_IFCHR:
		mode |= fs.ModeDevice | fs.ModeCharDevice
	case unix.S_IFBLK:
		mode |= fs.ModeDevice
	}
	return mode
}

type info struct {
	name string
	st   host.Stat
}

func newInfo(name string, st host.Stat) fs.FileInfo { return &info{path.Base(name), st} }

func (i *info) Name() string       { return i.name }
func (i *info) Size() int64        { return i.st.Size }
func (i *info) Mode() fs.FileMode  { return fsMode(i.st.Mode) }
func (i *info) ModTime() time.Time { return time.Unix(0, i.st.Mtime) }
func (i *info) IsDir() bool        { return i.st.IsDir() }

func (i *info) Sys() any {
	return &syscall.Stat_t{
		Ino: i.st.Ino, Mode: i.st.Mode, Uid: i.st.UID, Gid: i.st.GID, Size: i.st.Size, Blocks: i.st.Blocks,
		Atim: syscall.NsecToTimespec(i.st.Atime), Mtim: syscall.NsecToTimespec(i.st.Mtime), Ctim: syscall.NsecToTimespec(i.st.Ctime),
	}
}

type dirEntry struct {
	fs    *Fs
	dir   string
	entry host.Entry
}

func (e *dirEntry) Name() string      { return e.entry.Name }
func (e *dirEntry) IsDir() bool       { return e.entry.Type == unix.S_IFDIR }
func (e *dirEntry) Type() fs.FileMode { return fsMode(e.entry.Type) }

func (e *dirEntry) Info() (fs.FileInfo, error) {
	return e.fs.stat("lstat", host.Join(e.dir, e.entry.Name), false)
}
