package git

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Branches, tags, notes and stashes land where the owner looks for them. A ref of any other kind could change what the
// owner's git does, as refs/replace and refs/remotes do. So it arrives below refs/agentfs, and only if it alone holds
// some history.

const (
	notes   = "refs/notes"
	stash   = "refs/stash"
	remotes = "refs/remotes/"
	// jujutsuKeeps are named for the commits that Jujutsu's own files refer to, and keep those from git's gc.
	jujutsuKeeps = "refs/jj/keep/"
	keptRefs     = "refs/agentfs"
)

func isOrdinary(ref string) bool {
	isBranchOrTag := strings.HasPrefix(ref, "refs/heads/") || strings.HasPrefix(ref, "refs/tags/")
	return isBranchOrTag || ref == stash || strings.HasPrefix(ref, notes+"/")
}

func isFetched(ref string) bool { return strings.HasPrefix(ref, remotes) }

// idsOf returns what some of the refs point at.
func idsOf(refs map[string]string, wanted func(ref string) bool) (ids []string) {
	for _, name := range slices.Sorted(maps.Keys(refs)) {
		if wanted(name) {
			ids = append(ids, refs[name])
		}
	}
	return ids
}

// otherRefs returns the refs of other kinds that the agent has made or moved, and that must arrive.
func (s *Shadow) otherRefs() (map[string]string, error) {
	others := maps.Clone(s.Refs)
	maps.DeleteFunc(others, func(name, id string) bool {
		return isOrdinary(name) || id == s.pin.Refs[name] || id == s.ownersRefs[name]
	})
	if len(others) == 0 {
		return nil, nil
	}
	ids := slices.Collect(maps.Values(others))
	kinds, err := s.kinds(ids)
	if err != nil {
		return nil, err
	}
	safe := slices.Collect(maps.Values(s.ownersRefs))
	for _, name := range s.movedOrdinary() {
		safe = append(safe, s.Refs[name])
	}
	commits, err := s.commitsIn(Range{ids, safe})
	alone := map[string]bool{}
	for _, id := range commits {
		alone[id] = true
	}
	maps.DeleteFunc(others, func(name, id string) bool {
		held := kinds[id] == "commit" && !alone[id] && err == nil || slices.Contains(safe, id)
		return kinds[id] == "" || held && name != jujutsuKeeps+id
	})
	return others, nil
}

// keepOthers plans the refs of other kinds.
func (l *lander) keepOthers() {
	var kept []string
	for _, name := range slices.Sorted(maps.Keys(l.shadow.others)) {
		id := l.shadow.others[name]
		// An undo leaves the agent with the names that its refs arrived under.
		asItself := name == jujutsuKeeps+id || strings.HasPrefix(name, keptRefs+"/"+l.overlay+"/")
		if !asItself || l.refs[name] != "" || clash(l.refs, name) != "" {
			name = l.asideName(name, id)
		}
		if l.refs[name] == id {
			continue
		}
		l.reserved[name] = id
		l.Refs = append(l.Refs, RefUpdate{Name: name, Old: l.refs[name], New: id, Side: true})
		if !strings.HasPrefix(name, jujutsuKeeps) {
			kept = append(kept, name)
		}
	}
	if len(kept) > 0 {
		names := strings.Join(some(kept, "refs"), ", ")
		l.Notes = append(l.Notes, "history that no branch or tag holds is kept as "+names)
	}
	l.Notes = append(l.Notes, l.shadow.LeftOut...)
}

// some shortens a long list.
func some(names []string, what string) []string {
	const most = 8
	if len(names) <= most {
		return names
	}
	return append(names[:most:most], fmt.Sprintf("%d more %s", len(names)-most, what))
}

// createKept makes the new refs of other kinds in one go, since Jujutsu has one for every snapshot.
func (l *Landing) createKept(owner Git) {
	var commands strings.Builder
	for _, ref := range l.Refs {
		if !isOrdinary(ref.Name) && ref.Old == "" {
			fmt.Fprintf(&commands, "create %s\x00%s\x00", ref.Name, ref.New)
		}
	}
	if commands.Len() > 0 {
		// If this fails, each is tried by itself.
		_, _ = owner.feed(commands.String(), "update-ref", "-m", reflogMessage, "--no-deref", "-z", "--stdin")
	}
}
