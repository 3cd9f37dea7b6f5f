package warm

import (
	"context"
	"encoding/binary"
	"io"
	"time"

	"github.com/agentfs-go/agentfs/internal/watchshare"
	"github.com/agentfs-go/agentfs/overlay"
)

// The budget, beside that of watches.
const (
	maxEntries  = 50_000
	maxBytes    = 256 << 20
	maxFileSize = 4 << 20
)

const (
	// quiet is how long no one else must have used the mount before more files are read.
	quiet = 10 * time.Millisecond
	// batch is how many orders are given between two looks at that.
	batch = 32
)

// A pass gives the child its orders.
type pass struct {
	ctx            context.Context
	nodes          *overlay.Nodes
	orders         io.Writer
	answers        io.Reader
	othersRequests func() uint64
	share          *watchshare.Share

	seen    uint64
	pending []byte
	count   int
	files   []string // those of the pending orders
}

// list does not wait for others: it spares them a request for each name.
func (p *pass) list() (folders []string, err error) {
	left := maxEntries
	for folder, entries := range p.nodes.Folders {
		if entries > left {
			continue
		}
		left, folders = left-entries, append(folders, folder)
		if _, err := p.orders.Write(order(nil, listFolder, folder)); err != nil {
			return nil, err
		}
		if left < maxEntries/100 {
			break
		}
	}
	return folders, p.flush()
}

func (p *pass) read(folders []string) error {
	bytes := int64(maxBytes)
	for _, folder := range folders {
		if err := p.add(probeNames, folder); err != nil {
			return err
		}
		for path, size := range p.nodes.Warmable(folder) {
			if size == 0 || size > min(maxFileSize, bytes) || !p.share.Take() {
				continue
			}
			bytes, p.files = bytes-size, append(p.files, path)
			if err := p.add(readFile, path); err != nil {
				return err
			}
		}
	}
	return p.yield()
}

func (p *pass) add(kind byte, path string) error {
	p.pending = order(p.pending, kind, path)
	if p.count++; p.count%batch != 0 {
		return nil
	}
	return p.yield()
}

// yield waits until nobody else is using the mount, and then has the pending orders carried out.
func (p *pass) yield() error {
	for p.othersRequests() != p.seen {
		p.seen = p.othersRequests()
		select {
		case <-p.ctx.Done():
			return p.ctx.Err()
		case <-time.After(quiet):
		}
	}
	return p.flush()
}

// flush returns once the child has done all that it was told.
func (p *pass) flush() error {
	if _, err := p.orders.Write(order(p.pending, acknowledge, "")); err != nil {
		return err
	}
	answer := make([]overlay.Watch, len(p.files)+1)
	if err := binary.Read(p.answers, binary.NativeEndian, answer); err != nil {
		return err
	}
	for i, path := range p.files {
		p.nodes.Warmed(path, answer[i])
	}
	p.pending, p.files = p.pending[:0], p.files[:0]
	return nil
}
