// Package overlay is a copy-on-write overlay of one real directory, the workspace.
//
// It has three faces. [Overlay.Fs] gives the view by path, for tools.
// [Overlay.Nodes] gives it by node, for a FUSE mount. Both pass one gate, which
// enforces the policy. The rest of [Overlay] is the owner's: it lists, commits
// and discards the changes.
//
// Only Commit and Undo write to the workspace. The view is live: what the
// agent has not changed follows the owner's edits, until [Overlay.Freeze].
//
// By default an overlay is under the policy that the agentfs commands apply, and is one that they can
// review: see [Options]. To work on an overlay while the owner does, go through its daemon with package ctl.
//
// An overlay does not confine a process. Whoever can reach the real directory can still read and change it.
package overlay

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"github.com/agentfs-go/agentfs/internal/layout"
	"github.com/agentfs-go/agentfs/internal/problem"
	"github.com/agentfs-go/agentfs/internal/rules"
	"github.com/agentfs-go/agentfs/internal/settings"
	"github.com/agentfs-go/agentfs/overlay/internal/change"
	"github.com/agentfs-go/agentfs/overlay/internal/frozen"
	"github.com/agentfs-go/agentfs/overlay/internal/host"
	"github.com/agentfs-go/agentfs/overlay/internal/journal"
	"github.com/agentfs-go/agentfs/overlay/internal/repo"
	"github.com/agentfs-go/agentfs/overlay/internal/repo/git"
	"github.com/agentfs-go/agentfs/overlay/internal/state"
	"github.com/agentfs-go/agentfs/overlay/internal/store"
	"github.com/agentfs-go/agentfs/overlay/internal/tree"
	"github.com/agentfs-go/agentfs/overlay/internal/view"
	"github.com/agentfs-go/agentfs/overlay/internal/workcopy"
	"github.com/agentfs-go/agentfs/policy"
)

// Errors to test for with errors.Is. Any error of this package may also have a method Hint() string.
var (
	// ErrBusy says that the overlay is open elsewhere.
	ErrBusy = problem.Busy.New("", "the overlay is in use")
	// ErrNewerFormat says that a newer agentfs stored the overlay.
	ErrNewerFormat = journal.ErrNewerFormat
	// ErrDamaged says that the stored overlay is unreadable. It is left as it was found.
	ErrDamaged = journal.ErrDamaged
	// ErrUsage marks a request that cannot be met as it is put.
	ErrUsage = problem.ErrUsage
)

// Options say which overlay to open, and how.
type Options struct {
	// Workspace is the real directory.
	Workspace string
	// StateDir holds all overlays of this workspace. If it lies inside the workspace, Policy must hide it.
	//
	// Leave it empty to open the very overlay that `agentfs -C Workspace -n Name` means, with its
	// flags, approvals, limits and log, but not its further roots. An idle daemon gives way; one
	// that is in use makes that ErrBusy. The commands can use the overlay again after Close.
	// The work of a killed `agentfs run --copy` is taken in first.
	// The commands' own state folder, $AGENTFS_STATE_DIR, means the same as empty.
	StateDir string
	// Name has letters, digits, dots, dashes and underscores. Empty is "default", or with no
	// StateDir, $AGENTFS_NAME if that is set.
	Name string
	// Policy, if nil, is what the commands apply: the workspace's .agentfs.toml and the owner's
	// config. Open fails with a *policy.Error if either is wrong. A later save holds from the next
	// tool call, and elsewhere within a second. While a file is wrong, its last good rules hold,
	// an EventFault says so, and the tools refuse.
	//
	// Any other Policy takes the place of all that. policy.New() hides only the built-in secrets.
	Policy *policy.Policy
	// MaxBytes limits the total size of the agent's files. Zero is no limit.
	MaxBytes int64
	// Events, if set, is called as things happen, under the overlay's locks. It must not block, or call the overlay.
	Events func(Event)
	// ReportReads adds an event for each file's first read.
	ReportReads bool
	// FreezeLimits say what a snapshot leaves live. With none, the overlays of the commands follow the owner's config.
	FreezeLimits FreezeLimits
}

// Event is something for a log.
type Event = tree.Event

// EventKind says what an Event reports.
type EventKind = tree.EventKind

// The kinds of event.
const (
	EventChange = tree.EventChange
	EventDenied = tree.EventDenied
	EventRead   = tree.EventRead
	EventFault  = tree.EventFault
)

// Overlay is an open overlay. It is safe for concurrent use.
type Overlay struct {
	db             *state.DB
	tree           *tree.Tree
	host           *host.Root
	repos          *repo.Keeper
	copy           *workcopy.Copy
	stateDir, name string
	close          func() error
	memory
	limits atomic.Pointer[FreezeLimits]

	// moving is held by a verb that may change the snapshot. It is taken before any other lock, and guards writer.
	moving sync.Mutex
	writer *frozen.Writer

	shared *sharing                    // nil unless the overlay is one of the commands'
	rules  atomic.Pointer[rules.Store] // nil unless the policy files are followed
}

func checkName(name string) error {
	const allowed = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-"
	// A name is also part of a git branch's.
	if name == "" || len(name) > 64 || strings.Trim(name, allowed) != "" || strings.Trim(name, ".-") != name ||
		strings.Contains(name, "..") || strings.HasSuffix(name, ".lock") {
		return problem.Usage("use up to 64 letters, digits and underscores, with dots or dashes between them", "%q cannot name an overlay", name)
	}
	return nil
}

func lock(stateDir, name string) (io.Closer, error) {
	if err := checkName(name); err != nil {
		return nil, err
	}
	if err := os.MkdirAll(state.Dir(stateDir, name), 0o700); err != nil {
		return nil, err
	}
	lock, err := host.Lock(filepath.Join(state.Dir(stateDir, name), "lock"), false)
	if errors.Is(err, unix.EWOULDBLOCK) {
		const fix = "another program has it open through the Go library; try again when that has closed it"
		return nil, problem.New(ErrBusy, fix, "%v: %s", ErrBusy, name)
	}
	return lock, err
}

// Open opens an overlay, and makes it on first use. It first finishes or takes back any commit that was interrupted.
func Open(options Options) (*Overlay, error) {
	if options.Events == nil {
		options.Events = func(Event) {}
	}
	place, owner, err := findPlace(options)
	if err != nil {
		return nil, err
	}
	if owner != programs {
		return openShared(place, owner == commandsByTop, options)
	}
	options.Name = nameOf(options)
	return openUnderRules(place, new(settings.File), options)
}

func nameOf(options Options) string { return cmp.Or(options.Name, layout.DefaultName) }

// open takes options that leave nothing to a default.
func open(options Options) (_ *Overlay, err error) {
	workspace, stateDir, err := locate(options)
	if err != nil {
		return nil, err
	}
	var opened []io.Closer
	closeAll := func() (err error) {
		for i := len(opened) - 1; i >= 0; i-- {
			err = errors.Join(err, opened[i].Close())
		}
		return err
	}
	defer func() {
		if err != nil {
			_ = closeAll()
			err = explain(err, stateDir, options.Name)
		}
	}()
	root, err := host.Open(workspace)
	if err != nil {
		return nil, err
	}
	opened = append(opened, root)
	held, err := lock(stateDir, options.Name)
	if err != nil {
		return nil, err
	}
	opened = append(opened, held)
	isNew := !state.Exists(stateDir, options.Name)
	db, err := state.Open(stateDir, options.Name)
	if err != nil {
		return nil, err
	}
	indexes := &git.Indexes{}
	v := view.View{
		Tables: db.Tables, Workspace: root, Snapshots: frozen.NewPool(stateDir, root), Store: db.Store, Policy: options.Policy,
		Tracked: func(path string) bool { return indexes.Tracks(root.Abs(path)) },
	}
	v = *v.Shown()
	v.Joins = !change.IsGitDir(&v, host.Top, false)
	t := tree.New(db, v, state.Dir(stateDir, options.Name), options.Events)
	o := &Overlay{db: db, tree: t, host: root, stateDir: stateDir, name: options.Name, close: sync.OnceValue(closeAll)}
	o.repos = repo.NewKeeper(t, root, indexes, stateDir, options.Name)
	notes, err := o.recover(isNew)
	if err != nil {
		// Not Close, which would free the contents that the interrupted commit still needs.
		return nil, errors.Join(err, db.Abandon())
	}
	if db.SumsFault != nil {
		notes = append(notes, db.SumsFault.Error())
	}
	for _, note := range notes {
		options.Events(Event{Kind: EventFault, Reason: note})
	}
	o.copy = workcopy.New(t, db, o.repos, state.Dir(stateDir, options.Name))
	opened = append(opened, t, o.copy)
	o.SetFreezeLimits(options.FreezeLimits)
	t.SetMaxBytes(options.MaxBytes)
	t.SetReportReads(options.ReportReads)
	t.Start(o.repos.Hooks())
	return o, nil
}

func locate(options Options) (workspace, stateDir string, err error) {
	if workspace, err = filepath.Abs(options.Workspace); err == nil {
		workspace, err = filepath.EvalSymlinks(workspace)
	}
	if err != nil {
		return "", "", err
	}
	stateDir, err = filepath.Abs(options.StateDir)
	if inner, inside := strings.CutPrefix(stateDir+"/", workspace+"/"); inside && (inner == "" || !options.Policy.Hidden(inner[:len(inner)-1], true)) {
		err = problem.Usage("keep it elsewhere", "the state directory %s lies inside the workspace", stateDir)
	}
	return workspace, stateDir, err
}

// Close makes all changes durable and releases the overlay. Unmount it first.
func (o *Overlay) Close() error {
	o.leaveRules()
	o.shared.close()
	return o.close()
}

// FollowWorkspace turns to the folder that is now at the workspace's path, if the one that was
// opened has been replaced, as by a fresh clone. The changes are kept. Under the default policy
// this happens by itself, once the new folder's rules are in force.
func (o *Overlay) FollowWorkspace() error {
	if !o.host.Replaced() {
		return nil
	}
	return o.tree.ReopenWorkspace()
}

// SetMaxBytes changes Options.MaxBytes.
func (o *Overlay) SetMaxBytes(limit int64) { o.tree.SetMaxBytes(limit) }

// SetReportReads changes Options.ReportReads.
func (o *Overlay) SetReportReads(on bool) { o.tree.SetReportReads(on) }

// Size returns the total size of the agent's files.
func (o *Overlay) Size() int64 { return o.tree.Size() }

// Anchor makes a path show as an empty directory that cannot be moved or
// written, until release is called. The kernel is never told to forget it or
// its parents, so something can safely be mounted there.
func (o *Overlay) Anchor(path string) (release func()) { return o.tree.Anchor(filepath.Clean(path)) }

// Fork copies the overlay under a new name. The two share contents until they differ.
func (o *Overlay) Fork(name string) error {
	exists := &problem.Error{Cause: fs.ErrExist, Message: fmt.Sprintf("there is already an overlay %q", name), Fix: "choose another name, or remove that one"}
	held, err := lock(o.stateDir, name)
	if errors.Is(err, ErrBusy) {
		return exists
	}
	if err != nil {
		return err
	}
	defer held.Close()
	if state.Exists(o.stateDir, name) {
		return exists
	}
	// The flags come first, so that the fork never exists without its blacklist.
	if err := o.shared.fork(name); err != nil {
		return err
	}
	return o.tree.Pause(true, func(p *tree.Paused) error { return p.DB.Fork(name) })
}

// Names lists the overlays in a state directory.
func Names(stateDir string) ([]string, error) {
	entries, err := os.ReadDir(store.OverlaysDir(stateDir))
	if errors.Is(err, fs.ErrNotExist) {
		return withLinked(stateDir, nil), nil
	}
	var names []string
	for _, entry := range entries {
		if entry.IsDir() && state.Exists(stateDir, entry.Name()) {
			names = append(names, entry.Name())
		}
	}
	return withLinked(stateDir, names), err
}

// Remove deletes an overlay that is not open, with all its changes. Its forks are unharmed.
func Remove(stateDir, name string) error {
	stateDir = holderOf(stateDir, name)
	if checkName(name) == nil && !state.Exists(stateDir, name) {
		return &problem.Error{Cause: fs.ErrNotExist, Message: fmt.Sprintf("there is no overlay %q", name), Fix: "`agentfs list` lists them"}
	}
	held, err := lock(stateDir, name)
	if err != nil {
		return err
	}
	defer held.Close()
	if err := workcopy.Remove(state.Dir(stateDir, name)); err != nil {
		return err
	}
	if err := state.Remove(stateDir, name); err != nil {
		return err
	}
	_, _ = FreeSnapshots(context.Background(), stateDir, false) // what stays, gc frees, or says why not
	return nil
}
