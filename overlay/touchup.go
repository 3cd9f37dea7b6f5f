package overlay

import (
	"bytes"
	"os"

	"github.com/spf13/afero"

	"github.com/agentfs-go/agentfs/internal/problem"
	"github.com/agentfs-go/agentfs/overlay/internal/change"
	"github.com/agentfs-go/agentfs/overlay/internal/merge"
	"github.com/agentfs-go/agentfs/overlay/internal/paths"
	"github.com/agentfs-go/agentfs/overlay/internal/repo/git"
	"github.com/agentfs-go/agentfs/overlay/internal/tree"
	"github.com/agentfs-go/agentfs/overlay/internal/view"
	"golang.org/x/sys/unix"
)

// TouchUp gives a regular file of the view the owner's edits to a copy of it: the copy was one content, and is now
// another. What the agent has written since is merged, or else that is a *ConflictError. No symbolic link is followed.
func (o *Overlay) TouchUp(path string, was, now []byte) (merged bool, err error) {
	if _, err := change.NewPaths([]string{path}); err != nil {
		return false, err
	}
	err = o.tree.Transact(tree.Direct(os.Getpid()), func(c tree.Caller) error {
		if err := o.checkTouchUp(path); err != nil {
			return err
		}
		files := paths.New(o.tree, c)
		present, err := afero.ReadFile(files, path)
		if err != nil {
			return err
		}
		if merged = !bytes.Equal(present, was); merged {
			if now, err = mergeTouchUp(path, was, present, now); err != nil {
				return err
			}
		}
		return afero.WriteFile(files, path, now, 0o644)
	})
	return merged, publicError(err)
}

// Preconditions: a transaction keeps the agent from changing the path.
func (o *Overlay) checkTouchUp(path string) (refusal error) {
	o.tree.Look(func(v *view.View) {
		place, err := v.Find(path)
		switch {
		case err != nil || place.Type() != unix.S_IFREG:
			refusal = problem.Usage("", "%q is not a regular file of the overlay", path)
		case !reveals(v, path, place.Origin):
			refusal = problem.Denied.New("commit it, and edit it in the workspace", "the agent may not read %q", path)
		case v.Stat(&place).Size > view.MergeMax:
			refusal = problem.TooLarge.New("edit it in `agentfs mount`", "%q is larger than %d MiB", path, view.MergeMax>>20)
		}
	})
	return refusal
}

func mergeTouchUp(path string, was, agents, owners []byte) ([]byte, error) {
	refusal := merge.Refuse(path, merge.Revision.With("the agent has changed the same lines since the copy was made"))
	if !view.IsText(was) || !view.IsText(agents) || !view.IsText(owners) {
		return nil, refusal
	}
	text, clean, err := git.Merge(was, agents, owners, git.Neither)
	if err == nil && !clean {
		return nil, refusal
	}
	return text, err
}
