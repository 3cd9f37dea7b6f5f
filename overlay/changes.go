package overlay

import (
	"context"
	"slices"
	"strconv"

	"github.com/agentfs-go/agentfs/overlay/internal/change"
	"github.com/agentfs-go/agentfs/overlay/internal/merge"
	"github.com/agentfs-go/agentfs/overlay/internal/repo"
	"github.com/agentfs-go/agentfs/overlay/internal/view"
	"golang.org/x/sys/unix"
)

// Change is one difference in content, type, name or permissions.
// A folder is listed only if the files in it do not already imply its change.
type Change struct {
	Path string
	// From is the old path of a renamed file.
	From string
	// Kind is added, modified, deleted or renamed.
	Kind string
	// Type is file, dir, symlink or other.
	Type string
	// Ignored and Sensitive changes land only when asked for.
	Ignored, Sensitive bool
	// IgnoredUnder is the topmost ignored folder that holds the file, if any.
	IgnoredUnder string
	// Conflict says what the owner has done that stands in the way, if anything.
	Conflict string
	// Blocked says why the change cannot land, whatever is asked for, if it cannot.
	Blocked string
	// Stamp differs whenever what would land does.
	Stamp string
	// ConflictKind names the kind of Conflict, for programs.
	ConflictKind string
}

// Note says something about a path.
type Note struct {
	Path, Why string
	// ConflictKind is set if the note is about a conflict.
	ConflictKind string
}

// Status is the overlay's changes at one moment.
type Status struct {
	// Revision names these changes, for CommitOptions.Expect.
	Revision string
	// Changes are sorted by path.
	Changes []Change
	Git     []Repository
	// Hidden are the paths at which policy now hides what the agent has changed. They are not among the Changes.
	Hidden []string
}

func (s *Status) holdsWork() bool { return len(s.Changes)+len(s.Hidden)+len(s.Git) > 0 }

// Repository is a git repository whose index, HEAD or refs the agent has changed.
type Repository struct {
	// Path is the work tree, and empty for the workspace's own.
	Path string
	// Branch is the one that the agent is on.
	Branch string
	// OwnerMoved says that the owner's HEAD has moved since the view stopped following it.
	OwnerMoved bool
	// Staged says that the agent's index differs from its HEAD.
	Staged bool
	// Commits are the agent's, newest first, up to 200.
	Commits []GitCommit
	// Refs are those that the agent has made or moved.
	Refs []string
	// Taken are those of Refs whose commits the owner's branches have gained. It is empty while there are Commits.
	Taken []string
	// Carried is what the agent's commits and index hold beyond the listed changes.
	Carried []Carried
	// Worktree marks one that the agent has added. It is listed as one change, and has Changes against its own HEAD.
	Worktree bool
	Changes  []Change
	// Fault says why the agent's history cannot be read, if it cannot.
	Fault string
}

// Carried is a path of which git's history holds something that the listed changes do not show.
type Carried struct {
	// Whose is owner, agent or unknown.
	Path, Whose, Why string
}

func newCarried(carried repo.Carried) Carried { return Carried(carried) }

// GitCommit is one of the agent's commits.
type GitCommit struct{ ID, Subject string }

func convert[From, To any](from []From, one func(From) To) []To {
	to := make([]To, len(from))
	for i := range from {
		to[i] = one(from[i])
	}
	return to
}

func stamp(c *change.Change) string {
	if c == nil || c.Kind != merge.Deleted && c.Place == nil {
		return ""
	}
	return strconv.FormatUint(c.Version(), 16)
}

func newChange(c *change.Change) Change {
	public := Change{
		Path: c.Path, Kind: string(c.Kind), Type: typeName(c.Type()), Ignored: c.Ignored, Sensitive: c.Sensitive,
		IgnoredUnder: c.IgnoredUnder, Blocked: c.Blocked, Stamp: stamp(c),
		Conflict: c.Conflict.Why, ConflictKind: string(c.Conflict.Kind),
	}
	if c.Kind == merge.Renamed {
		public.From = c.Source
	}
	return public
}

func typeName(kind uint32) string {
	switch kind {
	case unix.S_IFREG:
		return "file"
	case unix.S_IFDIR:
		return "dir"
	case unix.S_IFLNK:
		return "symlink"
	}
	return "other"
}

// Status lists the changes. Its cost follows their number, not the size of the workspace.
func (o *Overlay) Status(ctx context.Context) (*Status, error) { return o.status(ctx, repo.WorkTree{}) }

// StatusWith is Status for an overlay of a linked worktree's git directory, given the overlay of the work tree.
// Only with that can it say what the history carries.
func (o *Overlay) StatusWith(ctx context.Context, workTree *Overlay) (status *Status, err error) {
	err = workTree.look(ctx, func(set *change.Set) error {
		status, err = o.status(ctx, repo.WorkTree{Keeper: workTree.repos, Set: set})
		return err
	})
	return status, err
}

func (o *Overlay) status(ctx context.Context, linked repo.WorkTree) (status *Status, err error) {
	err = o.look(ctx, func(set *change.Set) error {
		repositories := append(convert(o.repos.Report(set, linked), newRepository), o.addedWorktrees(set)...)
		status = &Status{o.remember(set), listed(set, set.Diff.Changes), repositories, set.Hidden}
		return nil
	})
	return status, err
}

func newRepository(status repo.Status) Repository {
	public := Repository{
		Path: status.Path, Branch: status.Branch, OwnerMoved: status.OwnerMoved, Staged: status.Staged, Refs: status.Refs,
		Taken: status.Taken, Carried: convert(status.Carried, newCarried), Fault: status.Fault,
	}
	for _, one := range status.Commits {
		public.Commits = append(public.Commits, GitCommit(one))
	}
	return public
}

// remember returns the revision of some changes that the owner is shown.
func (o *Overlay) remember(set *change.Set) string {
	return o.revisions.Remember(set.Revision(repo.Versions(set)))
}

// expectShown is expect for a verb that works on the changes against a snapshot. The owner was shown them against the workspace.
func (o *Overlay) expectShown(ctx context.Context, v *view.View, name string, paths change.Paths, history bool) error {
	if name == "" {
		return nil
	}
	set, err := o.scan(ctx, v)
	if err != nil {
		return err
	}
	wanted := slices.DeleteFunc(slices.Clone(set.Diff.Changes), func(c *merge.Change) bool { return !paths.Want(c) })
	return o.expect(set, name, paths, wanted, history)
}

// expect makes sure that the chosen changes are those of a revision, if one is named, and the history too.
func (o *Overlay) expect(set *change.Set, name string, paths change.Paths, chosen []*merge.Change, history bool) error {
	if name == "" {
		return nil
	}
	return o.revisions.Expect(name, set.Revision(repo.Versions(set)), paths, set.Listed(chosen), history)
}
