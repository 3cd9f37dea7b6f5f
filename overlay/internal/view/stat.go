package view

import (
	"cmp"
	"hash/fnv"
	"os"

	"github.com/agentfs-go/agentfs/overlay/internal/host"
	"github.com/agentfs-go/agentfs/overlay/internal/state"
	"golang.org/x/sys/unix"
)

// BlockSize is the size of a directory, and the unit in which files take space.
const BlockSize = 4096

// Stat returns a place's metadata as the view shows it.
func (v *View) Stat(place *Place) host.Stat {
	if place.Anchor {
		return anchorStat(place.Path)
	}
	inode, st := place.Inode, place.Host
	if inode == nil {
		if st.Links > 1 && !st.IsDir() {
			st.Links = uint32(max(1, int(st.Links)-v.Tables.ClaimedLinks(st.FileID)))
		}
		st.Ino = v.spareIno(cmp.Or(st.Alias, st.Ino), nil)
		if v.IsStandIn(place) {
			st.Size = v.standInSize(place.Origin)
		}
		return st
	}
	if place.Backed() && st.Exists() {
		st = v.blend(inode, st)
	} else {
		st = v.stored(inode)
	}
	switch {
	case !inode.IsDir() && place.Backed():
		st.Links = uint32(v.Tables.Names(inode.ID) + v.Tables.HostNames(inode, st.Links))
	case !inode.IsDir():
		st.Links = uint32(v.Tables.Names(inode.ID) + v.Tables.HostNames(inode, inode.HostLinks))
	case st.Links > 1: // btrfs counts no subdirectories
		st.Links = uint32(max(2, int(st.Links)+v.Tables.Subdirs(inode)))
	}
	return st
}

// spareIno returns a workspace file's number, unless an override already shows
// that one: the host reuses numbers, and cp and diff take two files with one number for the same.
func (v *View) spareIno(ino uint64, own *state.Inode) uint64 {
	const spare = 1 << 51
	for shown, try := ino, uint64(0); ; shown, try = ino^spare^try<<32, try+1 {
		if holder := v.Tables.ByIno(shown); !holder.Owns(state.OwnContent) || holder == own {
			return shown
		}
	}
}

func (v *View) blend(inode *state.Inode, st host.Stat) host.Stat {
	if inode.File.Ino >= state.NewInos {
		st.FileID = inode.File
	} else {
		st.Ino = v.spareIno(cmp.Or(st.Alias, st.Ino), inode)
	}
	if inode.Owns(state.OwnMode) {
		st.Mode = inode.Mode
	}
	if inode.Owns(state.OwnOwner) {
		st.UID, st.GID = inode.UID, inode.GID
	}
	if inode.Owns(state.OwnTimes) && inode.HostMtime == st.Mtime {
		st.Atime, st.Mtime = inode.Atime, inode.Mtime
	}
	st.Ctime = max(st.Ctime, inode.Ctime)
	return st
}

func (v *View) stored(inode *state.Inode) host.Stat {
	st := host.Stat{
		Stamp: host.Stamp{FileID: inode.File, Mode: inode.Mode, Size: inode.Size, Mtime: inode.Mtime, Ctime: inode.Ctime},
		UID:   inode.UID, GID: inode.GID, Rdev: inode.Rdev, Atime: inode.Atime,
	}
	switch {
	case inode.IsDir():
		st.Size, st.Blocks, st.Links = BlockSize, BlockSize/512, 2
	case inode.Blob != 0 && inode.Size > 0 && inode.Size <= BlockSize:
		st.Blocks = BlockSize / 512
	case inode.Blob != 0:
		blob, _ := v.Store.Stat(inode.Blob) // reading it will report the fault
		st.Blocks = blob.Blocks
	}
	st.Ctime = v.distinctCtime(inode)
	return st
}

// distinctCtime keeps an edited file's ctime out of the second of its base's. Git compares whole seconds, so
// with the owner's index it would take a file of the same number and size for unchanged.
func (v *View) distinctCtime(inode *state.Inode) int64 {
	second := inode.Ctime / 1e9
	if inode.Origin == "" || inode.Since/1e9 != second || inode.Type() != unix.S_IFREG {
		return inode.Ctime
	}
	base := v.Tables.Base(inode.Origin)
	if base == nil || base.Ino != inode.File.Ino || base.Ctime/1e9 != second || base.Mtime == inode.Mtime {
		return inode.Ctime
	}
	return (second + 1) * 1e9
}

func anchorStat(path string) host.Stat {
	hash := fnv.New32a()
	hash.Write([]byte(path))
	return host.Stat{
		Stamp: host.Stamp{FileID: host.FileID{Ino: state.NewInos | 1<<51 | uint64(hash.Sum32())}, Mode: unix.S_IFDIR | 0o755, Size: BlockSize},
		UID:   uint32(os.Getuid()), GID: uint32(os.Getgid()), Links: 2,
	}
}

// Snapshot returns an inode with this id that shows a place as it is now, for the caller to change.
func (v *View) Snapshot(place *Place, id uint64) *state.Inode {
	inode := &state.Inode{ID: id, Origin: place.Origin}
	if place.Inode != nil {
		inode = place.Inode.Clone()
	}
	if !place.Backed() || !place.Host.Exists() {
		return inode
	}
	st := v.Stat(place)
	inode.File, inode.Mode, inode.UID, inode.GID, inode.Rdev = st.FileID, st.Mode, st.UID, st.GID, st.Rdev
	inode.Size, inode.Atime, inode.Mtime, inode.HostMtime = st.Size, st.Atime, st.Mtime, place.Host.Mtime
	if place.Inode == nil && !st.IsDir() {
		inode.HostLinks = place.Host.Links
	}
	return inode
}
