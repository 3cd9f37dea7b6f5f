package land

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime"
	"strconv"

	"github.com/agentfs-go/agentfs/overlay/internal/fault"
	"github.com/agentfs-go/agentfs/overlay/internal/host"
	"golang.org/x/sync/errgroup"
)

const (
	// filesPerTask keeps the handing over to a thread small beside the work.
	filesPerTask = 64
	// maxFillers is where more threads only wait for the stage's lock.
	maxFillers = 4
)

// A filling is a regular file that is made ahead of its step.
type filling struct {
	dir   int
	slot  string
	file  *File
	entry Entry
}

// fillAhead makes the files that depend on no other, on several threads. They are most of a commit's work.
func (s *stager) fillAhead(ctx context.Context, paths []string, progress func(done, total int)) error {
	tasks, running := errgroup.WithContext(ctx)
	tasks.SetLimit(min(runtime.NumCPU(), maxFillers))
	var task []*filling
	for i := 0; i < len(paths) && running.Err() == nil; i++ {
		if one, err := s.filling(paths[i], strconv.Itoa(i)); err != nil {
			return errors.Join(fmt.Errorf("staging %s: %w", paths[i], err), tasks.Wait())
		} else if one != nil {
			task, s.filled[one.slot] = append(task, one), &one.entry
		}
		if len(task) == filesPerTask || i == len(paths)-1 {
			some := task
			tasks.Go(func() error { return s.fill(running, some) })
			task = nil
		}
		progress(i+1, len(paths))
	}
	return cmp.Or(tasks.Wait(), ctx.Err())
}

// filling returns nil for a path that is left to its step.
func (s *stager) filling(path, slot string) (*filling, error) {
	file := s.plan.puts[path]
	if file == nil || file.Fill == nil || file.From != "" || file.Group != 0 || !(host.Stamp{Mode: file.Mode}).IsRegular() {
		return nil, nil
	}
	stage, err := s.stageFor(path)
	if err != nil {
		return nil, err
	}
	dir, err := s.hands.stage(stage)
	return &filling{dir, slot, file, Entry{Path: path, Source: file.Source, Before: Version{Stat: s.plan.removes[path]}}}, err
}

func (s *stager) fill(ctx context.Context, task []*filling) error {
	for _, one := range task {
		if err := errors.Join(ctx.Err(), fault.At("commit: fill")); err != nil {
			return err
		}
		if err := s.makeRegular(one.dir, one.slot, one.file, &one.entry); err != nil {
			return fmt.Errorf("staging %s: %w", one.entry.Path, err)
		}
	}
	return nil
}
