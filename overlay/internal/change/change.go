// Package change gathers the three trees of an overlay for the planner, and says which changes are held back.
// Its cost follows the number of overrides, not the size of the workspace.
package change

import (
	"context"
	"encoding/binary"
	"fmt"
	"hash/fnv"
	"strings"

	"github.com/agentfs-go/agentfs/overlay/internal/host"
	"github.com/agentfs-go/agentfs/overlay/internal/journal"
	"github.com/agentfs-go/agentfs/overlay/internal/merge"
	"github.com/agentfs-go/agentfs/overlay/internal/repo/git"
	"github.com/agentfs-go/agentfs/overlay/internal/view"
	"golang.org/x/sys/unix"
)

// anyFolder is the mode of a folder of which nothing more is known.
const anyFolder = unix.S_IFDIR | 0o755

var errNoInode = fmt.Errorf("%w: a name of the overlay has no inode", journal.ErrDamaged)

// Change is one of the planner's changes, with what keeps it from landing.
type Change struct {
	*merge.Change
	// Place and Stat describe the file of the view. A deletion has neither.
	Place *view.Place
	Stat  host.Stat

	// Blocked says why it cannot land, whatever is asked for.
	Blocked            string
	Ignored, Sensitive bool
	// IgnoredUnder is the topmost ignored directory that holds it.
	IgnoredUnder string
	// Database is the path of the SQLite database that it is a part of, if any.
	Database string
	// NeedsHistory marks a file that names objects of the agent's git.
	NeedsHistory bool
	// Worktree is the added one that it is a part of, if any.
	Worktree *Worktree

	// folded marks an object of a new repository.
	folded bool
}

// Type returns the S_IFMT bits.
func (c *Change) Type() uint32 {
	if c.Kind == merge.Deleted {
		return c.Base.Type()
	}
	return c.Ours.Type()
}

// Implied reports whether the change goes without saying.
func (c *Change) Implied() bool { return c.Change.Implied() || c.folded && !c.Conflict.Exists() }

// Since returns when the agent began the change.
func (c *Change) Since() int64 {
	if base := ContentOf(c.Base); base != nil {
		return base.Base.Since
	}
	if c.Place == nil {
		return 0
	}
	return c.Place.Inode.Since
}

// Version differs whenever what would land does.
func (c *Change) Version() uint64 {
	hash := fnv.New64a()
	hash.Write([]byte(c.Source))
	// Another base gives the same file other hunks.
	if base := ContentOf(c.Base); base != nil && base.Base != nil {
		hash.Write([]byte(base.Base.Sum))
	}
	words := []uint64{uint64(c.Stat.Mode)}
	if c.Place != nil && !c.IsDir() {
		// Every write sets the ctime, and nothing can set it back. The one that is shown may be rounded to a second.
		words = append(words, uint64(c.Stat.Size), uint64(c.Stat.Ctime), uint64(c.Place.Inode.Ctime), c.Place.Inode.ID)
	}
	_ = binary.Write(hash, binary.LittleEndian, words)
	return hash.Sum64()
}

// Repo is a real git directory that has overrides.
type Repo struct {
	Place view.Place
	// Moved is set if it lies in a folder that the agent has moved.
	Moved bool
}

// Set is all changes of an overlay at one moment.
type Set struct {
	*Picture
	Diff *merge.Diff
	// All are sorted by path, and include the void and the implied.
	All []*Change
	// Worktrees are those that the agent has added.
	Worktrees []*Worktree

	of     map[*merge.Change]*Change
	holder func() *holder
}

// Scan finds the changes. The view's tables must stay as they are for as long as those are used.
// Once the caller has added its own suspicions, Forecast completes the changes.
func Scan(ctx context.Context, v *view.View, indexes *git.Indexes, merges *Merges) (*Set, error) {
	g, err := gather(ctx, v, indexes, nil)
	if err != nil {
		return nil, err
	}
	diff, err := merge.NewDiff(g.Trees, g.texts(ctx, merges, true))
	if err != nil {
		return nil, err
	}
	s := &Set{Picture: g.Picture, Diff: diff, of: make(map[*merge.Change]*Change, len(diff.Changes)), holder: g.holder}
	for _, planned := range diff.Changes {
		c := &Change{Change: planned}
		if planned.Kind != merge.Deleted {
			c.Place = &s.Names[c.Path].Place
			c.Stat = v.Stat(c.Place)
		}
		s.All, s.of[planned] = append(s.All, c), c
		c.Blocked = s.obstacleTo(c)
	}
	if len(s.All) > 0 {
		s.guardRepos()
		s.tieRepos()
		s.tieLinks()
		s.holder().judge(s)
		s.tieDatabases()
	}
	return s, s.err
}

// obstacleTo says what in the workspace keeps a change from landing: a file that is hidden, or cannot be read.
func (s *Set) obstacleTo(c *Change) string {
	copies := c.Ours.Is(merge.Live) && !c.Ours.Follows()
	if copies && c.Ours.IsRegular() && c.Ours.Content != nil {
		s.mustRead(c.Ours.Origin)
	}
	if copies && s.unreadable(c.Ours.Origin) != "" {
		return s.unreadable(c.Ours.Origin)
	}
	for _, path := range []string{c.Source, c.Slot} {
		if why := s.obstacles[path]; why != "" && (why != hiddenHere || !s.Workspace[path].IsDir()) {
			return why
		}
		// Hidden files stay behind when their folder goes, unless a file is to take its place.
		why := s.inFolders[path]
		leaves := path == c.Source && (c.Kind == merge.Deleted || c.Kind == merge.Renamed)
		if why != "" && (path == c.Slot && !c.IsDir() || leaves && why != hiddenHere) {
			return strings.Replace(why, "has this path", "lies in the folder at this path", 1)
		}
	}
	return ""
}

// tieLinks makes the names of one workspace file a unit, so that they stay one file.
func (s *Set) tieLinks() {
	first := map[uint64]*merge.Change{}
	for _, c := range s.All {
		if c.Kind != merge.Modified || c.Void || c.Place.Inode.HostLinks < 2 {
			continue
		}
		if other := first[c.Ours.ID]; other != nil {
			s.Diff.Tie("", other, c.Change)
		} else {
			first[c.Ours.ID] = c.Change
		}
	}
}

// Forecast gives each change its Conflict.
func (s *Set) Forecast() { s.Diff.Forecast(s.IsBlocked) }

// IsBlocked reports whether one of the planner's changes is blocked.
func (s *Set) IsBlocked(c *merge.Change) bool { return s.of[c].Blocked != "" }

// Of returns one of the planner's changes as this package knows it, or nil for nil.
func (s *Set) Of(c *merge.Change) *Change { return s.of[c] }

// Listed returns those of the planner's changes that do not go without saying.
func (s *Set) Listed(changes []*merge.Change) (listed []*Change) {
	for _, c := range changes {
		if !s.of[c].Implied() {
			listed = append(listed, s.of[c])
		}
	}
	return listed
}

// Sensitive judges any path of a file as it does a change's.
func (s *Set) Sensitive(path string) bool { return s.holder().sensitive(path, unix.S_IFREG) }

// Ignores reports whether git would ignore a path.
func (s *Set) Ignores(path string, dir bool) bool { return s.holder().ignores(path, dir) }

// Shows reports whether the view has a file at a path.
func (s *Set) Shows(path string) bool {
	_, err := s.Overlay.Shown().Find(path)
	return err == nil
}

// SuspectSync marks what a sync has left for the agent to resolve: conflict markers, and files that it set aside.
func (s *Set) SuspectSync() {
	for _, c := range s.All {
		newName := c.Kind == merge.Added || c.Kind == merge.Renamed
		switch {
		case c.Void:
		case newName && merge.IsAside(c.Path):
			c.Suspicion = merge.SetAside.With()
		case c.Writes() && (c.Base.Exists() || !c.Ignored) && gainsMarkers(c.Base, c.Ours.Content):
			c.Suspicion = merge.Markers.With()
		}
	}
}

// gainsMarkers reports whether a text has more of sync's conflict markers than its base.
func gainsMarkers(base merge.File, ours merge.Content) bool {
	counts := func(content *Content) int {
		if content == nil {
			return 0
		}
		text, _ := content.Bytes(2 * view.MergeMax) // sync marks nothing else
		return git.CountMarkers(text)
	}
	markers := counts(ours.(*Content))
	return markers > 0 && markers > counts(ContentOf(base))
}
