package daemon

import (
	"cmp"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/agentfs-go/agentfs/ctl"
	"github.com/agentfs-go/agentfs/fs"
)

func init() {
	route(forOwner, "POST /v1/mount", takes((*Daemon).mount))
	route(forOwner, "POST /v1/unmount", takes(func(d *Daemon, c *call, request ctl.UnmountRequest) (any, error) {
		return d.unmountAll(c, request.Force)
	}))
	route(forOwner, "POST /v1/stop", takes((*Daemon).stop))
}

// mount is a root's view, mounted. One that only runs have asked for stays until the daemon
// exits, so that the next run finds the kernel's caches warm.
type mount struct {
	// Immutable.
	dir     string
	made    bool // we made dir, and remove it again
	options fs.Options
	server  *fs.Server

	// release is set if the owner asked for the mount, which then holds the overlay in use.
	// Guarded by Daemon.mounting.
	release func()
}

func (r *root) mountpoint() string {
	if m := r.mount.Load(); m != nil {
		return m.dir
	}
	return ""
}

// currentMountLocked returns a root's mount, unless someone else has just unmounted it.
// Preconditions: d.mounting is held.
func (d *Daemon) currentMountLocked(r *root) *mount {
	m := r.mount.Load()
	if m == nil {
		return nil
	}
	select {
	case <-m.server.Done():
		d.forgetLocked(r, m)
		return nil
	default:
		return m
	}
}

// ensureMounted returns where a run can write to a root, and mounts it in the state folder if it is not mounted.
func (d *Daemon) ensureMounted(r *root) (dir string, err error) {
	d.mounting.Lock()
	defer d.mounting.Unlock()
	m := d.currentMountLocked(r)
	if m == nil {
		if m, err = d.mountLocked(r, "", fs.Options{Warm: r == d.workspace, Unprivileged: true}); err != nil {
			return "", err
		}
	}
	if m.options.ReadOnly {
		return "", &ctl.Error{Code: ctl.CodeBusy, Message: "the overlay is mounted read-only at " + m.dir, Hint: "`agentfs unmount` first"}
	}
	return m.dir, nil
}

// Preconditions: d.mounting is held, and r is not mounted.
func (d *Daemon) mountLocked(r *root, dir string, options fs.Options) (m *mount, err error) {
	if dir == "" {
		dir = d.place.MountDir(r.Slug)
		if err := os.MkdirAll(filepath.Dir(dir), 0o700); err != nil {
			return nil, err
		}
	}
	if err := cmp.Or(d.checkOutside("the mount point", dir), CheckMount(d.place, dir)); err != nil {
		return nil, err
	}
	m = &mount{dir: dir, options: options, made: os.Mkdir(dir, 0o700) == nil}
	if err = d.place.RecordMount(dir); err == nil {
		m.server, err = fs.Mount(r.overlay, dir, options)
	}
	if err != nil {
		d.forgetLocked(r, m)
		return nil, err
	}
	r.mount.Store(m)
	go func() {
		<-m.server.Done()
		d.mounting.Lock()
		defer d.mounting.Unlock()
		d.currentMountLocked(r)
	}()
	return m, nil
}

// Preconditions: d.mounting is held.
func (d *Daemon) forgetLocked(r *root, m *mount) {
	r.mount.Store(nil)
	if m.release != nil {
		m.release()
	}
	// A connection that was aborted from outside leaves a dead mount.
	if _, err := fs.ClearDead(m.dir); err != nil && m.server != nil {
		log.Printf("cannot clear %s: %v", m.dir, err)
		return
	}
	d.place.ForgetMount(m.dir)
	if m.made {
		_ = syscall.Rmdir(m.dir) // unless someone has put something there
	}
}

// Preconditions: d.mounting is held.
func (d *Daemon) unmountLocked(r *root, force bool) error {
	m := d.currentMountLocked(r)
	if m == nil {
		return nil
	}
	err := m.server.Unmount()
	if err != nil && force {
		err = m.server.Detach()
	} else if errors.Is(err, syscall.EBUSY) {
		err = errInUse(m.dir)
	}
	if err == nil {
		d.forgetLocked(r, m)
	}
	return err
}

// mount answers once the view is ready. With ?stream, the view lasts only as long as the call.
func (d *Daemon) mount(c *call, request ctl.MountRequest) (any, error) {
	greeted := d.settings.get().Greeted
	if _, err := d.soundRules(); err != nil {
		return nil, err
	}
	m, fresh, err := d.mountForOwner(c, request)
	if err != nil {
		return nil, err
	}
	warnings, _ := d.begin(c.ctx) // a file that broke this instant leaves the last good rules in force
	if greeted {
		warnings = append(warnings, d.trackedWarning()...)
	}
	mounted := ctl.Mounted{Mountpoint: m.dir, Warnings: warnings}
	if !c.flag("stream") {
		return mounted, nil
	}
	_ = c.send(mounted) // a client that has gone ends ctx
	select {
	case <-m.server.Done():
	case <-c.ctx.Done():
	}
	d.mounting.Lock()
	defer d.mounting.Unlock()
	switch {
	case !fresh || d.currentMountLocked(d.workspace) != m:
	case slices.Contains(d.inUseBy(), userRun):
		m.release()
		m.release = nil
	default:
		err = d.unmountLocked(d.workspace, true)
	}
	return nil, err
}

// mountForOwner mounts the workspace or finds it mounted as asked. fresh is false if the owner had already asked.
func (d *Daemon) mountForOwner(c *call, request ctl.MountRequest) (m *mount, fresh bool, err error) {
	d.mounting.Lock()
	defer d.mounting.Unlock()
	if request.Dir != "" {
		request.Dir = filepath.Clean(request.Dir)
	}
	options := fs.Options{ReadOnly: request.ReadOnly, AllowOther: request.AllowOther, Warm: true}
	m = d.currentMountLocked(d.workspace)
	inUse := m != nil && (m.release != nil || slices.Contains(d.inUseBy(), userRun))
	// A run's mount is shared as it is, though root then meets a denial at read or write, not at open.
	options.Unprivileged = inUse && m.options.Unprivileged
	if m != nil && (m.options != options || cmp.Or(request.Dir, m.dir) != m.dir) {
		if inUse {
			return nil, false, errMounted(m, request)
		}
		if err := d.unmountLocked(d.workspace, false); err != nil {
			return nil, false, err
		}
		m = nil
	}
	if m == nil {
		if m, err = d.mountLocked(d.workspace, request.Dir, options); err != nil {
			return nil, false, err
		}
	}
	if fresh = m.release == nil; fresh {
		m.release = d.hold(userMount)
		d.record(c, ctl.Event{Kind: ctl.EventCommand, Op: "mount", Detail: m.dir})
	}
	return m, fresh, nil
}

func errMounted(m *mount, request ctl.MountRequest) error {
	message := "the overlay is already mounted at " + m.dir
	if cmp.Or(request.Dir, m.dir) == m.dir {
		message += fmt.Sprintf(", with --read-only=%t --allow-other=%t", m.options.ReadOnly, m.options.AllowOther)
	}
	return &ctl.Error{Code: ctl.CodeBusy, Message: message, Hint: "use it there, or `agentfs unmount` first, or mount another overlay with -n NAME"}
}

func (d *Daemon) unmountAll(c *call, force bool) (ctl.Mounted, error) {
	d.mounting.Lock()
	defer d.mounting.Unlock()
	if slices.Contains(d.inUseBy(), userRun) && !force {
		return ctl.Mounted{}, &ctl.Error{Code: ctl.CodeBusy, Message: "`agentfs run` is using the overlay", Hint: "end that command, or cut it off with --force"}
	}
	was := ctl.Mounted{Mountpoint: d.workspace.mountpoint()}
	for _, r := range d.openedRoots() {
		if err := d.unmountLocked(r, force); err != nil {
			return was, err
		}
	}
	if was.Mountpoint != "" {
		d.record(c, ctl.Event{Kind: ctl.EventCommand, Op: "unmount", Detail: was.Mountpoint})
	}
	return was, nil
}

// stop answers when everything is closed, and so can say if that failed.
func (d *Daemon) stop(c *call, request ctl.UnmountRequest) (any, error) {
	was, err := d.unmountAll(c, request.Force)
	if err != nil {
		return nil, err
	}
	d.record(c, ctl.Event{Kind: ctl.EventCommand, Op: "stop"})
	d.parting.Add(1)
	defer d.parting.Done()
	c.leave()
	c.finish(was, d.closed())
	return nil, nil
}
