package tree

import (
	"cmp"
	"errors"
	"hash/maphash"
	"slices"
	"sort"

	"golang.org/x/sys/unix"

	"github.com/agentfs-go/agentfs/overlay/internal/host"
	"github.com/agentfs-go/agentfs/overlay/internal/state"
)

// DirEntry is one name of a listing.
type DirEntry struct {
	Name string
	// Offset continues the listing after this entry.
	Offset uint64
	// Attr has no Node for "." and "..".
	Attr Attr
}

// A listing is ordered by a hash of each name, which is also its offset. So an
// offset stays good while entries come and go, though no handle remembers it.
type listed struct {
	name   string
	offset uint64
}

func offsetOf(name string) uint64 { return maphash.String(seed, name)>>2 + 3 }

func hashListing(entries []host.Entry) uint64 {
	sum := uint64(1)
	for _, entry := range entries {
		sum += offsetOf(entry.Name) * uint64(entry.Type+1)
	}
	return sum
}

// unsureLocked reports whether a directory has an entry that comes and goes with a file that its watch does not cover.
func (t *Tree) unsureLocked(n *node, shown []host.Entry) bool {
	if n.inode == nil {
		return false
	}
	entries := t.db.Tables.Entries(n.inode.ID)
	missing := len(entries)
	for _, one := range shown {
		entry, bound := entries[one.Name]
		if !bound {
			continue
		}
		missing--
		inode := t.db.Tables.Inode(entry.Inode)
		if inode != nil && !entry.Subdir && !inode.Owns(state.OwnContent) && host.Parent(inode.Origin) != n.dir.watched {
			return true
		}
	}
	return missing > 0
}

// ReadDir lists a directory from an offset, for as long as fits says that there
// is room for the next name. It counts a lookup of each node that it gives to add.
func (t *Tree) ReadDir(c Caller, id NodeID, offset uint64, fits func(name string) bool, add func(DirEntry)) error {
	defer t.awaitStalePages(c)
	t.mu.Lock()
	defer t.mu.Unlock()
	n, place, err := t.dirLocked(id)
	if err != nil {
		return err
	}
	if offset == 0 || n.dir.listing == nil {
		entries, err := t.view.List(&place)
		if err != nil {
			return err
		}
		n.dir.listing = make([]listed, len(entries))
		for i, entry := range entries {
			n.dir.listing[i] = listed{entry.Name, offsetOf(entry.Name)}
		}
		slices.SortFunc(n.dir.listing, func(a, b listed) int { return cmp.Compare(a.offset, b.offset) })
		if offset == 0 {
			n.dir.listed, n.dir.unsure = hashListing(entries), t.unsureLocked(n, entries)
		}
	}
	for ; offset < 2; offset++ {
		dots := DirEntry{Name: ".."[:offset+1], Offset: offset + 1}
		dots.Attr.Mode, dots.Attr.Ino = unix.S_IFDIR, n.ino
		if offset == 1 && id != RootID {
			dots.Attr.Ino = n.links[0].parent.ino
		}
		if !fits(dots.Name) {
			return nil
		}
		add(dots)
	}
	rest := n.dir.listing
	if rest = rest[sort.Search(len(rest), func(i int) bool { return rest[i].offset > offset }):]; len(rest) == 0 {
		if n.dir.listing = nil; n.dir.unsure {
			t.nodeChangedLocked(n) // a listing has no timeout
		}
		return nil
	}
	defer t.view.Enter(&place)()
	for _, entry := range rest {
		if !fits(entry.name) {
			break
		}
		attr, err := t.lookupLocked(c, link{n, entry.name}, &place)
		if err == nil || !errors.Is(err, unix.ENOENT) {
			// A name whose file cannot be looked at is listed all the same.
			add(DirEntry{Name: entry.name, Offset: entry.offset, Attr: attr})
		}
	}
	return nil
}
