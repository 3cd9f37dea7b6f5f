package daemon

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"time"

	"github.com/agentfs-go/agentfs/ctl"
	"github.com/agentfs-go/agentfs/overlay"
	"github.com/agentfs-go/agentfs/policy"
)

// maxWaiting bounds the queue. A request that does not fit is queued when the agent tries again.
const maxWaiting = 1000

func init() {
	route(forOwner, "GET /v1/approvals", func(d *Daemon, _ *call) (any, error) {
		return ctl.Approvals{Approvals: list(d.settings.get().Waiting)}, nil
	})
	route(forOwner, "POST /v1/approvals", takes((*Daemon).approve))
}

// ask queues what an ask rule has just denied, unless it waits already.
func (d *Daemon) ask(r *root, denial overlay.Event, process string) {
	d.settings.update(func(s *settings) (queued bool) {
		for _, right := range []policy.Rights{policy.Read, policy.Write, policy.Delete} {
			same := func(a ctl.Approval) bool {
				return a.Raw() == denial.Path && a.Root == r.Slug && a.Right == right.String()
			}
			if denial.Right&right == 0 || len(s.Waiting) >= maxWaiting || slices.ContainsFunc(s.Waiting, same) {
				continue
			}
			s.LastID++
			s.Waiting = append(s.Waiting, ctl.Approval{
				ID: s.LastID, Name: ctl.NameOf(denial.Path), Root: r.Slug, Right: right.String(),
				Rule: denial.Reason, Process: process, Time: time.Now(),
			})
			queued = true
		}
		return queued
	})
}

// approve answers all the requests, or none if one is unknown.
func (d *Daemon) approve(c *call, request ctl.ApproveRequest) (any, error) {
	d.ruling.Lock()
	defer d.ruling.Unlock()
	var answered []ctl.Approval
	var err error
	d.settings.update(func(s *settings) bool {
		for _, id := range request.IDs {
			if !slices.ContainsFunc(s.Waiting, func(a ctl.Approval) bool { return a.ID == id }) {
				err = invalid(fmt.Sprintf("no request with the id %d is waiting", id), "`agentfs approve` lists those that are")
				return false
			}
		}
		var waiting []ctl.Approval
		for _, asked := range s.Waiting {
			if slices.Contains(request.IDs, asked.ID) {
				if request.Folder {
					asked.Name = ctl.NameOf(path.Dir(asked.Raw()))
				}
				answered = append(answered, asked)
			} else {
				waiting = append(waiting, asked)
			}
		}
		if s.Waiting = waiting; !request.Deny {
			s.Granted = append(s.Granted, answered...)
		}
		return true
	})
	if err != nil {
		return nil, err
	}
	verdict := "approved "
	if request.Deny {
		verdict = "refused "
	}
	for _, a := range answered {
		d.record(c, ctl.Event{Kind: ctl.EventApproval, Op: verdict + a.Right, Root: a.Root, Path: a.Raw(), Detail: a.Rule})
	}
	return ctl.Approvals{Approvals: list(answered)}, cmp.Or(d.applyRulesLocked(), d.settings.save())
}
