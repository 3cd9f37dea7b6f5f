// Package warm fills the kernel's caches after a mount, so that the first git
// status or search is nearly as fast as later ones.
//
// Names can enter those caches only by being looked up, so a child process
// lists the folders and reads the files. The server cannot do it itself: killed
// in the middle of a request to its own mount, it would never end.
package warm

import (
	"context"
	"io"
	"os/exec"
	"sync"
	"time"

	"github.com/agentfs-go/agentfs/overlay"
)

// The budget.
const (
	maxEntries  = 50_000
	maxBytes    = 256 << 20
	maxFileSize = 4 << 20
)

const (
	// headStart keeps contents cold for a moment: a short command is over by then, and needs none of this.
	headStart = 400 * time.Millisecond
	// quiet is how long no one else must have used the mount before more files are read.
	quiet = 10 * time.Millisecond
	// batch is how many files are read between two looks at that.
	batch = 32
)

// Start warms a mount in the background. strangers counts the requests that did not come from a process.
func Start(dir string, nodes *overlay.Nodes, strangers func(pid int) uint64) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan struct{})
	go func() {
		defer close(done)
		// A mount that cannot be warmed is only slower at first.
		_ = run(ctx, dir, nodes, strangers)
	}()
	return sync.OnceFunc(func() {
		cancel()
		<-done
	})
}

func run(ctx context.Context, dir string, nodes *overlay.Nodes, strangers func(pid int) uint64) error {
	child := exec.CommandContext(ctx, "/proc/self/exe")
	child.Args, child.Env, child.Dir = []string{childName, dir}, []string{}, "/"
	orders, err := child.StdinPipe()
	if err != nil {
		return err
	}
	acks, err := child.StdoutPipe()
	if err == nil {
		err = child.Start()
	}
	if err != nil {
		return err
	}
	defer child.Wait() //nolint:errcheck // it has nothing to report
	defer orders.Close()
	nodes.SetWarmer(child.Process.Pid)
	w := &warmer{ctx: ctx, orders: orders, acks: acks, strangers: func() uint64 { return strangers(child.Process.Pid) }}
	return w.warm(nodes)
}

type warmer struct {
	ctx       context.Context
	orders    io.Writer
	acks      io.Reader
	strangers func() uint64
	seen      uint64
	pending   []byte
}

func (w *warmer) warm(nodes *overlay.Nodes) error {
	began := time.Now()
	// Listing does not wait for others: it spares them a request for each name.
	var folders []string
	left := maxEntries
	for folder, entries := range nodes.Folders {
		if entries > left {
			continue
		}
		left, folders = left-entries, append(folders, folder)
		if _, err := w.orders.Write(order(nil, listFolder, folder)); err != nil {
			return err
		}
		if left < maxEntries/100 {
			break
		}
	}
	if err := w.flush(); err != nil {
		return err
	}
	if err := w.sleep(headStart - time.Since(began)); err != nil {
		return err
	}
	budget, count := int64(maxBytes), 0
	for _, folder := range folders {
		for path, size := range nodes.Warmable(folder) {
			if size == 0 || size > min(maxFileSize, budget) {
				continue
			}
			budget, count, w.pending = budget-size, count+1, order(w.pending, readFile, path)
			if count%batch != 0 {
				continue
			}
			if err := w.yield(); err != nil {
				return err
			}
		}
	}
	return w.yield()
}

// yield waits until nobody else is using the mount, and then has the pending files read.
func (w *warmer) yield() error {
	for w.strangers() != w.seen {
		w.seen = w.strangers()
		if err := w.sleep(quiet); err != nil {
			return err
		}
	}
	return w.flush()
}

// flush returns once the child has done all that it was told.
func (w *warmer) flush() error {
	_, err := w.orders.Write(order(w.pending, acknowledge, ""))
	if w.pending = w.pending[:0]; err == nil {
		_, err = io.ReadFull(w.acks, make([]byte, 1))
	}
	return err
}

func (w *warmer) sleep(d time.Duration) error {
	select {
	case <-w.ctx.Done():
	case <-time.After(d):
	}
	return w.ctx.Err()
}
