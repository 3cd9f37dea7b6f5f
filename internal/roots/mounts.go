package roots

import (
	"cmp"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"sync"
	"syscall"

	"github.com/agentfs-go/agentfs/ctl"
	"github.com/agentfs-go/agentfs/fs"
	"github.com/agentfs-go/agentfs/internal/problem"
	"github.com/agentfs-go/agentfs/internal/users"
)

// Mounts mounts and unmounts the roots of a set. It is safe for concurrent use.
type Mounts struct {
	set   *Set         // immutable
	users *users.Count // immutable

	mu sync.Mutex // guards changes to every root's mount
}

// NewMounts returns the mounts of a set. One that the owner asked for counts among users.
func NewMounts(set *Set, users *users.Count) *Mounts { return &Mounts{set: set, users: users} }

// Mount is a root's view, mounted. One that only runs have asked for stays until the daemon
// exits, so that the next run finds the kernel's caches warm.
type Mount struct {
	// Immutable.
	Dir     string
	made    bool // we made Dir, and remove it again
	options fs.Options
	server  *fs.Server

	// release is set if the owner asked for the mount, which then holds the overlay in use.
	// Guarded by Mounts.mu.
	release func()
}

// Done is closed when the mount has ended, by whatever means.
func (m *Mount) Done() <-chan struct{} { return m.server.Done() }

// Mountpoint returns where the root is mounted, or "".
func (r *Root) Mountpoint() string {
	if m := r.mount.Load(); m != nil {
		return m.Dir
	}
	return ""
}

// Requests counts what the kernel has asked of the root's mount, by opcode.
func (r *Root) Requests() map[string]uint64 {
	if m := r.mount.Load(); m != nil {
		return m.server.Requests()
	}
	return map[string]uint64{}
}

// ForRun returns where a run can write to a root, and mounts it in the state folder if it is not mounted.
// Only a workspace is warmed, and only if warm.
func (ms *Mounts) ForRun(r *Root, warm bool) (dir string, err error) {
	ms.mu.Lock()
	defer ms.mu.Unlock()
	m := ms.currentLocked(r)
	if m == nil {
		if m, err = ms.mountLocked(r, "", fs.Options{Warm: warm && r.Kind == Workspace, Unprivileged: true}); err != nil {
			return "", err
		}
	}
	if m.options.ReadOnly {
		return "", problem.Busy.New("`agentfs unmount` first", "the overlay is mounted read-only at %s", m.Dir)
	}
	return m.Dir, nil
}

// ForOwner mounts the workspace or finds it mounted as asked. fresh is false if the owner had already asked.
func (ms *Mounts) ForOwner(request ctl.MountRequest) (m *Mount, fresh bool, err error) {
	ms.mu.Lock()
	defer ms.mu.Unlock()
	if request.Dir != "" {
		request.Dir = filepath.Clean(request.Dir)
	}
	workspace := ms.set.Workspace()
	options := fs.Options{ReadOnly: request.ReadOnly, AllowOther: request.AllowOther, Warm: true}
	if m = ms.currentLocked(workspace); m != nil {
		inUse := m.release != nil || ms.users.Has(users.Run)
		// A run's mount is shared as it is, though root then meets a denial at read or write, not at open.
		options.Unprivileged = inUse && m.options.Unprivileged
		options.Warm = !inUse || m.options.Warm
		asAsked := m.options == options && cmp.Or(request.Dir, m.Dir) == m.Dir
		if !asAsked && inUse {
			return nil, false, errMounted(m, request)
		}
		if !asAsked {
			if err := ms.unmountLocked(workspace, false); err != nil {
				return nil, false, err
			}
			m = nil
		}
	}
	if m == nil {
		if m, err = ms.mountLocked(workspace, request.Dir, options); err != nil {
			return nil, false, err
		}
	}
	fresh = m.release == nil
	if fresh {
		m.release = ms.users.Hold(users.Mount)
	}
	return m, fresh, nil
}

func errMounted(m *Mount, request ctl.MountRequest) error {
	how := ""
	if cmp.Or(request.Dir, m.Dir) == m.Dir {
		how = fmt.Sprintf(", with --read-only=%t --allow-other=%t", m.options.ReadOnly, m.options.AllowOther)
	}
	const fix = "use it there, or `agentfs unmount` first, or mount another overlay with -n NAME"
	return problem.Busy.New(fix, "the overlay is already mounted at %s%s", m.Dir, how)
}

// GiveUp ends a fresh mount of ForOwner, or leaves it to the runs that share it.
func (ms *Mounts) GiveUp(m *Mount) error {
	ms.mu.Lock()
	defer ms.mu.Unlock()
	workspace := ms.set.Workspace()
	if ms.currentLocked(workspace) != m {
		return nil
	}
	if !ms.users.Has(users.Run) {
		return ms.unmountLocked(workspace, true)
	}
	m.release()
	m.release = nil
	return nil
}

// Detach unmounts one root, even if it is in use.
func (ms *Mounts) Detach(r *Root) error {
	ms.mu.Lock()
	defer ms.mu.Unlock()
	return ms.unmountLocked(r, true)
}

// UnmountAll unmounts every root, and returns where the workspace was mounted, if it was.
func (ms *Mounts) UnmountAll(force bool) (was string, err error) {
	ms.mu.Lock()
	defer ms.mu.Unlock()
	if ms.users.Has(users.Run) && !force {
		const fix = "end that command, or cut it off with --force"
		return "", problem.Busy.New(fix, "`agentfs run` is using the overlay")
	}
	was = ms.set.Workspace().Mountpoint()
	for _, r := range ms.set.withRetired() {
		if err = errors.Join(err, ms.unmountLocked(r, force)); err != nil && !force {
			break
		}
	}
	return was, err
}

// currentLocked returns a root's mount, unless someone else has just unmounted it.
// Preconditions: ms.mu is held.
func (ms *Mounts) currentLocked(r *Root) *Mount {
	m := r.mount.Load()
	if m == nil {
		return nil
	}
	select {
	case <-m.Done():
		ms.forgetLocked(r, m)
		return nil
	default:
		return m
	}
}

// Preconditions: ms.mu is held, and r is not mounted.
func (ms *Mounts) mountLocked(r *Root, dir string, options fs.Options) (*Mount, error) {
	place := ms.set.place
	if dir == "" {
		dir = place.MountDir(r.Slug)
		if err := os.MkdirAll(filepath.Dir(dir), 0o700); err != nil {
			return nil, err
		}
	}
	if err := cmp.Or(ms.set.CheckOutside("the mount point", dir), CheckMount(place, dir)); err != nil {
		return nil, err
	}
	m := &Mount{Dir: dir, options: options, made: os.Mkdir(dir, 0o700) == nil}
	err := place.RecordMount(dir)
	if err == nil {
		m.server, err = fs.Mount(r.Overlay, dir, options)
	}
	if err != nil {
		ms.forgetLocked(r, m)
		return nil, err
	}
	r.mount.Store(m)
	go func() {
		<-m.Done()
		ms.mu.Lock()
		defer ms.mu.Unlock()
		ms.currentLocked(r)
	}()
	return m, nil
}

// Preconditions: ms.mu is held.
func (ms *Mounts) unmountLocked(r *Root, force bool) error {
	m := ms.currentLocked(r)
	if m == nil {
		return nil
	}
	err := m.server.Unmount()
	if err != nil && force {
		err = m.server.Detach()
	} else if errors.Is(err, syscall.EBUSY) {
		err = errInUse(m.Dir)
	}
	if err == nil {
		ms.forgetLocked(r, m)
	}
	return err
}

// Preconditions: ms.mu is held.
func (ms *Mounts) forgetLocked(r *Root, m *Mount) {
	r.mount.Store(nil)
	if m.release != nil {
		m.release()
	}
	// A connection that was aborted from outside leaves a dead mount.
	if _, err := fs.ClearDead(m.Dir); err != nil && m.server != nil {
		log.Printf("cannot clear %s: %v", m.Dir, err)
		return
	}
	ms.set.place.ForgetMount(m.Dir)
	if m.made {
		_ = syscall.Rmdir(m.Dir) // unless someone has put something there
	}
}
