// Package runs is the daemon's side of `agentfs run`: it prepares the views that a sandbox is
// built on, and holds them while the command runs.
package runs

import (
	"slices"
	"sync"
	"sync/atomic"

	"github.com/agentfs-go/agentfs/ctl"
	"github.com/agentfs-go/agentfs/internal/roots"
	"github.com/agentfs-go/agentfs/internal/sandbox"
	"github.com/agentfs-go/agentfs/internal/sandbox/homecopy"
	"github.com/agentfs-go/agentfs/internal/sandbox/logins"
	"github.com/agentfs-go/agentfs/internal/users"
	"github.com/agentfs-go/agentfs/internal/verbs"
)

// maxTarget bounds what a refused connection adds to the log.
const maxTarget = 300

// Runs is what the runs of one overlay share. The zero value is ready, and safe for concurrent use.
type Runs struct {
	mu     sync.Mutex // taken before any lock of the roots
	active []*sandbox.Request
	homes  map[string]ruledHome // by slug
	// concealing has what each run masks in the workspace and its git directory.
	concealing []*concealed

	// Copies is in use only where a sandbox has been given --copy.
	Copies Copies

	recovering sync.Mutex // taken before any other lock; guards recovered
	recovered  bool

	lastID   atomic.Int64
	statuses sync.Map // by a run's id, an *int that is nil until it has said how it ended
	ports    sync.Map // by a run's id, an *atomic.Value with its []ctl.Port
	commands sync.Map // by a run's id, its ctl.Command
}

// OpenSocket opens an agent socket for one run. Offline, its tools must not call a model.
type OpenSocket func(offline bool) (path string, closeSocket func(), err error)

// Serve sends a sandbox.Grant, and holds what it granted for as long as the call lasts.
func (rs *Runs) Serve(c *verbs.Call, request *sandbox.Request, openSocket OpenSocket) (*sandbox.Parting, error) {
	defer c.Users.Hold(users.Run)()
	request.Reach = sandbox.Flags(c.Query)
	views, err := rs.Hold(c, request, openSocket)
	if err != nil {
		return nil, err
	}
	if err := rs.runOnCopies(views, c); err != nil {
		views.Release()
		return nil, err
	}
	views.Grant.Warnings = append(views.Grant.Warnings, NoteNetwork(c.Overlay, request.Reach)...)
	var ended func()
	views.Grant.ID, ended = rs.Record(c, "run", request.Command)
	defer ended()
	defer rs.show(views.Grant.ID, request.Command)()
	_ = c.Stream.Send(views.Grant) // a client that has gone ends Ctx
	<-c.Ctx.Done()
	views.cutOff = !rs.hasEnded(views.Grant.ID)
	return &sandbox.Parting{Warnings: views.Release()}, nil
}

// Held is what one sandbox has been granted.
type Held struct {
	Grant *sandbox.Grant

	undo     []func()
	warnings []string
	copied   *copied // nil unless it is on copies
	cutOff   bool    // its command may not have ended
}

// Release gives it all back, once, and says which logins could not be kept.
func (h *Held) Release() (warnings []string) {
	for _, undo := range slices.Backward(h.undo) {
		undo()
	}
	return h.warnings
}

// Hold prepares the views of a sandbox. They outlast the call.
func (rs *Runs) Hold(c *verbs.Call, request *sandbox.Request, openSocket OpenSocket) (*Held, error) {
	h := new(Held)
	if err := rs.hold(h, c, request, openSocket); err != nil {
		h.Release()
		return nil, err
	}
	return h, nil
}

func (rs *Runs) hold(h *Held, c *verbs.Call, request *sandbox.Request, openSocket OpenSocket) error {
	warnings, err := rs.begin(c, request)
	if err != nil {
		return err
	}
	homes, native, err := rs.join(c, request)
	if err != nil {
		return err
	}
	h.undo = append(h.undo, func() { rs.leave(c, request) })
	readable, err := rs.conceal(h, c, request)
	if err != nil {
		return err
	}
	warnings = append(warnings, readable...)
	if err := checkAllowWrite(c.Roots, request.AllowWrite); err != nil {
		return err
	}
	for _, path := range mountPoints(c.Roots, request, native) {
		if outer, inside := c.Roots.Around(path); outer != nil {
			h.undo = append(h.undo, outer.Overlay.Anchor(inside))
		}
	}
	if request.Copy != nil {
		err = rs.prepareCopies(h, c, request, homes, native)
	} else {
		h.Grant, err = prepare(c, request, homes, native)
	}
	if err != nil {
		return err
	}
	socket, closeSocket, err := openSocket(request.Offline)
	if err != nil {
		return err
	}
	h.undo = append(h.undo, closeSocket)
	h.Grant.Socket, h.Grant.Warnings = socket, append(warnings, h.Grant.Warnings...)
	rs.keepLogins(h, c, homes, request)
	return rs.layOut(h, c)
}

// Lend adds a profile's files to views that are held already, for one command of a kept sandbox. The grant has
// only warnings.
func (rs *Runs) Lend(c *verbs.Call, request *sandbox.Request) (*Held, error) {
	homes, _, err := rs.join(c, request)
	if err != nil {
		return nil, err
	}
	h := &Held{Grant: &sandbox.Grant{Warnings: copyHomeFiles(c, homes, request)}}
	h.undo = append(h.undo, func() { rs.leave(c, request) })
	rs.keepLogins(h, c, homes, request)
	if !rs.Copies.InUse(c.Overlay) {
		return h, nil
	}
	if err := rs.saveRequests(c.Overlay); err != nil {
		h.Release()
		return nil, err
	}
	return h, nil
}

func (rs *Runs) keepLogins(h *Held, c *verbs.Call, homes []*roots.Root, request *sandbox.Request) {
	for _, home := range homes {
		kept := servedBy(c.Roots, home, request, request.Keep)
		if rs.aloneIn(request.Keep) {
			logins.ShowHosts(home, kept)
		}
		h.landLogins(c, home, request)
		if len(kept) > 0 && (h.copied != nil || home.Overlay.Copy().Out()) {
			h.undo = append(h.undo, rs.Copies.watch(c.Overlay, home, kept))
		}
	}
}

// landLogins lands on the host each login that changes in a home's view, until h is released.
func (h *Held) landLogins(c *verbs.Call, home *roots.Root, request *sandbox.Request) {
	finish := logins.Keep(home, c.Log, servedBy(c.Roots, home, request, request.Keep), request.Refuse)
	h.undo = append(h.undo, func() { h.warnings = append(h.warnings, finish()...) })
}

// Config says which config a run is to be planned from.
func Config(c *verbs.Call) (sandbox.ConfigFile, error) {
	return sandbox.FileOf(c.Rules.Now().Config), nil
}

// Refused logs a connection that a run's proxy did not make.
func Refused(c *verbs.Call, refusal sandbox.Refusal) (any, error) {
	return Event(c, ctl.Event{Kind: ctl.EventDenied, Op: "connect", Path: refusal.Target, Detail: refusal.Why})
}

func (rs *Runs) begin(c *verbs.Call, request *sandbox.Request) (warnings []string, err error) {
	if err := rs.Recover(c.Overlay); err != nil {
		return nil, err
	}
	if err := rs.readyToMount(c, request); err != nil {
		return nil, err
	}
	greeted := c.Settings.Get().Greeted
	if warnings, err = c.Begin(); err != nil || greeted {
		return warnings, err
	}
	return append(warnings, sandbox.InsideRepository(c.Place.Workspace)...), nil
}

// prepare mounts every root, and takes the checkpoint that the run starts from.
func prepare(c *verbs.Call, request *sandbox.Request, homes []*roots.Root, native []string) (*sandbox.Grant, error) {
	folders, err := makeNative(c.Place, native)
	if err != nil {
		return nil, err
	}
	grant := &sandbox.Grant{Native: folders, Config: new(sandbox.FileOf(c.Rules.Now().Config))}
	for _, r := range c.Roots.All() {
		if r.Kind == roots.Private && !slices.Contains(homes, r) {
			continue // home no longer links to it, so this run has not said what to hide there
		}
		dir, err := c.Mounts.ForRun(r, !request.Cold)
		if err != nil {
			return nil, withoutFUSE(err)
		}
		if r.Kind == roots.Workspace {
			grant.Workspace = dir
		} else {
			grant.Views = append(grant.Views, sandbox.Folder{Source: dir, Target: r.Path})
		}
	}
	grant.Warnings = copyHomeFiles(c, homes, request)
	return grant, Checkpoint(c, grant)
}

func copyHomeFiles(c *verbs.Call, homes []*roots.Root, request *sandbox.Request) (warnings []string) {
	for _, home := range homes {
		uncopied := homecopy.Databases(home, servedBy(c.Roots, home, request, request.Databases))
		stale := homecopy.StaleSettings(c.Place.Name, home, servedBy(c.Roots, home, request, request.Settings))
		warnings = slices.Concat(warnings, uncopied, stale)
	}
	return warnings
}

// Checkpoint saves the state that a run starts from, and describes it in the grant.
func Checkpoint(c *verbs.Call, grant *sandbox.Grant) error {
	if err := c.History.QuickCheckpoint("before run"); err != nil {
		return err
	}
	status, err := c.Describe(c.Ctx)
	if err != nil {
		return err
	}
	grant.Resumes = sandbox.Summary(status)
	grant.Warnings = append(grant.Warnings, sandbox.OwnerMoved(status)...)
	return nil
}
