package fs

import (
	"maps"
	"slices"
	"strings"

	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"

	"github.com/agentfs-go/agentfs/overlay"
)

const openFlags = fuse.FOPEN_KEEP_CACHE | fuse.FOPEN_NOFLUSH

// Open answers ENOSYS, after which the kernel asks no more, unless mode bits
// would not stop an open that policy denies. Reads and writes are checked either way.
func (r *rawFS) Open(_ cancel, in *fuse.OpenIn, out *fuse.OpenOut) fuse.Status {
	if !r.privileged || !r.nodes.Restricts() {
		return fuse.ENOSYS
	}
	out.OpenFlags = openFlags
	return status(r.nodes.Access(caller(&in.InHeader), in.NodeId, int(in.Flags)))
}

func (r *rawFS) Flush(cancel, *fuse.FlushIn) fuse.Status { return fuse.ENOSYS }

func (r *rawFS) Read(_ cancel, in *fuse.ReadIn, buffer []byte) (fuse.ReadResult, fuse.Status) {
	n, err := r.nodes.Read(caller(&in.InHeader), in.NodeId, buffer, int64(in.Offset))
	if err != nil {
		return nil, status(err)
	}
	return fuse.ReadResultData(buffer[:n]), fuse.OK
}

func (r *rawFS) Write(_ cancel, in *fuse.WriteIn, data []byte) (uint32, fuse.Status) {
	// A page that is written back belongs at its offset, however its file was opened.
	write := overlay.Write{
		Data: data, Offset: int64(in.Offset),
		Append:    in.Flags&unix.O_APPEND != 0 && in.WriteFlags&fuse.WRITE_CACHE == 0,
		DropSetID: in.WriteFlags&fuse.WRITE_KILL_SUIDGID != 0,
	}
	if err := r.nodes.Write(caller(&in.InHeader), in.NodeId, write); err != nil {
		return 0, status(err)
	}
	return uint32(len(data)), fuse.OK
}

func (r *rawFS) Fsync(cancel, *fuse.FsyncIn) fuse.Status { return status(r.nodes.Sync()) }

func (r *rawFS) Fallocate(_ cancel, in *fuse.FallocateIn) fuse.Status {
	return status(r.nodes.Fallocate(caller(&in.InHeader), in.NodeId, in.Mode, int64(in.Offset), int64(in.Length)))
}

func (r *rawFS) Lseek(_ cancel, in *fuse.LseekIn, out *fuse.LseekOut) fuse.Status {
	offset, err := r.nodes.Seek(caller(&in.InHeader), in.NodeId, int64(in.Offset), int(in.Whence))
	out.Offset = uint64(offset)
	return status(err)
}

// Ioctl gives what programs expect of a file that is no terminal and has no flags.
func (r *rawFS) Ioctl(cancel, *fuse.IoctlIn, []byte, *fuse.IoctlOut, []byte) fuse.Status {
	return fuse.Status(unix.ENOTTY)
}

// sizedReply copies a value out, or gives its size if there is no room.
func sizedReply(dest []byte, value string) (uint32, fuse.Status) {
	if len(value) > len(dest) {
		return uint32(len(value)), fuse.ERANGE
	}
	return uint32(copy(dest, value)), fuse.OK
}

func (r *rawFS) GetXAttr(_ cancel, in *fuse.InHeader, name string, dest []byte) (uint32, fuse.Status) {
	if !strings.HasPrefix(name, "user.") {
		// This answer, unlike ENODATA, makes ls stop asking for labels and ACLs.
		return 0, fuse.ENOTSUP
	}
	attrs, err := r.nodes.Xattrs(in.NodeId)
	if value, found := attrs[name]; found {
		return sizedReply(dest, value)
	}
	if err == nil {
		err = unix.ENODATA
	}
	return 0, status(err)
}

func (r *rawFS) ListXAttr(_ cancel, in *fuse.InHeader, dest []byte) (uint32, fuse.Status) {
	attrs, err := r.nodes.Xattrs(in.NodeId)
	if err != nil {
		return 0, status(err)
	}
	return sizedReply(dest, strings.Join(append(slices.Sorted(maps.Keys(attrs)), ""), "\x00"))
}

func (r *rawFS) SetXAttr(_ cancel, in *fuse.SetXAttrIn, name string, value []byte) fuse.Status {
	return status(r.nodes.SetXattr(caller(&in.InHeader), in.NodeId, name, new(string(value)), int(in.Flags)))
}

func (r *rawFS) RemoveXAttr(_ cancel, in *fuse.InHeader, name string) fuse.Status {
	return status(r.nodes.SetXattr(caller(in), in.NodeId, name, nil, 0))
}
