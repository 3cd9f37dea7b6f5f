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
		return change.Usage("commit without --branch", "a branch needs git, and a workspace that is a git repository")
	}
	ref, err := owners.CheckBranch(l.options.Branch)
	if errors.Is(err, git.ErrBranchName) || errors.Is(err, git.ErrBranchExists) {
		return change.Usage("choose another name", "%q: %v", l.options.Branch, err)
	}
	if err != nil || l.options.DryRun {
		return err
	}
	start := owners.Head().Commit
	tip, err := d.agentTip(p.View, start)
	if err != nil {
		return err
	}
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
	if tip, err = owners.CommitWork(tip, work, filepath.Join(scratch, "index"), paths, message); err != nil || tip == start {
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

// agentTip imports the agent's commits and returns its HEAD, which is the owner's until it is pinned.
func (d *Desk) agentTip(v *view.View, owners string) (tip string, err error) {
	dir, err := v.Find(".git")
	r := d.open(v, &dir, nil)
	if err != nil || r == nil {
		return owners, nil //nolint:nilerr // the git directory is not in this overlay
	}
	err = d.withImported(v, r, func(shadow *git.Shadow) error {
		tip = shadow.Head.Commit
		return nil
	})
	return tip, err
}

// exportWork writes the agent's version of each path that it has changed, and returns all of them as git names them.
func (l *landing) exportWork(dir string, committed []string, prefix string) ([]string, error) {
	paths, parts, held := map[string]bool{}, map[string][]byte{}, change.Paths{"": true}
	for _, c := range l.held {
		held[c.Path], held[c.Source] = true, true
	}
	for _, name := range committed {
		// It may have been put back since, which is no change.
		if path, inside := strings.CutPrefix(name, prefix); inside && len(l.options.Paths) == 0 && !change.Protects(l.View, path) {
			paths[path] = true
		}
	}
	for _, c := range l.chosen {
		switch {
		case c.Void:
		case !c.IsDir():
			paths[c.Path], paths[cmp.Or(c.Source, c.Path)], parts[c.Path] = true, true, l.parts[c]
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
		if held.Cover(path) || slices.Contains(strings.Split(path, "/"), ".git") {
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
