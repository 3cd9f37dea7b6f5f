package repo

import (
	"encoding/gob"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/agentfs-go/agentfs/overlay/internal/change"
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

// sentWork is the agent's side of a round.
type sentWork struct {
	// Files are those at the paths that it had changed. A deleted file has the zero version.
	Files git.Files
	// Texts are those of them that were merged with the branch's. No commit holds these, and they are the next bases.
	Texts [][]byte
}

// sentIn returns what a round sent. After a full discard that is nothing, so the branch keeps its work and gains the new.
func sentIn(tables *state.Tables, round string) sentWork {
	sent := sentWork{Files: git.Files{}}
	note := gob.NewDecoder(strings.NewReader(tables.Note(noteSent + round)))
	if note.Decode(&sent.Files) == nil { // there may be no note
		_ = note.Decode(&sent.Texts)
	}
	return sent
}

func (k *Keeper) noteRound(e *rewrite.Editor, ref, commit string, sent sentWork) {
	rounds := append(k.roundsOf(e.Tables, ref), commit)
	for ; len(rounds) > roundsKept; rounds = rounds[1:] {
		e.PutNote(noteSent+rounds[0], "")
	}
	var note strings.Builder
	encoder := gob.NewEncoder(&note)
	_ = errors.Join(encoder.Encode(sent.Files), encoder.Encode(sent.Texts)) // they hold only strings and bytes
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
func (b *Branch) join(w *work) (git.Files, error) {
	if err := b.builder.Recall(b.sent.Texts); err != nil {
		return nil, err
	}
	sent := b.sent.Files
	joined, err := b.builder.Files(b.target.Tip)
	if err != nil {
		return nil, err
	}
	shared, err := b.builder.Files(b.builder.MergeBase(b.target.Tip, w.parent))
	if err != nil {
		return nil, err
	}
	owners, err := b.builder.Files(b.owners.Head().Commit)
	if err != nil {
		return nil, err
	}
	// What the owner has merged is no change any more, yet the agent has not taken it back.
	isMerged := func(name string) bool { return !w.chosen[name] && owners[name] == sent[name] }
	all := maps.Clone(w.files)
	maps.Copy(all, shared)
	maps.Copy(all, sent)
	prefer := change.GitSide(b.Prefer)
	refusal := &merge.Refusal{}
	for _, name := range slices.Sorted(maps.Keys(all)) {
		base, wasSent := sent[name]
		if !wasSent {
			base = shared[name]
		} else if w.files[name] == shared[name] && (w.leavesOut(name) || isMerged(name)) {
			continue
		}
		if wasSent || w.changed[name] {
			sent[name] = w.files[name]
		}
		merged, clean, err := b.builder.Merge(name, base, w.files[name], joined[name], prefer)
		if err != nil {
			return nil, err
		}
		if wasSent && !w.chosen[name] && merged != joined[name] {
			b.note("this round takes back the earlier change to %q, since the overlay no longer has it", name)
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
	mergedAway := maps.Clone(sent)
	maps.DeleteFunc(mergedAway, func(name string, version git.Version) bool { return joined[name] == version })
	b.sent.Texts = b.builder.Texts(mergedAway)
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
