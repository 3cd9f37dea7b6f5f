package land

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/agentfs-go/agentfs/internal/durable"
	"github.com/agentfs-go/agentfs/overlay/internal/fault"
	"github.com/agentfs-go/agentfs/overlay/internal/host"
	"golang.org/x/sys/unix"
)

const (
	// kept is how many records of commits and undos a workspace keeps, at the least.
	kept = 20
	// DroppedFor is how long work that the owner chose to lose can be had back.
	DroppedFor = 30 * 24 * time.Hour
)

// Abort takes back a commit that failed, and deletes its record. Its notes say where any rescued files are.
func (r *Record) Abort() (notes []string, err error) {
	if err := os.Remove(filepath.Join(r.dir, doneFile)); err == nil {
		if err := durable.SyncDir(r.dir); err != nil {
			return nil, err
		}
	}
	if err := r.rollBack(); err != nil {
		return nil, err
	}
	if r.has(rescuedDir) {
		notes = append(notes, "an interrupted commit had displaced files that were changed again since; their earlier versions are in "+r.rescuePath())
	}
	return notes, r.discard()
}

// discard deletes a record none of whose steps is in effect.
func (r *Record) discard() error {
	// The plan goes first: without the staged files, it would misjudge what is the owner's.
	if err := os.Remove(filepath.Join(r.dir, planFile)); err == nil {
		if err := durable.SyncDir(r.dir); err != nil {
			return err
		}
	}
	if _, err := r.clearStages(); err != nil {
		return err
	}
	return r.Remove()
}

// clearStages removes the record's folders from the workspace. Its notes name those that must stay for now.
func (r *Record) clearStages() (notes []string, err error) {
	folders := slices.Clone(r.Stages)
	// An interrupted probe leaves a folder at the top that no list names.
	if st, _ := r.root.Stat(r.stageName()); st.IsDir() && !slices.Contains(folders, r.stageName()) {
		folders = append(folders, r.stageName())
	}
	for _, folder := range folders {
		if folder == "" {
			continue
		}
		err := r.clearStage(folder)
		if heldOpen(err) {
			notes = append(notes, "a program has a replaced file open; once it ends, delete "+r.root.Abs(folder))
		} else if err != nil {
			return notes, err
		}
	}
	return notes, nil
}

// heldOpen reports whether a folder stayed because NFS and FUSE keep a name for a
// deleted file while a program has it open. That must not stop later commits.
func heldOpen(err error) bool { return errors.Is(err, unix.EBUSY) || errors.Is(err, unix.ENOTEMPTY) }

func (r *Record) clearStage(folder string) error {
	parent, name := host.Split(folder)
	dir, err := r.root.OpenDir(parent)
	if errors.Is(err, unix.ENOENT) {
		return nil
	}
	if err != nil {
		return err
	}
	defer dir.Close()
	err = errors.Join(fault.At("commit: clear stage"), os.RemoveAll(procPath(dir.FD)+"/"+name))
	if fd, openErr := unix.Openat(dir.FD, ".", unix.O_RDONLY|unix.O_CLOEXEC, 0); openErr == nil {
		err = errors.Join(err, unix.Fsync(fd), unix.Close(fd))
	}
	return err
}

// rescue keeps a displaced file that cannot go back, under its path in a folder beside the records.
func (h *hands) rescue(step Step, staged host.Stat) error {
	if !staged.IsRegular() {
		return nil
	}
	path := filepath.Join(h.Record.dir, rescuedDir, step.Path)
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return h.copyOut(step, staged, path)
}

// copyOut copies a file from a stage to the state directory.
func (h *hands) copyOut(step Step, staged host.Stat, path string) error {
	stage := int(h.stages[step.Stage].Fd())
	if staged.Mode&0o400 == 0 && staged.Links == 1 {
		_ = unix.Fchmodat(stage, step.Slot, 0o400, 0) // or the open says why not
	}
	fd, err := unix.Openat(stage, step.Slot, unix.O_RDONLY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	file, err := os.OpenFile(path+".new", os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	attrs, _ := host.File(fd).Xattrs()
	for name, value := range attrs {
		_ = unix.Fsetxattr(int(file.Fd()), name, []byte(value), 0)
	}
	if err := errors.Join(host.Copy(host.File(file.Fd()), host.File(fd), staged.Size), file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), path)
}

// Finish does what is left of a commit that is done: git's part, and moving
// the displaced files to the state directory. It may be repeated.
func (r *Record) Finish() (notes []string, err error) {
	for _, landing := range r.Git {
		if err := fault.At("commit: git"); err != nil {
			return notes, err
		}
		notes = append(notes, landing.Apply()...)
	}
	h := r.newHands()
	defer h.close()
	copied := false
	for _, step := range r.Steps {
		if r.Final || step.Kind != takeOut && step.Kind != swap || !step.Old.IsRegular() {
			continue
		}
		// A file with other names could still change, and they would count this one.
		staged, err := h.inStage(step)
		if err == nil && staged.Exists() && (step.Stage != 0 || staged.Links > 1) {
			copied, err = true, h.copyOut(step, staged, filepath.Join(r.dir, "stage", step.Slot))
		}
		if err != nil {
			return notes, fmt.Errorf("keeping the old %s: %w", step.Path, err)
		}
	}
	if copied {
		if err := h.sync("commit: sync kept files"); err != nil {
			return notes, err
		}
	}
	left, err := r.clearStages()
	notes = append(notes, left...)
	if err != nil {
		return notes, err
	}
	r.sumKept()
	return notes, r.write(finishedFile, true)
}

// holdsDropped reports whether a record has the only copy of a version of the owner's that lost, not long ago.
func (r *Record) holdsDropped() bool {
	recent := time.Since(time.Unix(0, int64(r.ID))) < DroppedFor
	return recent && r.read(planFile, r) == nil && len(r.Forced) > 0
}

// Recover takes back or finishes any commit that was interrupted, whichever
// overlay's it was, and drops old records. The caller holds the workspace's lock.
func Recover(stateDir string, root *host.Root) (notes []string, err error) {
	ids, err := IDs(stateDir)
	old := len(ids) - kept
	for i, id := range ids {
		r := unread(stateDir, root, id)
		var said []string
		switch {
		case err != nil:
		case !r.has(planFile):
			if err = r.read(stagesFile, &r.Stages); err == nil || errors.Is(err, fs.ErrNotExist) {
				err = r.discard()
			}
		case r.has(finishedFile):
			if i < old && r.holdsDropped() {
				old = i // undo reaches it only by way of the later ones
			}
			if pending, _ := filepath.Glob(filepath.Join(r.dir, "rebase-*")); i < old && len(pending) == 0 {
				err = r.Remove()
			}
		default:
			if err = r.read(planFile, r); err == nil && r.has(doneFile) {
				said, err = r.Finish()
			} else if err == nil {
				said, err = r.Abort()
			}
		}
		notes = append(notes, said...)
	}
	if err != nil {
		err = fmt.Errorf("recovering an interrupted commit: %w", err)
	}
	return notes, err
}
