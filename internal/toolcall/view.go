package toolcall

import (
	"context"
	"io"
	"time"

	"github.com/agentfs-go/agentfs/ctl"
	"github.com/agentfs-go/agentfs/internal/display"
	"github.com/agentfs-go/agentfs/internal/problem"
	"github.com/agentfs-go/agentfs/internal/roots"
	"github.com/agentfs-go/agentfs/internal/verbs"
	"github.com/agentfs-go/agentfs/overlay"
)

// agentView is the workspace as the tools get it for one call, with the history that some of them need.
type agentView struct {
	files
	call *verbs.Call
}

func (v agentView) Ready() error { return v.call.Rules.Now().Refusal() }

func (v agentView) Changes(ctx context.Context, visit func(path, from, kind string, ignored bool)) error {
	for _, r := range v.call.Roots.OfKind(roots.Workspace, roots.Extra) {
		status, err := r.Status(ctx, false)
		if err != nil {
			return forTools(err)
		}
		for _, c := range status.Changes {
			if v.call.Hides(c.Path, c.From, c.Type == "dir") {
				continue
			}
			if c.From != "" {
				c.From = display.InRoot(r.Slug, c.From)
			}
			visit(display.InRoot(r.Slug, c.Path), c.From, c.Kind, c.Ignored)
		}
	}
	return nil
}

func (v agentView) Diff(
	ctx context.Context, w io.Writer, paths []string, since string, shown, omitted func(path, kindOrWhy string),
) (err error) {
	workspace := v.call.Roots.Workspace()
	options := overlay.DiffOptions{Paths: paths, Agent: true, Narrow: v.call.Narrow}
	if since != "" {
		if options.Since, err = v.call.History.NameIn(workspace, since, false); err != nil {
			return forTools(err)
		}
	}
	result, err := workspace.Overlay.Diff(ctx, w, options)
	if err != nil {
		return forTools(err)
	}
	for _, file := range result.Files {
		shown(file.Path, file.Kind)
	}
	for _, left := range result.Omitted {
		omitted(left.Path, left.Why)
	}
	for _, r := range v.call.Roots.OfKind(roots.Extra) {
		status, err := r.Status(ctx, false)
		if err != nil {
			return forTools(err)
		}
		if len(status.Changes) > 0 && len(paths) == 0 {
			omitted("/"+r.Slug, "it is another root")
		}
	}
	return nil
}

func (v agentView) Checkpoint(label string) (int, error) {
	taken, err := verbs.Checkpoint(v.call, ctl.CheckpointRequest{Label: label})
	return taken.ID, forTools(err)
}

func (v agentView) Checkpoints(visit func(id int, label string, saved time.Time)) {
	for _, c := range v.call.History.Checkpoints() {
		visit(c.ID, c.Label, c.Time)
	}
}

func (v agentView) Restore(_ context.Context, labelOrID string) (int, error) {
	restored, err := verbs.Restore(v.call, ctl.RestoreRequest{Checkpoint: labelOrID})
	return restored.Saved.ID, forTools(err)
}

// forTools is problem.ForTools for a verb's error, which may get its code only as it is sent.
func forTools(err error) error {
	if err == nil {
		return nil
	}
	failure := verbs.Failure(err)
	return problem.ForTools(&problem.Error{
		Code: problem.Code(failure.Code), Cause: err, Message: failure.Message, Fix: failure.Hint,
	})
}
