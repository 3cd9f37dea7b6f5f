package fs

import (
	"errors"
	"log"
	"math"
	"runtime/debug"
	"time"

	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"

	"github.com/agentfs-go/agentfs/overlay"
)

const (
	cacheFor = time.Hour
	// volatileFor is how stale an answer may get where the owner's edits cannot be watched.
	volatileFor = 50 * time.Millisecond
)

// rawFS translates requests. What it leaves out is answered ENOSYS, and the
// kernel then does it itself: locks, flushes, and copy_file_range, as reads and writes that pass the gate.
type rawFS struct {
	fuse.RawFileSystem
	nodes *overlay.Nodes
	// privileged means that root may use the mount, whom mode bits do not stop.
	privileged bool
	asRoot     fuse.Owner // whose files show as root's
}

type cancel = <-chan struct{}

func caller(header *fuse.InHeader) overlay.Caller {
	return overlay.Caller{PID: int(header.Pid), UID: header.Uid, GID: header.Gid}
}

func status(err error) fuse.Status {
	if err == nil {
		return fuse.OK
	}
	errno, ok := errors.AsType[unix.Errno](err)
	// ENOSYS would make the kernel stop asking.
	if !ok || errno == unix.ENOSYS {
		return fuse.EIO
	}
	return fuse.Status(errno)
}

func recovered(cause any) fuse.Status {
	log.Printf("panic while serving the mount: %v\n%s", cause, debug.Stack())
	return fuse.EIO
}

func timeout(attr *overlay.Attr) time.Duration {
	if attr.Volatile {
		return volatileFor
	}
	return cacheFor
}

func splitTime(nanos int64) (sec uint64, nsec uint32) {
	t := time.Unix(0, nanos)
	return uint64(t.Unix()), uint32(t.Nanosecond())
}

func (r *rawFS) fillAttr(out *fuse.Attr, attr *overlay.Attr) {
	*out = fuse.Attr{
		Ino: attr.Ino, Size: uint64(attr.Size), Blocks: uint64(attr.Blocks), Mode: attr.Mode, Nlink: attr.Links,
		Owner: r.shownOwner(attr), Rdev: uint32(attr.Rdev), Blksize: 4096,
	}
	out.Atime, out.Atimensec = splitTime(attr.Atime)
	out.Mtime, out.Mtimensec = splitTime(attr.Mtime)
	out.Ctime, out.Ctimensec = splitTime(attr.Ctime)
}

func (r *rawFS) fillEntry(out *fuse.EntryOut, attr overlay.Attr, err error) fuse.Status {
	if err == nil {
		out.NodeId = attr.Node
		out.SetEntryTimeout(timeout(&attr))
		out.SetAttrTimeout(timeout(&attr))
		r.fillAttr(&out.Attr, &attr)
	}
	return status(err)
}

func (r *rawFS) fillAttrOut(out *fuse.AttrOut, attr overlay.Attr, err error) fuse.Status {
	out.SetTimeout(timeout(&attr))
	r.fillAttr(&out.Attr, &attr)
	return status(err)
}

func (r *rawFS) String() string { return "agentfs" }

func (r *rawFS) Forget(node, count uint64) { r.nodes.Forget(overlay.Caller{}, node, count) }

func (r *rawFS) GetAttr(_ cancel, in *fuse.GetAttrIn, out *fuse.AttrOut) fuse.Status {
	attr, err := r.nodes.GetAttr(caller(&in.InHeader), in.NodeId)
	return r.fillAttrOut(out, attr, err)
}

func (r *rawFS) SetAttr(_ cancel, in *fuse.SetAttrIn, out *fuse.AttrOut) fuse.Status {
	given := func(bit uint32) bool { return in.Valid&bit != 0 }
	when := func(nowBit uint32, sec uint64, nsec uint32) *int64 {
		if given(nowBit) {
			return new(time.Now().UnixNano())
		}
		const limit = math.MaxInt64/int64(time.Second) - 1
		return new(max(-limit, min(int64(sec), limit))*int64(time.Second) + int64(nsec))
	}
	set := overlay.SetAttr{DropSetID: given(fuse.FATTR_KILL_SUIDGID)}
	if given(fuse.FATTR_MODE) {
		set.Mode = &in.Mode
	}
	if given(fuse.FATTR_UID) {
		set.UID = &in.Uid
	}
	if given(fuse.FATTR_GID) {
		set.GID = &in.Gid
	}
	if given(fuse.FATTR_SIZE) {
		set.Size = new(int64(in.Size))
	}
	if given(fuse.FATTR_ATIME) {
		set.Atime = when(fuse.FATTR_ATIME_NOW, in.Atime, in.Atimensec)
	}
	if given(fuse.FATTR_MTIME) {
		set.Mtime = when(fuse.FATTR_MTIME_NOW, in.Mtime, in.Mtimensec)
	}
	attr, err := r.nodes.SetAttr(caller(&in.InHeader), in.NodeId, set)
	return r.fillAttrOut(out, attr, err)
}

func (r *rawFS) StatFs(_ cancel, _ *fuse.InHeader, out *fuse.StatfsOut) fuse.Status {
	st, err := r.nodes.Statfs()
	*out = fuse.StatfsOut{
		Blocks: st.Blocks, Bfree: st.Bfree, Bavail: st.Bavail, Files: st.Files, Ffree: st.Ffree,
		Bsize: uint32(st.Bsize), Frsize: uint32(st.Frsize), NameLen: uint32(st.Namelen),
	}
	return status(err)
}
