package overlay

import (
	"github.com/agentfs-go/agentfs/overlay/internal/state"
	"github.com/agentfs-go/agentfs/overlay/internal/workcopy"
)

// These belong to the face that `agentfs run --copy` works on.
type (
	// CopyOptions say where a copy is to differ from the view.
	CopyOptions = workcopy.Options
	// CopyReport says what was not taken in from a copy.
	CopyReport = workcopy.Report
)

// Copy is the view as a real folder, which stays with the overlay. Nothing keeps a program inside it.
type Copy interface {
	// Dir returns the folder.
	Dir() string
	// LayOut brings the folder up to date with the view. From then on it is out.
	LayOut(CopyOptions) error
	// TakeIn makes the folder's changes in the view, under policy. With ended, no command is at work there.
	TakeIn(ended bool) (CopyReport, error)
	// Return says that nothing has written to the folder since TakeIn, or will before LayOut.
	Return()
	// Out reports whether the folder may hold work that has not been taken in, also from before a kill.
	Out() bool
	// Sync makes what was taken in durable. It is to come before a commit, or another change of the view.
	Sync() error
}

// Copy returns the overlay's copy.
func (o *Overlay) Copy() Copy { return o.copy }

// RefusedDir returns the folder that has the files which an overlay did not take in from its copy, or the empty string
// if there are none. [Remove] deletes them.
func RefusedDir(stateDir, name string) string {
	return workcopy.SetAside(state.Dir(holderOf(stateDir, name), name))
}

// recoverCopy takes in what a command of `agentfs run --copy` had done when its daemon was killed.
func (o *Overlay) recoverCopy(events func(Event)) error {
	if !o.copy.Out() {
		return nil
	}
	report, err := o.copy.TakeIn(true)
	for _, refusal := range report.Refused {
		events(Event{Kind: EventFault, Op: "copy", Path: refusal.Path, Reason: "not taken in: " + refusal.Why})
	}
	if report.Aside != "" {
		events(Event{Kind: EventFault, Op: "copy", Reason: "the files that were refused are kept in " + report.Aside})
	}
	if err == nil {
		_ = o.copy.Sync() // on a full disk, the program may be what makes room
	}
	return err
}
