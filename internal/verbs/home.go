package verbs

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/agentfs-go/agentfs/ctl"
	"github.com/agentfs-go/agentfs/internal/problem"
	"github.com/agentfs-go/agentfs/internal/roots"
	"github.com/agentfs-go/agentfs/overlay"
)

// namedInHome is how many paths a ctl.Home names, of each sort.
const namedInHome = 5

// AddHome tells the owner's status of what the agent did in home, beyond caches and settings.
func (o *Overlay) AddHome(ctx context.Context, status *ctl.Status) error {
	for _, r := range o.Roots.OfKind(roots.Private) {
		if r.Overlay.OnlyWritesUnder(r.IsDotPath) {
			continue // a large cache would slow every status
		}
		found, err := r.Status(ctx, true)
		if err != nil {
			return fmt.Errorf("in %s: %w", r.Path, err)
		}
		if home := sumUpHome(r, found); home.Work+home.Deleted > 0 {
			status.Home = append(status.Home, home)
		}
	}
	return nil
}

func sumUpHome(r *roots.Root, found *overlay.Status) ctl.Home {
	home := ctl.Home{Slug: r.Slug, Path: r.Path}
	count := func(total *int, names *[]string, path string) {
		// Two names tell a project, as in src/lib, and keep a large one to one entry.
		parts := strings.SplitN(path, "/", 3)
		place := strings.ToValidUTF8(strings.Join(parts[:min(len(parts), 2)], "/"), "?")
		*total++
		if len(*names) < namedInHome && !slices.Contains(*names, place) {
			*names = append(*names, place)
		}
	}
	work := slices.Clone(found.Hidden)
	for _, c := range found.Changes {
		if c.From != "" && r.IsDotPath(c.Path) {
			work = append(work, c.From)
		} else {
			work = append(work, c.Path)
		}
		if c.Kind == ctl.Deleted {
			count(&home.Deleted, &home.DeletedIn, c.Path)
		}
	}
	for _, repository := range found.Git {
		if repository.Staged || len(repository.Commits)+len(repository.Refs) > 0 {
			work = append(work, strings.TrimPrefix(repository.Path+"/.git", "/"))
		}
	}
	for _, path := range slices.DeleteFunc(work, r.IsDotPath) {
		count(&home.Work, &home.WorkIn, path)
	}
	return home
}

// guardHome limits a commit of a private root to what the owner has named, and may land from there.
func guardHome(c *Call, r *roots.Root, request ctl.CommitRequest, options *overlay.CommitOptions) error {
	switch {
	case len(options.Paths)+len(options.Hunks) == 0:
		fix := fmt.Sprintf("`agentfs status --root %s` lists them; `agentfs commit --root %[1]s PATH...` lands some", r.Slug)
		return problem.Usage(fix, "changes to the root %s land only if you name them", r.Slug)
	case options.Branch != "":
		return problem.Usage("leave out --branch", "the root %s has no branch of its own", r.Slug)
	}
	guard := roots.NewHomeGuard(c.Roots, r, c.Rules.Now().Config.Path, request.SearchPath, options.Sensitive)
	if at := slices.IndexFunc(options.Paths, guard.NeedsSensitive); at >= 0 {
		fix := fmt.Sprintf("read it with `agentfs diff --root %s`, then add --sensitive", r.Slug)
		return problem.Usage(fix, "%q is a dot path of home or on your PATH, where files run unasked", options.Paths[at])
	}
	options.Withhold, options.Projects = guard.Withhold, true
	return nil
}

// checkReviewed refuses a private root.
func checkReviewed(r *roots.Root) error {
	if r.Kind == roots.Private {
		fix := fmt.Sprintf("`agentfs diff --root %s` shows its changes; `agentfs commit --root %[1]s PATH` lands some", r.Slug)
		return problem.Usage(fix, "the root %s has no review", r.Slug)
	}
	return nil
}
