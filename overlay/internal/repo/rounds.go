package repo

import (
	"encoding/gob"
	"maps"
	"slices"
	"strings"

	"github.com/agentfs-go/agentfs/overlay/internal/host"
	"github.com/agentfs-go/agentfs/overlay/internal/merge"
	"github.com/agentfs-go/agentfs/overlay/internal/repo/git"
	"github.com/agentfs-go/agentfs/overlay/internal/rewrite"
	"github.com/agentfs-go/agentfs/overlay/internal/state"
)

// A round is one commit to a branch. The next round is a merge: from what the last one sent to the agent's work as it
// is now, into the branch as it is now. So what the owner has put on the branch stays.

// roundsKept is as many as can be undone.
const roundsKept = 20

// roundsOf returns the commits that the overlay has put a branch at, oldest first. A fork has put it at none.
func (k *Keeper) roundsOf(tables *state.Tables, ref string) []string {
	words := strings.Fields(tables.Note(noteRounds + ref))
	if len(words) == 0 || words[0] != k.Name {
		return nil
	}
	return words[1:]
}

// lastRound returns the last round that a branch has, if only in rewritten form, or the empty string.
// Later ones have been undone.
func (k *Keeper) lastRound(tables *state.Tables, owners git.Repo, branch git.Branch) string {
	rounds, earlier := k.roundsOf(tables, branch.Ref), owners.Rewritten(branch)
	for _, commit := range slices.Backward(rounds) {
		if slices.Contains(earlier, commit) || owners.Git().Has(branch.Tip, commit) {
			return commit
		}
	}
	return ""
}

// sentIn returns the agent's side of a round, at the paths that it had changed. A deleted file has the zero version.
// After a full discard there are none, so the branch keeps its work and gains the new.
func sentIn(tables *state.Tables, round string) git.Files {
	sent := git.Files{}
	_ = gob.NewDecoder(strings.NewReader(tables.Note(noteSent + round))).Decode(&sent) // there may be no note
	return sent
}

func (k *Keeper) noteRound(e *rewrite.Editor, ref, commit string, sent git.Files) {
	rounds := append(k.roundsOf(e.Tables, ref), commit)
	for ; len(rounds) > roundsKept; rounds = rounds[1:] {
		e.PutNote(noteSent+rounds[0], "")
	}
	var note strings.Builder
	_ = gob.NewEncoder(&note).Encode(sent) // it holds only strings
	e.PutNote(noteSent+commit, note.String())
	e.PutNote(noteRounds+ref, k.Name+" "+strings.Join(rounds, " "))
}

func hasRounds(tables *state.Tables) bool {
	for name := range tables.Notes() {
		if strings.HasPrefix(name, noteSent) {
			return true
		}
	}
	return false
}

// OutlastsDiscard reports whether a note is about the owner's repository, and not about the agent's work.
func OutlastsDiscard(note string) bool { return strings.HasPrefix(note, noteRounds) }

// KeepRounds carries what has been sent to branches across a restore, which does not take that back.
func KeepRounds(e *rewrite.Editor, present *state.Tables) {
	for name, text := range present.Notes() {
		if strings.HasPrefix(name, noteRounds) || strings.HasPrefix(name, noteSent) {
			e.PutNote(name, text)
		}
	}
}

// join returns the files of the branch once it has the agent's work, and brings the record of what was sent up to date.
func (b *Branch) join(w *work, sent git.Files) (git.Files, error) {
	joined, err := b.builder.Files(b.target.Tip)
	if err != nil {
		return nil, err
	}
	shared, err := b.builder.Files(b.builder.MergeBase(b.target.Tip, w.parent))
	if err != nil {
		return nil, err
	}
	all := maps.Clone(w.files)
	maps.Copy(all, shared)
	maps.Copy(all, sent)
	prefer := map[merge.Side]git.Side{merge.Overlay: git.Ours, merge.Workspace: git.Theirs}[b.Prefer]
	refusal := &merge.Refusal{}
	for _, name := range slices.Sorted(maps.Keys(all)) {
		base, wasSent := sent[name]
		if !wasSent {
			base = shared[name]
		} else if w.leavesOut(name) && w.files[name] == shared[name] {
			continue
		}
		if wasSent || w.changed[name] {
			sent[name] = w.files[name]
		}
		merged, clean, err := b.builder.Merge(name, base, w.files[name], joined[name], prefer)
		if err != nil {
			return nil, err
		}
		joined.Set(name, merged)
		if !clean && prefer == git.Neither {
			refusal.Conflicts = append(refusal.Conflicts, b.conflict(name, "the branch has another change to it"))
		} else if !clean {
			b.note("the branch and the agent both changed %q; the %s's side wins there", name, b.Prefer)
		}
	}
	if len(refusal.Conflicts) > 0 {
		return nil, refusal
	}
	return joined, b.checkShape(joined)
}

func (b *Branch) conflict(name, why string) merge.Finding {
	return merge.Finding{Path: strings.TrimPrefix(name, b.prefix), Conflict: merge.InTheWay.With(why)}
}

// checkShape refuses a file that has the name of a folder. Git would drop one of them without a word.
func (b *Branch) checkShape(files git.Files) error {
	for name := range files {
		for dir := host.Parent(name); dir != host.Top; dir = host.Parent(dir) {
			if files[dir].Exists() {
				found := b.conflict(dir, "the branch would have both a file and a folder of this name")
				return &merge.Refusal{Conflicts: []merge.Finding{found}}
			}
		}
	}
	return nil
}
