package repo

import (
	"cmp"
	"errors"
	"fmt"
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
	"github.com/agentfs-go/agentfs/overlay/internal/tree"
	"github.com/agentfs-go/agentfs/overlay/internal/view"
	"golang.org/x/sys/unix"
)

// Branch is a branch in the making: the agent's commits and its uncommitted work.
// The owner's files, index and HEAD stay as they are, and so does the overlay.
type Branch struct {
	*Commit
	Name, Message string
	// GitDir keeps the overlay of a linked worktree's git directory, which holds the agent's commits.
	GitDir *Keeper

	// Changes are what the branch holds, and Landing makes it. That is nil if there is nothing to make.
	Changes []*change.Change
	Landing *git.Landing
	Notes   []string

	// withOwners are the changes whose edits by the owner the branch's start has too.
	withOwners map[*change.Change]bool
}

// Make stores the branch's objects, unless the run is dry.
func (b *Branch) Make() error {
	k := b.Keeper
	owners, found := k.owners()
	if !found || !git.Installed() {
		return problem.Usage("commit without --branch", "a branch needs git, and a workspace that is a git repository")
	}
	ref, err := owners.CheckBranch(b.Name)
	if errors.Is(err, git.ErrBranchName) || errors.Is(err, git.ErrBranchExists) {
		return problem.Usage("choose another name", "%q: %v", b.Name, err)
	}
	b.leaveOutNested()
	if err != nil || b.DryRun {
		return err
	}
	start := owners.Head().Commit
	tip, err := k.agentTip(b.Overlay, b.GitDir, start)
	if err != nil {
		return err
	}
	tip = b.fitTo(owners, tip)
	parent := tip
	prefix := strings.TrimPrefix(owners.Rel(k.Host.Abs(host.Top))+"/", "/")
	committed, err := owners.Touched(tip)
	if err != nil {
		return err
	}
	scratch, remove, err := k.scratch()
	defer remove()
	if err != nil {
		return err
	}
	work := filepath.Join(scratch, "work")
	paths, err := b.exportWork(filepath.Join(work, prefix), committed, prefix)
	if err != nil {
		return err
	}
	message := cmp.Or(b.Message, "Uncommitted work of overlay "+k.Name)
	tip, err = owners.CommitWork(tip, work, filepath.Join(scratch, "index"), paths, message)
	if err != nil || tip == "" || tip == parent && owners.Has(start, tip) {
		b.Changes = nil
		return err
	}
	b.Landing = &git.Landing{Dir: owners.Dir, Refs: []git.RefUpdate{{Name: ref, New: tip}}}
	b.Notes = append(b.Notes, fmt.Sprintf("made the branch %s at %.7s; the overlay keeps its changes", b.Name, tip))
	return nil
}

// nestedRepo returns the outermost submodule or nested repository that a path lies in, or the empty string.
func (b *Branch) nestedRepo(path string) (top string) {
	for dir := host.Parent(path); dir != host.Top; dir = host.Parent(dir) {
		if b.Shows(dir + "/.git") {
			top = dir
		}
	}
	return top
}

// leaveOutNested reports the changes that belong to another repository's history than the branch's.
func (b *Branch) leaveOutNested() {
	noted := map[string]bool{"": true}
	b.Changes = slices.DeleteFunc(slices.Clone(b.Chosen), func(c *change.Change) bool {
		if c.Implied() {
			return true
		}
		top := b.nestedRepo(c.Path)
		if !noted[top] {
			noted[top] = true
			b.Notes = append(b.Notes, fmt.Sprintf("the changes in %q stay off the branch: it is a repository of its own", top))
		}
		return top != ""
	})
}

// agentTip imports the agent's commits and returns its HEAD, which is the owner's until it is pinned.
func (k *Keeper) agentTip(v *view.View, gitDir *Keeper, owners string) (tip string, err error) {
	tip = owners
	read := func(holder, workTree *Keeper, v *view.View, path string) error {
		dir, err := v.Find(path)
		r := holder.open(v, &dir, workTree)
		if err != nil || r == nil {
			return nil //nolint:nilerr // the git directory is not in this overlay
		}
		return holder.withShadow(v, r, false, func(shadow *git.Shadow) error {
			tip = shadow.Head.Commit
			return nil
		})
	}
	if gitDir == nil {
		err = read(k, nil, v, ".git")
	} else {
		err = gitDir.Tree.Pause(true, func(p *tree.Paused) error {
			return cmp.Or(gitDir.pinIfChanged(p.Caller(), host.Top), read(gitDir, k, p.View, host.Top))
		})
	}
	return tip, err
}

// fitTo keeps a branch from taking back what the owner committed after the agent began on a file.
// If they conflict, the branch starts from before them, which it returns.
func (b *Branch) fitTo(owners git.Repo, tip string) string {
	var old string
	var differences map[string][2]git.Version
	if log := heads(parseHeads(b.Overlay.Tables.Note(noteHeads))); len(log) > 0 && tip != "" && log.began(b.Chosen).Commit != "" {
		old = log.began(b.Chosen).Commit
		differences, _ = owners.Git().Differences(old, owners.MergeBase(owners.Head().Commit, tip)) // the old commit may be gone
	}
	var clashes []string
	b.withOwners = map[*change.Change]bool{}
	for _, c := range b.Chosen {
		_, moved := differences[owners.Rel(b.Keeper.Host.Abs(cmp.Or(c.Source, c.Path)))]
		b.withOwners[c] = moved && c.Merges()
		if moved && c.Conflict.Exists() && !c.Merges() {
			clashes = append(clashes, c.Path)
		}
	}
	if len(clashes) > 0 && owners.Has(owners.Head().Commit, tip) {
		clear(b.withOwners)
		b.Notes = append(b.Notes, fmt.Sprintf("the branch starts at %.7s, since the owner's later commits conflict with the change to %q", old, clashes[0]))
		return old
	}
	for _, path := range clashes {
		b.Notes = append(b.Notes, fmt.Sprintf("on the branch, the agent's %q replaces what the owner has committed there", path))
	}
	return tip
}

// exportWork writes the agent's version of each path that it has changed, and returns all of them as git names them.
func (b *Branch) exportWork(dir string, committed []string, prefix string) ([]string, error) {
	paths, parts, held := map[string]bool{}, map[string]merge.Content{}, b.heldPaths()
	for _, name := range committed {
		// It may have been put back since, which is no change.
		if path, inside := strings.CutPrefix(name, prefix); inside && b.Whole && !change.Protects(b.Overlay, path) {
			paths[path] = true
		}
	}
	for _, c := range b.Chosen {
		switch {
		case c.Void:
		case !c.IsDir():
			paths[c.Path], paths[cmp.Or(c.Source, c.Path)], parts[c.Path] = true, true, c.Part()
			if b.withOwners[c] {
				parts[c.Path] = c.Result().Content
			}
		case c.Kind == merge.Renamed:
			err := change.WalkReal(b.Overlay, c.Source, func(source string, kind uint32) error {
				path := c.Path + source[len(c.Source):]
				if kind != unix.S_IFDIR && (!b.Ignores(path, false) || !b.Ignores(source, false)) {
					paths[source], paths[path] = true, true
				}
				return nil
			})
			if err != nil {
				return nil, err
			}
		}
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	var names []string
	for _, path := range slices.Sorted(maps.Keys(paths)) {
		if held.Cover(path) || git.AtDir(path) || b.nestedRepo(path) != "" {
			continue
		}
		place, err := b.Overlay.Find(path)
		if err == nil && place.IsDir() && b.Shows(path+"/.git") {
			continue // a submodule
		}
		if names = append(names, prefix+path); err == nil {
			err = b.exportOne(&place, filepath.Join(dir, path), parts[path])
		}
		if err != nil && !errors.Is(err, unix.ENOENT) {
			return nil, err
		}
	}
	return names, nil
}

func (b *Branch) exportOne(place *view.Place, path string, part merge.Content) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	switch st := b.Overlay.Stat(place); {
	case part != nil:
		text, _ := part.(*change.Content).Text() // it is in memory
		return os.WriteFile(path, text, os.FileMode(st.Mode&0o100|0o600))
	case st.IsRegular():
		return exportFile(b.Overlay, place, path, os.FileMode(st.Mode&0o100|0o600))
	case st.IsSymlink():
		target, err := b.Overlay.Readlink(place)
		if err != nil {
			return err
		}
		return os.Symlink(target, path)
	}
	return nil
}
