package land

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"github.com/agentfs-go/agentfs/internal/durable"
	"github.com/agentfs-go/agentfs/overlay/internal/fault"
	"github.com/agentfs-go/agentfs/overlay/internal/host"
	"github.com/agentfs-go/agentfs/overlay/internal/view"
	"golang.org/x/sys/unix"
)

// A stager turns a plan into staged files and steps.
type stager struct {
	*Record
	plan     *Plan
	now      unix.Timespec
	hands    *hands
	stageOf  map[string]int // by directory
	mounts   map[uint64]int // stage, by mount
	moved    map[string]Step
	groups   map[uint64]Step
	versions map[uint64]Version // by group
	filled   map[string]*Entry  // by slot
	// announced are the stages in the workspace, and the probe's folder if that is not at the top.
	announced []string

	unlock, out, in, chmod []Step
}

// Stage makes the plan's new files, and then the plan, durable. It changes
// nothing in the workspace but for any stage there. The caller holds the workspace's lock.
func Stage(ctx context.Context, stateDir string, plan *Plan, r *Record, progress func(done, total int)) (err error) {
	ids, err := IDs(stateDir)
	if err != nil {
		return err
	}
	// From the clock, so that no id comes twice though records go.
	r.ID = max(uint64(time.Now().UnixNano()), slices.Max(append(ids, 0))+1)
	r.dir, r.root, r.Stages = unread(stateDir, nil, r.ID).dir, plan.root, []string{""}
	r.Methods = map[int]method{}
	if err := os.MkdirAll(filepath.Join(r.dir, "stage"), 0o700); err != nil {
		return err
	}
	s := &stager{
		Record: r, plan: plan, now: unix.NsecToTimespec(time.Now().UnixNano()), hands: r.newHands(),
		stageOf: map[string]int{}, mounts: map[uint64]int{}, moved: map[string]Step{},
		groups: map[uint64]Step{}, versions: map[uint64]Version{}, filled: map[string]*Entry{},
	}
	defer func() {
		if s.hands.close(); err != nil {
			err = errors.Join(err, r.discard())
		}
	}()
	own, err := host.StatAt(unix.AT_FDCWD, r.dir)
	if err != nil {
		return err
	}
	s.mounts[own.Mount] = 0
	if err := s.openStage(0); err != nil {
		return err
	}
	if err := errors.Join(durable.SyncDir(stateDir), durable.SyncDir(commitsDir(stateDir))); err != nil {
		return err
	}
	paths := plan.Paths()
	if err := s.findMoves(paths); err != nil {
		return err
	}
	if err := s.fillAhead(ctx, paths, progress); err != nil {
		return err
	}
	for i, path := range paths {
		if err := errors.Join(ctx.Err(), fault.At("commit: stage")); err != nil {
			return err
		}
		if err := s.stagePath(path, strconv.Itoa(i)); err != nil {
			return fmt.Errorf("staging %s: %w", path, err)
		}
	}
	if err := s.unlockDirs(paths); err != nil {
		return err
	}
	slices.Reverse(s.out)
	slices.SortStableFunc(s.chmod, func(a, b Step) int { return len(b.Path) - len(a.Path) })
	r.Steps = slices.Concat(s.unlock, s.out, s.in, s.chmod)
	if err := s.hands.sync("commit: sync stages"); err != nil {
		return err
	}
	return r.write(planFile, r)
}

// stageFor returns the stage from which a rename reaches a path.
func (s *stager) stageFor(path string) (int, error) {
	dir := host.Parent(path)
	if stage, known := s.stageOf[dir]; known {
		return stage, nil
	}
	st, err := s.root.Stat(dir)
	stage, known := s.mounts[st.Mount]
	switch {
	case err != nil:
	case !st.IsDir():
		stage, err = s.stageFor(dir)
	case !known:
		stage, err = s.addStage(dir, st.Mount)
	}
	if _, probed := s.Methods[stage]; err == nil && !probed {
		err = s.probe(stage, dir, st.Mount)
	}
	s.stageOf[dir] = stage
	return stage, err
}

// homeFor returns the topmost directory of a mount, at or above dir, that can take a stage and will stay.
// If there is none, the result is empty.
func (s *stager) homeFor(dir string, mount uint64) (home string) {
	for at := dir; ; at = host.Parent(at) {
		st, err := s.root.Stat(at)
		if err != nil || st.Mount != mount {
			return home
		}
		if !s.plan.Removes(at) && unix.Access(s.root.Abs(at), unix.W_OK) == nil {
			home = at
		}
		if at == host.Top {
			return home
		}
	}
}

// stageName is the name of every folder that a commit makes in the workspace for its own use.
func (r *Record) stageName() string { return view.StagePrefix + strconv.FormatUint(r.ID, 10) }

// announce records such a folder before it is made, so that recovery can remove it.
func (s *stager) announce(folder string) error {
	s.announced = append(s.announced, folder)
	return s.write(stagesFile, s.announced)
}

// addStage makes a stage on a mount other than the state's.
func (s *stager) addStage(dir string, mount uint64) (int, error) {
	home := s.homeFor(dir, mount)
	if home == "" {
		return 0, fmt.Errorf("the state is on another filesystem, so %q or a folder above it must be writable, to stage in: %w", s.root.Abs(dir), unix.EACCES)
	}
	name := s.stageName()
	s.Stages = append(s.Stages, host.Join(home, name))
	if err := s.announce(host.Join(home, name)); err != nil {
		return 0, err
	}
	parent, err := s.hands.dir(home)
	if err != nil {
		return 0, err
	}
	if err := unix.Mkdirat(parent, name, 0o700); err != nil {
		return 0, err
	}
	s.mounts[mount] = len(s.Stages) - 1
	return len(s.Stages) - 1, s.openStage(len(s.Stages) - 1)
}

// openStage keeps a new stage from passing on the default ACL of the folder that it happens to lie in.
func (s *stager) openStage(index int) error {
	stage, err := s.hands.stage(index)
	if err == nil {
		_ = unix.Fremovexattr(stage, defaultACL) // it seldom has one
	}
	return err
}

// findMoves picks the files that a rename can bring to their new path. Onto a
// path that holds a file they are copied instead, since that must get a new mtime.
func (s *stager) findMoves(paths []string) error {
	for _, path := range paths {
		file := s.plan.puts[path]
		if file == nil || file.From == "" {
			continue
		}
		source := s.plan.removes[file.From]
		if _, taken := s.moved[file.From]; taken || !source.Exists() || source.Links > 1 && source.Mode != file.Mode ||
			s.plan.Removes(path) && !s.plan.removes[path].IsDir() {
			continue
		}
		from, fromErr := s.stageFor(file.From)
		to, toErr := s.stageFor(path)
		if err := cmp.Or(fromErr, toErr); err != nil {
			return err
		}
		if from == to {
			slot := "m" + strconv.Itoa(len(s.moved))
			s.moved[file.From] = Step{Kind: moveIn, Path: path, Stage: to, Slot: slot, New: source.Stamp}
		}
	}
	return nil
}

func (s *stager) stagePath(path, slot string) (err error) {
	old, file := s.plan.removes[path], s.plan.puts[path]
	if !old.Exists() && file.IsDir() {
		if st, _ := s.root.Stat(path); st.IsDir() {
			old = st
		}
	}
	entry := Entry{Path: path, Before: Version{Stat: old}}
	if file != nil {
		entry.Source = file.Source
	}
	if old.IsSymlink() {
		entry.Before.Target, _ = s.root.Readlink(path)
	}
	// Only the mode changes, and not through a hard link to a file elsewhere.
	if old.IsDir() && file.IsDir() || file != nil && file.From == path && old.Links == 1 {
		if entry.After = entry.Before; old.Mode != file.Mode {
			entry.After.Mode = file.Mode
			s.Entries = append(s.Entries, entry)
			s.chmod = append(s.chmod, chmodStep(path, old.Stamp, file.Mode))
		}
		return nil
	}
	stage, err := s.stageFor(path)
	if err != nil {
		return err
	}
	step := Step{Kind: bringIn, Path: path, Stage: stage, Slot: slot}
	if file != nil {
		if step, err = s.stageFile(step, file, &entry); err != nil {
			return err
		}
	}
	move, moves := s.moved[path]
	replaces := file != nil && !file.IsDir() && !old.IsDir()
	switch {
	case !old.Exists():
	case moves:
		s.out = append(s.out, Step{Kind: moveOut, Path: path, Stage: stage, Slot: move.Slot, Old: old.Stamp})
	case replaces && s.Methods[stage] == byFlags:
		step.Kind, step.Old, entry.Before.Kept = swap, old.Stamp, slot
	case replaces:
		// A rename over the file could destroy what the owner has just saved. So it goes out first,
		// right before the new one comes in, and the path is empty for that moment.
		entry.Before.Kept = "o" + slot
		s.in = append(s.in, Step{Kind: takeOut, Path: path, Stage: stage, Slot: entry.Before.Kept, Old: old.Stamp})
	default:
		entry.Before.Kept = "o" + slot
		s.out = append(s.out, Step{Kind: takeOut, Path: path, Stage: stage, Slot: entry.Before.Kept, Old: old.Stamp})
	}
	if file != nil {
		s.in = append(s.in, step)
	}
	if entry.Before.Kept != "" && !s.Final {
		if entry.Before.Xattrs, err = s.plan.Xattrs(path); file != nil {
			entry.After.Xattrs = file.Xattrs
		}
	}
	s.Entries = append(s.Entries, entry)
	return err
}

func (s *stager) stageFile(step Step, file *File, entry *Entry) (Step, error) {
	if move := s.moved[file.From]; move.Path == step.Path {
		step, entry.From = move, file.From
		entry.After.Stat = s.plan.removes[file.From]
	} else {
		dir, err := s.hands.stage(step.Stage)
		if err != nil {
			return step, err
		}
		if err := s.make(dir, step, file, entry); err != nil {
			return step, err
		}
		if entry.After.Stat, err = s.root.StatAt(dir, step.Slot); err != nil {
			return step, err
		}
		step.New = entry.After.Stamp
	}
	if step.New.Mode != file.Mode && !step.New.IsSymlink() {
		s.chmod = append(s.chmod, chmodStep(step.Path, step.New, file.Mode))
		entry.After.Mode = file.Mode
	}
	return step, nil
}

// unlockDirs lets an ordinary user rename in read-only directories, and move them.
func (s *stager) unlockDirs(paths []string) error {
	if os.Geteuid() == 0 {
		return nil
	}
	dirs := map[string]bool{}
	for _, path := range paths {
		if dirs[host.Parent(path)] = true; s.plan.removes[path].IsDir() {
			dirs[path] = true
		}
	}
	final := map[string]int{}
	for i, step := range s.chmod {
		final[step.Path] = i
	}
	for dir := range dirs {
		st, err := s.root.Stat(dir)
		if err != nil {
			return err
		}
		if !st.IsDir() || st.Mode&0o700 == 0o700 {
			continue
		}
		open := st.Stamp
		open.Mode |= 0o700
		s.unlock = append(s.unlock, chmodStep(dir, st.Stamp, open.Mode))
		if i, changes := final[dir]; changes && s.chmod[i].Old.FileID == st.FileID {
			s.chmod[i].Old = open
		} else if !s.plan.Removes(dir) || s.plan.puts[dir].IsDir() {
			s.chmod = append(s.chmod, chmodStep(dir, open, st.Mode))
		}
	}
	return nil
}
