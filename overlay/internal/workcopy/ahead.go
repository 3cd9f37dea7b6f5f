package workcopy

import (
	"github.com/agentfs-go/agentfs/overlay/internal/host"
	"github.com/agentfs-go/agentfs/overlay/internal/store"
)

// aheadBy bounds the files that are stored before the gate has seen them, each of which is open.
const aheadBy = 32

// stored is a new file whose content is in the store already. If that failed, it has neither part.
type stored struct {
	in   *incoming
	blob store.ID
}

// storeAhead stores the contents of the small new files on another goroutine, in the order in which fill meets them.
// That is half the work of taking in a large tree. Each file that it marks must be received from t.ahead.
func (t *intake) storeAhead(top *file) {
	var queue []*file
	var find func(folder *file, dir *entry)
	find = func(folder *file, dir *entry) {
		for _, f := range folder.children {
			switch e := dir.child(f.name); {
			case !f.differs || f.refused:
			case f.IsDir():
				find(f, e)
			case e == nil && f.IsRegular() && f.links == 1 && f.Size > 0 && f.Size <= chunk:
				f.ahead, queue = true, append(queue, f)
			}
		}
	}
	find(top, t.manifest.Top)
	t.ahead = make(chan stored, aheadBy)
	go func() {
		for _, f := range queue {
			t.ahead <- t.store(f)
		}
	}()
}

// store leaves a failure for take to meet again, and report.
func (t *intake) store(f *file) stored {
	in, err := t.open(f, nil)
	if err != nil {
		return stored{}
	}
	blob, err := t.db.NewBlob(func(to host.File) error { return host.Copy(to, in.content, f.Size) })
	if err != nil {
		in.close()
		return stored{}
	}
	return stored{in, blob}
}

// receive is open for any file that fill meets. The caller releases the blob.
func (t *intake) receive(f *file, e *entry) (*incoming, error) {
	if f.ahead {
		if ready := <-t.ahead; ready.in != nil {
			ready.in.blob = ready.blob
			return ready.in, nil
		}
	}
	return t.open(f, e)
}
