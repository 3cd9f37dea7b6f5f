package overlay

import "github.com/agentfs-go/agentfs/overlay/internal/workcopy"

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
	// Sync makes what was taken in durable.
	Sync() error
}

// Copy returns the overlay's copy.
func (o *Overlay) Copy() Copy { return o.copy }
