package runs

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/agentfs-go/agentfs/ctl"
	"github.com/agentfs-go/agentfs/internal/display"
	"github.com/agentfs-go/agentfs/internal/problem"
	"github.com/agentfs-go/agentfs/internal/roots"
	"github.com/agentfs-go/agentfs/internal/verbs"
	"github.com/agentfs-go/agentfs/overlay"
)

const (
	// lingering is how long a command may go on writing after its holder has been killed.
	lingering = 10 * time.Second
	// watchEvery spaces the looks at the logins in a copy.
	watchEvery = 500 * time.Millisecond
	// mostWarnings bounds what is said of refusals at one time.
	mostWarnings = 20
	moreRefused  = "more was refused: see `agentfs log`"
)

// began is when this process did. A command of an earlier daemon may have outlived that one.
var began = time.Now()

// Copies keeps the folders of `--copy` and the overlay in step. The zero value is ready, and safe for concurrent use.
//
// The rule is that no verb acts on a view that lacks the work in a copy, and none changes the view under a command.
type Copies struct {
	// turn is held for reading by a verb that changes the view, and for writing to begin a command.
	turn sync.RWMutex

	mu        sync.Mutex // taken after turn, and before Runs.mu and any lock of the roots
	sandboxes []*copied  // those that are up
	commands  int        // that run in them
	cutOff    time.Time  // when a command was last lost sight of
	untold    []string   // what was refused, until the owner has heard
}

// copied is one sandbox on the copies.
type copied struct {
	options map[*roots.Root]overlay.CopyOptions
	// needed are the files that no size keeps out of a home's copy. They are asked for anew before each laying out.
	needed     []string
	findNeeded func() []string
}

var errCopyInUse = problem.Busy.New(
	"wait for it or end it; reading, status, diff, checkpoint and fork work meanwhile, and the command can edit its files itself",
	"a command is running in a copy of the overlay (--copy), so nothing else can change the overlay")

// InUse reports whether any copy may hold work that the overlay does not.
func (cs *Copies) InUse(o *verbs.Overlay) bool {
	return slices.ContainsFunc(o.Roots.All(), func(r *roots.Root) bool { return r.Overlay.Copy().Out() })
}

// BeforeReading takes in what has been done in the copies so far.
func (cs *Copies) BeforeReading(o *verbs.Overlay) error {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	return cs.takeInLocked(o)
}

// BeforeChanging is BeforeReading for a verb that changes the view. It refuses while a command runs, and otherwise
// keeps one from beginning until done is called.
func (cs *Copies) BeforeChanging(o *verbs.Overlay) (done func(), err error) {
	cs.turn.RLock()
	cs.mu.Lock()
	defer cs.mu.Unlock()
	err = errCopyInUse
	if cs.commands == 0 {
		err = cs.takeInLocked(o)
	}
	if err != nil {
		cs.turn.RUnlock()
		return nil, err
	}
	for _, r := range o.Roots.All() {
		_ = r.Overlay.Copy().Sync() // on a full disk, the verb may be what makes room
	}
	return func() {
		defer cs.turn.RUnlock()
		cs.mu.Lock()
		defer cs.mu.Unlock()
		if err := cs.layOutLocked(); err != nil { // for what commands have left running in a kept sandbox
			o.Log.Add(ctl.Event{Kind: ctl.EventFault, Op: "copy", Detail: err.Error()})
		}
	}, nil
}

// Untold returns, once, what has been refused that no owner has been told of.
func (cs *Copies) Untold() (warnings []string) {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	return cs.untoldLocked()
}

// Preconditions: cs.mu is held.
func (cs *Copies) untoldLocked() (warnings []string) {
	warnings, cs.untold = cs.untold, nil
	if excess := len(warnings) - 2*mostWarnings; excess > 0 { // a program has run many commands
		return append(warnings[excess:], moreRefused)
	}
	return warnings
}

func (cs *Copies) tellLater(warnings []string) {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	cs.untold = append(cs.untold, warnings...)
}

// watch takes the work in whenever one of these files changes in a root's copy, until stop is called. A refreshed
// login cannot wait for its command to end: the host's token may have ceased to work.
func (cs *Copies) watch(o *verbs.Overlay, r *roots.Root, files []string) (stop func()) {
	look := func() (times []int64) {
		for _, file := range files {
			if info, err := os.Lstat(filepath.Join(r.Overlay.Copy().Dir(), file)); err == nil {
				times = append(times, info.ModTime().UnixNano())
			}
		}
		return times
	}
	last, done := look(), make(chan struct{})
	go func() {
		for {
			select {
			case <-done:
				return
			case <-time.After(watchEvery):
			}
			if now := look(); !slices.Equal(now, last) && cs.BeforeReading(o) == nil {
				last = now
			}
		}
	}()
	return func() { done <- struct{}{} }
}

// isUnusedLocked reports whether nothing that this process has started can still write to a copy.
// Preconditions: cs.mu is held.
func (cs *Copies) isUnusedLocked() bool {
	return len(cs.sandboxes) == 0 && time.Since(cs.cutOff) > lingering
}

// Preconditions: cs.mu is held.
func (cs *Copies) takeInLocked(o *verbs.Overlay) (err error) {
	unused := cs.isUnusedLocked() && time.Since(began) > lingering
	for _, r := range o.Roots.All() {
		folder := r.Overlay.Copy()
		if !folder.Out() {
			continue
		}
		report, failed := folder.TakeIn(cs.commands == 0)
		for _, warning := range describeRefusals(r, report) {
			o.Log.Add(ctl.Event{Kind: ctl.EventFault, Op: "copy", Root: r.Slug, Detail: warning})
			cs.untold = append(cs.untold, warning)
		}
		err = errors.Join(err, failed)
		if failed == nil && unused {
			folder.Return()
		}
	}
	if err != nil {
		return problem.Failed.New("the work is still in that folder, and the next command of agentfs tries again", "%v", err)
	}
	return nil
}

// describeRefusals names the paths, with each reason once.
func describeRefusals(r *roots.Root, report overlay.CopyReport) (warnings []string) {
	byReason := map[string][]string{}
	for _, refusal := range report.Refused {
		byReason[refusal.Why] = append(byReason[refusal.Why], display.InRoot(r.Slug, refusal.Path))
	}
	for _, why := range slices.Sorted(maps.Keys(byReason)) {
		if len(warnings) == mostWarnings {
			warnings = append(warnings, moreRefused)
			break
		}
		warnings = append(warnings, fmt.Sprintf("not taken in from the copy: %s: %s", display.Some(byReason[why]), display.Escape(why)))
	}
	if report.Aside != "" {
		warnings = append(warnings, "the files that were refused are kept in "+report.Aside)
	}
	return warnings
}

// Preconditions: cs.mu is held.
func (cs *Copies) layOutLocked() error {
	if len(cs.sandboxes) == 0 {
		return nil
	}
	newest := cs.sandboxes[len(cs.sandboxes)-1]
	newest.needed = newest.findNeeded()
	for r, options := range newest.options {
		if err := r.Overlay.Copy().LayOut(options); err != nil {
			return err
		}
	}
	return nil
}

// open lays the copies out for a sandbox, which must be closed even if that fails.
func (cs *Copies) open(o *verbs.Overlay, sandbox *copied) error {
	cs.turn.Lock()
	defer cs.turn.Unlock()
	cs.mu.Lock()
	defer cs.mu.Unlock()
	if err := cs.takeInLocked(o); err != nil {
		return err
	}
	cs.sandboxes = append(cs.sandboxes, sandbox)
	return cs.layOutLocked()
}

// close takes in the last of a sandbox's work. Unless it is empty, its processes may still be on their way out.
func (cs *Copies) close(o *verbs.Overlay, sandbox *copied, empty bool) (warnings []string) {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	if !slices.Contains(cs.sandboxes, sandbox) {
		return nil
	}
	cs.sandboxes = slices.DeleteFunc(cs.sandboxes, func(other *copied) bool { return other == sandbox })
	if !empty {
		cs.cutOff = time.Now()
	}
	if err := cs.takeInLocked(o); err != nil {
		return []string{err.Error()}
	}
	if cs.isUnusedLocked() {
		for r := range sandbox.options {
			r.Overlay.Copy().Return()
		}
	}
	if empty {
		return cs.untoldLocked()
	}
	return nil
}

// enter counts a command in, until leave is called. With refresh, it first brings the copies up to date.
func (cs *Copies) enter(o *verbs.Overlay, refresh bool) (leave func(), err error) {
	cs.turn.Lock()
	defer cs.turn.Unlock()
	cs.mu.Lock()
	defer cs.mu.Unlock()
	if refresh {
		if err := cs.takeInLocked(o); err != nil {
			return nil, err
		}
		if err := cs.layOutLocked(); err != nil {
			return nil, err
		}
	}
	cs.commands++
	return func() {
		cs.mu.Lock()
		defer cs.mu.Unlock()
		cs.commands--
	}, nil
}

// Enter brings the copies up to date for a command of the kept sandbox. leave takes its work in, and says what was
// refused. Unless the owner hears that, it waits for the owner's next command too.
func (cs *Copies) Enter(o *verbs.Overlay) (leave func(toOwner bool) (warnings []string), err error) {
	left, err := cs.enter(o, true)
	return func(toOwner bool) []string {
		left()
		cs.mu.Lock()
		defer cs.mu.Unlock()
		earlier := len(cs.untold)
		if err := cs.takeInLocked(o); err != nil {
			return []string{err.Error()}
		}
		if toOwner {
			return cs.untoldLocked()
		}
		return slices.Clone(cs.untold[earlier:])
	}, err
}
