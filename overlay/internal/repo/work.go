package repo

import (
	"cmp"
	"errors"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/agentfs-go/agentfs/overlay/internal/change"
	"github.com/agentfs-go/agentfs/overlay/internal/host"
	"github.com/agentfs-go/agentfs/overlay/internal/repo/git"
)

// A line is the agent's history in the workspace's own repository.
type line struct {
	// head is the agent's commit, and from the owner's HEAD that it set out from. They are the same until it commits.
	head string
	from git.Head
	// known is the history that the agent began with.
	known []string
	// fetched is the history that a remote has.
	fetched []string
}

// work is the agent's side of a branch, with paths as git names them.
type work struct {
	// start is the commit that the changes are laid on. parent is that too, unless the agent's own commits are kept.
	start, parent string
	// files are what the agent makes of those of start, and differ from them only where changed says so.
	files   git.Files
	changed map[string]bool
	// uncommitted is set if they are not the files of parent.
	uncommitted bool
	// elsewhere is set if the agent has gone to other history, as by a switch or a pull.
	elsewhere bool
	// chosen has both ends of each change.
	chosen map[string]bool
	// leavesOut reports whether this commit has no say about a path, as when that is held back.
	leavesOut func(name string) bool
}

// began returns where the owner's HEAD was at the first of the chosen changes. That is now, if it is not known.
func (b *Branch) began(now git.Head) git.Head {
	log := heads(parseHeads(b.Overlay.Tables.Note(noteHeads)))
	if len(log) == 0 || now.Commit == "" || b.Overlay.Frozen() != nil {
		return now
	}
	began := log.began(b.Chosen)
	// The owner may have pruned that commit.
	if began.Commit == "" || b.builder.MergeBase(began.Commit, began.Commit) == "" {
		return now
	}
	return began
}

// chooseStart returns the commit at which the agent began. It moves on to the owner's later one only on the same
// branch: if that was rewritten, or if it changes the agent's files too and the two merge.
func (b *Branch) chooseStart(began, now git.Head, overtaken map[string][2]git.Version) string {
	descends := b.builder.Has(now.Commit, began.Commit)
	if began.Branch != now.Branch || began.Branch == "" && !descends {
		return began.Commit
	}
	start := now.Commit
	if descends {
		start = began.Commit
	}
	for _, c := range b.Chosen {
		if _, moved := overtaken[b.prefix+cmp.Or(c.Source, c.Path)]; !moved {
			continue
		}
		if c.Conflict.Exists() && !c.Merges() {
			b.note("the branch starts at %.7s, since the owner's later commits conflict with the change to %q",
				began.Commit, c.Path)
			return began.Commit
		}
		start = now.Commit
	}
	return start
}

// A layer lays the agent's changes on the files of a commit.
type layer struct {
	*Branch
	*work
	// onto are the files of the start, from those of the commit that the bases go with, and head the agent's.
	onto, from, head git.Files
	// committed are the paths in the agent's commits, and overtaken those in the owner's since the agent began.
	committed map[string]bool
	overtaken map[string][2]git.Version
	// takenIn are the paths that the owner has committed to since the agent's git was pinned.
	takenIn map[string][2]git.Version
	landed  landedFiles
}

// layWork works out the agent's side of the branch.
func (b *Branch) layWork(agent line, scratch string) (*work, error) {
	l := &layer{Branch: b, work: &work{changed: map[string]bool{}}, landed: landedIn(b.Overlay)}
	if err := l.place(agent); err != nil {
		return nil, err
	}
	changes, err := byFile(b.Set, b.Chosen)
	if err != nil {
		return nil, err
	}
	changes = slices.DeleteFunc(changes, func(f fileChange) bool { return !b.belongs(f) })
	parent := l.onto
	if l.parent != l.start {
		parent = l.head
	}
	l.files = maps.Clone(parent)
	chosen, held := map[string]bool{}, b.heldPaths()
	for _, f := range changes {
		chosen[b.prefix+f.source], chosen[b.prefix+f.path] = true, true
	}
	l.chosen = chosen
	unasked := func(name string) bool {
		path, inside := strings.CutPrefix(name, b.prefix)
		return !inside || !b.Whole || held.Cover(path) || b.nestedRepo(path) != ""
	}
	l.leavesOut = func(name string) bool {
		return !chosen[name] && (unasked(name) || l.landed[strings.TrimPrefix(name, b.prefix)] != "")
	}
	for name := range l.committed {
		if !chosen[name] && !unasked(name) {
			l.layUnlisted(name)
		}
	}
	if err := l.lay(changes, scratch); err != nil {
		return nil, err
	}
	for _, files := range []git.Files{l.onto, l.files} {
		for name := range files {
			if l.files[name] != l.onto[name] {
				l.changed[name] = true
			}
		}
	}
	l.uncommitted = !maps.Equal(l.files, parent)
	return l.work, b.checkShape(l.files)
}

// place finds the start and the parent, and reads the commits in question.
func (l *layer) place(agent line) error {
	g, began := l.builder, l.began(agent.from)
	l.overtaken, _ = g.Differences(began.Commit, agent.from.Commit) // if that fails, so does Files
	l.start = agent.from.Commit
	hasCommits := agent.head != agent.from.Commit && agent.head != ""
	if hasCommits {
		fork, err := g.Fork(git.Range{Tips: []string{agent.head}, Not: agent.known})
		touched, touchedErr := g.Touched(agent.from.Commit, agent.head)
		if err = errors.Join(err, touchedErr); err != nil {
			return err
		}
		l.committed = change.PathSet(touched)
		delete(l.committed, "")
		l.takenIn, _ = g.Differences(agent.from.Commit, l.owners.Head().Commit) // as above
		l.elsewhere = !g.Has(l.start, fork)
		if l.elsewhere {
			l.start = fork
		}
	}
	l.parent = agent.head
	if !hasCommits || l.Squash {
		if !l.elsewhere {
			l.start = l.chooseStart(began, agent.from, l.overtaken)
		}
		l.parent = l.start
	} else if began.Branch != agent.from.Branch && !g.Has(began.Commit, agent.from.Commit) && !l.elsewhere {
		l.note("the agent committed after the owner had switched to %s, so that is in the branch; --squash leaves it out",
			agent.from.Name())
	}
	var errs [3]error
	l.onto, errs[0] = g.Files(l.start)
	l.from, errs[1] = g.Files(agent.from.Commit)
	l.head, errs[2] = g.Files(agent.head)
	return errors.Join(errs[:]...)
}

// layUnlisted deals with a path that is in the agent's commits and is no change: the agent has put it back since, or it
// has landed, or the owner has merged it, or it is the owner's.
func (l *layer) layUnlisted(name string) {
	path := strings.TrimPrefix(name, l.prefix)
	version, now := l.head[name], fileAt(l.Overlay, path)
	_, takenIn := l.takenIn[name]
	switch keepsCommits := l.parent != l.start; {
	case l.landed[path] != "" || version.IsSubmodule() && l.from[name].IsSubmodule():
		l.files.Set(name, version)
		if committedOwnersEdit := now.is(version) && !l.landed.has(path, now); committedOwnersEdit && !keepsCommits {
			l.Carried = append(l.Carried, Carried{path, ownersEdit.whose, ownersEdit.why})
		}
	case keepsCommits && (now.is(version) || version.IsSubmodule() || change.Protects(l.Overlay, path)):
	case takenIn:
	case keepsCommits || l.elsewhere:
		l.files.Set(name, l.from[name])
	}
}

// lay merges each change into the start's version, so that what the owner has not committed there stays out.
func (l *layer) lay(changes []fileChange, scratch string) error {
	ours, err := l.store(scratch+"/ours", changes, func(f fileChange) file { return f.ours })
	if err != nil {
		return err
	}
	bases, err := l.store(scratch+"/bases", changes, func(f fileChange) file {
		if f.ours.content == nil || l.takesWhole(f) {
			return file{}
		}
		return f.base
	})
	if err != nil {
		return err
	}
	for _, f := range changes {
		delete(l.files, l.prefix+f.source)
	}
	for _, f := range changes {
		source, name := l.prefix+f.source, l.prefix+f.path
		version, theirs, clean := ours[name], l.onto[source], true
		switch {
		case f.own == nil && l.parent != l.start && l.committed[name]:
			version = l.head[name]
		case f.own == nil:
			version = theirs
		case !version.Exists():
			continue
		case l.takesWhole(f):
		case bases[name].Exists() && !theirs.Exists():
			clean = false
		default:
			version, clean, err = l.builder.Merge(name, bases[name], version, theirs, git.Neither)
		}
		if err != nil {
			return err
		}
		l.files.Set(name, version)
		if !clean {
			l.noteClash(f)
		}
	}
	return nil
}

// takesWhole reports whether the agent's file goes on the branch just as it is.
func (l *layer) takesWhole(f fileChange) bool {
	source := l.prefix + f.source
	_, overtaken := l.overtaken[source]
	inOwnCommits := l.parent != l.start && (l.committed[source] || l.committed[l.prefix+f.path])
	fromOtherHistory := l.elsewhere && l.onto[source] != l.from[source]
	return inOwnCommits && !overtaken || fromOtherHistory || l.landed.has(f.source, f.base)
}

func (l *layer) noteClash(f fileChange) {
	_, overtaken := l.overtaken[l.prefix+f.source]
	if overtaken && l.onto[l.prefix+f.source] == l.from[l.prefix+f.source] {
		l.note("on the branch, the agent's %q replaces what the owner has committed there", f.path)
	} else if f.base.content != nil {
		l.Carried = append(l.Carried, Carried{f.path, underTheAgents.whose, underTheAgents.why})
	}
}

// store hands git one side of each change, in a scratch work tree.
func (l *layer) store(dir string, changes []fileChange, side func(fileChange) file) (git.Files, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	work, err := os.OpenRoot(dir)
	if err != nil {
		return nil, err
	}
	defer work.Close()
	var names []string
	for _, f := range changes {
		if f.own == nil || !side(f).storable() {
			continue
		}
		if err := side(f).exportTo(work, l.prefix+f.path); err != nil {
			return nil, err
		}
		names = append(names, l.prefix+f.path)
	}
	return l.builder.Store(dir, names, l.files)
}

// exportTo copies the file to a scratch work tree, in place of whatever is at that path.
func (f file) exportTo(root *os.Root, path string) error {
	if err := errors.Join(root.RemoveAll(path), root.MkdirAll(host.Parent(path), 0o700)); err != nil {
		return err
	}
	if f.isLink() {
		return root.Symlink(f.content.Target, path)
	}
	copied, err := root.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, os.FileMode(f.mode&0o100|0o600))
	if err != nil {
		return err
	}
	return errors.Join(f.content.CopyTo(host.File(copied.Fd())), copied.Close())
}
