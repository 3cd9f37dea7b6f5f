// Package daemon serves one overlay: it wires the engine, the mount, policy and the tools
// together, answers on the control sockets, and keeps the log.
//
// A route registers itself from its own file, with [route].
//
// Lock order:
//
//	runs.mu, and then Daemon.history or Daemon.mounting
//	  Daemon.ruling
//	    the engine's locks
//	      Daemon.mu, root.mu, settingsFile.mu, the log's
//
// The engine reports events under its own locks, so that path takes only those of the last line.
package daemon

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/agentfs-go/agentfs/ctl"
	"github.com/agentfs-go/agentfs/internal/config"
	"github.com/agentfs-go/agentfs/internal/eventlog"
	"github.com/agentfs-go/agentfs/internal/layout"
	"github.com/agentfs-go/agentfs/internal/socket"
)

// lockTimeout is how long to wait for an overlay that another process is closing.
const lockTimeout = time.Minute

// Daemon is an open overlay.
type Daemon struct {
	// Immutable once requests arrive.
	place     layout.Place
	folder    fs.FileInfo // the workspace, as it was opened
	workspace *root
	log       *eventlog.Log
	settings  *settingsFile
	socketDir string // leads to place.RunDir, and fits a socket address
	// life ends when the daemon begins to stop.
	life context.Context
	end  context.CancelFunc

	rules    atomic.Pointer[rules]
	modelKey atomic.Pointer[modelKey]
	// autoCommits counts the `serve --auto-commit` that use the usual agent socket.
	autoCommits atomic.Int32
	processes   processes

	landing  sync.Mutex // held from an edit to its automatic commit; taken before history
	history  sync.Mutex // keeps the checkpoints of all roots in step
	mounting sync.Mutex // guards changes to every root's mount
	ruling   sync.Mutex // guards changes to rules, roots, and every root's policy
	watch    *policyWatch
	runs     runs

	mu        sync.Mutex
	roots     []*root // the workspace first; replaced, never changed
	users     map[string]int
	calls     int
	sockets   int // how many further agent sockets have been named
	idle      *time.Timer
	idleAfter time.Duration

	running sync.WaitGroup // the calls
	closed  func() error   // waits for the calls, and closes everything, once
	parting sync.WaitGroup // the calls of stop, which answer after all is closed
}

// Run serves the overlay until ctx ends, it is stopped, or nothing has used it for a while.
// It calls ready once, when it listens or has failed to start.
func Run(ctx context.Context, place layout.Place, ready func(error)) error {
	// A failure to start is for the command that started us to report.
	lock, err := own(ctx, place)
	if err != nil {
		ready(err)
		return nil
	}
	defer lock.Close()
	d, stopListening, err := start(ctx, place)
	if ready(err); err != nil {
		return nil
	}
	go paceCollector()
	<-d.life.Done()
	stopListening()
	err = d.closed()
	d.parting.Wait()
	return err
}

// Preconditions: the caller owns the overlay.
func start(ctx context.Context, place layout.Place) (d *Daemon, stopListening func(), err error) {
	idleAfter, err := idleTimeout()
	if err != nil {
		return nil, nil, err
	}
	if _, err := clearDead(place); err != nil {
		return nil, nil, err
	}
	if d, err = open(ctx, place); err != nil {
		return nil, nil, err
	}
	d.watchPolicy()
	d.idleAfter, d.idle = idleAfter, time.AfterFunc(idleAfter, func() { d.stopIfIdle() })

	var removeLink func()
	d.socketDir, removeLink = socket.Shorten(place.RunDir(), place.ID())
	agent, err := d.listen(filepath.Join(place.RunDir(), agentSocketName), socketOptions{usual: true})
	if err != nil {
		return nil, nil, errors.Join(err, d.closed())
	}
	owner, err := d.listen(place.Socket(), socketOptions{owner: true})
	if err != nil {
		return nil, nil, errors.Join(err, d.closed())
	}
	return d, func() {
		owner.Unlink()
		agent.Unlink()
		removeLink()
	}, nil
}

// own takes the lock that makes this process the only one to handle the overlay.
func own(ctx context.Context, place layout.Place) (*os.File, error) {
	ctx, cancel := context.WithTimeout(ctx, lockTimeout)
	defer cancel()
	lock, err := place.Own(ctx)
	if errors.Is(err, context.DeadlineExceeded) {
		return nil, &ctl.Error{
			Code:    ctl.CodeBusy,
			Message: "another process holds the overlay " + place.Name + " and does not answer",
			Hint:    "`fuser -v " + place.RunDir() + "/daemon.lock` names it",
		}
	}
	return lock, err
}

// open opens the overlay and its roots, making them on first use.
// Preconditions: the caller owns the overlay.
func open(ctx context.Context, place layout.Place) (*Daemon, error) {
	d := &Daemon{place: place, users: map[string]int{}, log: eventlog.Open(filepath.Join(place.OverlayDir(), "log"))}
	d.life, d.end = context.WithCancel(ctx)
	d.closed = sync.OnceValue(d.close)
	var err error
	if d.folder, err = os.Stat(place.Workspace); err != nil {
		return nil, err
	}
	if d.settings, err = loadSettings(place); err != nil {
		return nil, err
	}
	if err := d.openRoots(); err != nil {
		return nil, errors.Join(err, d.closed())
	}
	return d, nil
}

func (d *Daemon) close() (err error) {
	d.mu.Lock()
	d.end() // under mu, so that no call is admitted after the wait has begun
	d.mu.Unlock()
	d.running.Wait()
	d.watch.close()

	d.mounting.Lock()
	defer d.mounting.Unlock()
	d.ruling.Lock()
	defer d.ruling.Unlock()
	for _, r := range d.openedRoots() {
		err = errors.Join(err, d.unmountLocked(r, true), r.overlay.Close())
	}
	d.log.Close()
	return errors.Join(err, d.settings.close())
}

// config returns the owner's config as last read whole and sound.
func (d *Daemon) config() *config.Config { return d.rules.Load().config }

func (d *Daemon) info(owner bool) ctl.Info {
	info := ctl.Info{
		Workspace: d.place.Workspace, Overlay: d.place.Name, PID: os.Getpid(), Users: d.inUseBy(),
		AgentSocket: filepath.Join(d.socketDir, agentSocketName), Mountpoint: d.workspace.mountpoint(),
	}
	for _, r := range d.allRoots() {
		info.Size += r.overlay.Size()
	}
	if !owner {
		return info
	}
	info.Socket = filepath.Join(d.socketDir, filepath.Base(d.place.Socket()))
	if fault := d.rules.Load().fault; fault != nil {
		info.PolicyError = fault.Error()
	}
	return info
}
