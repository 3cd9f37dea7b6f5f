package repo

import (
	"errors"
	"fmt"
	"slices"

	"github.com/agentfs-go/agentfs/internal/problem"
	"github.com/agentfs-go/agentfs/overlay/internal/change"
	"github.com/agentfs-go/agentfs/overlay/internal/host"
	"github.com/agentfs-go/agentfs/overlay/internal/repo/git"
	"github.com/agentfs-go/agentfs/overlay/internal/rewrite"
	"github.com/agentfs-go/agentfs/overlay/internal/view"
	"golang.org/x/sys/unix"
)

// Commit is a commit as git's part of it needs to know it.
type Commit struct {
	*change.Set
	// Chosen are the changes that land, and Held those that were asked for and stay.
	Chosen, Held []*change.Change
	// Whole is set for a commit of everything, and WithSensitive if that lands sensitive files.
	Whole, WithSensitive, DryRun bool
	// Named are the repositories whose history lands though the commit is not whole.
	Named []*change.Repo
	// Withheld, unless it is nil, reports further paths that must not reach the owner through history.
	Withheld func(path string) bool
	// WorkTree is the commit of a linked worktree's files, if this is that of its git directory.
	WorkTree *Commit
	Keeper   *Keeper
}

// Release is the repositories that a verb lets follow the owner's again, and what there is to say about git.
type Release struct {
	Notes []string
	// Landings are what a commit does to the owner's refs.
	Landings []*git.Landing
	// Carried is what those bring beyond the changes that land.
	Carried []Carried
	// LeavesOut is set if history that the agent has fetched goes without landing.
	LeavesOut bool

	set   *change.Set
	repos []*change.Repo
	// discarded are the changes that a discard drops, while the agent's history may still hold them.
	discarded []*change.Change
	// notes are the overlay's notes that change.
	notes map[string]string
}

// DropsWork reports whether the agent loses refs, reflogs or an index of its own.
func (r *Release) DropsWork() bool { return AnyPinned(r.set.Overlay, r.repos) }

// Apply changes the tables.
func (r *Release) Apply(e *rewrite.Editor) error {
	for _, repo := range r.repos {
		if err := dropGit(e, repo.Place); err != nil {
			return err
		}
	}
	for name, text := range r.notes {
		e.PutNote(name, text)
	}
	addDiscarded(e, r.set, r.discarded)
	return nil
}

// staysBecause says why the history of a repository cannot land now, or returns the empty string.
func staysBecause(v *view.View, repo *change.Repo, r *repository) string {
	switch {
	case !git.Installed():
		return "git is not installed, so the agent's history stays in the overlay"
	case r.midway(v) != "":
		return fmt.Sprintf("the agent is in the middle of %s, so its history%s stays in the overlay for a later commit",
			r.midway(v), in(r.work))
	case repo.Moved:
		return fmt.Sprintf("the history in %q lands with the next commit, now that its folder has moved", r.work)
	}
	return ""
}

// CanLand reports whether a commit of everything would land the history of every repository.
func (k *Keeper) CanLand(set *change.Set) bool {
	return !slices.ContainsFunc(set.Repos, func(repo *change.Repo) bool {
		r := k.open(set.Overlay, &repo.Place, nil)
		return r != nil && staysBecause(set.Overlay, repo, r) != ""
	})
}

// Land imports the agent's objects, unless the run is dry, and plans the rest of git's part of a commit.
func (c *Commit) Land() (release *Release, err error) {
	release = &Release{set: c.Set, notes: map[string]string{noteLanded: ""}}
	repos := c.Named
	if c.Whole {
		release.notes[noteLinked], release.notes[noteRebased] = "", ""
		repos = c.Repos
	}
	if err := c.landRepos(repos, release); err != nil {
		return nil, err
	}
	c.describeMade(release)
	staying := slices.DeleteFunc(slices.Clone(c.Repos), func(repo *change.Repo) bool {
		return slices.Contains(release.repos, repo)
	})
	historyGoesOn := AnyPinned(c.Overlay, staying) || gitLiesElsewhere(c.Overlay.Host) || hasRounds(c.Overlay.Tables)
	if historyGoesOn && !c.DryRun {
		release.notes[noteLanded], err = c.landedNote()
	}
	return release, err
}

func (c *Commit) landRepos(repos []*change.Repo, release *Release) error {
	var workTree *Keeper
	if c.WorkTree != nil {
		workTree = c.WorkTree.Keeper
	}
	for _, repo := range repos {
		r := c.Keeper.open(c.Overlay, &repo.Place, workTree)
		switch {
		case r == nil && (&repository{dir: &repo.Place}).midway(c.Overlay) != "":
			continue // in a repository that has landed as files
		case r == nil:
		case staysBecause(c.Overlay, repo, r) != "":
			release.Notes = append(release.Notes, staysBecause(c.Overlay, repo, r))
			continue
		default:
			if err := c.landRepo(r, release); err != nil {
				return explainHistory(err, repo.Place.Path)
			}
		}
		release.repos = append(release.repos, repo)
	}
	return nil
}

const makeRoom = "nothing was changed, and the overlay keeps all the work; free some space, and commit again"

func isFull(err error) bool { return errors.Is(err, unix.ENOSPC) || errors.Is(err, unix.EDQUOT) }

func explainHistory(err error, gitDir string) error {
	hint := "nothing was changed; `agentfs commit .` lands the files alone, and leaves the history in the overlay"
	if isFull(err) {
		hint = makeRoom
	}
	return problem.New(err, hint, "the agent's history in %q cannot land: %v", gitDir, err)
}

func (c *Commit) landRepo(r *repository, release *Release) error {
	files, work := c, r.work
	if c.WorkTree != nil {
		files, work = c.WorkTree, host.Top
	}
	held := files.holds(work, func(blob string) int64 { return r.stored(c.Overlay, blob) })
	return c.Keeper.withShadow(c.Overlay, r, func(shadow *git.Shadow) error {
		if !c.DryRun {
			if err := errors.Join(shadow.Import(), r.importLFS(c.Overlay)); err != nil {
				return err
			}
		}
		landing, err := shadow.Plan(c.Keeper.Name, held)
		if err != nil {
			return err
		}
		if summary := landing.Summary(); summary != "" {
			release.Notes = append(release.Notes, fmt.Sprintf("git%s follows the agent's: %s", in(r.work), summary))
		}
		release.Notes = append(release.Notes, landing.Notes...)
		release.LeavesOut = release.LeavesOut || len(shadow.LeftOut) > 0
		if landing.Empty() {
			return nil
		}
		release.Landings = append(release.Landings, landing)
		release.Notes = append(release.Notes, unsignedNotes(r.owners, shadow.Git, shadow.Arriving())...)
		traces, err := shadow.Brings(len(landing.Index) > 0)
		if err != nil {
			return err
		}
		carried, err := comparison{set: files.Set, traces: traces, work: work, matches: matches{}}.carried(files.Chosen)
		release.Carried = append(release.Carried, carried...)
		return err
	})
}

// unsignedNotes says so if the owner signs commits, and some that arrive are not signed.
func unsignedNotes(owners git.Repo, objects git.Git, arriving git.Range) []string {
	if !owners.Signs() {
		return nil
	}
	count, _ := objects.Unsigned(arriving) // the landing has read the same commits
	const advice = "; `agentfs commit --branch NAME --squash` makes one signed commit instead"
	switch count {
	case 0:
		return nil
	case 1:
		return []string{"1 commit of the agent's arrives unsigned" + advice}
	}
	return []string{fmt.Sprintf("%d commits of the agent's arrive unsigned%s", count, advice)}
}

// heldPaths covers both ends of each held change, and nothing else even if there is none.
func (c *Commit) heldPaths() change.Paths {
	held := change.PathSet(nil)
	for _, one := range c.Held {
		held[one.Path], held[one.Source] = true, true
	}
	return held
}

// holds says what must not reach the owner through the history of a work tree.
func (c *Commit) holds(work string, stored func(blob string) int64) git.Holds {
	held, dropped := c.heldPaths(), discarded(c.Overlay, stored)
	return git.Holds{
		Path: func(path string) bool {
			path = host.Join(work, path)
			if c.Withheld != nil && c.Withheld(path) {
				return true
			}
			return held.Cover(path) || change.Protects(c.Overlay, path) || !c.WithSensitive && c.Sensitive(path)
		},
		Discarded: func(path string, version git.Version) bool { return dropped(host.Join(work, path), version) },
	}
}

// Sync releases the repositories in which the agent has no commits or branches of its own.
func (k *Keeper) Sync(set *change.Set) *Release {
	release := &Release{set: set, notes: map[string]string{}}
	if owners, found := k.owners(); found {
		release.notes[noteHeads] = formatHeads(headEntry{0, owners.Head()})
	}
	// A sync drops the changes that the workspace has too, and the next round must not take that for the agent's doing.
	if hasRounds(set.Overlay.Tables) {
		release.notes[noteLanded] = mergedNote(set)
	}
	for _, repo := range set.Repos {
		r := k.open(set.Overlay, &repo.Place, nil)
		if r == nil {
			continue
		}
		report := k.reportRepo(set.Overlay, r)
		idle := isIdle(set.Overlay, r, report)
		if idle {
			release.repos = append(release.repos, repo)
		}
		if idle && report.Staged {
			release.Notes = append(release.Notes, "the agent's git follows the owner's again, so what it had staged is unstaged")
		} else if !idle && r.owners.Head() != r.pin.Trees[r.tree].Head {
			release.Notes = append(release.Notes, "the agent has commits or branches of its own, so its git does not follow the owner's HEAD")
		}
	}
	return release
}

// Discard releases the repositories that some paths name, and notes the changes that go.
func Discard(set *change.Set, paths change.Paths, discarded []*change.Change) *Release {
	release := &Release{set: set, discarded: discarded}
	for _, repo := range set.Repos {
		// "." stands for all files, as it does for a commit, and not for the history.
		if paths[repo.Place.Path] || !paths[host.Top] && (paths.Cover(repo.Place.Path) || paths.Cover(repo.Place.Origin)) {
			release.repos = append(release.repos, repo)
		}
	}
	if release.DropsWork() {
		release.Notes = append(release.Notes, "the agent's git commits, branches and index are dropped")
	}
	return release
}
