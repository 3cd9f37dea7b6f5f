package tree

import (
	"errors"
	"io"

	"golang.org/x/sys/unix"

	"github.com/agentfs-go/agentfs/overlay/internal/view"
	"github.com/agentfs-go/agentfs/policy"
)

// openLocked opens a node's content. It never opens a file that has taken the place of the node's own.
func (t *Tree) openLocked(n *node) (*view.Content, view.Place, error) {
	place := t.placeLocked(n)
	switch {
	case n.dir != nil:
		return nil, place, unix.EISDIR
	case n.kind != unix.S_IFREG:
		return nil, place, unix.ENXIO
	}
	for checked := false; ; checked = true {
		content, err := t.view.Open(&place)
		if err == nil && (!place.Backed() || content.Host.FileID == n.file) {
			place.Host = content.Host
			return content, place, nil
		}
		if err == nil {
			content.Close()
		} else if !place.Backed() || !errors.Is(err, unix.ENOENT) && !errors.Is(err, unix.ENXIO) {
			return nil, place, err
		}
		if checked {
			return nil, place, unix.ESTALE
		}
		if place, err = t.statLocked(n); err != nil {
			return nil, place, err
		}
	}
}

// Open opens a node's content for one piece of reading. Unless it is a peek, the agent has then read the file.
func (t *Tree) Open(c Caller, id NodeID, peek bool) (*view.Content, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	n, err := t.nodeLocked(id)
	if err != nil {
		return nil, err
	}
	content, place, err := t.openLocked(n)
	if err != nil {
		return nil, err
	}
	if err := t.permitNodeLocked(c, "read", n, &place, policy.Read); err != nil {
		content.Close()
		return nil, err
	}
	if !c.direct {
		t.checkPagesLocked(n, &place)
	}
	if !peek {
		t.noteReadLocked(c, &place)
	}
	return content, nil
}

// Read reads from a file. It is short only at the end.
func (t *Tree) Read(c Caller, id NodeID, p []byte, offset int64) (int, error) {
	content, err := t.Open(c, id, false)
	if err != nil {
		return 0, err
	}
	defer content.Close()
	n, err := content.ReadAt(p, offset)
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return n, err
}

// Seek finds data or a hole, as lseek(2) does.
func (t *Tree) Seek(c Caller, id NodeID, offset int64, whence int) (int64, error) {
	content, err := t.Open(c, id, true)
	if err != nil {
		return 0, err
	}
	defer content.Close()
	if offset < 0 || offset >= content.Size {
		return 0, unix.ENXIO
	}
	found, err := unix.Seek(int(content.File), offset, whence)
	if err == nil && found >= content.Size && whence == unix.SEEK_DATA {
		err = unix.ENXIO
	}
	return min(found, content.Size), err
}

func (t *Tree) noteReadLocked(c Caller, place *view.Place) {
	stamp := place.Host.Stamp
	if !place.Backed() {
		base := t.db.Tables.Base(place.Origin)
		if base == nil {
			return
		}
		stamp = base.Stamp
	}
	if t.warming(c) {
		if t.reads.suppose(place.Origin, stamp) {
			t.upkeep.schedule()
		}
		return
	}
	if t.reads.note(place.Origin, stamp) {
		t.upkeep.schedule()
	}
	if !c.quiet && t.reportReads.Load() && t.reads.report(place.Origin) {
		t.events(Event{Kind: EventRead, Op: "read", Path: place.Path, PID: c.PID})
	}
}
