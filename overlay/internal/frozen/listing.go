package frozen

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"

	"github.com/agentfs-go/agentfs/overlay/internal/host"
	"github.com/agentfs-go/agentfs/overlay/internal/journal"
)

// An id names a file of the pool.
type id [16]byte

func (i id) String() string { return hex.EncodeToString(i[:]) }

func idOf(data []byte) id {
	sum := sha256.Sum256(data)
	return id(sum[:len(id{})])
}

// contentID names the content of a workspace file by its stamp, so that finding it in the pool takes no reading.
func contentID(stamp host.Stamp) id {
	data := make([]byte, 0, 48)
	for _, word := range []int64{int64(stamp.Ino), stamp.Birth, int64(stamp.Mode), stamp.Size, stamp.Mtime, stamp.Ctime} {
		data = binary.LittleEndian.AppendUint64(data, uint64(word))
	}
	return idOf(data)
}

type flags uint8

const (
	// live marks a path that shows the workspace's, with all that lies below it.
	live flags = 1 << iota
	// unreadable marks a file or folder that could not be read.
	unreadable
	// tracked marks a file with a secret's name that git tracked.
	tracked
	// aliased marks a file that came in later than the others, and so may have the inode number of one of them.
	aliased
	// holdsLive marks a folder that has a live entry.
	holdsLive
)

// An entry is one name of a folder. Its fields are the stored ones.
type entry struct {
	name            string
	stamp           host.Stamp
	uid, gid, links uint32
	rdev            uint64
	blocks          int64
	flags           flags
	// id names a file's content, or a folder's listing. It is zero if there is none.
	id id
	// extra is a link's target, or a folder's extended attributes as JSON.
	extra string
}

func newEntry(name string, st host.Stat) entry {
	return entry{name: name, stamp: st.Stamp, uid: st.UID, gid: st.GID, links: st.Links, rdev: st.Rdev, blocks: st.Blocks}
}

func (e *entry) is(flag flags) bool { return e.flags&flag != 0 }

// stat gives the mtime for the atime, which is not kept: reading the workspace would make every listing a new one.
func (e *entry) stat() host.Stat {
	st := host.Stat{
		Stamp: e.stamp, UID: e.uid, GID: e.gid, Links: e.links, Rdev: e.rdev, Blocks: e.blocks, Atime: e.stamp.Mtime,
		Still: !e.is(holdsLive),
	}
	if e.is(aliased) {
		st = withAlias(st)
	}
	return st
}

// withAlias gives a file a number to show that no other has. The workspace's filesystem uses the number of a deleted
// file again, while a snapshot still has that file. Hard links keep theirs, since they are known by it.
func withAlias(st host.Stat) host.Stat {
	const aliases, bits = 3 << 50, 48
	if st.Exists() && (st.Links < 2 || st.IsDir()) {
		hash := contentID(host.Stamp{FileID: st.FileID})
		st.Alias = aliases | binary.LittleEndian.Uint64(hash[:])>>(64-bits)
	}
	return st
}

// A listing is a folder's entries, sorted by name. It is immutable.
type listing []entry

func (l listing) find(name string) *entry {
	at, found := slices.BinarySearchFunc(l, name, func(e entry, name string) int { return strings.Compare(e.name, name) })
	if !found {
		return nil
	}
	return &l[at]
}

// numbers is how many of them an entry has.
const numbers = 14

// encode writes for each entry its numbers as varints, and then its id, its name and its extra.
func (l listing) encode() []byte {
	data := make([]byte, 0, 96*len(l))
	for i := range l {
		e := &l[i]
		for _, number := range [numbers]int64{
			int64(e.stamp.Ino), e.stamp.Birth, int64(e.stamp.Mode), e.stamp.Size, e.stamp.Mtime, e.stamp.Ctime,
			int64(e.uid), int64(e.gid), int64(e.links), int64(e.rdev), e.blocks, int64(e.flags),
			int64(len(e.name)), int64(len(e.extra)),
		} {
			data = binary.AppendVarint(data, number)
		}
		data = append(append(append(data, e.id[:]...), e.name...), e.extra...)
	}
	return data
}

// decode reads what encode wrote, given the id that it must have.
func decode(data []byte, want id) (l listing, err error) {
	if idOf(data) != want {
		return nil, fmt.Errorf("%w: the snapshot's listing %s is not as it was written", journal.ErrDamaged, want)
	}
	for len(data) > 0 {
		var n [numbers]int64
		for i := range n {
			size := 0
			n[i], size = binary.Varint(data)
			data = data[size:]
		}
		texts := string(data[len(id{}):][:n[12]+n[13]])
		l = append(l, entry{
			stamp: host.Stamp{
				FileID: host.FileID{Ino: uint64(n[0]), Birth: n[1]}, Mode: uint32(n[2]), Size: n[3], Mtime: n[4], Ctime: n[5],
			},
			uid: uint32(n[6]), gid: uint32(n[7]), links: uint32(n[8]), rdev: uint64(n[9]), blocks: n[10], flags: flags(n[11]),
			id: id(data), name: texts[:n[12]], extra: texts[n[12]:],
		})
		data = data[len(id{})+len(texts):]
	}
	return l, nil
}
