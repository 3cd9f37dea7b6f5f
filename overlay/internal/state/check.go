package state

import (
	"errors"
	"fmt"

	"github.com/agentfs-go/agentfs/overlay/internal/host"
	"github.com/agentfs-go/agentfs/overlay/internal/journal"
)

// Check returns every broken invariant of the present tables. It reads no content. The caller keeps writers out.
func (db *DB) Check() error {
	var faults []error
	fail := func(format string, args ...any) {
		faults = append(faults, fmt.Errorf("%w: %s", journal.ErrDamaged, fmt.Sprintf(format, args...)))
	}
	t := db.Tables
	reached := map[uint64]string{RootID: host.Top} // to one of its paths
	var walk func(dir uint64, path string)
	walk = func(dir uint64, path string) {
		for name, entry := range t.entries[dir] {
			inode, child := t.inodes[entry.Inode], host.Join(path, name)
			switch {
			case inode == nil:
				fail("%q names a missing inode", child)
			case inode.IsDir() && reached[inode.ID] != "":
				fail("directory %q has two names", child)
			default:
				reached[inode.ID] = child
				walk(inode.ID, child)
			}
		}
	}
	walk(RootID, host.Top)
	for dir := range t.entries {
		if reached[dir] == "" || !t.inodes[dir].IsDir() {
			fail("inode %d has entries but is no directory of the view", dir)
		}
	}
	for id, inode := range t.inodes {
		if reached[id] == "" && inode.HostLinks < 2 {
			fail("inode %d has no name", id)
		}
		if !inode.Owns(OwnContent) && (inode.Origin == "" || inode.Blob != 0) {
			fail("inode %d neither has content nor follows a file", id)
		}
	}
	return errors.Join(faults...)
}
