package commit

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/agentfs-go/agentfs/internal/problem"
	"github.com/agentfs-go/agentfs/overlay/internal/change"
	"github.com/agentfs-go/agentfs/overlay/internal/git"
	"github.com/agentfs-go/agentfs/overlay/internal/host"
	"github.com/agentfs-go/agentfs/overlay/internal/land"
	"github.com/agentfs-go/agentfs/overlay/internal/state"
	"github.com/agentfs-go/agentfs/overlay/internal/tree"
	"github.com/agentfs-go/agentfs/overlay/internal/view"
	"golang.org/x/sys/unix"
)

// A repository is a pinned git directory, seen from one work tree.
type repository struct {
	dir    *view.Place
	pin    *git.Pin
	tree   string // the key in pin.Trees
	owners git.Repo
	// work is the work tree's path in the view.
	work string
}

// open returns nil for a git directory that is not pinned.
func (d *Desk) open(v *view.View, dir *view.Place, workTree *Desk) *repository {
	r := &repository{dir: dir, pin: pinOf(v, dir), work: host.Parent(dir.Path)}
	if r.pin == nil {
		return nil
	}
	if workTree != nil {
		if linked, found := workTree.repo(); found {
			r.tree = strings.TrimPrefix(strings.TrimPrefix(linked.Dir, d.Host.Abs(host.Top)), "/")
		}
	} else if dir.Path == host.Top {
		// The work tree in use is the one whose HEAD or index the agent has written.
		walkOverrides(v, dir, func(name string, place *view.Place) {
			if own := change.GitName(host.Top, name); own != name && git.Pins(own) && place != nil && place.Inode.File.Ino >= state.NewInos {
				r.tree = strings.TrimSuffix(name, "/"+own)
			}
		})
	}
	r.owners = git.At(d.Host.Abs(below(dir.Origin, r.tree)))
	if work, inside := strings.CutPrefix(r.owners.WorkTree(), d.Host.Abs(host.Top)+"/"); inside && r.owners.Work == "" && dir.Path != host.Top {
		r.work = work // a submodule
	}
	return r
}

// midway names what the agent's git is in the middle of, or returns the empty string.
func (r *repository) midway(v *view.View) string {
	return git.Midway(func(name string) bool {
		place, err := v.Find(below(r.dir.Path, r.tree, name))
		// The agent may have carried on what the owner began.
		return err == nil && (!place.Backed() || place.IsDir() && place.Inode != nil && len(v.Tables.Entries(place.Inode.ID)) > 0)
	})
}

// in names a work tree for a note, unless it is the workspace's own.
func in(work string) string {
	if work == host.Top {
		return ""
	}
	return fmt.Sprintf(" in %q", work)
}

// scratch returns an empty folder in the state directory. The tree's pause guards it.
func (d *Desk) scratch() (dir string, remove func(), err error) {
	dir = filepath.Join(state.Dir(d.StateDir, d.Name), "scratch")
	remove = func() { _ = os.RemoveAll(dir) }
	remove()
	return dir, remove, os.Mkdir(dir, 0o700)
}

// exportFile copies a regular file of the view to a new one of the host.
func exportFile(v *view.View, place *view.Place, path string, perm os.FileMode) error {
	content, err := v.Open(place)
	if err != nil {
		return err
	}
	defer content.Close()
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, perm)
	if err != nil {
		return err
	}
	return errors.Join(content.CopyTo(host.File(file.Fd()), content.Size), file.Close())
}

// ownFiles visits the regular files that the agent wrote at or below a name of the git directory.
func (r *repository) ownFiles(v *view.View, name string, visit func(name string, place *view.Place) error) error {
	var walk func(name string, place *view.Place) error
	walk = func(name string, place *view.Place) error {
		if place.Inode.Type() == unix.S_IFREG && !place.Backed() {
			return visit(name, place)
		}
		for child, entry := range v.Tables.Entries(place.Inode.ID) {
			if err := walk(name+"/"+child, &view.Place{Inode: v.Tables.Inode(entry.Inode)}); err != nil {
				return err
			}
		}
		return nil
	}
	place, err := v.Find(below(r.dir.Path, name))
	if err != nil || place.Inode == nil {
		return nil //nolint:nilerr // there are none
	}
	return walk(name, &place)
}

func (r *repository) shadow(v *view.View, dir string) (*git.Shadow, error) {
	export := func(name string, place *view.Place) error {
		if own, linked := strings.CutPrefix(name, r.tree+"/"); linked && host.Within(own, "reftable") {
			name = git.LinkedDir + "/" + own
		} else {
			name = own
		}
		// The indexes over objects are left out: they could say anything.
		if strings.HasSuffix(name, ".lock") || strings.HasPrefix(name, "objects/info/") || strings.Contains(name, "multi-pack-index") {
			return nil
		}
		return exportFile(v, place, filepath.Join(dir, name), 0o600)
	}
	return git.NewShadow(dir, r.owners, func() (err error) {
		names := []string{"objects", "refs", "packed-refs", "reftable", "logs/refs/stash", filepath.Join(r.tree, "HEAD"), filepath.Join(r.tree, "index")}
		if r.tree != "" {
			names = append(names, r.tree+"/reftable")
		}
		for _, name := range names {
			err = errors.Join(err, r.ownFiles(v, name, export))
		}
		if own, findErr := v.Find(below(r.dir.Path, r.tree)); findErr == nil {
			entries, _ := v.List(&own)
			for _, entry := range entries {
				if place, findErr := v.Child(&own, entry.Name); findErr == nil && strings.HasPrefix(entry.Name, "sharedindex.") && entry.Type == unix.S_IFREG {
					err = errors.Join(err, export(entry.Name, &place))
				}
			}
		}
		return err
	})
}

// RepoStatus is what the agent has done in one repository.
type RepoStatus struct {
	Path, Branch       string
	OwnerMoved, Staged bool
	Commits            []git.Commit
	Refs               []string
}

func (d *Desk) reportRepos(p *tree.Paused, set *change.Set) (reports []RepoStatus) {
	known := d.reports
	d.reports = map[string]*RepoStatus{}
	for _, repo := range set.Repos {
		r := d.open(p.View, &repo.Place, nil)
		if r == nil {
			continue
		}
		head := r.owners.Head()
		key := fmt.Sprint(repo.Place.Path, repoVersion(p.View, r.dir), head, r.pin.Trees)
		if d.reports[key] = known[key]; known[key] == nil {
			d.reports[key] = d.reportRepo(p.View, r)
			d.reports[key].OwnerMoved = head != r.pin.Trees[r.tree].Head
		}
		reports = append(reports, *d.reports[key])
	}
	return reports
}

// reportRepo says what it can: the agent may have broken its repository, and status must still work.
func (d *Desk) reportRepo(v *view.View, r *repository) *RepoStatus {
	report := &RepoStatus{Path: view.PolicyPath(r.work)}
	dir, remove, err := d.scratch()
	defer remove()
	if err != nil {
		return report
	}
	shadow, err := r.shadow(v, dir)
	if err != nil {
		return report
	}
	report.Branch, report.Refs, report.Staged = shadow.Head.Name(), shadow.Moved(r.pin), shadow.Staged()
	report.Commits, _ = shadow.Commits(r.pin)
	return report
}

// planRepos imports the agent's objects, adds the rest of git's part to the
// record, and returns the repositories that then follow the owner's again.
func (d *Desk) planRepos(p *tree.Paused, l *landing, record *land.Record, result *Result) (done []*change.Repo, err error) {
	if !l.options.whole() {
		return nil, nil
	}
	for _, repo := range l.Repos {
		r := d.open(p.View, &repo.Place, l.options.WorkTree)
		switch {
		case r == nil && (&repository{dir: &repo.Place}).midway(p.View) != "":
			continue // in a repository that has landed as files
		case r == nil:
		case !git.Installed():
			result.Notes = append(result.Notes, "git is not installed, so the agent's history stays in the overlay")
			continue
		case r.midway(p.View) != "":
			result.Notes = append(result.Notes, fmt.Sprintf("the agent is in the middle of %s, so its history%s stays in the overlay for a later commit",
				r.midway(p.View), in(r.work)))
			continue
		case repo.Parent != nil:
			result.Notes = append(result.Notes, fmt.Sprintf("the history in %q lands with the next commit, now that its folder has moved", r.work))
			continue
		default:
			landing, err := d.planRepo(p.View, r, l)
			if err != nil {
				return nil, &problem.Error{
					Cause: err, Message: fmt.Sprintf("the agent's history in %q cannot land: %v", repo.Place.Path, err),
					Fix: "`agentfs commit .` lands the files alone, and `agentfs discard " + repo.Place.Path + "` drops the history",
				}
			}
			if summary := landing.Summary(); summary != "" {
				result.Notes = append(result.Notes, fmt.Sprintf("git%s follows the agent's: %s", in(r.work), summary))
			}
			if result.Notes = append(result.Notes, landing.Notes...); !landing.Empty() {
				record.Git = append(record.Git, landing)
			}
		}
		done = append(done, repo)
	}
	return done, nil
}

// withShadow runs work on a shadow whose objects are, but in a dry run, in the owner's repository.
func (d *Desk) withShadow(v *view.View, r *repository, dryRun bool, work func(*git.Shadow) error) error {
	dir, remove, err := d.scratch()
	defer remove()
	if err != nil {
		return err
	}
	shadow, err := r.shadow(v, dir)
	if err != nil {
		return err
	}
	if !dryRun {
		if err := errors.Join(shadow.Import(r.pin), r.importLFS(v)); err != nil {
			return err
		}
	}
	return work(shadow)
}

func (d *Desk) planRepo(v *view.View, r *repository, l *landing) (landing *git.Landing, err error) {
	stored := func(blob string) int64 { return r.stored(v, blob) }
	held := l.holds(r.work, stored)
	if l.options.WorkTree != nil {
		if held, err = l.options.WorkTree.holds(l.options.Sensitive, stored); err != nil {
			return nil, err
		}
	}
	err = d.withShadow(v, r, l.options.DryRun, func(shadow *git.Shadow) error {
		landing, err = shadow.Plan(r.pin, r.pin.Trees[r.tree], d.Name, held)
		return err
	})
	return landing, err
}

// holds says what must not reach the owner through the history of a work tree.
func (l *landing) holds(work string, stored func(blob string) int64) git.Holds {
	held := change.Paths{"": true}
	for _, c := range l.held {
		held[c.Path], held[c.Source] = true, true
	}
	dropped := discarded(l.View, stored)
	return git.Holds{
		Path: func(path string) bool {
			path = host.Join(work, path)
			return held.Cover(path) || change.Protects(l.View, path) || !l.options.Sensitive && l.Sensitive(path)
		},
		Discarded: func(path string, version git.Version) bool { return dropped(host.Join(work, path), version) },
	}
}

// holds is landing.holds for a work tree whose own commit has run, or been tried dry.
func (d *Desk) holds(sensitive bool, stored func(blob string) int64) (judge git.Holds, err error) {
	err = d.Tree.Pause(false, func(p *tree.Paused) error {
		set, err := d.scan(context.Background(), p)
		if err != nil {
			return err
		}
		// A copy, since the judge runs after the pause.
		p.View.Tables = p.View.Tables.With(&state.Batch{})
		l := &landing{Set: set, options: Options{Sensitive: sensitive}}
		err = l.choose(&change.Request{Sensitive: sensitive}, nil)
		judge = l.holds(host.Top, stored)
		return err
	})
	return judge, err
}

// importLFS adds the large files that the agent's pointers name, if they are what their names say.
func (r *repository) importLFS(v *view.View) error {
	return r.ownFiles(v, "lfs/objects", func(name string, place *view.Place) error {
		content, err := v.Open(place)
		if err != nil {
			return err
		}
		defer content.Close()
		sum, err := content.Sum()
		id, path := hex.EncodeToString([]byte(sum)), filepath.Join(r.owners.Common, name)
		if _, exists := os.Lstat(path); err != nil || exists == nil || name != "lfs/objects/"+id[:2]+"/"+id[2:4]+"/"+id {
			return err
		}
		_ = os.Remove(path + ".new")
		if err := exportFile(v, place, path+".new", 0o644); err != nil {
			return err
		}
		return os.Rename(path+".new", path)
	})
}
