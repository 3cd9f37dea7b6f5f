package fs

import (
	"errors"

	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"

	"github.com/agentfs-go/agentfs/overlay"
)

func (r *rawFS) Lookup(_ cancel, in *fuse.InHeader, name string, out *fuse.EntryOut) fuse.Status {
	attr, err := r.nodes.Lookup(caller(in), in.NodeId, name)
	if errors.Is(err, unix.ENOENT) {
		out.SetEntryTimeout(timeout(&attr)) // node zero: absent, and cached as such
		return fuse.OK
	}
	return r.fillEntry(out, attr, err)
}

func (r *rawFS) create(in *fuse.InHeader, name string, file overlay.NewFile, out *fuse.EntryOut) fuse.Status {
	attr, err := r.nodes.Create(caller(in), in.NodeId, name, file)
	return r.fillEntry(out, attr, err)
}

func (r *rawFS) Mknod(_ cancel, in *fuse.MknodIn, name string, out *fuse.EntryOut) fuse.Status {
	return r.create(&in.InHeader, name, overlay.NewFile{Mode: in.Mode, Rdev: uint64(in.Rdev)}, out)
}

func (r *rawFS) Mkdir(_ cancel, in *fuse.MkdirIn, name string, out *fuse.EntryOut) fuse.Status {
	return r.create(&in.InHeader, name, overlay.NewFile{Mode: in.Mode&0o7777 | unix.S_IFDIR}, out)
}

func (r *rawFS) Symlink(_ cancel, in *fuse.InHeader, target, name string, out *fuse.EntryOut) fuse.Status {
	return r.create(in, name, overlay.NewFile{Mode: 0o777 | unix.S_IFLNK, Target: target}, out)
}

func (r *rawFS) Create(_ cancel, in *fuse.CreateIn, name string, out *fuse.CreateOut) fuse.Status {
	out.OpenFlags = openFlags
	code := r.create(&in.InHeader, name, overlay.NewFile{Mode: in.Mode&0o7777 | unix.S_IFREG}, &out.EntryOut)
	if code == fuse.Status(unix.EEXIST) && in.Flags&unix.O_EXCL == 0 {
		return fuse.Status(unix.ESTALE) // the owner has just made it: the kernel looks again, and opens that
	}
	return code
}

func (r *rawFS) Tmpfile(_ cancel, in *fuse.CreateIn, out *fuse.CreateOut) fuse.Status {
	out.OpenFlags = openFlags
	attr, err := r.nodes.Tmpfile(caller(&in.InHeader), in.NodeId, in.Mode)
	return r.fillEntry(&out.EntryOut, attr, err)
}

func (r *rawFS) Link(_ cancel, in *fuse.LinkIn, name string, out *fuse.EntryOut) fuse.Status {
	attr, err := r.nodes.Link(caller(&in.InHeader), in.Oldnodeid, in.NodeId, name)
	return r.fillEntry(out, attr, err)
}

func (r *rawFS) Unlink(_ cancel, in *fuse.InHeader, name string) fuse.Status {
	return status(r.nodes.Remove(caller(in), in.NodeId, name, false))
}

func (r *rawFS) Rmdir(_ cancel, in *fuse.InHeader, name string) fuse.Status {
	return status(r.nodes.Remove(caller(in), in.NodeId, name, true))
}

func (r *rawFS) Rename(_ cancel, in *fuse.RenameIn, oldName, newName string) fuse.Status {
	return status(r.nodes.Rename(caller(&in.InHeader), in.NodeId, oldName, in.Newdir, newName, in.Flags))
}

func (r *rawFS) Readlink(_ cancel, in *fuse.InHeader) ([]byte, fuse.Status) {
	target, err := r.nodes.Readlink(in.NodeId)
	return []byte(target), status(err)
}

func (r *rawFS) OpenDir(cancel, *fuse.OpenIn, *fuse.OpenOut) fuse.Status { return fuse.ENOSYS }

func (r *rawFS) ReadDirPlus(_ cancel, in *fuse.ReadIn, out *fuse.DirEntryList) fuse.Status {
	fits := func(name string) bool {
		const header = 128 + 24 // struct fuse_direntplus
		return len(out.Bytes())+header+(len(name)+7)&^7 <= int(in.Size)
	}
	return status(r.nodes.ReadDir(caller(&in.InHeader), in.NodeId, in.Offset, fits, func(entry overlay.DirEntry) {
		slot := out.AddDirLookupEntry(fuse.DirEntry{Name: entry.Name, Mode: entry.Attr.Mode, Ino: entry.Attr.Ino, Off: entry.Offset})
		if entry.Attr.Node != 0 {
			r.fillEntry(slot, entry.Attr, nil)
		}
	}))
}

func (r *rawFS) FsyncDir(cancel, *fuse.FsyncIn) fuse.Status { return status(r.nodes.Sync()) }
