// Package checklist turns a review into the rows that the owner decides on, and those into a plan: a commit of
// exactly what was accepted, and then a discard. The terminal's screen and the page share it.
package checklist

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"

	"github.com/agentfs-go/agentfs/ctl"
	"github.com/agentfs-go/agentfs/internal/display"
	"github.com/agentfs-go/agentfs/internal/review"
)

// Verdict is the owner's decision. What is undecided or rejected stays in the overlay.
type Verdict string

// The verdicts. Mixed is that of a file whose hunks have different ones.
const (
	Undecided Verdict = review.Undecided
	Accepted  Verdict = review.Accepted
	Rejected  Verdict = review.Rejected
	Discarded Verdict = review.Discarded
	Mixed     Verdict = "mixed"
)

// Kind says what a row stands for.
type Kind string

// The kinds of row.
const (
	File   Kind = "file"   // one change
	Folder Kind = "folder" // ignored changes in one folder
	Git    Kind = "git"    // the agent's work in git
	// Reverted is a file that differs from an earlier round, and is no change now. There is nothing to decide.
	Reverted Kind = "reverted"
)

// Entry is a row of the list.
type Entry struct {
	Kind    Kind
	Name    string // the path; for git, a title
	Changes []ctl.Change
	Git     []string // lines that describe the work in git

	Whole Verdict
	Hunks []Verdict // they outrank Whole
	Patch *Patch    // nil until it is fetched
}

// List is a root's review at one moment.
type List struct {
	*ctl.Review
	Root    string
	Entries []*Entry
	// Forgetful is set for a daemon of an earlier release, which keeps no verdicts.
	Forgetful bool
}

// Load returns the rows, with the verdicts that still hold.
func Load(ctx context.Context, client *ctl.Client, root string) (*List, error) {
	found, err := client.Review(ctx, root)
	refusal, _ := errors.AsType[*ctl.Error](err)
	forgetful := refusal != nil && refusal.Code == ctl.CodeNotFound
	if forgetful {
		found = new(ctl.Review)
		found.Status, err = client.Status(ctx, ctl.StatusRequest{Root: root})
	}
	if err != nil {
		return nil, err
	}
	list := New(root, found)
	list.Forgetful = forgetful
	return list, nil
}

// New is Load for a review that has been fetched.
func New(root string, found *ctl.Review) *List {
	type subject struct{ name, stamp string }
	verdicts := map[subject]ctl.Verdict{}
	for _, v := range found.Verdicts {
		verdicts[subject{v.Raw(), v.Stamp}] = v
	}
	list := &List{Review: found, Root: root, Entries: entriesOf(found.Status)}
	for _, e := range list.Entries {
		v := verdicts[subject{e.subject(), e.Stamp()}]
		e.Whole = Verdict(v.Verdict)
		for _, given := range v.Hunks {
			e.Hunks = append(e.Hunks, Verdict(given))
		}
	}
	return list
}

// entriesOf lists the agent's work in git, then the files, then what is ignored.
func entriesOf(status *ctl.Status) []*Entry {
	var entries []*Entry
	git := &Entry{Kind: Git}
	commits, carried := 0, 0
	for _, repository := range status.Git {
		hasWork := len(repository.Commits)+len(repository.Refs)+len(repository.Carried) > 0 || repository.Staged
		if hasWork || repository.Worktree || repository.Fault != "" {
			git.Git = slices.Concat(git.Git, []string{display.GitTitle(repository)}, display.GitLines(repository), []string{""})
			commits, carried = commits+len(repository.Commits), carried+len(repository.Carried)
		}
	}
	if git.Git != nil {
		git.Name = "git: " + display.Count(commits, "commit")
		if carried > 0 {
			git.Name += ", " + display.Count(carried, "more path")
		}
		entries = append(entries, git)
	}
	var ignored []ctl.Change
	for _, change := range status.Changes {
		if display.ClassOf(change) == display.Ignored {
			ignored = append(ignored, change)
		} else {
			entries = append(entries, &Entry{Kind: File, Name: change.Raw(), Changes: []ctl.Change{change}})
		}
	}
	folders := map[string]*Entry{}
	for i, under := range display.IgnoredGroups(ignored) {
		switch {
		case under == "":
			entries = append(entries, &Entry{Kind: File, Name: ignored[i].Raw(), Changes: ignored[i : i+1]})
		case folders[under] == nil:
			folders[under] = &Entry{Kind: Folder, Name: under, Changes: []ctl.Change{ignored[i]}}
			entries = append(entries, folders[under])
		default:
			folders[under].Changes = append(folders[under].Changes, ignored[i])
		}
	}
	return entries
}

// Stamp is the same for two entries of one name only if they show the same thing.
func (e *Entry) Stamp() string {
	if e.Kind == File {
		return e.Changes[0].Stamp
	}
	hash := sha256.New()
	fmt.Fprintln(hash, e.Git)
	for _, change := range e.Changes {
		fmt.Fprintln(hash, change.Raw(), change.Stamp, change.Sensitive, change.Blocked)
	}
	return fmt.Sprintf("%.12x", hash.Sum(nil))
}

// subject is the name under which the entry's verdict is kept.
func (e *Entry) subject() string {
	if e.Kind == Git {
		return "git"
	}
	return e.Name
}

// Stored returns the entry's verdict as the daemon keeps it.
func (e *Entry) Stored() ctl.Verdict {
	stored := ctl.Verdict{Name: ctl.NameOf(e.subject()), Stamp: e.Stamp(), Group: e.Kind != File}
	if v := e.Verdict(); v != Mixed {
		stored.Verdict = string(v)
		return stored
	}
	for _, v := range e.Hunks {
		stored.Hunks = append(stored.Hunks, string(v))
	}
	return stored
}

// Class says what a plain commit would do with the entry.
func (e *Entry) Class() display.Class {
	if e.Kind == Git {
		return display.Lands
	}
	return display.ClassOf(e.Changes[0])
}

// Verdict returns that of the whole entry.
func (e *Entry) Verdict() Verdict {
	if len(e.Hunks) == 0 {
		return e.Whole
	}
	if slices.Min(e.Hunks) != slices.Max(e.Hunks) {
		return Mixed
	}
	return e.Hunks[0]
}

// Decide gives the whole entry a verdict.
func (e *Entry) Decide(v Verdict) {
	e.Whole = v
	for i := range e.Hunks {
		e.Hunks[i] = v
	}
}

// Take gives the entry its diff. Its hunks get the verdict of the whole, unless they have their own.
func (e *Entry) Take(p *Patch) {
	e.Patch = p
	if v := e.Verdict(); v != Mixed {
		e.Hunks = make([]Verdict, p.hunkCount())
		e.Decide(v)
	}
}

// isTextEdit reports whether the change has been seen to be hunks and nothing else. Such a file
// can move with its folder while its edits stay behind.
func (e *Entry) isTextEdit() bool {
	return e.Patch != nil && len(e.Patch.Hunks) > 0 && len(e.Patch.Notes) == 0 && e.Class() == display.Lands &&
		e.Changes[0].Kind == ctl.Modified && e.Changes[0].Type == "file"
}

// HunksWith returns the places of the hunks that have a verdict.
func (e *Entry) HunksWith(v Verdict) (places []int) {
	for i, given := range e.Hunks {
		if given == v {
			places = append(places, i)
		}
	}
	return places
}

// has reports whether the entry, or a part of it, has a verdict.
func (e *Entry) has(v Verdict) bool { return e.Verdict() == v || len(e.HunksWith(v)) > 0 }

// Objection says why an entry cannot be given a verdict, or is empty.
func (e *Entry) Objection(v Verdict) string {
	switch {
	case e.Kind == Reverted:
		return "This is no longer a change, so there is nothing to decide."
	case v == Accepted && e.Class() == display.Blocked:
		return "This cannot land: " + e.Changes[0].Blocked + "."
	case v == Discarded && e.Kind == Git:
		return "Only `agentfs discard` drops the agent's work in git."
	}
	return ""
}

// Since returns those of the entries that differ from a checkpoint, by the files of the diff against it. A file that
// is no change any more gets an entry of its own.
func Since(entries []*Entry, diff *ctl.Diff) (since []*Entry) {
	differs := map[string]bool{}
	for _, file := range diff.Files {
		differs[file.Raw()] = true
	}
	for _, note := range diff.Omitted {
		differs[note.Raw()] = true
	}
	listed := map[string]bool{}
	for _, e := range entries {
		concerns := differs[e.Name+"/"]
		for _, change := range e.Changes {
			concerns = concerns || differs[change.Raw()] || differs[change.IgnoredUnder+"/"]
			listed[change.Raw()], listed[change.RawFrom()] = true, true
		}
		// A diff cannot say whether the commits or a folder have changed, so those stay until they are decided on.
		unknown := e.Kind == Git || e.Kind == File && e.Changes[0].Type == "dir"
		if concerns || unknown && e.Verdict() == Undecided {
			since = append(since, e)
		}
	}
	for _, file := range diff.Files {
		if !listed[file.Raw()] {
			change := ctl.Change{Name: file.Name, Kind: ctl.Modified, Type: "file"}
			since = append(since, &Entry{Kind: Reverted, Name: file.Raw(), Changes: []ctl.Change{change}})
		}
	}
	return since
}
