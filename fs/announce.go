package fs

import (
	"github.com/hanwen/go-fuse/v2/fuse"

	"github.com/agentfs-go/agentfs/fs/internal/announce"
	"github.com/agentfs-go/agentfs/overlay"
)

// announcingFS keeps the calls that package announce makes for show from the overlay.
type announcingFS struct {
	*rawFS
	announcer *announce.Announcer
}

func (a *announcingFS) Lookup(c cancel, in *fuse.InHeader, name string, out *fuse.EntryOut) fuse.Status {
	if a.announcer.Is(in.Pid) {
		if attr, isFalse := a.announcer.Lookup(in.NodeId, name); isFalse {
			out.NodeId = attr.Node
			a.fillAttr(&out.Attr, &attr)
			return fuse.OK
		}
	}
	code := a.rawFS.Lookup(c, in, name, out)
	if a.announcer.Concerns(in.NodeId, name) {
		out.SetEntryTimeout(0)
	}
	return code
}

func (a *announcingFS) GetAttr(c cancel, in *fuse.GetAttrIn, out *fuse.AttrOut) fuse.Status {
	code := a.rawFS.GetAttr(c, in, out)
	if code != fuse.OK && a.announcer.Is(in.Pid) && a.announcer.IsFolder(in.NodeId) {
		*out = fuse.AttrOut{}
		a.fillAttr(&out.Attr, new(announce.Backstage()))
		return fuse.OK
	}
	return code
}

func (a *announcingFS) SetAttr(c cancel, in *fuse.SetAttrIn, out *fuse.AttrOut) fuse.Status {
	if !a.announcer.Is(in.Pid) {
		return a.rawFS.SetAttr(c, in, out)
	}
	attr, err := a.nodes.GetAttr(caller(&in.InHeader), in.NodeId)
	code := a.fillAttrOut(out, attr, err)
	// The kernel takes this answer even if the node was invalidated while it was on its way, so it must not be kept.
	out.SetTimeout(0)
	return code
}

func (a *announcingFS) Open(c cancel, in *fuse.OpenIn, out *fuse.OpenOut) fuse.Status {
	if !a.announcer.Is(in.Pid) {
		return a.rawFS.Open(c, in, out)
	}
	out.OpenFlags = openFlags
	return fuse.OK
}

// made answers the child's making of a file with the one that is there.
func (a *announcingFS) made(in *fuse.InHeader, name string, out *fuse.EntryOut) fuse.Status {
	attr, err := a.nodes.Lookup(overlay.Caller{PID: int(in.Pid)}, in.NodeId, name)
	code := a.fillEntry(out, attr, err)
	out.SetAttrTimeout(0) // as in SetAttr
	return code
}

func (a *announcingFS) Mknod(c cancel, in *fuse.MknodIn, name string, out *fuse.EntryOut) fuse.Status {
	if a.announcer.Is(in.Pid) {
		return a.made(&in.InHeader, name, out)
	}
	return a.rawFS.Mknod(c, in, name, out)
}

func (a *announcingFS) Mkdir(c cancel, in *fuse.MkdirIn, name string, out *fuse.EntryOut) fuse.Status {
	if a.announcer.Is(in.Pid) {
		return a.made(&in.InHeader, name, out)
	}
	return a.rawFS.Mkdir(c, in, name, out)
}

func (a *announcingFS) Symlink(c cancel, in *fuse.InHeader, target, name string, out *fuse.EntryOut) fuse.Status {
	if a.announcer.Is(in.Pid) {
		return a.made(in, name, out)
	}
	return a.rawFS.Symlink(c, in, target, name, out)
}

func (a *announcingFS) Unlink(c cancel, in *fuse.InHeader, name string) fuse.Status {
	if a.announcer.Is(in.Pid) {
		return a.removed()
	}
	return a.rawFS.Unlink(c, in, name)
}

func (a *announcingFS) Rmdir(c cancel, in *fuse.InHeader, name string) fuse.Status {
	if a.announcer.Is(in.Pid) {
		return a.removed()
	}
	return a.rawFS.Rmdir(c, in, name)
}

// removed lets the kernel take a stand-in for removed, and never a real file that has come to have its name.
func (a *announcingFS) removed() fuse.Status {
	if !a.announcer.RemovesStandIn() {
		return fuse.EBUSY
	}
	return fuse.OK
}
