package verbs

import (
	"context"

	"github.com/agentfs-go/agentfs/ctl"
	"github.com/agentfs-go/agentfs/internal/display"
	"github.com/agentfs-go/agentfs/internal/problem"
	"github.com/agentfs-go/agentfs/internal/settings"
	"github.com/agentfs-go/agentfs/overlay"
)

// Freeze gives the overlay a snapshot. It answers as Commit does.
func Freeze(c *Call, request ctl.FreezeRequest) (any, error) {
	return c.withProgress(func(progress func(done, total int)) (*ctl.Result, error) {
		result := &ctl.Result{Changes: []ctl.Change{}, Held: []ctl.Change{}}
		stays, err := c.staysLive(request)
		if stays || err != nil {
			return result, err
		}
		// What a broken policy file would hide must not be copied.
		if _, err := c.soundRules(); err != nil {
			return nil, err
		}
		wasLive := c.Roots.Workspace().Overlay.Frozen() == nil
		if wasLive {
			result.Notes = c.astray()
		}
		frozen, err := c.History.Freeze(c.Ctx, overlay.FreezeOptions{From: request.From, Progress: progress})
		if err != nil {
			return nil, err
		}
		result.Notes = append(result.Notes, frozen.Notes...)
		if wasLive {
			c.Record(ctl.Event{Kind: ctl.EventCommand, Op: "freeze", Detail: request.From})
		}
		return result, nil
	})
}

// staysLive reports whether a request leaves a live overlay so, and remembers that for the next.
func (c *Call) staysLive(request ctl.FreezeRequest) (bool, error) {
	isFrozen, saved := c.Roots.Workspace().Overlay.Frozen() != nil, c.Settings.Get()
	switch {
	case request.Live && (request.From != "" || request.IfNew):
		return false, problem.Usage("ask for one or the other", "an overlay cannot be both live and frozen")
	case request.Live && isFrozen:
		return false, problem.Usage("`agentfs sync` moves it to the present; for a live view, make another overlay with -n",
			"the overlay %s is frozen, and stays so", c.Place.Name)
	case isFrozen || !request.Live && !request.IfNew:
		return false, nil
	case saved.Live:
		return true, nil
	case request.IfNew && !saved.Greeted:
		if used, err := c.holdsWork(c.Ctx); !used || err != nil {
			return false, err
		}
	}
	return true, c.Settings.Save(func(s *settings.Settings) { s.Live = true })
}

// astray says so if freezing comes too late to keep the agent's git and its files together.
func (c *Call) astray() []string {
	if status, err := c.Describe(c.Ctx); err != nil || display.Astray(status) == "" {
		return nil
	}
	return []string{"your git HEAD had moved already, so the agent's git takes your changes for its own until `agentfs sync --rebase`"}
}

func (o *Overlay) holdsWork(ctx context.Context) (bool, error) {
	status, err := o.Roots.Workspace().Overlay.Status(ctx)
	return err == nil && len(status.Changes)+len(status.Git) > 0, err
}

// AddDrift says in a status how far the workspace has moved from a frozen overlay. That takes a look at every file.
func (o *Overlay) AddDrift(ctx context.Context, status *ctl.Status) {
	if status.Frozen != nil {
		status.Frozen.Commits, status.Frozen.Files = o.Roots.Workspace().Overlay.Drift(ctx)
	}
}

func wireFrozen(f *overlay.Frozen) *ctl.Frozen {
	if f == nil {
		return nil
	}
	return &ctl.Frozen{Time: f.Time, From: f.From, Commit: f.Commit, Branch: f.Branch, Live: f.Live}
}
