package change

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync"

	"github.com/agentfs-go/agentfs/overlay/internal/git"
	"github.com/agentfs-go/agentfs/overlay/internal/host"
	"github.com/agentfs-go/agentfs/overlay/internal/state"
	"github.com/agentfs-go/agentfs/overlay/internal/view"
	"golang.org/x/sys/unix"
)

// A folder is an overridden directory on the scan's way.
type folder struct {
	place view.Place
	// home is the workspace directory that its names cover, or empty.
	home string
	// change adds or renames it or, failing that, the nearest such directory above.
	change *Change
	// gitDir is the origin of the real git directory that it lies in, or empty.
	gitDir string
}

func (f *folder) slot(name string) string {
	if f.home == "" {
		return ""
	}
	return host.Join(f.home, name)
}

// bookkeeping reports whether a name is git's own business.
func (f *folder) bookkeeping(name string) bool {
	if f.gitDir == "" {
		return false
	}
	return f.home != "" && host.Within(f.home, f.gitDir) && git.Bookkeeping(GitName(f.gitDir, f.slot(name)))
}

type scanner struct {
	*Set
	ctx     context.Context
	folders map[string]*folder // the backed ones, by origin
	// spoken are the claims that need no change of their own.
	spoken map[string]bool
	added  []*Change
}

// Scan finds the changes. The caller keeps writers out for as long as it uses them.
func Scan(ctx context.Context, v *view.View, indexes *git.Indexes) (*Set, error) {
	s := &scanner{
		Set: &Set{View: v, bySource: map[string]*Change{}}, ctx: ctx,
		folders: map[string]*folder{}, spoken: map[string]bool{},
	}
	root, err := v.Root()
	if err != nil {
		return nil, err
	}
	top := &folder{place: root, home: host.Top}
	if IsGitDir(v, host.Top, false) {
		top.gitDir, s.Repos = host.Top, []*Repo{{Place: root}}
	}
	s.noteMode(top, 0, "")
	if err := s.walk(top); err != nil {
		return nil, err
	}
	if len(s.All) == 0 && len(s.folders) == 1 && len(v.Tables.BasesIn(host.Top)) == 0 {
		held := sync.OnceValue(func() *holder { return newHolder(v, indexes) })
		s.Sensitive = func(path string) bool { return held().sensitive(path, unix.S_IFREG) }
		return s.Set, nil
	}
	held := newHolder(v, indexes)
	s.findRenames(held)
	for _, dir := range s.folders {
		s.findDeletions(dir, dir.home, dir.place.Path)
	}
	s.pairCopies(held)
	slices.SortFunc(s.All, func(a, b *Change) int {
		// Of two at one path, the deletion comes first.
		return cmp.Or(strings.Compare(a.Path, b.Path), cmp.Compare(a.Dir, b.Dir))
	})
	for _, c := range s.All {
		if err := cmp.Or(ctx.Err(), s.judge(c)); err != nil {
			return nil, err
		}
	}
	s.voidEmptyFolders()
	s.connect()
	s.guardRepos()
	s.foldNewRepos()
	s.tieDeletedRepos()
	held.judge(s.Set)
	return s.Set, nil
}

func (s *scanner) add(c *Change) *Change {
	s.All = append(s.All, c)
	return c
}

func (s *scanner) take(c *Change, kind Kind, source string) {
	c.Kind, c.Source, c.Base, s.bySource[source] = kind, source, s.View.Tables.Base(source), c
}

// claimed returns a claim that stands for a change.
func (s *scanner) claimed(path string) *state.Base {
	if base := s.View.Tables.Base(path); path != "" && base != nil && base.Exists() && !base.Is(state.Leftover) {
		return base
	}
	return nil
}

func (s *scanner) walk(dir *folder) error {
	if err := s.ctx.Err(); err != nil {
		return err
	}
	if dir.place.Backed() {
		s.folders[dir.home] = dir
	}
	for name, entry := range s.View.Tables.Entries(dir.place.Inode.ID) {
		if dir.bookkeeping(name) {
			continue
		}
		slot, inode := dir.slot(name), s.View.Tables.Inode(entry.Inode)
		if inode != nil && !inode.IsDir() && !inode.Owns(state.OwnContent) && inode.Origin == slot && s.claimed(slot) == nil {
			continue // only its times or attributes differ
		}
		place, err := s.View.Override(host.Join(dir.place.Path, name), entry)
		if err != nil {
			return err
		}
		if s.View.Hides(&place) {
			s.spoken[place.Origin], s.spoken[slot] = true, true
			continue
		}
		c := &Change{Kind: Added, Path: place.Path, Slot: slot, Dir: dir.place.Inode.ID, Name: name, Place: place, Parent: dir.change}
		if place.IsDir() {
			if err := s.enter(dir, c); err != nil {
				return err
			}
		} else if base := s.claimed(slot); base != nil && !base.IsDir() {
			s.take(s.add(c), Modified, slot)
		} else {
			s.added = append(s.added, s.add(c))
		}
	}
	return nil
}

func (s *scanner) enter(parent *folder, c *Change) error {
	place := &c.Place
	dir := &folder{place: *place, home: place.Origin, change: c, gitDir: parent.gitDir}
	switch {
	case !place.Backed():
		// The owner may have made a directory of the same name.
		if dir.home = ""; c.Slot != "" && s.claimed(c.Slot) == nil {
			dir.home = c.Slot
		}
		s.add(c)
	case place.Origin != c.Slot:
		s.take(s.add(c), Renamed, place.Origin)
	case !place.Host.Exists():
		s.spoken[c.Slot] = true
		c.Void = s.View.Vanished(place, s.View.Tables.Entries(c.Dir)[c.Name])
		s.add(c)
	default:
		s.spoken[c.Slot], dir.change = true, parent.change
		s.noteMode(dir, c.Dir, c.Name)
		if IsGitDir(s.View, place.Origin, parent.gitDir != "") {
			dir.gitDir = place.Origin
			s.Repos = append(s.Repos, &Repo{Place: *place, Parent: parent.change})
		}
	}
	return s.walk(dir)
}

func (s *scanner) noteMode(dir *folder, parent uint64, name string) {
	if place := dir.place; place.Inode.Owns(state.OwnMode) && place.Inode.Mode != place.Host.Mode {
		s.add(&Change{Kind: Modified, Path: place.Path, Source: place.Origin, Dir: parent, Name: name, Place: place, Parent: dir.change})
	}
}

// findRenames pairs an added file with the path that it came from, if nothing has taken its place there.
func (s *scanner) findRenames(held *holder) {
	slices.SortFunc(s.added, func(a, b *Change) int { return strings.Compare(a.Path, b.Path) })
	for _, c := range s.added {
		origin := c.Place.Origin
		if base := s.claimed(origin); base == nil || base.Type() != c.Place.Type() || s.bySource[origin] != nil || s.spoken[origin] || s.gitKeeps(origin) {
			continue
		}
		// A file that is moved among the ignored ones is, to git, deleted.
		if !held.ignores(c.Path, false) || held.ignores(origin, false) {
			s.take(c, Renamed, origin)
		}
	}
}

func (s *scanner) findDeletions(dir *folder, home, path string) {
	for name := range s.View.Tables.BasesIn(home) {
		source := host.Join(home, name)
		base := s.claimed(source)
		if base == nil || s.bySource[source] != nil || s.spoken[source] || home == dir.home && dir.bookkeeping(name) ||
			s.View.HidesOrigin(source, base.Type()) {
			continue
		}
		c := s.add(&Change{Path: host.Join(path, name), Parent: dir.change})
		if s.take(c, Deleted, source); base.IsDir() {
			s.findDeletions(dir, source, c.Path)
		}
	}
}

// pairCopies takes a deleted file and an added one with the same content for a rename.
func (s *scanner) pairCopies(held *holder) {
	sizes, bySum := map[int64]bool{}, map[string][]*Change{}
	for _, c := range s.All {
		if c.Kind == Deleted && c.Base.Sum != "" && c.Base.Size > 0 && !held.ignores(c.Path, false) {
			sizes[c.Base.Size], bySum[c.Base.Sum] = true, append(bySum[c.Base.Sum], c)
		}
	}
	paired := map[*Change]bool{}
	for _, c := range s.added {
		inode := c.Place.Inode
		if c.Kind != Added || inode.Blob == 0 || !sizes[inode.Size] || held.ignores(c.Path, false) {
			continue
		}
		sum, err := s.sum(&c.Place)
		if twins := bySum[sum]; err == nil && len(twins) == 1 && !paired[twins[0]] {
			paired[twins[0]] = true
			s.take(c, Renamed, twins[0].Source)
		}
	}
	s.All = slices.DeleteFunc(s.All, func(c *Change) bool { return paired[c] })
}

// connect says which changes depend on which.
func (s *scanner) connect() {
	for _, c := range slices.Backward(s.All) {
		if c.Void {
			continue
		}
		if parent := c.Parent; parent != nil && parent.Kind == Added && c.Kind != Deleted {
			parent.children++
			parent.Void = false
		}
		if around := s.bySource[host.Parent(c.Source)]; c.Source != "" && around != nil && around.Kind == Deleted {
			around.needs = append(around.needs, c)
			around.children++
		}
		if before := s.bySource[c.Slot]; before != nil && before != c {
			c.needs = append(c.needs, before)
			tie(c, before)
		}
		if from := s.bySource[c.Place.Origin]; from != nil && from != c && from.Kind == Deleted {
			tie(c, from)
		}
	}
}

func tie(a, b *Change) { a.tied, b.tied = append(a.tied, b), append(b.tied, a) }
