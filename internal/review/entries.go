package review

import (
	"fmt"
	"slices"
	"strings"

	"github.com/agentfs-go/agentfs/ctl"
	"github.com/agentfs-go/agentfs/internal/display"
)

// verdict is the owner's decision. What is undecided or rejected stays in the overlay.
type verdict int

const (
	undecided verdict = iota
	accepted
	rejected
	discarded
	mixed // of a file whose hunks have different verdicts
)

type entryKind int

const (
	fileEntry   entryKind = iota // one change
	folderEntry                  // all that is in one ignored folder
	gitEntry                     // the agent's work in git
)

// entry is a row of the list.
type entry struct {
	kind    entryKind
	name    string // the path; for git, a title
	changes []ctl.Change
	git     []string // lines that describe the work in git

	whole verdict
	hunks []verdict // once the diff has come; they outrank whole

	asked      bool // for the diff
	askedAhead bool // for it along with others, which may not bring it
	patch      *patch
	stale      bool // the file is no longer the change that the status named
	err        error
}

// entriesOf lists the agent's work in git, then the files, then what is ignored.
func entriesOf(status *ctl.Status) []*entry {
	var entries, ignored []*entry
	git := &entry{kind: gitEntry}
	commits, carried := 0, 0
	for _, repository := range status.Git {
		hasWork := len(repository.Commits)+len(repository.Refs)+len(repository.Carried) > 0 || repository.Staged
		if hasWork || repository.Worktree || repository.Fault != "" {
			git.git = slices.Concat(git.git, []string{display.GitTitle(repository)}, display.GitLines(repository), []string{""})
			commits, carried = commits+len(repository.Commits), carried+len(repository.Carried)
		}
	}
	if git.git != nil {
		git.name = "git: " + display.Count(commits, "commit")
		if carried > 0 {
			git.name += ", " + display.Count(carried, "more path")
		}
		entries = append(entries, git)
	}
	folders := map[string]*entry{}
	for _, change := range status.Changes {
		e := &entry{name: change.Raw(), changes: []ctl.Change{change}}
		switch under := change.IgnoredUnder; {
		case display.ClassOf(change) != display.Ignored:
			entries = append(entries, e)
		case under == "":
			ignored = append(ignored, e)
		case folders[under] == nil:
			e.kind, e.name, folders[under] = folderEntry, under, e
			ignored = append(ignored, e)
		default:
			folders[under].changes = append(folders[under].changes, change)
		}
	}
	return append(entries, ignored...)
}

// identity is the same for two entries only if they show the same thing.
func (e *entry) identity() string {
	var id strings.Builder
	fmt.Fprintln(&id, e.kind, e.name, e.git)
	for _, change := range e.changes {
		fmt.Fprintln(&id, change.Raw(), change.Stamp, change.Sensitive, change.Ignored, change.Blocked)
	}
	return id.String()
}

func (e *entry) class() display.Class {
	if e.kind == gitEntry {
		return display.Lands
	}
	return display.ClassOf(e.changes[0])
}

func (e *entry) verdict() verdict {
	if len(e.hunks) == 0 {
		return e.whole
	}
	if slices.Min(e.hunks) != slices.Max(e.hunks) {
		return mixed
	}
	return e.hunks[0]
}

func (e *entry) decide(v verdict) {
	e.whole = v
	for i := range e.hunks {
		e.hunks[i] = v
	}
}

// take gives the entry its diff, whose hunks get the verdict that the whole has.
func (e *entry) take(p *patch) {
	e.asked, e.patch, e.hunks = true, p, make([]verdict, p.hunkCount())
	e.decide(e.whole)
}

// isTextEdit reports whether the change has been seen to be hunks and nothing else. Such a file
// can move with its folder while its edits stay behind.
func (e *entry) isTextEdit() bool {
	return e.patch != nil && len(e.patch.hunks) > 0 && len(e.patch.notes) == 0 && e.class() == display.Lands &&
		e.changes[0].Kind == ctl.Modified && e.changes[0].Type == "file"
}

// hunksWith returns the places of the hunks that have a verdict.
func (e *entry) hunksWith(v verdict) (places []int) {
	for i, given := range e.hunks {
		if given == v {
			places = append(places, i)
		}
	}
	return places
}

// objection says why an entry cannot be given a verdict, or is empty.
func (e *entry) objection(v verdict) string {
	switch {
	case v == undecided || v == rejected:
	case e.stale:
		return "This has changed since the review began. R reloads."
	case v == accepted && e.class() == display.Blocked:
		return "Policy keeps this from landing."
	case v == discarded && e.kind == gitEntry:
		return "Only `agentfs discard` drops the agent's work in git."
	}
	return ""
}
