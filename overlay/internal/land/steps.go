package land

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/agentfs-go/agentfs/overlay/internal/fault"
	"github.com/agentfs-go/agentfs/overlay/internal/host"
	"golang.org/x/sys/unix"
)

type stepKind uint8

const (
	takeOut stepKind = iota + 1 // from the workspace to a stage
	bringIn                     // from a stage to the workspace
	swap                        // both at once, so that the path is never empty
	moveOut                     // takeOut and bringIn, for one file that moves
	moveIn
	chmod
)

// Step is one rename or chmod. Old is what Path holds before it, and New after.
type Step struct {
	Kind     stepKind
	Path     string
	Stage    int
	Slot     string
	Old, New host.Stamp
}

func chmodStep(path string, old host.Stamp, mode uint32) Step {
	step := Step{Kind: chmod, Path: path, Old: old, New: old}
	step.New.Mode = mode
	return step
}

// Apply runs the steps and makes them durable. After an error the caller must Abort.
func (r *Record) Apply(ctx context.Context) error {
	h := r.newHands()
	defer h.close()
	for _, step := range r.Steps {
		if err := errors.Join(ctx.Err(), fault.At("commit: step")); err != nil {
			return err
		}
		if err := h.apply(step); err != nil {
			if errors.Is(err, unix.ENOENT) || errors.Is(err, unix.EEXIST) {
				return changedMeanwhile(step.Path)
			}
			return fmt.Errorf("landing %s: %w", step.Path, err)
		}
	}
	if err := h.sync("commit: sync workspace"); err != nil {
		return err
	}
	// Once more, for a program that still had one of the displaced files open.
	for _, step := range r.Steps {
		if err := h.recheck(step); err != nil {
			return err
		}
	}
	return nil
}

func (h *hands) apply(step Step) error {
	if step.Kind == chmod {
		return h.chmod(step.Path, step.Old.FileID, step.New.Perm())
	}
	if step.Old.Exists() && !step.Old.IsDir() && step.Kind != moveOut {
		now, err := h.inWorkspace(step)
		if err != nil {
			return err
		}
		// Moving one hard link changes the ctime of the others.
		if now.Stamp != step.Old && (!h.movedFiles[now.FileID] || !now.Moved(step.Old)) {
			return changedMeanwhile(step.Path)
		}
	}
	h.movedFiles[step.Old.FileID] = true
	if err := h.rename(step, step.Kind == bringIn || step.Kind == moveIn, step.Kind == swap); err != nil {
		return err
	}
	if step.Kind != moveOut {
		return h.recheck(step)
	}
	now, err := h.inStage(step)
	if err == nil && now.FileID != step.Old.FileID {
		err = changedMeanwhile(step.Path)
	}
	return err
}

// recheck makes sure that what a step displaced is what the plan was made against.
func (h *hands) recheck(step Step) error {
	if step.Kind != takeOut && step.Kind != swap {
		return nil
	}
	now, err := h.inStage(step)
	switch {
	case err != nil:
		return err
	case step.Old.IsDir() && now.IsDir():
		if empty, err := h.emptyInStage(step); err != nil || empty {
			return err
		}
	case now.Moved(step.Old):
		return nil
	}
	return changedMeanwhile(step.Path)
}

// rollBack takes back whichever steps ran. It leaves alone what the owner has
// done since, and then rescues the displaced file instead. It may be repeated.
func (r *Record) rollBack() error {
	h := r.newHands()
	defer h.close()
	for _, step := range slices.Backward(r.Steps) {
		if err := errors.Join(fault.At("rollback: step"), h.takeBack(step)); err != nil {
			return fmt.Errorf("putting %s back: %w", step.Path, err)
		}
	}
	return h.sync("rollback: sync")
}

func (h *hands) takeBack(step Step) error {
	now, err := h.inWorkspace(step)
	if err != nil {
		return err
	}
	if step.Kind == chmod {
		if now.FileID != step.New.FileID || now.Mode != step.New.Mode {
			return nil
		}
		return h.chmod(step.Path, now.FileID, step.Old.Perm())
	}
	staged, err := h.finishLinkIn(step, now)
	if err != nil {
		return err
	}
	// Without birth times, as on NFS, a new file of the owner's can have the identity of a deleted one.
	ours := now.Exists() && now.FileID == step.New.FileID && now.Type() == step.New.Type()
	switch step.Kind {
	case bringIn, moveIn:
		if staged.Exists() || !ours || step.Kind == bringIn && !h.pristine(step, now) {
			return nil
		}
		return h.rename(step, false, false)
	case swap:
		if staged.FileID == step.New.FileID {
			return nil
		}
		if staged.Exists() && ours && h.pristine(step, now) {
			return h.rename(step, true, true)
		}
	}
	if !staged.Exists() {
		return nil
	}
	err = h.rename(step, true, false)
	if errors.Is(err, unix.EEXIST) || errors.Is(err, unix.ENOENT) {
		return h.rescue(step, staged)
	}
	return err
}

// finishLinkIn empties a step's slot if its file is linked into the workspace already. It returns what the slot holds.
func (h *hands) finishLinkIn(step Step, now host.Stat) (host.Stat, error) {
	staged, err := h.inStage(step)
	hasBothNames := staged.Exists() && staged.FileID == now.FileID
	if err != nil || h.Methods[step.Stage] != byLinks || !hasBothNames {
		return staged, err
	}
	slot, path, err := h.ends(step)
	if err != nil {
		return staged, err
	}
	return host.Stat{}, dropSlot(slot, path)
}

// pristine reports whether a landed file holds nothing of the owner's.
func (h *hands) pristine(step Step, now host.Stat) bool {
	if !now.IsDir() {
		return now.Size == step.New.Size && now.Mtime == step.New.Mtime
	}
	entries, err := h.root.List(step.Path)
	return err == nil && len(entries) == 0
}

func (h *hands) chmod(path string, file host.FileID, perm uint32) error {
	fd, st, err := h.root.OpenPath(path)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	if st.FileID != file {
		return changedMeanwhile(path)
	}
	h.touched[st.Mount] = host.Parent(path)
	return unix.Chmod(procPath(fd), perm)
}
