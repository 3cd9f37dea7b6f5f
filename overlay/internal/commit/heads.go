package commit

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/agentfs-go/agentfs/overlay/internal/change"
	"github.com/agentfs-go/agentfs/overlay/internal/git"
	"github.com/agentfs-go/agentfs/overlay/internal/host"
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

// repo returns the repository that the workspace is, or is part of.
func (d *Desk) repo() (git.Repo, bool) { return git.Find(d.Host.Abs(host.Top)) }

func (d *Desk) noteHead(c tree.Caller, began int64) {
	// Never wait here: the holder may be waiting for a pause that this caller has.
	if !d.heads.mu.TryLock() {
		return
	}
	defer d.heads.mu.Unlock()
	if since := began - d.heads.checked; since >= 0 && since < headsEvery {
		return
	}
	d.heads.checked = began
	repo, found := d.repo()
	if !found {
		return
	}
	var note string
	d.Tree.Look(func(v *view.View) { note = v.Tables.Note(noteHeads) })
	entries, head := parseHeads(note), repo.Head()
	if len(entries) == 0 || entries[len(entries)-1].Head != head {
		// If this fails, the next change tries again.
		_ = d.Tree.SetNote(tree.Own(c), noteHeads, formatHeads(append(entries, headEntry{began, head})...))
	}
}

// judgeHistory adds the conflicts that come of the owner's HEAD having moved.
func (d *Desk) judgeHistory(set *change.Set) {
	entries := parseHeads(set.View.Tables.Note(noteHeads))
	changes := slices.DeleteFunc(listed(set.All), func(c *change.Change) bool { return c.Ignored || strings.HasPrefix(c.Path, ".git/") })
	repo, found := d.repo()
	if !found || len(entries) == 0 || len(changes) == 0 {
		return
	}
	at := func(when int64) git.Head {
		later := slices.IndexFunc(entries, func(entry headEntry) bool { return entry.since > when })
		if later < 0 {
			later = len(entries)
		}
		return entries[max(0, later-1)].Head
	}
	now, first := repo.Head(), int64(math.MaxInt64)
	for _, c := range changes {
		if c.Since() == 0 {
			continue
		}
		if first = min(first, c.Since()); at(c.Since()).Branch != now.Branch && c.Conflict == "" {
			c.Conflict = fmt.Sprintf("the owner has switched from %s to %s since it was changed", at(c.Since()).Name(), now.Name())
		}
	}
	old := at(first)
	if dir, err := set.View.Find(".git"); err == nil {
		if pin := pinOf(set.View, &dir); pin != nil {
			old = pin.Trees[""].Head
		}
	}
	if old.Commit == now.Commit || old.Commit == "" || now.Commit == "" {
		return
	}
	before, _ := repo.Git().Before(old.Commit, now.Commit) // the old commit may be gone
	for _, c := range changes {
		blob, moved := before[repo.Rel(d.Host.Abs(c.Path))]
		if moved && c.Conflict == "" && !c.IsDir() && reverts(set, c, blob) {
			c.Conflict = fmt.Sprintf("it would put the file back as it was at %.7s, before the owner's HEAD moved", old.Commit)
		}
	}
}

func reverts(set *change.Set, c *change.Change, blob string) bool {
	if c.Kind == change.Deleted || !c.Writes {
		return c.Kind == change.Deleted && blob == ""
	}
	content, err := set.View.Read(&c.Place, diffMax)
	if c.Stat.IsSymlink() {
		target, linkErr := set.View.Readlink(&c.Place)
		content, err = []byte(target), linkErr
	}
	return err == nil && c.Merged == nil && git.BlobID(content, len(blob)) == blob
}
