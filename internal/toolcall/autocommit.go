package toolcall

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/agentfs-go/agentfs/ctl"
	"github.com/agentfs-go/agentfs/internal/display"
	"github.com/agentfs-go/agentfs/internal/roots"
	"github.com/agentfs-go/agentfs/internal/verbs"
	"github.com/agentfs-go/agentfs/overlay"
	"github.com/agentfs-go/agentfs/tools"
)

// autoCommit lands what a tool call changed, and adds the outcome to its result.
func autoCommit(c *verbs.Call, result tools.Result) (json.RawMessage, error) {
	// The edit is made, so it lands even if its client does not wait for the answer.
	patient := *c
	patient.Ctx = context.WithoutCancel(c.Ctx)
	var why []string
	for _, r := range c.Roots.OfKind(roots.Workspace, roots.Extra) {
		var edited []string
		for _, path := range result.Changed {
			// Tools name a path in the workspace from its top, and any other in full.
			meansThisRoot := filepath.IsAbs(path) == (r.Kind == roots.Extra)
			if inside, ok := r.Relative(path); ok && meansThisRoot {
				edited = append(edited, inside)
			}
		}
		if len(edited) > 0 {
			why = append(why, landEdits(&patient, r, edited)...)
		}
	}
	outcome, err := json.Marshal(struct {
		Committed bool   `json:"committed"`
		Error     string `json:"commit_error,omitempty"`
	}{len(why) == 0, display.Some(why)})
	if err != nil {
		return nil, err
	}
	object := bytes.TrimSuffix(bytes.TrimSpace(result.JSON), []byte("}"))
	return slices.Concat(object, []byte(","), outcome[1:]), nil
}

// landEdits commits the changes at or under these paths, and says why any stay in the overlay.
// Naming a path would land it even if it is sensitive or ignored, so those are left out here.
func landEdits(c *verbs.Call, r *roots.Root, edited []string) (why []string) {
	const tries = 5
	for try := 1; ; try++ {
		status, err := r.Overlay.Status(c.Ctx)
		if err != nil {
			return []string{err.Error()}
		}
		var paths []string
		paths, why = chooseEdits(status.Changes, edited)
		if len(paths) == 0 {
			return why
		}
		// Expect closes the gap in which a chosen path could turn sensitive.
		_, err = verbs.Land(c, r, overlay.CommitOptions{Paths: paths, Expect: status.Revision})
		if err == nil {
			return why
		} else if failure := verbs.Failure(err); failure.Code != ctl.CodeConflict || try == tries {
			why = append(why, failure.Message)
			for _, conflict := range failure.Conflicts {
				why = append(why, conflict.Path+": "+conflict.Why)
			}
			return why
		}
	}
}

func chooseEdits(changes []overlay.Change, edited []string) (paths, why []string) {
	isEdited, holdsHeld := map[string]bool{}, map[string]bool{}
	for _, path := range edited {
		isEdited[filepath.Clean(path)] = true
	}
	covered := func(path string) bool {
		for path != "." && path != "" && !isEdited[path] {
			path = filepath.Dir(path)
		}
		return isEdited[path]
	}
	for _, c := range changes {
		if !covered(c.Path) && !covered(c.From) {
			continue
		}
		reason := cmp.Or(c.Blocked, c.Conflict)
		if c.Sensitive {
			reason = "it is sensitive"
		} else if c.Ignored {
			reason = "git ignores it"
		}
		if reason == "" {
			paths = append(paths, c.Path)
		} else {
			why = append(why, fmt.Sprintf("%s waits for the owner: %s", c.Path, reason))
			for dir := filepath.Dir(c.Path); dir != "."; dir = filepath.Dir(dir) {
				holdsHeld[dir] = true
			}
		}
	}
	// Naming a folder would bring along what is held in it. It still lands as the parent of what else is there.
	return slices.DeleteFunc(paths, func(path string) bool { return holdsHeld[path] }), why
}
