package repo

import (
	"cmp"
	"maps"
	"slices"

	"github.com/agentfs-go/agentfs/overlay/internal/change"
	"github.com/agentfs-go/agentfs/overlay/internal/host"
	"github.com/agentfs-go/agentfs/overlay/internal/repo/git"
)

// The agent's git sees the whole view, so its commits can hold more than its changes: `git add -A` takes in the owner's
// uncommitted work, and a file that was committed and then deleted is no change.

// Whose something in the history is.
const (
	Owner   = "owner"
	Agent   = "agent"
	Unknown = "unknown"
)

// Carried is a path of which the arriving history holds something that the listed changes do not show.
type Carried struct{ Path, Whose, Why string }

type verdict struct{ whose, why string }

var (
	ownersUntracked = verdict{Owner, "an untracked file"}
	ownersEdit      = verdict{Owner, "an uncommitted edit"}
	ownersDeletion  = verdict{Owner, "an uncommitted deletion"}
	ownersCommit    = verdict{Owner, "a change that is in a later commit of the owner's"}
	underTheAgents  = verdict{Owner, "work of the owner's, under the agent's change"}
	inSubmodule     = verdict{Agent, "the commit that a nested repository is at"}
	protected       = verdict{Agent, "a change to a file that policy protects"}
	heldBack        = verdict{Agent, "a change that is otherwise held back"}
	otherVersion    = verdict{Agent, "another version than the one listed"}
	earlierVersion  = verdict{Agent, "an earlier version too"}
	wasDiscarded    = verdict{Agent, "a change that was discarded"}
	onlyInHistory   = verdict{Agent, "a change that only the history has"}
	noLongerThere   = verdict{Unknown, "a version that neither the workspace nor the view has now"}
)

// matches remembers which files are which versions of git's, since status is asked for often.
type matches map[match]bool

type match struct {
	path    string
	state   [3]int64
	version git.Version
}

func (m matches) is(path string, f file, version git.Version) bool {
	if f.content == nil || !version.Exists() {
		return f.is(version)
	}
	key := match{path, [3]int64{int64(f.mode), f.content.Size}, version}
	switch place := f.content.Place; {
	case f.content.Base != nil:
		key.state[2] = -f.content.Base.Ctime
	case place == nil:
		return f.is(version)
	case place.Backed():
		key.state[2] = place.Host.Ctime
	default:
		key.state[2] = place.Inode.Ctime
	}
	if _, known := m[key]; !known {
		m[key] = f.is(version)
	}
	return m[key]
}

// A comparison sets some history against the changes that are listed with it.
type comparison struct {
	set    *change.Set
	traces git.Traces
	// work is the work tree's path in the view.
	work    string
	matches matches

	// listed has both ends of each change. unlisted has those of the changes that are held back.
	listed    map[string]fileChange
	unlisted  map[string]bool
	landed    landedFiles
	discarded map[string]int64
}

// carried lists what the history holds beyond some changes: the owner's first, and then by path.
func (c comparison) carried(listed []*change.Change) ([]Carried, error) {
	if len(c.traces) == 0 {
		return nil, nil
	}
	files, err := byFile(c.set, listed)
	c.listed, c.unlisted = map[string]fileChange{}, map[string]bool{}
	c.landed, c.discarded = landedIn(c.set.Overlay), discardedPaths(c.set.Overlay)
	for _, f := range files {
		c.listed[f.source] = fileChange{source: f.source, path: f.source, base: f.base, own: f.own}
	}
	for _, f := range files {
		c.listed[f.path] = f
	}
	for _, one := range c.set.All {
		c.unlisted[one.Path] = c.unlisted[one.Path] || !one.Void && !one.IsDir()
	}
	var carried []Carried
	for _, name := range slices.Sorted(maps.Keys(c.traces)) {
		path := host.Join(c.work, name)
		if found := c.judge(path, c.traces[name]); found != (verdict{}) {
			carried = append(carried, Carried{path, found.whose, found.why})
		}
	}
	sortCarried(carried)
	return carried, err
}

func sortCarried(carried []Carried) {
	order := []string{Owner, Unknown, Agent}
	slices.SortStableFunc(carried, func(a, b Carried) int {
		return cmp.Or(slices.Index(order, a.Whose)-slices.Index(order, b.Whose), cmp.Compare(a.Path, b.Path))
	})
}

func (c comparison) judge(path string, trace *git.Trace) verdict {
	f, isListed := c.listed[path]
	switch {
	case slices.ContainsFunc(trace.All, git.Version.IsSubmodule):
		return inSubmodule
	case isListed:
		return c.judgeListed(f, trace)
	case change.Protects(c.set.Overlay, path) && !c.set.Shows(path):
		return protected
	case c.unlisted[path]:
		return heldBack
	}
	now := fileAt(c.set.Overlay, path)
	if c.landed.has(path, now) {
		return c.judgeVersions(path, now, trace)
	}
	uncommitted := slices.ContainsFunc(trace.All, func(version git.Version) bool {
		return version != trace.Before && c.matches.is(path, now, version)
	})
	switch {
	case !uncommitted && discardedAt(c.discarded, path) != 0:
		return wasDiscarded
	case uncommitted && trace.Overtaken:
		return ownersCommit
	case now.content != nil && !trace.Before.Exists():
		return ownersUntracked
	case uncommitted && now.content == nil:
		return ownersDeletion
	case uncommitted:
		return ownersEdit
	case len(trace.Latest) > 0:
		return noLongerThere
	}
	return onlyInHistory
}

func (c comparison) judgeListed(f fileChange, trace *git.Trace) verdict {
	before := trace.Before
	if f.source != f.path {
		before = git.Version{}
		if source := c.traces[relative(c.work, f.source)]; source != nil {
			before = source.Before
		}
	}
	baseIsCommitted := f.base.content == nil || c.matches.is(f.source, f.base, before) || c.landed.has(f.source, f.base)
	switch {
	case baseIsCommitted || !slices.ContainsFunc(trace.All, git.Version.Exists):
		return c.judgeVersions(f.path, f.ours, trace)
	case f.own == nil && !before.Exists():
		return ownersUntracked
	case f.own == nil:
		return ownersEdit
	}
	return underTheAgents
}

// judgeVersions compares the history of a path with the version that the owner is shown.
func (c comparison) judgeVersions(path string, shown file, trace *git.Trace) verdict {
	differs := func(version git.Version) bool { return !c.matches.is(path, shown, version) }
	switch {
	case slices.ContainsFunc(trace.Latest, differs):
		return otherVersion
	case slices.ContainsFunc(trace.All, differs):
		return earlierVersion
	}
	return verdict{}
}

// relative returns a path of the view as the repository with a work tree names it.
func relative(work, path string) string {
	if work == host.Top || !host.Within(path, work) {
		return path
	}
	return path[min(len(work)+1, len(path)):]
}
