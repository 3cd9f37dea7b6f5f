// Package fs mounts an overlay's view through FUSE.
//
// The mount is fast because the kernel answers repeated work from its own
// caches, of which there are four:
//
//   - Names, and names that are absent. Only an entry notification drops one,
//     and that also detaches whatever is mounted on the name, in any namespace.
//   - Attributes, dropped by a node notification.
//   - Pages and link targets, dropped by a node notification with data, which
//     first writes dirty mapped pages back.
//   - Listings, which are a directory's pages.
//
// All are kept for an hour, and the overlay says when the owner or a tool has
// made one untrue. Most mounts do not even send opens to the daemon, so there
// are no file handles: a node lives until the kernel forgets it.
//
// A notification waits for requests that hold the kernel's locks, so none is
// ever sent from a request. For the same reason the process that serves a
// mount must not use it, nor start a child in it.
//
// Watchers in the view hear of the owner's changes too. For that, a mount runs this
// program again, and takes it over before its main function.
//
// Passthrough and the writeback cache stay off. The first would write to the
// real file, and the second trusts a size that the owner may have changed.
package fs

import (
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"path/filepath"
	"time"

	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"

	"github.com/agentfs-go/agentfs/fs/internal/announce"
	"github.com/agentfs-go/agentfs/fs/internal/conn"
	"github.com/agentfs-go/agentfs/fs/internal/mounts"
	"github.com/agentfs-go/agentfs/fs/internal/warm"
	"github.com/agentfs-go/agentfs/overlay"
)

// Options are a mount's settings.
type Options struct {
	ReadOnly bool
	// AllowOther lets other users in, subject to the mode bits.
	AllowOther bool
	// Unprivileged says that the programs on the mount have no capabilities, so
	// that mode bits stop even root. It spares them a request for each open. If root mounts,
	// the files of the workspace's owner show as root's.
	Unprivileged bool
	// Warm fills the kernel's caches in the background after mounting. It runs
	// this program again for that, and takes it over before its main function.
	Warm bool
}

// Server serves one mount.
type Server struct {
	dir    string
	device mounts.Device
	conn   *conn.Conn
	done   chan struct{}

	warmer *warm.Warmer // nil if there is none

	announcer *announce.Announcer
}

// Available returns nil if this user can mount. An error has a Hint method that gives the fix.
func Available() error { return mounts.Available() }

// Mount mounts the view on dir, and returns when it is ready. An overlay can have one mount at a time.
func Mount(o *overlay.Overlay, dir string, options Options) (*Server, error) {
	dir, err := filepath.Abs(dir)
	if err == nil {
		dir, err = filepath.EvalSymlinks(dir)
	}
	if err != nil {
		return nil, err
	}
	// The tree is attached first, so that nothing is cached unwatched.
	nodes, kernel := o.Nodes(), &kernel{ready: make(chan struct{})}
	if nodes.Attach(kernel) != nil {
		return nil, errors.New("the overlay is mounted already")
	}
	s := &Server{dir: dir, done: make(chan struct{})}
	err = s.start(nodes, options)
	if err == nil {
		kernel.server = s
	}
	close(kernel.ready)
	if err != nil {
		nodes.Detach()
		return nil, err
	}
	if !options.ReadOnly {
		nodes.Announce(s.announcer.Announce)
	}
	if options.Warm {
		s.warmer = warm.Start(dir, nodes, s.conn.RequestsNotFrom)
	}
	go func() {
		<-s.conn.Done()
		s.warmer.Close()
		s.announcer.Close()
		nodes.Detach()
		close(s.done)
	}()
	return s, nil
}

func (s *Server) start(nodes *overlay.Nodes, options Options) error {
	fd, err := mounts.Mount(s.dir, options.ReadOnly, options.AllowOther, conn.MaxWrite)
	if err != nil {
		return err
	}
	privileged := (os.Geteuid() == 0 || options.AllowOther) && !options.Unprivileged
	raw := &rawFS{RawFileSystem: fuse.NewDefaultRawFileSystem(), nodes: nodes, privileged: privileged}
	s.announcer = announce.New(s.dir, nodes, func(parent uint64, name string) { s.conn.InvalidateEntry(parent, name) })
	raw.asRoot = ownerShownAsRoot(nodes, options)
	s.conn, err = conn.Serve(fd, fuse.NewProtocolServer(&announcingFS{raw, s.announcer}, &fuse.MountOptions{
		MaxWrite: conn.MaxWrite, MaxBackground: 64, EnableSymlinkCaching: true, ExplicitDataCacheControl: true,
		ExtraCapabilities:    fuse.CAP_NO_OPENDIR_SUPPORT | fuse.CAP_HANDLE_KILLPRIV_V2,
		DisabledCapabilities: fuse.CAP_PASSTHROUGH,
		// go-fuse would log every request of a kind that it does not know, which ENOSYS answers well.
		Logger: log.New(io.Discard, "", 0), PanicHandler: recovered,
	}))
	if err != nil {
		return errors.Join(err, mounts.Unmount(s.dir, true))
	}
	s.device, _, _ = mounts.Find(s.dir)
	return nil
}

// Unmount removes the mount and ends the server. If the mount is in use, the error is EBUSY.
func (s *Server) Unmount() error {
	err := s.unmount(false)
	// A file that was closed a moment ago may still count as a use.
	for wait := time.Millisecond; errors.Is(err, unix.EBUSY) && wait < 100*time.Millisecond; wait *= 3 {
		time.Sleep(wait)
		err = s.unmount(false)
	}
	if err != nil {
		return fmt.Errorf("unmounting %s: %w", s.dir, err)
	}
	s.cut()
	return nil
}

// Detach removes the mount even if it is in use. Those who use it get ENOTCONN from then on.
func (s *Server) Detach() error {
	err := s.unmount(true)
	s.cut()
	return err
}

func (s *Server) unmount(lazy bool) error {
	s.warmer.Stop()
	if device, ours, err := mounts.Find(s.dir); err == nil && (!ours || device != s.device) {
		return nil // someone else has unmounted it
	}
	if lazy {
		return mounts.Unmount(s.dir, true)
	}
	return s.announcer.Without(func() error {
		return s.warmer.Unmount(func() error { return mounts.Unmount(s.dir, false) })
	})
}

// cut is needed even after an unmount: a copy in another mount namespace keeps the connection open.
func (s *Server) cut() {
	s.conn.Cut()
	<-s.done
}

// Done is closed when the mount has ended, by whatever means.
func (s *Server) Done() <-chan struct{} { return s.done }

// Requests counts the kernel's requests so far, by the name of their opcode.
func (s *Server) Requests() map[string]uint64 { return s.conn.Requests() }

// ClearDead removes an agentfs mount on dir whose daemon is gone, and reports whether there was one.
func ClearDead(dir string) (cleared bool, err error) {
	dir, err = filepath.Abs(dir)
	if err != nil {
		return false, err
	}
	if parent, err := filepath.EvalSymlinks(filepath.Dir(dir)); err == nil {
		dir = filepath.Join(parent, filepath.Base(dir))
	}
	for {
		// Unlike stat, statfs is never answered from a cache.
		_, ours, err := mounts.Find(dir)
		if err != nil || !ours {
			return cleared, err
		}
		if err := unix.Statfs(dir, new(unix.Statfs_t)); !errors.Is(err, unix.ENOTCONN) && !errors.Is(err, unix.ECONNABORTED) {
			return cleared, nil
		}
		if err := mounts.Unmount(dir, true); err != nil {
			return cleared, fmt.Errorf("clearing the dead mount on %s: %w", dir, err)
		}
		cleared = true
	}
}

// kernel is the mount as the overlay sees it.
type kernel struct {
	ready  chan struct{}
	server *Server // set before ready, unless the mount failed
}

func (k *kernel) mounted() bool {
	<-k.ready
	return k.server != nil
}

func (k *kernel) InvalidateNode(id uint64, data bool) {
	if k.mounted() {
		k.server.conn.InvalidateNode(id, data)
	}
}

func (k *kernel) InvalidateEntry(parent uint64, name string) {
	if k.mounted() {
		k.server.conn.InvalidateEntry(parent, name)
	}
}

func (k *kernel) MappedInos() []uint64 {
	if !k.mounted() {
		return nil
	}
	return mounts.MappedInos(k.server.device)
}
