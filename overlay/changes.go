package overlay

import (
	"context"
	"io"
	"strconv"

	"github.com/agentfs-go/agentfs/overlay/internal/change"
	"github.com/agentfs-go/agentfs/overlay/internal/commit"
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
	// Blocked says why policy keeps the change from landing, if it does.
	Blocked string
	// Stamp differs whenever what would land does.
	Stamp string
}

// Note says something about a path.
type Note struct{ Path, Why string }

// Status is the overlay's changes at one moment.
type Status struct {
	// Revision names these changes, for CommitOptions.Expect.
	Revision string
	// Changes are sorted by path.
	Changes []Change
	Git     []Repository
}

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
}

// GitCommit is one of the agent's commits.
type GitCommit struct{ ID, Subject string }

func convert[From, To any](from []From, one func(From) To) []To {
	to := make([]To, len(from))
	for i := range from {
		to[i] = one(from[i])
	}
	return to
}

func newNote(note commit.Note) Note { return Note(note) }

func stamp(c *change.Change) string {
	if c == nil || c.Kind != change.Deleted && c.Place.Inode == nil {
		return ""
	}
	return strconv.FormatUint(c.Version(), 16)
}

func newChange(c *change.Change) Change {
	public := Change{
		Path: c.Path, Kind: string(c.Kind), Type: "other", Ignored: c.Ignored, Sensitive: c.Sensitive,
		IgnoredUnder: c.IgnoredUnder, Conflict: c.Conflict, Blocked: c.Blocked, Stamp: stamp(c),
	}
	if c.Kind == change.Renamed {
		public.From = c.Source
	}
	switch c.Type() {
	case unix.S_IFREG:
		public.Type = "file"
	case unix.S_IFDIR:
		public.Type = "dir"
	case unix.S_IFLNK:
		public.Type = "symlink"
	}
	return public
}

// Status lists the changes. Its cost follows their number, not the size of the workspace.
func (o *Overlay) Status(ctx context.Context) (*Status, error) {
	status, err := o.desk.Status(ctx)
	if err != nil {
		return nil, err
	}
	return &Status{status.Revision, convert(status.Changes, newChange), convert(status.Repos, func(repo commit.RepoStatus) Repository {
		public := Repository{Path: repo.Path, Branch: repo.Branch, OwnerMoved: repo.OwnerMoved, Staged: repo.Staged, Refs: repo.Refs}
		for _, one := range repo.Commits {
			public.Commits = append(public.Commits, GitCommit(one))
		}
		return public
	})}, nil
}

// DiffOptions say what to compare. By default that is each changed file with its base.
type DiffOptions struct {
	// Paths, if any, limit the diff to these files and folders.
	Paths []string
	// Ignored includes ignored files, and Binary the content of binary ones.
	// Agent leaves out what policy does not let the agent read.
	Ignored, Binary, Agent bool
	// Since is a checkpoint to compare with, and Against another overlay.
	Since, Against string
}

// DiffResult says what a diff holds.
type DiffResult struct {
	// Revision is as in Status.
	Revision string
	Files    []DiffFile
	// Omitted are the changes that the patch leaves out.
	Omitted []Note
}

// DiffFile is one file of a diff.
type DiffFile struct {
	Path, From string
	// Added and Removed count lines.
	Added, Removed int
	Binary         bool
	// Stamp is that of the file's own Change, if it has one.
	Stamp string
}

// Diff writes a patch that git apply takes.
func (o *Overlay) Diff(ctx context.Context, w io.Writer, options DiffOptions) (*DiffResult, error) {
	if options.Against != "" {
		if err := checkName(options.Against); err != nil {
			return nil, err
		}
	}
	result, err := o.desk.Diff(ctx, w, commit.DiffOptions(options))
	if err != nil {
		return nil, err
	}
	return &DiffResult{result.Revision, convert(result.Files, func(file commit.DiffFile) DiffFile {
		return DiffFile{file.Path, file.From, file.Added, file.Removed, file.Binary, stamp(file.Change)}
	}), convert(result.Omitted, newNote)}, nil
}

// Export writes the two sides of a diff as files, in the folders a and b of dir.
func (o *Overlay) Export(ctx context.Context, dir string, options DiffOptions) error {
	return o.desk.Export(ctx, dir, commit.DiffOptions(options))
}
