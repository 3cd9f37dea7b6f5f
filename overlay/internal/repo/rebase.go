package repo

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/agentfs-go/agentfs/internal/problem"
	"github.com/agentfs-go/agentfs/overlay/internal/change"
	"github.com/agentfs-go/agentfs/overlay/internal/host"
	"github.com/agentfs-go/agentfs/overlay/internal/merge"
	"github.com/agentfs-go/agentfs/overlay/internal/repo/git"
	"github.com/agentfs-go/agentfs/overlay/internal/rewrite"
	"github.com/agentfs-go/agentfs/overlay/internal/tree"
	"github.com/agentfs-go/agentfs/overlay/internal/view"
)

// Git is the agent's git in the workspace's own repository, and the overlay that holds it. That is another than the
// work tree's if the workspace is a linked worktree.
type Git struct {
	Keeper, WorkTree *Keeper
	View             *view.View
}

// open returns nil unless the git is pinned.
func (g Git) open() *repository {
	path, workTree := git.DotGit, (*Keeper)(nil)
	if g.Keeper != g.WorkTree {
		path, workTree = host.Top, g.WorkTree
	}
	dir, err := g.View.Find(path)
	if err != nil {
		return nil
	}
	return g.Keeper.open(g.View, &dir, workTree)
}

// isIdle reports whether the agent's git has nothing of its own but perhaps an index.
func isIdle(v *view.View, r *repository, found *report) bool {
	wasRead := found.Branch != "" && found.Fault == ""
	hasOwn := len(found.Commits)+len(found.Refs) > 0
	return wasRead && !hasOwn && r.midway(v) == ""
}

// Behind reports whether the agent's git has history of its own that began elsewhere than at a commit.
func (g Git) Behind(head git.Head) bool {
	r := g.open()
	return r != nil && r.pin.Trees[r.tree].Head != head && g.HasHistory()
}

// HasHistory reports whether the agent has commits or refs of its own, or is in the middle of something.
func (g Git) HasHistory() bool {
	r := g.open()
	return r != nil && !isIdle(g.View, r, g.Keeper.reportRepo(g.View, r))
}

// Rebase is the agent's commits and its uncommitted work, replayed in a scratch folder by git itself. What git leaves
// there is then copied into the overlay, so that the agent can go on from a conflict as if it had run the rebase.
type Rebase struct {
	*git.Rebase

	agent    Git
	repo     *repository
	checkout *Checkout
	pin      *git.Pin
	// gitDir and work are the two scratch folders.
	gitDir string
	work   *os.Root
	// untracked has the agent's files of which its git knows nothing.
	untracked map[string]bool
}

// Rebase replays the agent's history on a checkout's commit. set has the changes of the work tree, over the layer that
// the agent sees, and refs are the owner's. The result lasts as long as the checkout.
func (g Git) Rebase(set *change.Set, onto *Checkout, refs map[string]string) (*Rebase, error) {
	r := &Rebase{agent: g, repo: g.open(), checkout: onto, gitDir: onto.scratch + "/git", untracked: map[string]bool{}}
	if doing := r.repo.midway(g.View); doing != "" {
		return nil, problem.Busy.New("let the agent finish that or abort it, and sync again", "the agent is in the middle of %s", doing)
	}
	work := onto.scratch + "/work"
	if err := errors.Join(os.Mkdir(r.gitDir, 0o700), os.Mkdir(work, 0o700)); err != nil {
		return nil, err
	}
	shadow, err := r.repo.shadow(g.View, r.gitDir)
	if err == nil && shadow.Head.Commit == "" {
		err = errors.New("its HEAD is on a branch that has no commit yet")
	}
	if err == nil {
		r.Rebase, err = shadow.NewRebase(work)
	}
	if err == nil {
		r.work, err = os.OpenRoot(work)
	}
	if err == nil {
		err = r.layUncommitted(set, shadow)
	}
	if err == nil {
		r.pin, err = r.Run(git.Tree{Head: onto.Head, Index: onto.parts[0].Digest()}, r.repo.tree, refs)
	}
	if err != nil {
		r.Close()
		return nil, problem.New(err, "nothing was changed; the agent can run `git rebase` itself, or commit its work "+
			"with `agentfs commit --branch NAME` and rebase that", "the agent's commits cannot be rebased: %v", err)
	}
	return r, nil
}

// Close releases the work tree.
func (r *Rebase) Close() {
	if r.work != nil {
		r.work.Close()
	}
}

// OwnersRefs returns the refs of the workspace's repository.
func (k *Keeper) OwnersRefs() (map[string]string, error) {
	owners, _ := k.owners()
	return owners.Git().Refs()
}

// layUncommitted makes the scratch work tree what the agent's is, in the tracked files that the agent has a say in.
func (r *Rebase) layUncommitted(set *change.Set, shadow *git.Shadow) error {
	changes, err := byFile(set, set.All)
	if err != nil {
		return err
	}
	paths := slices.Clone(r.Added())
	for _, f := range changes {
		paths = append(paths, f.source, f.path)
		// On a live view, a file that the owner has since committed moves along with its folder.
		isOwners := f.own == nil && !r.Tracked[f.source] && r.checkout.tracked[f.source]
		r.untracked[f.path] = f.ours.content != nil && !r.Tracked[f.path] && !isOwners
	}
	for _, c := range set.All {
		if c.Void && !c.IsDir() {
			paths = append(paths, c.Path)
		}
	}
	committed, _ := shadow.Touched(shadow.Pinned.Head.Commit, shadow.Head.Commit) // if this fails, so does the rebase
	for _, path := range committed {
		// `git rm --cached` leaves a file that is no change, and that git no longer knows.
		if _, isChange := r.untracked[path]; !isChange && !r.Tracked[path] && isPlain(path) {
			r.untracked[path] = fileAt(set.Overlay, path).storable()
		}
	}
	// On a live view, a file that is no change may have the owner's later edits.
	if set.Overlay.Frozen() != nil {
		paths = append(paths, committed...)
	}
	paths = slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(paths))), func(path string) bool {
		info, err := r.work.Lstat(path)
		isSubmodule := err == nil && info.IsDir() && r.Tracked[path]
		return !r.Tracked[path] || isSubmodule || !isPlain(path) || change.Protects(set.Overlay, path)
	})
	for _, path := range paths {
		_ = r.work.Remove(path) // it may be new
	}
	for _, path := range paths {
		if f := fileAt(set.Overlay, path); f.storable() && err == nil {
			err = f.exportTo(r.work, path)
		}
	}
	return err
}

// isPlain reports whether a path that the agent's git names is one of a work tree.
func isPlain(path string) bool {
	return filepath.IsLocal(path) && filepath.Clean(path) == path && !git.AtDir(path)
}

// TakeGit gives the agent's git what the rebase made of it. p is the pause of the overlay that holds that, whose layer
// by now has the owner's new objects.
func (r *Rebase) TakeGit(p *tree.Paused) error {
	scratch, err := os.OpenRoot(r.gitDir)
	if err != nil {
		return err
	}
	defer scratch.Close()
	dir, copier := r.repo.dir, newCopier(r.agent.Keeper, p, scratch)
	copier.keepsFolders = true
	err = rewrite.Run(p, tree.CarryOn, func(e *rewrite.Editor) error {
		showObjects(e, dir.Path)
		e.PutNote(pinName(dir), formatPin(r.pin))
		return nil
	}, nil)
	if err == nil {
		err = copier.addObjects(below(dir.Path, "objects"))
	}
	for _, name := range git.RebaseNames() {
		path := below(dir.Path, r.repo.tree, name)
		if isShared := slices.Contains([]string{"refs", "packed-refs", "reftable", "logs/refs/stash"}, name); isShared {
			path = below(dir.Path, name)
		}
		if err == nil {
			err = copier.mirror(name, path)
		}
	}
	return err
}

// showObjects lets a git directory show all objects of the layer below again.
func showObjects(e *rewrite.Editor, path string) {
	dir, err := e.Find(path)
	if err != nil {
		return
	}
	shareObjectDirs(e, &dir)
	for claimed := range e.Tables.Bases() {
		inode := e.Tables.ByOrigin(claimed)
		if host.Within(host.Parent(claimed), below(dir.Origin, "objects")) && (inode == nil || inode.IsDir()) {
			e.DropBase(claimed)
		}
	}
}

// TakeFiles gives the view the files that the rebase left, and returns the paths that it had a say in. set has the
// changes over a layer with the files of the commit that they were replayed on, which so become their bases.
func (r *Rebase) TakeFiles(p *tree.Paused, set *change.Set) (change.Paths, error) {
	changes, err := byFile(set, set.All)
	if err != nil {
		return nil, err
	}
	paths := slices.Clone(r.Differing)
	for _, f := range changes {
		for _, path := range []string{f.source, f.path} {
			if r.Tracked[path] || r.checkout.tracked[f.source] && !merge.IsAside(path) {
				paths = append(paths, path)
			}
		}
	}
	paths = slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(paths))), func(path string) bool {
		inSubmodule := !r.Tracked[path] && r.checkout.inSubmodule(path)
		return r.untracked[path] || inSubmodule || !isPlain(path) || change.Protects(set.Overlay, path)
	})
	copier := newCopier(r.agent.WorkTree, p, r.work)
	// What goes makes way for what comes.
	for _, exists := range []bool{false, true} {
		for _, path := range paths {
			info, statErr := r.work.Lstat(path)
			if isFile := statErr == nil && !info.IsDir(); isFile == exists && err == nil {
				err = copier.file(path, path)
			}
		}
	}
	if err != nil {
		return nil, fmt.Errorf("taking the rebased files in: %w", err)
	}
	began := ""
	if r.Stopped {
		began = r.repo.pin.Trees[r.repo.tree].Head.Commit
	}
	return change.PathSet(paths), r.agent.WorkTree.Tree.SetNote(p.Caller(), noteRebased, began)
}

// judgeAborted marks the changes that lack the owner's commits, if the agent has aborted a rebase that a sync began.
// Their bases have those commits, so they would land as if the agent had taken them out.
func (k *Keeper) judgeAborted(set *change.Set, changes []*change.Change, owners git.Repo) {
	began := set.Overlay.Tables.Note(noteRebased)
	r := Git{k, k, set.Overlay}.open()
	if began == "" || r == nil {
		return
	}
	onto, aborted := r.pin.Trees[r.tree].Head.Commit, false
	// A history that cannot be read does not land.
	_ = k.withShadow(set.Overlay, r, func(shadow *git.Shadow) error {
		aborted = !shadow.Has(shadow.Head.Commit, onto)
		return nil
	})
	if !aborted {
		return
	}
	differences, _ := owners.Git().Differences(began, onto) // the old commit may be gone
	for _, c := range changes {
		if _, lacks := differences[cmp.Or(c.Source, c.Path)]; lacks && !c.Suspicion.Exists() {
			c.Suspicion = merge.PutsBack.With(began)
		}
	}
}

// inSubmodule reports whether a path lies in one of the commit's submodules.
func (c *Checkout) inSubmodule(path string) bool {
	for dir := host.Parent(path); dir != host.Top; dir = host.Parent(dir) {
		if c.tracked[dir] {
			return c.folders[dir]
		}
	}
	return false
}

// addObjects copies the loose objects that git has written. The others in the scratch folder are the agent's already.
func (c *copier) addObjects(to string) error {
	dirs, err := fs.ReadDir(c.from.FS(), "objects")
	for _, dir := range dirs {
		files, _ := fs.ReadDir(c.from.FS(), "objects/"+dir.Name()) // it may be no folder
		for _, file := range files {
			name := dir.Name() + "/" + file.Name()
			isNew := git.ObjectDir("objects/"+dir.Name()) && file.Type().IsRegular() && !strings.HasPrefix(file.Name(), "tmp")
			if _, absent := c.find(to + "/" + name); isNew && absent != nil && err == nil {
				err = c.file("objects/"+name, to+"/"+name)
			}
		}
	}
	return err
}

// mirror makes a path of the view the file or the folder that the scratch folder has under a name, or nothing.
func (c *copier) mirror(name, path string) error {
	if info, err := c.from.Lstat(name); err != nil || !info.IsDir() {
		if place, err := c.find(path); err == nil && place.IsDir() {
			return c.to.RemoveAll(path)
		}
		return c.file(name, path)
	}
	names := map[string]bool{}
	entries, err := fs.ReadDir(c.from.FS(), name)
	for _, entry := range entries {
		names[entry.Name()] = true
	}
	if place, absent := c.find(path); absent == nil && place.IsDir() {
		shown, _ := c.view.List(&place) // the agent's own folder
		for _, entry := range shown {
			names[entry.Name] = true
		}
	} else {
		err = errors.Join(err, c.makeFolder(path))
	}
	for _, child := range slices.Sorted(maps.Keys(names)) {
		if err == nil && !strings.HasSuffix(child, ".lock") {
			err = c.mirror(name+"/"+child, path+"/"+child)
		}
	}
	return err
}
