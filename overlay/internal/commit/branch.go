package commit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/agentfs-go/agentfs/internal/problem"
	"github.com/agentfs-go/agentfs/overlay/internal/change"
	"github.com/agentfs-go/agentfs/overlay/internal/git"
	"github.com/agentfs-go/agentfs/overlay/internal/host"
	"github.com/agentfs-go/agentfs/overlay/internal/land"
	"github.com/agentfs-go/agentfs/overlay/internal/tree"
	"github.com/agentfs-go/agentfs/overlay/internal/view"
	"golang.org/x/sys/unix"
)

// commitBranch makes a branch of the agent's commits and its uncommitted work.
// The owner's files, index and HEAD stay as they are, and so does the overlay.
func (d *Desk) commitBranch(p *tree.Paused, l *landing, result *Result) error {
	owners, found := d.repo()
	if !found || !git.Installed() {
		return problem.Usage("commit without --branch", "a branch needs git, and a workspace that is a git repository")
	}
	ref, err := owners.CheckBranch(l.options.Branch)
	if errors.Is(err, git.ErrBranchName) || errors.Is(err, git.ErrBranchExists) {
		return problem.Usage("choose another name", "%q: %v", l.options.Branch, err)
	}
	if l.leaveOutNested(result); err != nil || l.options.DryRun {
		return err
	}
	start := owners.Head().Commit
	tip, err := d.agentTip(p.View, l.options.gitDir, start)
	if err != nil {
		return err
	}
	tip = d.fitTo(owners, tip, l, result)
	parent := tip
	prefix := strings.TrimPrefix(owners.Rel(d.Host.Abs(host.Top))+"/", "/")
	committed, err := owners.Touched(tip)
	if err != nil {
		return err
	}
	scratch, remove, err := d.scratch()
	defer remove()
	if err != nil {
		return err
	}
	work := filepath.Join(scratch, "work")
	paths, err := l.exportWork(filepath.Join(work, prefix), committed, prefix)
	if err != nil {
		return err
	}
	message := cmp.Or(l.options.Message, "Uncommitted work of overlay "+d.Name)
	if tip, err = owners.CommitWork(tip, work, filepath.Join(scratch, "index"), paths, message); err != nil || tip == "" || tip == parent && owners.Has(start, tip) {
		result.Changes = nil
		return err
	}
	record := &land.Record{Previous: noteID(p, noteCommit), Git: []*git.Landing{{Dir: owners.Dir, Refs: []git.RefUpdate{{Name: ref, New: tip}}}}}
	result.Notes = append(result.Notes, fmt.Sprintf("made the branch %s at %.7s; the overlay keeps its changes", l.options.Branch, tip))
	return d.carryOut(context.Background(), p, &job{
		land.NewPlan(d.Host), record, l.options.Progress, func(*editor) error { return nil },
		func(e *editor) error {
			e.PutNote(noteCommit, idNote(record.ID))
			return nil
		},
	}, result)
}

// nestedRepo returns the outermost submodule or nested repository that a path lies in, or the empty string.
func (l *landing) nestedRepo(path string) (top string) {
	for dir := host.Parent(path); dir != host.Top; dir = host.Parent(dir) {
		if l.Shows(dir + "/.git") {
			top = dir
		}
	}
	return top
}

// leaveOutNested reports the changes that belong to another repository's history than the branch's.
func (l *landing) leaveOutNested(result *Result) {
	noted := map[string]bool{"": true}
	result.Changes = slices.DeleteFunc(result.Changes, func(c *change.Change) bool {
		top := l.nestedRepo(c.Path)
		if !noted[top] {
			noted[top] = true
			result.Notes = append(result.Notes, fmt.Sprintf("the changes in %q stay off the branch: it is a repository of its own", top))
		}
		return top != ""
	})
}

// agentTip imports the agent's commits and returns its HEAD, which is the owner's until it is pinned.
func (d *Desk) agentTip(v *view.View, gitDir *Desk, owners string) (tip string, err error) {
	tip = owners
	read := func(holder, workTree *Desk, v *view.View, path string) error {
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
		err = read(d, nil, v, ".git")
	} else {
		err = gitDir.Tree.Pause(true, func(p *tree.Paused) error {
			return cmp.Or(gitDir.pinIfChanged(p.Caller(), host.Top), read(gitDir, d, p.View, host.Top))
		})
	}
	return tip, err
}

// fitTo keeps a branch from taking back what the owner committed after the agent began on a file. It leaves Merged
// set just where tip has such edits. If they conflict, the branch starts from before them, which it returns.
func (d *Desk) fitTo(owners git.Repo, tip string, l *landing, result *Result) string {
	var old string
	var differences map[string][2]git.Version
	if log := heads(parseHeads(l.View.Tables.Note(noteHeads))); len(log) > 0 && tip != "" && log.began(l.chosen).Commit != "" {
		old = log.began(l.chosen).Commit
		differences, _ = owners.Git().Differences(old, owners.MergeBase(owners.Head().Commit, tip)) // the old commit may be gone
	}
	var clashes []string
	for _, c := range l.chosen {
		if _, moved := differences[owners.Rel(d.Host.Abs(cmp.Or(c.Source, c.Path)))]; !moved {
			c.Merged = nil
		} else if c.Conflict != "" && c.Merged == nil {
			clashes = append(clashes, c.Path)
		}
	}
	if len(clashes) > 0 && owners.Has(owners.Head().Commit, tip) {
		for _, c := range l.chosen {
			c.Merged = nil
		}
		result.Notes = append(result.Notes, fmt.Sprintf("the branch starts at %.7s, since the owner's later commits conflict with the change to %q", old, clashes[0]))
		return old
	}
	for _, path := range clashes {
		result.Notes = append(result.Notes, fmt.Sprintf("on the branch, the agent's %q replaces what the owner has committed there", path))
	}
	return tip
}

// exportWork writes the agent's version of each path that it has changed, and returns all of them as git names them.
func (l *landing) exportWork(dir string, committed []string, prefix string) ([]string, error) {
	paths, parts, held := map[string]bool{}, map[string][]byte{}, change.Paths{"": true}
	for _, c := range l.held {
		held[c.Path], held[c.Source] = true, true
	}
	for _, name := range committed {
		// It may have been put back since, which is no change.
		if path, inside := strings.CutPrefix(name, prefix); inside && l.options.whole() && !change.Protects(l.View, path) {
			paths[path] = true
		}
	}
	for _, c := range l.chosen {
		switch {
		case c.Void:
		case !c.IsDir():
			paths[c.Path], paths[cmp.Or(c.Source, c.Path)], parts[c.Path] = true, true, l.parts[c]
			if c.Merged != nil {
				parts[c.Path] = c.Merged
			}
		case c.Kind == change.Renamed:
			err := change.WalkReal(l.View, c.Source, func(source string, kind uint32) error {
				path := c.Path + source[len(c.Source):]
				if kind != unix.S_IFDIR && (!l.Ignores(path, false) || !l.Ignores(source, false)) {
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
		if held.Cover(path) || slices.Contains(strings.Split(path, "/"), ".git") || l.nestedRepo(path) != "" {
			continue
		}
		place, err := l.View.Find(path)
		if err == nil && place.IsDir() && l.Shows(path+"/.git") {
			continue // a submodule
		}
		if names = append(names, prefix+path); err == nil {
			err = l.exportOne(&place, filepath.Join(dir, path), parts[path])
		}
		if err != nil && !errors.Is(err, unix.ENOENT) {
			return nil, err
		}
	}
	return names, nil
}

func (l *landing) exportOne(place *view.Place, path string, text []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	switch st := l.View.Stat(place); {
	case text != nil:
		return os.WriteFile(path, text, os.FileMode(st.Mode&0o100|0o600))
	case st.IsRegular():
		return exportFile(l.View, place, path, os.FileMode(st.Mode&0o100|0o600))
	case st.IsSymlink():
		target, err := l.View.Readlink(place)
		if err != nil {
			return err
		}
		return os.Symlink(target, path)
	}
	return nil
}
