package verbs

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/agentfs-go/agentfs/ctl"
	"github.com/agentfs-go/agentfs/internal/roots"
	"github.com/agentfs-go/agentfs/overlay"
)

// shownDenials is how many of the new denials a status spells out.
const shownDenials = 5

// Info describes the daemon and its overlay, without working out the changes.
func Info(c *Call) (ctl.Info, error) { return c.info(c.Owner), nil }

func (o *Overlay) info(owner bool) ctl.Info {
	info := ctl.Info{
		Workspace: o.Place.Workspace, Overlay: o.Place.Name, PID: os.Getpid(), Users: o.Users.List(),
		AgentSocket: o.AgentSocket, Mountpoint: o.Roots.Workspace().Mountpoint(),
		Frozen: wireFrozen(o.Roots.Workspace().Overlay.Frozen()),
	}
	for _, r := range o.Roots.All() {
		info.Size += r.Overlay.Size()
	}
	if !owner {
		return info
	}
	info.Socket = o.OwnerSocket
	now := o.Rules.Now()
	info.PolicyError = strings.Join(now.Orphaned(), "; ")
	if now.Fault != nil {
		info.PolicyError = now.Fault.Error()
	}
	return info
}

// Status lists the changes of ?root. With ?seen, the denials that it names are new no longer.
func Status(c *Call) (*ctl.Status, error) {
	chosen, err := c.Roots.Find(c.Query.Get("root"), c.Owner)
	if err != nil {
		return nil, err
	}
	status, err := c.describe(c.Ctx, chosen, c.Owner)
	if err == nil && c.Narrow != nil {
		c.narrowStatus(status)
	}
	if err != nil || !c.Owner {
		return status, err
	}
	c.AddDrift(c.Ctx, status)
	if chosen.Kind == roots.Workspace {
		if err := c.AddHome(c.Ctx, status); err != nil {
			return nil, err
		}
	}
	now := time.Now()
	denials := c.Log.Read(ctl.EventDenied, c.Settings.Get().DenialsSeen)
	status.NewDenials = len(denials)
	status.Denials = slices.Clone(denials[max(0, len(denials)-shownDenials):])
	if c.Flag("seen") && len(denials) > 0 {
		c.markDenialsSeen(now)
	}
	return status, nil
}

// Describe returns the workspace's status as the owner gets it, but for the denials.
func (o *Overlay) Describe(ctx context.Context) (*ctl.Status, error) {
	return o.describe(ctx, o.Roots.Workspace(), true)
}

// describe returns the status of a root, and with the workspace's, that of the other roots that can land.
func (o *Overlay) describe(ctx context.Context, chosen *roots.Root, owner bool) (*ctl.Status, error) {
	found, err := chosen.Status(ctx, owner)
	if err != nil {
		return nil, err
	}
	status := &ctl.Status{
		Info: o.info(owner), Revision: found.Revision, Changes: wireChanges(found.Changes),
		Git: wireRepositories(found.Git), Roots: []ctl.Root{}, Waiting: len(o.Settings.Get().Waiting),
	}
	status.Hidden = len(found.Hidden)
	if chosen.Kind != roots.Workspace {
		status.Root = chosen.Path
		return status, nil
	}
	for _, r := range o.Roots.OfKind(roots.Extra, roots.Follower) {
		if r.Kind == roots.Follower && owner {
			found, err = r.Overlay.StatusWith(ctx, chosen.Overlay)
		} else {
			found, err = r.Status(ctx, owner)
		}
		if err != nil {
			return nil, fmt.Errorf("in %s: %w", r.Path, err)
		}
		status.Hidden += len(found.Hidden)
		git := wireRepositories(found.Git)
		status.Roots = append(status.Roots, ctl.Root{
			Slug: r.Slug, Path: r.Path, Revision: found.Revision, Changes: wireChanges(found.Changes), Git: git,
		})
		if r.Kind == roots.Follower {
			status.Git = append(status.Git, git...)
			status.Revision = roots.JoinRevisions(status.Revision, found.Revision)
		}
	}
	return status, nil
}

func wireChanges(changes []overlay.Change) []ctl.Change {
	return convert(changes, func(c overlay.Change) ctl.Change {
		return ctl.Change{
			Name: ctl.NameOf(c.Path), Kind: c.Kind, Type: c.Type,
			From: c.From, FromBase64: ctl.NameOf(c.From).PathBase64,
			Ignored: c.Ignored, Sensitive: c.Sensitive, Conflict: c.Conflict != "", ConflictWhy: c.Conflict,
			Blocked: c.Blocked, IgnoredUnder: c.IgnoredUnder, Stamp: c.Stamp, ConflictKind: c.ConflictKind,
		}
	})
}

func wireRepositories(repositories []overlay.Repository) []ctl.Repository {
	return convert(repositories, func(r overlay.Repository) ctl.Repository {
		return ctl.Repository{
			Path: r.Path, Branch: r.Branch, OwnerMoved: r.OwnerMoved, Staged: r.Staged, Refs: list(r.Refs),
			Commits: convert(r.Commits, func(c overlay.GitCommit) ctl.GitCommit { return ctl.GitCommit(c) }),
			Carried: wireCarried(r.Carried), Worktree: r.Worktree, Changes: wireChanges(r.Changes), Fault: r.Fault,
			Taken: r.Taken,
		}
	})
}

func wireCarried(carried []overlay.Carried) []ctl.Carried {
	return convert(carried, func(c overlay.Carried) ctl.Carried {
		return ctl.Carried{Name: ctl.NameOf(c.Path), Whose: c.Whose, Why: c.Why}
	})
}
