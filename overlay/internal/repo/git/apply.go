package git

import (
	"errors"
	"fmt"
	"strings"
	"time"
)

const (
	reflogMessage = "agentfs"
	// lockPatience is the longest of the doubling waits for a lock that another git holds.
	lockPatience = time.Second
)

// Apply carries the landing out through git's own commands. What cannot be done, it names in its notes.
func (l *Landing) Apply() (notes []string) {
	repo := At(l.Dir)
	defer repo.giveBack()
	owner, follows := repo.Git(), true
	l.createKept(owner)
	refs, _ := owner.Refs()
	busy, head := repo.busy(), repo.Head()
	for _, ref := range l.Refs {
		if refs[ref.Name] == ref.New {
			continue
		}
		// The owner may have checked it out since the plan was made, or since the commit that this undoes.
		var err error
		if ref.Name == head.Branch && !ref.Leads {
			err = errors.New("it is checked out")
		} else if why := busy[ref.Name]; why != "" {
			err = errors.New(why)
		} else if err = owner.swapRef(ref.Name, ref.Old, ref.New); err == nil {
			continue
		}
		follows = follows && !ref.Leads
		if ref.Aside != "" && owner.swapRef(ref.Aside, refs[ref.Aside], ref.New) == nil {
			notes = append(notes, fmt.Sprintf("the agent's %s arrives as %s after all: %v", shortName(ref.Name), shortName(ref.Aside), err))
		} else if refs[ref.Name] != ref.Old {
			notes = append(notes, shortName(ref.Name)+" stays where the owner has moved it")
		} else if ref.New == "" {
			notes = append(notes, fmt.Sprintf("%s stays: %v", shortName(ref.Name), err))
		} else {
			notes = append(notes, fmt.Sprintf("%s was not set to %s: %v", shortName(ref.Name), ref.New, err))
		}
	}
	if head = repo.Head(); !follows || !head.samePlace(l.OldHead) && !head.samePlace(l.NewHead) {
		return notes
	}
	var err error
	// Other overlays read in the reflog that this was no switch of the owner's.
	logged, message := owner.set("core.logAllRefUpdates", "true"), switchMessage(head, l.NewHead)
	switch {
	case head.samePlace(l.NewHead):
	case l.NewHead.Branch != "":
		_, err = logged.patiently("", "symbolic-ref", "-m", message, "HEAD", l.NewHead.Branch)
	default:
		_, err = logged.patiently("", "update-ref", "-m", message, "--no-deref", "HEAD", l.NewHead.Commit)
	}
	if err == nil {
		err = l.applyIndex(repo)
	}
	if err != nil {
		notes = append(notes, fmt.Sprintf("HEAD and the index did not follow (%v); `git reset` mends the index", err))
	}
	return notes
}

func (g Git) swapRef(name, old, now string) error {
	command := fmt.Sprintf("update %s\x00%s\x00%s\x00", name, now, old)
	switch {
	case old == "":
		command = fmt.Sprintf("create %s\x00%s\x00", name, now)
	case now == "":
		command = fmt.Sprintf("delete %s\x00%s\x00", name, old)
	}
	_, err := g.patiently(command, "update-ref", "-m", reflogMessage, "--no-deref", "-z", "--stdin")
	return err
}

// patiently waits a little for a lock that another git holds.
func (g Git) patiently(input string, args ...string) (string, error) {
	for wait := 10 * time.Millisecond; ; wait *= 2 {
		out, err := g.feed(input, args...)
		if err == nil || wait > lockPatience || !strings.Contains(err.Error(), ".lock") {
			return out, err
		}
		time.Sleep(wait)
	}
}

// applyIndex hands git entries, not the agent's file: that could also hold flags and caches that hide changes.
func (l *Landing) applyIndex(repo Repo) error {
	if len(l.Index) == 0 {
		return nil
	}
	owner := repo.Git()
	entries, err := owner.entries()
	if err != nil {
		return err
	}
	var removals, additions strings.Builder
	landed := map[string]bool{}
	for _, change := range l.Index {
		now := entries[change.Path]
		if landed[change.Path] = now == change.Old || now == change.New; now != change.Old {
			continue
		}
		if words := strings.Fields(change.Old); len(words) > 1 {
			fmt.Fprintf(&removals, "0 %s\t%s\x00", strings.Repeat("0", len(words[1])), change.Path)
		}
		for _, line := range fields(change.New, "\n") {
			fmt.Fprintf(&additions, "%s\t%s\x00", line, change.Path)
		}
	}
	if _, err := owner.patiently(removals.String()+additions.String(), "update-index", "-z", "--index-info"); err != nil {
		return err
	}
	return l.markSkipped(repo, landed)
}
