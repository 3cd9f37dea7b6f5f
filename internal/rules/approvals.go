package rules

import (
	"path"
	"slices"
	"time"

	"github.com/agentfs-go/agentfs/ctl"
	"github.com/agentfs-go/agentfs/internal/problem"
	"github.com/agentfs-go/agentfs/internal/settings"
	"github.com/agentfs-go/agentfs/policy"
)

// maxWaiting bounds the queue. A request that does not fit is queued when the agent tries again.
const maxWaiting = 1000

// Ask queues a request for each of the rights that an ask rule has just denied, unless it waits
// already. It takes no lock but that of the settings, so an engine's event may call it.
func Ask(saved *settings.File, denial ctl.Event, rights policy.Rights) {
	request := ctl.Approval{
		Name: ctl.NameOf(denial.Path), Root: denial.Root, Rule: denial.Detail, Process: denial.Process,
	}
	saved.Update(func(s *settings.Settings) (queued bool) {
		for _, right := range []policy.Rights{policy.Read, policy.Write, policy.Delete} {
			request.Right = right.String()
			if rights&right == 0 || len(s.Waiting) >= maxWaiting || waits(s.Waiting, request) {
				continue
			}
			s.LastID++
			request.ID, request.Time = s.LastID, time.Now()
			s.Waiting = append(s.Waiting, request)
			queued = true
		}
		return queued
	})
}

func waits(waiting []ctl.Approval, request ctl.Approval) bool {
	return slices.ContainsFunc(waiting, func(a ctl.Approval) bool {
		return a.Raw() == request.Raw() && a.Root == request.Root && a.Right == request.Right
	})
}

// Approve answers all the requests, or none if one is unknown. It returns those that it answered.
func (s *Store) Approve(request ctl.ApproveRequest) ([]ctl.Approval, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	waiting := s.Settings.Get().Waiting
	for _, id := range request.IDs {
		if !slices.ContainsFunc(waiting, func(a ctl.Approval) bool { return a.ID == id }) {
			const fix = "`agentfs approve` lists those that are"
			return nil, problem.Usage(fix, "no request with the id %d is waiting", id)
		}
	}
	chosen := func(a ctl.Approval) bool { return slices.Contains(request.IDs, a.ID) }
	var answered []ctl.Approval
	for _, asked := range waiting {
		if !chosen(asked) {
			continue
		}
		if request.Folder {
			asked.Name = ctl.NameOf(path.Dir(asked.Raw()))
		}
		answered = append(answered, asked)
	}
	err := s.Settings.Save(func(saved *settings.Settings) {
		saved.Waiting = slices.DeleteFunc(slices.Clone(saved.Waiting), chosen)
		if !request.Deny {
			saved.Granted = slices.Concat(saved.Granted, answered)
		}
	})
	if err != nil {
		return nil, err
	}
	return answered, s.applyLocked(s.Flags(), *s.Now())
}
