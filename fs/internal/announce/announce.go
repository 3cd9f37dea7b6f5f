// Package announce makes the kernel send inotify events for changes that did not come through the mount.
//
// FUSE has no call for that, but the kernel sends events for any call that is made through the mount. So a child
// process repeats each change there. The server knows its process id, changes nothing for it, and gives it the answers
// that let its call succeed:
//
//	the child calls            the server answers                  a watcher hears
//	unlink, rmdir              a stand-in for the file; done       IN_DELETE, and on the old file IN_DELETE_SELF
//	mknod, mkdir, symlink      absent; the real file               IN_CREATE
//	utimensat                  the attributes as they are          IN_MODIFY or IN_ATTRIB
//	open for writing, close                                        IN_CLOSE_WRITE
//
// A false answer has a timeout of zero, so any other caller asks again, and gets the true one.
//
// A file that was replaced, and a folder that has gone, have no name to be reached by. They appear in the backstage, a
// folder that only the child sees, under the number of their node.
//
// The server cannot make those calls itself: killed in the middle of a request to its own mount, it would never end.
package announce

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/agentfs-go/agentfs/overlay"
)

const (
	backstageVariable = "BACKSTAGE"
	// The nodes from backstageNode on are this package's own.
	backstageNode = 1 << 62
	rootNode      = 1
	// idleFor is how long the child waits for more news before it ends.
	idleFor = 10 * time.Second
)

// Announcer announces for one mount. It is safe for concurrent use.
type Announcer struct {
	// Immutable.
	dir, backstage string
	nodes          *overlay.Nodes
	forget         func(parent uint64, name string)

	pid      atomic.Uint32 // the child's, or zero
	step     atomic.Pointer[step]
	standIns atomic.Uint64

	mu     sync.Mutex // held across an announcement
	child  *child
	idle   *time.Timer
	closed bool
}

// A step is the call that the child is making.
type step struct {
	verb byte
	kind uint32
	dir  uint64
	name string
	// old is the node that is to be removed, or zero for any.
	old uint64
	// stoodIn is set once the kernel has been given the stand-in.
	stoodIn atomic.Bool
}

// is reports whether the step, which may be nil, does this to a name.
func (s *step) is(verb byte, dir uint64, name string) bool {
	return s != nil && s.verb == verb && s.dir == dir && s.name == name
}

type child struct {
	*exec.Cmd
	orders  io.WriteCloser
	answers io.Reader
}

// New starts nothing yet. forget drops a name from the kernel's cache.
func New(dir string, nodes *overlay.Nodes, forget func(parent uint64, name string)) *Announcer {
	a := &Announcer{dir: dir, backstage: ".agentfs-" + rand.Text(), nodes: nodes, forget: forget}
	a.idle = time.AfterFunc(idleFor, func() { _ = a.Without(func() error { return nil }) })
	a.idle.Stop()
	return a
}

// Announce returns once the events for one name are sent. One that cannot be is dropped: the view is right without it.
func (a *Announcer) Announce(news overlay.News) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.closed || a.child == nil && a.startLocked() != nil {
		return
	}
	a.idle.Reset(idleFor)
	folder := cmp.Or(news.Path, fmt.Sprint(a.backstage, "/", news.Dir))
	do := func(verb byte, kind uint32) {
		a.performLocked(folder, &step{verb: verb, kind: kind, dir: news.Dir, name: news.Name, old: news.Old})
	}
	if news.Removed != 0 {
		do(remove, news.Removed)
	} else if news.Old != 0 {
		a.performLocked(a.backstage, &step{verb: remove, kind: unix.S_IFREG, dir: backstageNode, name: "old", old: news.Old})
	}
	if news.Created != 0 {
		do(create, news.Created)
	}
	if news.Written {
		do(write, 0)
	}
	if news.Closed {
		do(closeFile, 0)
	}
	if news.Attributed {
		do(touch, 0)
	}
}

func (a *Announcer) performLocked(folder string, s *step) {
	if a.child == nil {
		return
	}
	a.step.Store(s)
	defer a.step.Store(nil)
	if s.verb == remove {
		a.forget(s.dir, s.name) // or the kernel would not ask
	}
	_, err := fmt.Fprintf(a.child.orders, "%c%o\x00%s\x00%s\x00", s.verb, s.kind, folder, s.name)
	if err == nil {
		_, err = io.ReadFull(a.child.answers, make([]byte, 1))
	}
	if err != nil {
		a.stopLocked()
	}
}

func (a *Announcer) startLocked() (err error) {
	c := &child{Cmd: exec.Command("/proc/self/exe")}
	c.Args, c.Env, c.Dir = []string{childName, a.dir}, []string{backstageVariable + "=" + a.backstage}, "/"
	if c.orders, err = c.StdinPipe(); err != nil {
		return err
	}
	if c.answers, err = c.StdoutPipe(); err == nil {
		err = c.Start()
	}
	if err == nil {
		a.child = c
		a.pid.Store(uint32(c.Process.Pid))
	}
	return err
}

func (a *Announcer) stopLocked() {
	if a.child == nil {
		return
	}
	a.child.orders.Close()
	_, _ = io.Copy(io.Discard, a.child.answers)
	// It has ended, and its id goes to no other process before it is waited for.
	a.pid.Store(0)
	_ = a.child.Wait() // it has nothing to report
	a.child = nil
}

// Without runs work, such as an unmount, while there is no child.
func (a *Announcer) Without(work func() error) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.stopLocked()
	return work()
}

// Close follows the end of the mount.
func (a *Announcer) Close() {
	_ = a.Without(func() error {
		a.closed = true
		a.idle.Stop()
		return nil
	})
}

// Is reports whether a request is the child's. The server must then change nothing.
func (a *Announcer) Is(pid uint32) bool { return pid != 0 && pid == a.pid.Load() }

// Concerns reports whether a name is being removed for show. Meanwhile the kernel must not keep it as absent.
func (a *Announcer) Concerns(dir uint64, name string) bool {
	return a.step.Load().is(remove, dir, name)
}

// Lookup gives the child a false answer, if it is to have one. That is absent if it has no node.
func (a *Announcer) Lookup(dir uint64, name string) (attr overlay.Attr, isFalse bool) {
	s := a.step.Load()
	switch {
	case dir == rootNode && name == a.backstage:
		return Backstage(), true
	case s.is(create, dir, name):
		return attr, true
	case s.is(remove, dir, name):
		s.stoodIn.Store(true)
		attr, known := a.nodes.StandIn(s.old)
		if !known {
			attr.Node, attr.Mode = backstageNode+a.standIns.Add(1), s.kind
			attr.Ino = attr.Node
		}
		return owned(attr), true
	case dir == backstageNode:
		node, _ := strconv.ParseUint(name, 10, 64)
		attr, _ = a.nodes.StandIn(node)
		return owned(attr), true
	}
	return attr, false
}

// RemovesStandIn reports whether the file that the child is removing is a stand-in.
func (a *Announcer) RemovesStandIn() bool {
	s := a.step.Load()
	return s != nil && s.stoodIn.Load()
}

// IsFolder reports whether a node is one that the child must pass through.
func (a *Announcer) IsFolder(node uint64) bool {
	s := a.step.Load()
	return node == backstageNode || s != nil && node == s.dir
}

// Backstage returns the attributes of that folder. They do for any that has gone, too.
func Backstage() overlay.Attr {
	attr := overlay.Attr{Node: backstageNode}
	attr.Mode, attr.Ino = unix.S_IFDIR, backstageNode
	return owned(attr)
}

// owned lets the child do anything to a file.
func owned(attr overlay.Attr) overlay.Attr {
	attr.Mode, attr.Links, attr.UID, attr.GID = attr.Mode|0o700, 1, uint32(os.Geteuid()), uint32(os.Getegid())
	return attr
}
