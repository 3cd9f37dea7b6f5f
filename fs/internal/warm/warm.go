// Package warm fills the kernel's caches after a mount, so that the first git
// status or search is nearly as fast as later ones.
//
// Names can enter those caches only by being looked up, so a child process
// lists the folders and reads the files. The server cannot do it itself: killed
// in the middle of a request to its own mount, it would never end.
package warm

import (
	"context"
	"os"
	"os/exec"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/agentfs-go/agentfs/internal/watchshare"
	"github.com/agentfs-go/agentfs/overlay"
)

// Warmer warms one mount. The methods of a nil one do no more than they must.
type Warmer struct {
	nodes   *overlay.Nodes
	watches *os.File
	share   *watchshare.Share
	cancel  func()
	done    chan struct{}
	ending  sync.Mutex // keeps Close behind the Unmount that causes it
}

// Start warms a mount in the background. requestsNotFrom counts the requests that did not come from a process.
// A mount that cannot be warmed is only slower at first, so no error is reported.
func Start(dir string, nodes *overlay.Nodes, requestsNotFrom func(pid int) uint64) *Warmer {
	fd, err := unix.InotifyInit1(unix.IN_CLOEXEC)
	if err != nil {
		return nil
	}
	ctx, cancel := context.WithCancel(context.Background())
	w := &Warmer{nodes: nodes, watches: os.NewFile(uintptr(fd), "inotify"), cancel: cancel, done: make(chan struct{})}
	w.share = watchshare.Open(watchshare.WarmedFiles)
	go func() {
		defer close(w.done)
		_ = w.run(ctx, dir, requestsNotFrom)
	}()
	return w
}

// Stop returns once nothing more is being warmed.
func (w *Warmer) Stop() {
	if w != nil {
		w.cancel()
		<-w.done
	}
}

// Unmount runs an unmount that fails if the mount is in use, and then tells the overlay which files nobody read.
func (w *Warmer) Unmount(unmount func() error) error {
	if w == nil {
		return unmount()
	}
	w.ending.Lock()
	defer w.ending.Unlock()
	unread := watches(w.watches.Fd()).left()
	err := unmount()
	if err == nil {
		w.nodes.Cooled(unread)
	}
	return err
}

// Close follows the end of the mount.
func (w *Warmer) Close() {
	if w.Stop(); w != nil {
		w.ending.Lock()
		defer w.ending.Unlock()
		w.nodes.Cooled(nil)
		w.watches.Close()
		w.share.Close()
	}
}

func (w *Warmer) run(ctx context.Context, dir string, requestsNotFrom func(pid int) uint64) error {
	child := exec.CommandContext(ctx, "/proc/self/exe")
	child.Args, child.Env, child.Dir, child.ExtraFiles = []string{childName, dir}, []string{}, "/", []*os.File{w.watches}
	orders, err := child.StdinPipe()
	if err != nil {
		return err
	}
	answers, err := child.StdoutPipe()
	if err == nil {
		err = child.Start()
	}
	if err != nil {
		return err
	}
	unread := watches(w.watches.Fd()).end
	w.nodes.SetWarmer(child.Process.Pid, unread)
	defer func() {
		orders.Close()
		_ = child.Wait()             // it has nothing to report
		w.nodes.SetWarmer(0, unread) // its id may now go to one of the agent's processes
	}()
	othersRequests := func() uint64 { return requestsNotFrom(child.Process.Pid) }
	p := &pass{ctx: ctx, nodes: w.nodes, orders: orders, answers: answers, othersRequests: othersRequests, share: w.share}
	folders, err := p.list()
	if err != nil {
		return err
	}
	return p.read(folders)
}
