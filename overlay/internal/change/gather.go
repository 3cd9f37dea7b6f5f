package change

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync"

	"github.com/agentfs-go/agentfs/overlay/internal/host"
	"github.com/agentfs-go/agentfs/overlay/internal/merge"
	"github.com/agentfs-go/agentfs/overlay/internal/repo/git"
	"github.com/agentfs-go/agentfs/overlay/internal/state"
	"github.com/agentfs-go/agentfs/overlay/internal/view"
)

// A folder is an overridden directory on the gatherer's way.
type folder struct {
	*Name
	// home is the workspace directory that its names cover, or empty.
	home string
	// moved is set if it, or a folder above it, was added or renamed.
	moved bool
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
	inGitDir := f.gitDir != "" && f.home != "" && host.Within(f.home, f.gitDir)
	return inGitDir && git.Bookkeeping(git.NameIn(f.gitDir, f.slot(name)))
}

// A gatherer reads the tables into a picture.
type gatherer struct {
	*Picture
	ctx    context.Context
	holder func() *holder
	// plain has the git directories whose files count as any others.
	plain   map[string]bool
	folders map[string]*folder // the backed ones, by origin
	// taken are the claims that are no deletion.
	taken map[string]bool
	added []*Name
}

func gather(ctx context.Context, v *view.View, indexes *git.Indexes, plain map[string]bool) (*gatherer, error) {
	g := &gatherer{
		Picture: &Picture{
			Trees: merge.Trees{Base: merge.Tree{}, View: merge.Tree{}, Workspace: merge.Tree{}}, Overlay: v,
			Names: map[string]*Name{}, Stats: map[string]host.Stat{},
			obstacles: map[string]string{}, inFolders: map[string]string{}, expanded: map[string]bool{},
		},
		ctx: ctx, holder: sync.OnceValue(func() *holder { return newHolder(v, indexes) }), plain: plain,
		folders: map[string]*folder{}, taken: map[string]bool{},
	}
	root, err := v.Root()
	if err != nil {
		return nil, err
	}
	g.enter(&folder{}, &Name{Place: root}, host.Top)
	for _, dir := range g.folders {
		g.addFolderOf(dir.home)
	}
	g.findRenames()
	for _, dir := range g.folders {
		g.findDeletions(dir, dir.home)
	}
	g.pairCopies()
	for path, file := range g.View {
		if file.Is(merge.Live) && g.unreadable(file.Origin) != "" {
			file.Content = g.Workspace[file.Origin].Content
			g.View[path] = file
		}
	}
	slices.Sort(g.Hidden)
	// Whatever is moved, deleted or replaced goes file by file.
	for path, now := range g.Workspace {
		if dir := g.folders[path]; now.IsDir() && g.Base[path].Exists() && dir == nil {
			g.expand(path)
		}
	}
	return g, cmp.Or(ctx.Err(), g.err)
}

func (g *gatherer) walk(dir *folder) {
	tables := g.Overlay.Tables
	for name, entry := range tables.Entries(dir.Inode.ID) {
		slot, inode := dir.slot(name), tables.Inode(entry.Inode)
		if inode == nil || g.ctx.Err() != nil {
			g.err = cmp.Or(g.err, g.ctx.Err(), errNoInode)
			return
		}
		followsInPlace := !inode.IsDir() && !inode.Owns(state.OwnContent) && inode.Origin == slot
		onlyAttributes := followsInPlace && g.claimed(slot) == nil
		if onlyAttributes || dir.bookkeeping(name) {
			continue
		}
		at := &Name{dir.Inode.ID, view.Place{Path: host.Join(dir.Path, name), Origin: inode.Origin, Inode: inode}}
		if g.Overlay.Hides(&at.Place) {
			g.taken[inode.Origin], g.taken[slot] = true, true
			g.addHidden(dir, at)
			continue
		}
		if at.Backed() && g.real(at.Origin).Type() == inode.Type() {
			at.Host = g.Stats[at.Origin]
		}
		if slot != "" && g.real(slot).IsDir() && !inode.IsDir() {
			g.expand(slot)
		}
		if inode.IsDir() {
			g.enter(dir, at, slot)
		} else {
			g.addFile(dir, at, slot)
		}
	}
}

// addHidden keeps a change that policy hides from going with its folder, which may look empty.
func (g *gatherer) addHidden(dir *folder, at *Name) {
	tables := g.Overlay.Tables
	inPlace := at.IsDir() && at.Backed() && tables.Base(at.Origin) == nil
	if inPlace && len(tables.Entries(at.Inode.ID))+len(tables.BasesIn(at.Origin)) == 0 {
		return
	}
	g.Hidden = append(g.Hidden, at.Path)
	folder := g.View[dir.Path]
	folder.Facts |= merge.Occupied
	g.View[dir.Path] = folder
}

func (g *gatherer) addFile(dir *folder, at *Name, slot string) {
	file := merge.File{Mode: g.Overlay.Stat(&at.Place).Mode, Origin: at.Origin, ID: at.Inode.ID}
	base := g.claimed(slot)
	replaces := dir.Backed() && base != nil && !base.IsDir()
	if at.Backed() {
		file.Facts = merge.Live
		if at.Host.Exists() {
			file.Content = g.Workspace[at.Origin].Content
		}
	} else {
		file.Content, _ = ContentAt(g.Overlay, &at.Place) // a stored link cannot fail
	}
	g.View[at.Path], g.Names[at.Path] = file, at
	if replaces {
		g.take(at, slot)
	} else {
		g.added = append(g.added, at)
	}
}

// take makes a file of the view a version of a claimed one.
func (g *gatherer) take(at *Name, source string) {
	g.taken[source] = true
	if !g.Base[source].Exists() {
		g.addBase(source, g.claimed(source))
	}
	file, base := g.View[at.Path], g.Base[source]
	file.From = source
	if file.Follows() && !at.Inode.Owns(state.OwnMode) {
		// Its mode follows the owner's too, so the agent has not changed that.
		base.Mode = file.Mode
	}
	g.View[at.Path], g.Base[source] = file, base
}

func (g *gatherer) enter(parent *folder, at *Name, slot string) {
	dir := &folder{Name: at, moved: parent.moved || at.Origin != slot || !at.Host.Exists(), gitDir: parent.gitDir}
	if !at.Backed() && g.isLitter(parent, at, slot) {
		return
	}
	g.Names[at.Path] = at
	if !at.Backed() {
		// The owner may have made a folder of the same name.
		if base := g.claimed(slot); base == nil || !base.IsDir() {
			dir.home = slot
		}
		g.View[at.Path] = merge.File{Mode: at.Inode.Mode, ID: at.Inode.ID}
		g.walk(dir)
		return
	}
	dir.home = at.Origin
	g.addFolder(dir)
	if at.Origin != slot {
		g.expand(at.Origin)
		if slot != "" && g.claimed(slot) == nil {
			g.expand(slot)
		}
	} else if !g.plain[at.Origin] && IsGitDir(g.Overlay, at.Origin, parent.gitDir != "") {
		dir.gitDir = at.Origin
		g.Repos = append(g.Repos, &Repo{Place: at.Place, Moved: parent.moved})
	}
	g.walk(dir)
}

// addFolder adds a folder that shows one of the workspace.
func (g *gatherer) addFolder(dir *folder) {
	g.folders[dir.home], g.taken[dir.home] = dir, true
	base := merge.File{Mode: dir.Inode.Mode}
	if now := g.real(dir.home); now.IsDir() {
		base.Mode = now.Mode
	}
	if claim := g.Overlay.Tables.Base(dir.home); claim != nil {
		g.Claims = append(g.Claims, dir.home)
		if claim.IsDir() {
			base.Content = baseContent(g.Overlay, claim, nil)
		}
	}
	ours := merge.File{Mode: base.Mode, From: dir.home, ID: dir.Inode.ID}
	if dir.Inode.Owns(state.OwnMode) {
		ours.Mode = dir.Inode.Mode
	}
	if _, name := host.Split(dir.Path); g.Overlay.Tables.Entries(dir.Dir)[name].Subdir {
		ours.Facts = merge.Made
	}
	g.Base[dir.home], g.View[dir.Path] = base, ours
	g.assumeUnchanged(dir.home)
}

// addFolderOf makes sure that the bases have the folder that one was moved out of. It may be one of git's own.
func (g *gatherer) addFolderOf(path string) {
	source := host.Parent(path)
	if g.Base[source].Exists() {
		return
	}
	g.addFolderOf(source)
	above := g.folders[host.Parent(source)]
	if _, name := host.Split(source); above != nil {
		inode := g.Overlay.Tables.Inode(g.Overlay.Tables.Entries(above.Inode.ID)[name].Inode)
		if inode != nil && inode.Origin == source && !inode.Owns(state.OwnContent) {
			at := &Name{above.Inode.ID, view.Place{Path: host.Join(above.Path, name), Origin: source, Inode: inode}}
			g.Names[at.Path] = at
			g.addFolder(&folder{Name: at, home: source, gitDir: above.gitDir})
			return
		}
	}
	g.taken[source] = true
	g.addBase(source, cmp.Or(g.claimed(source), &state.Base{Stamp: host.Stamp{Mode: anyFolder}}))
}

// findRenames pairs an added file with the path that it came from, if nothing has taken its place there.
func (g *gatherer) findRenames() {
	slices.SortFunc(g.added, func(a, b *Name) int { return strings.Compare(a.Path, b.Path) })
	for _, at := range g.added {
		origin := at.Origin
		if base := g.claimed(origin); base == nil || base.Type() != at.Type() || g.taken[origin] || g.gitKeeps(origin) {
			continue
		}
		// A file that is moved among the ignored ones is, to git, deleted.
		if !g.holder().ignores(at.Path, false) || g.holder().ignores(origin, false) {
			g.addFolderOf(origin)
			g.take(at, origin)
		}
	}
}

func (g *gatherer) findDeletions(dir *folder, home string) {
	for name, base := range g.Overlay.Tables.BasesIn(home) {
		source := host.Join(home, name)
		switch {
		case g.folders[source] != nil || base.Is(state.Leftover) || home == dir.home && dir.bookkeeping(name):
		case !base.Exists():
			// It only keeps the owner's file covered, until the next verb.
			g.Claims = append(g.Claims, source)
		case g.taken[source] && !g.Base[source].IsDir() || g.Overlay.HidesOrigin(source, base.Type()):
		default:
			g.addBase(source, base)
			if base.IsDir() {
				g.findDeletions(dir, source)
			}
		}
	}
}

// pairCopies takes a deleted file and an added one with the same content for a rename. That carries the owner's edits
// to the new name, so it is not for a file that the agent may not read, and has only guessed or had from git.
func (g *gatherer) pairCopies() {
	sizes, bySum := map[int64]bool{}, map[string][]string{}
	for source, file := range g.Base {
		if !file.IsRegular() || g.taken[source] || !mayRead(g.Overlay, source) {
			continue
		}
		if base := g.claimed(source); base.Sum != "" && base.Size > 0 && !g.holder().ignores(source, false) {
			sizes[base.Size], bySum[base.Sum] = true, append(bySum[base.Sum], source)
		}
	}
	for _, at := range g.added {
		file := g.View[at.Path]
		if file.From != "" || at.Inode.Blob == 0 || !sizes[at.Inode.Size] || g.holder().ignores(at.Path, false) {
			continue
		}
		if sources := bySum[ContentOf(file).Sum()]; len(sources) == 1 && !g.taken[sources[0]] {
			g.take(at, sources[0])
		}
	}
}
