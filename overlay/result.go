package overlay

import (
	"fmt"

	"github.com/agentfs-go/agentfs/overlay/internal/change"
	"github.com/agentfs-go/agentfs/overlay/internal/merge"
)

// ConflictError says that nothing was changed, because of what the owner has
// done, or because the changes are not those that were expected.
type ConflictError struct{ Conflicts []Note }

func (e *ConflictError) Error() string {
	if len(e.Conflicts) == 1 {
		return "1 conflict; nothing was changed"
	}
	return fmt.Sprintf("%d conflicts; nothing was changed", len(e.Conflicts))
}

// Result is what an operation did.
type Result struct {
	// Changes are those that were landed, dropped, undone or synced.
	Changes []Change
	// Held are those that a commit left in the overlay.
	Held []Change
	// Merged are the files that hold both sides' edits.
	Merged []string
	// Conflicts are what a sync left for the agent to resolve.
	Conflicts []Note
	// Notes tell the owner of anything else, such as history that arrived under another name.
	Notes []string
	// Undoable is set if a commit changed the workspace or its repository, so that Undo will take it back.
	Undoable bool
	// Carried is what the git history that arrives holds beyond the Changes.
	Carried []Carried
}

func newConflict(found merge.Finding) Note { return Note{found.Path, found.Why, string(found.Kind)} }

func pathsOf(changes []*merge.Change) (paths []string) {
	for _, c := range changes {
		paths = append(paths, c.Path)
	}
	return paths
}

// listed returns those of the planner's changes that do not go without saying.
func listed(set *change.Set, changes []*merge.Change) []Change {
	return shown(set.Listed(changes))
}

// note adds a note about each of some paths.
func (r *Result) note(format string, paths ...string) {
	for _, path := range paths {
		r.Notes = append(r.Notes, fmt.Sprintf(format, path))
	}
}

// noteDropped names what the agent loses to the workspace by a plan.
func (r *Result) noteDropped(set *change.Set, plan *merge.Plan) {
	for _, dropped := range set.Listed(plan.Dropped) {
		r.note("the agent's change to %q is dropped in favour of the workspace", dropped.Path)
	}
	r.note("some of the agent's lines in %q are dropped in favour of the workspace", pathsOf(plan.Trimmed)...)
}
