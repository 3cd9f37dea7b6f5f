package repo

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/agentfs-go/agentfs/overlay/internal/change"
	"github.com/agentfs-go/agentfs/overlay/internal/host"
	"github.com/agentfs-go/agentfs/overlay/internal/repo/git"
	"github.com/agentfs-go/agentfs/overlay/internal/view"
)

// Status is what the agent has done in one repository.
type Status struct {
	Path, Branch       string
	OwnerMoved, Staged bool
	Commits            []git.Commit
	Refs, Taken        []string
	Carried            []Carried
	// Fault says why the history cannot be read, if it cannot.
	Fault string
}

// A report is the part of a status that stays the same until the repository changes.
type report struct {
	Status
	traces  git.Traces
	matches matches
}

func (r *report) against(set *change.Set, work string) comparison {
	return comparison{set: set, traces: r.traces, work: work, matches: r.matches}
}

// WorkTree is the overlay of a linked worktree's files, for that of its git directory.
type WorkTree struct {
	Keeper *Keeper
	Set    *change.Set
}

// Report says what the agent has done in each repository. linked is zero but for a linked worktree.
func (k *Keeper) Report(set *change.Set, linked WorkTree) (statuses []Status) {
	k.reportsMu.Lock()
	defer k.reportsMu.Unlock()
	known := k.reports
	k.reports = map[string]*report{}
	for _, r := range k.shown(set, linked.Keeper) {
		var head git.Head
		if !r.made {
			head = r.owners.Head()
		}
		key := fmt.Sprint(r.dir.Path, r.tree, repoVersion(set.Overlay, r.dir), head, r.pin.Trees, r.pin.Refs)
		found := known[key]
		if found == nil {
			found = k.reportRepo(set.Overlay, r)
			found.OwnerMoved = head != r.pin.Trees[r.tree].Head
		}
		if found.Fault == "" {
			k.reports[key] = found
		}
		status, files := found.Status, found.against(set, r.work)
		if r.dir.Path == host.Top {
			files.set = linked.Set
		}
		if files.set != nil {
			// A folder that cannot be read only makes the list longer.
			status.Carried, _ = files.carried(files.set.All)
		}
		if !r.made || len(status.Commits)+len(status.Carried) > 0 || status.Fault != "" {
			statuses = append(statuses, status)
		}
	}
	return statuses
}

// reportRepo says what it can: the agent may have broken its repository, and status must still work.
func (k *Keeper) reportRepo(v *view.View, r *repository) *report {
	found := &report{Status: Status{Path: view.PolicyPath(r.work)}, matches: matches{}}
	err := k.withShadow(v, r, func(shadow *git.Shadow) (err error) {
		found.Branch, found.Refs, found.Staged = shadow.Head.Name(), shadow.Moved(), shadow.Staged()
		if found.Commits, err = shadow.Commits(); err == nil {
			found.traces, err = shadow.Brings(true)
		}
		if len(found.Commits) == 0 {
			found.Taken = shadow.Taken()
		}
		return err
	})
	if err != nil {
		found.Fault = err.Error()
	}
	return found
}

// Log writes the agent's commits in each repository, each with its patch.
func (k *Keeper) Log(w io.Writer, set *change.Set, paths change.Paths, binary bool) ([]git.FileCount, error) {
	var counts []git.FileCount
	for _, r := range k.shown(set, nil) {
		options := git.LogOptions{Binary: binary}
		if r.work != host.Top {
			options.Prefix = r.work + "/"
		}
		if !paths.Cover(r.work) {
			for path := range paths {
				if host.Within(path, r.work) {
					options.Paths = append(options.Paths, relative(r.work, path))
				}
			}
			if len(options.Paths) == 0 {
				continue
			}
		}
		more, err := k.logRepo(w, set.Overlay, r, options)
		if err != nil {
			return nil, fmt.Errorf("the agent's history%s cannot be read: %w", in(r.work), err)
		}
		counts = slices.Concat(counts, more)
	}
	return counts, nil
}

// logRepo writes by way of a file, so that a slow reader does not keep the scratch folder from a commit.
func (k *Keeper) logRepo(w io.Writer, v *view.View, r *repository, options git.LogOptions) ([]git.FileCount, error) {
	var counts []git.FileCount
	var text *os.File
	err := k.withShadow(v, r, func(shadow *git.Shadow) (err error) {
		if text, err = os.Create(filepath.Join(k.scratchDir(), "log")); err == nil {
			counts, err = shadow.Log(text, shadow.Arriving(), options)
		}
		return err
	})
	if text == nil {
		return nil, err
	}
	if err == nil {
		_, err = io.Copy(w, io.NewSectionReader(text, 0, 1<<62))
	}
	return counts, errors.Join(err, text.Close())
}
