package fs

import (
	"os"

	"github.com/hanwen/go-fuse/v2/fuse"

	"github.com/agentfs-go/agentfs/overlay"
)

// ownerShownAsRoot returns the workspace's owner, if the mount is for a root without capabilities. Mode bits stop
// that one like any other user, so it could not write there unless that owner's files show as its own.
func ownerShownAsRoot(nodes *overlay.Nodes, options Options) fuse.Owner {
	if os.Geteuid() != 0 || !options.Unprivileged {
		return fuse.Owner{}
	}
	top, _ := nodes.GetAttr(overlay.Caller{}, fuse.FUSE_ROOT_ID) // the mount's first request reports the fault
	if top.UID == 0 {
		return fuse.Owner{}
	}
	return fuse.Owner{Uid: top.UID, Gid: top.GID}
}

func (r *rawFS) shownOwner(attr *overlay.Attr) fuse.Owner {
	shown := fuse.Owner{Uid: attr.UID, Gid: attr.GID}
	if shown.Uid == r.asRoot.Uid {
		shown.Uid = 0
	}
	if shown.Gid == r.asRoot.Gid {
		shown.Gid = 0
	}
	return shown
}
