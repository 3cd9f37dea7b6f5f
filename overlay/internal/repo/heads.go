package repo

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/agentfs-go/agentfs/overlay/internal/change"
	"github.com/agentfs-go/agentfs/overlay/internal/host"
	"github.com/agentfs-go/agentfs/overlay/internal/merge"
	"github.com/agentfs-go/agentfs/overlay/internal/repo/git"
	"github.com/agentfs-go/agentfs/overlay/internal/tree"
	"github.com/agentfs-go/agentfs/overlay/internal/view"
)

const (
	// headsEvery is how often HEAD is read while the agent writes.
	headsEvery = int64(10 * time.Millisecond)
	headsKept  = 100
)

// headLog notes where the owner's HEAD is as the agent works, so that each
// change can be traced to the branch that it was begun on.
type headLog struct {
	mu      sync.Mutex
	checked int64
}

// A headEntry is a line of the note: time, branch, commit.
type headEntry struct {
	since int64
	git.Head
}

func parseHeads(note string) (entries []headEntry) {
	for line := range strings.Lines(note) {
		if words := strings.Split(strings.TrimSuffix(line, "\n"), " "); len(words) == 3 {
			since, _ := strconv.ParseInt(words[0], 10, 64)
			entries = append(entries, headEntry{since, git.Head{Branch: words[1], Commit: words[2]}})
		}
	}
	return entries
}

func formatHeads(entries ...headEntry) string {
	var note strings.Builder
	for _, entry := range entries[max(0, len(entries)-headsKept):] {
		fmt.Fprintf(&note, "%d %s %s\n", entry.since, entry.Branch, entry.Commit)
	}
	return note.String()
}

// owners returns the repository that the workspace is, or is part of.
func (k *Keeper) owners() (git.Repo, bool) { return git.Find(k.Host.Abs(host.Top)) }

func (k *Keeper) noteHead(c tree.Caller, began int64) {
	// Never wait here: the holder may be waiting for a pause that this caller has.
	if !k.heads.mu.TryLock() {
		return
	}
	defer k.heads.mu.Unlock()
	if since := began - k.heads.checked; since >= 0 && since < headsEvery {
		return
	}
	k.heads.checked = began
	repo, found := k.owners()
	if !found {
		return
	}
	note, isFrozen := "", false
	k.Tree.Look(func(v *view.View) { note, isFrozen = v.Tables.Note(noteHeads), v.Frozen() != nil })
	if isFrozen {
		return
	}
	entries, head := parseHeads(note), repo.Head()
	if len(entries) == 0 || entries[len(entries)-1].Head != head {
		// If this fails, the next change tries again.
		_ = k.Tree.SetNote(tree.Own(c), noteHeads, formatHeads(append(entries, headEntry{began, head})...))
	}
}

// gitLiesElsewhere reports whether the workspace is a linked worktree or a submodule, whose pin lies in another root.
func gitLiesElsewhere(root host.Layer) bool {
	pointer, _ := root.Stat(".git")
	return pointer.IsRegular() || pointer.IsSymlink()
}

// NoteLinked stands in for a pin that lies in another root. Every run begins with a call.
func (k *Keeper) NoteLinked(p *tree.Paused) error {
	repo, found := k.owners()
	if !found || !gitLiesElsewhere(k.Host) || p.View.Tables.Note(noteLinked) != "" {
		return nil
	}
	return k.Tree.SetNote(p.Caller(), noteLinked, repo.Head().Commit)
}

// heads is where the owner's HEAD has been, oldest first. It is never empty.
type heads []headEntry

func (h heads) at(when int64) git.Head {
	later := slices.IndexFunc(h, func(entry headEntry) bool { return entry.since > when })
	if later < 0 {
		later = len(h)
	}
	return h[max(0, later-1)].Head
}

// began returns where HEAD was at the first of some changes.
func (h heads) began(changes []*change.Change) git.Head {
	first := int64(math.MaxInt64)
	for _, c := range changes {
		if c.Since() != 0 {
			first = min(first, c.Since())
		}
	}
	return h.at(first)
}

// Suspect adds the conflicts that come of the owner's HEAD having moved.
func (k *Keeper) Suspect(set *change.Set) {
	log := heads(parseHeads(set.Overlay.Tables.Note(noteHeads)))
	changes := slices.DeleteFunc(set.Listed(set.Diff.Changes), func(c *change.Change) bool { return c.Ignored || strings.HasPrefix(c.Path, ".git/") })
	repo, found := k.owners()
	if !found || len(log) == 0 || len(changes) == 0 {
		return
	}
	now, olds := repo.Head(), []string{log.began(changes).Commit, set.Overlay.Tables.Note(noteLinked)}
	// An agent that aborts the rebase of a sync puts its files back as they were then.
	olds = append(olds, set.Overlay.Tables.Note(noteRebased))
	if dir, err := set.Overlay.Find(".git"); err == nil {
		if pin := pinOf(set.Overlay, &dir); pin != nil {
			olds = append(olds, pin.Trees[""].Head.Commit)
		}
	}
	slices.Sort(olds)
	for _, old := range slices.Compact(olds) {
		k.judgeReverts(changes, repo, old, now.Commit)
	}
	k.judgeAborted(set, changes, repo)
	judgeSwitches(changes, log, repo, now)
	for _, nested := range set.Repos {
		if nested.Place.Path == ".git" || nested.Place.Path == host.Top || nested.Moved {
			continue
		}
		if r := k.open(set.Overlay, &nested.Place, nil); r != nil {
			r.owners.Work = k.Host.Abs(r.work)
			inside := slices.DeleteFunc(slices.Clone(changes), func(c *change.Change) bool { return !host.Within(c.Path, r.work) })
			k.judgeReverts(inside, r.owners, r.pin.Trees[""].Head.Commit, r.owners.Head().Commit)
		}
	}
}

// judgeSwitches marks the changes that were begun on another branch, unless landings led from there.
func judgeSwitches(changes []*change.Change, log heads, repo git.Repo, now git.Head) {
	switched := map[string]bool{now.Branch: false}
	for _, c := range changes {
		if c.Since() == 0 || c.Suspicion.Exists() {
			continue
		}
		then := log.at(c.Since())
		if then.Commit == "" {
			continue // no branch yet, as while `git clone` runs
		}
		if _, known := switched[then.Branch]; !known {
			switched[then.Branch] = !repo.Landed(then, now)
		}
		if switched[then.Branch] {
			c.Suspicion = merge.Switched.With(then.Name(), now.Name())
		}
	}
}

func (k *Keeper) judgeReverts(changes []*change.Change, repo git.Repo, old, now string) {
	if old == now || old == "" || now == "" || repo.TookBack(old) {
		return
	}
	differences, _ := repo.Git().Differences(old, now) // the old commit may be gone
	for _, c := range changes {
		versions, moved := differences[repo.Rel(k.Host.Abs(c.Path))]
		if moved && !c.Suspicion.Exists() && !c.IsDir() && reverts(c, versions[0], versions[1]) {
			c.Suspicion = merge.PutsBack.With(old)
		}
	}
}

// reverts reports whether a change takes a path from what it is in one commit back to what it was in an older.
func reverts(c *change.Change, old, now git.Version) bool {
	switch {
	case c.Kind == merge.Deleted || old.Blob == "":
		return c.Kind == merge.Deleted && old.Blob == ""
	case old.Blob == now.Blob || c.Kind == merge.Modified && !c.Writes():
		mode := c.Result().Mode
		flipsBack := (mode^c.Now.Mode)&0o100 != 0 && (mode&0o100 != 0) == old.Executable()
		return old.Executable() != now.Executable() && flipsBack
	case c.Ours.Content == nil:
		return false
	case c.Stat.IsSymlink():
		return old.Holds([]byte(change.ContentOf(c.Ours).Target))
	}
	content, err := change.ContentOf(c.Ours).Bytes(view.SumMax)
	return err == nil && old.Holds(content)
}
