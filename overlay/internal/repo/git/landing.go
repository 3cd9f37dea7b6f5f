package git

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Landing is what a commit does to the owner's refs, HEAD and index. Each part
// takes effect only if what it replaces is still there, so it may be repeated.
type Landing struct {
	// Dir is the git directory of the work tree.
	Dir              string
	Refs             []RefUpdate
	OldHead, NewHead Head
	Index            []IndexChange
	// Skipped are those of its paths that a sparse checkout may leave out.
	Skipped []string
	// Notes tell the owner of history that arrives under another name.
	Notes []string
}

// RefUpdate moves a ref. The empty string stands for no such ref.
type RefUpdate struct {
	Name, Old, New string
	// Aside is where New goes if the owner has moved the ref meanwhile.
	Aside string
	// Leads is set if HEAD and the index follow only if this does.
	// Side is set for a side branch.
	Leads, Side bool
}

// IndexChange replaces a path's entries.
type IndexChange struct{ Path, Old, New string }

// Empty reports whether the landing does nothing.
func (l *Landing) Empty() bool { return len(l.Refs)+len(l.Index) == 0 && !l.movesHead() }

func (l *Landing) movesHead() bool { return !l.OldHead.samePlace(l.NewHead) }

func (h Head) samePlace(other Head) bool {
	return h.Branch == other.Branch && (h.Branch != "" || h.Commit == other.Commit)
}

// Feasible returns the landing without what the owner's later moves of its refs and HEAD rule out.
func (l *Landing) Feasible() *Landing {
	repo := At(l.Dir)
	refs, _ := repo.Git().Refs() // with none, Apply does nothing either
	feasible, head, busy := *l, repo.Head(), repo.busy()
	if !head.samePlace(l.OldHead) && !head.samePlace(l.NewHead) {
		feasible.NewHead, feasible.Index = l.OldHead, nil
	}
	feasible.Refs = slices.DeleteFunc(slices.Clone(l.Refs), func(ref RefUpdate) bool {
		stays := refs[ref.Name] != ref.New && (refs[ref.Name] != ref.Old || ref.Name == head.Branch && !ref.Leads || busy[ref.Name] != "")
		if stays && ref.Leads {
			feasible.NewHead, feasible.Index = l.OldHead, nil
		}
		return stays
	})
	return &feasible
}

// Inverse returns the landing that takes this one back.
func (l *Landing) Inverse() *Landing {
	inverse := &Landing{Dir: l.Dir, OldHead: l.NewHead, NewHead: l.OldHead}
	for _, ref := range l.Refs {
		if strings.HasPrefix(ref.Name, jujutsuKeeps) {
			continue // the owner's jj may have come to name the commit, and removes the ref itself once it does not
		}
		inverse.Refs = append(inverse.Refs, RefUpdate{Name: ref.Name, Old: ref.New, New: ref.Old, Leads: ref.Leads, Side: ref.Side})
	}
	for _, change := range l.Index {
		inverse.Index = append(inverse.Index, IndexChange{change.Path, change.New, change.Old})
	}
	inverse.noteSkipped()
	return inverse
}

// Brought returns the history and the staged files that the landing brought.
func (l *Landing) Brought() Range {
	brought := Range{[]string{l.NewHead.Commit}, []string{l.OldHead.Commit}}
	for _, ref := range l.Refs {
		brought.Tips, brought.Not = append(brought.Tips, ref.New), append(brought.Not, ref.Old)
	}
	for _, change := range l.Index {
		for _, line := range fields(change.New, "\n") {
			brought.Tips = append(brought.Tips, entryVersion(line).Blob)
		}
	}
	return brought
}

// Why a branch that is no fast-forward does not land as itself.
const (
	ownerMoved = "the owner has moved it"
	rewritten  = "its history was rewritten"
)

// A lander works out a landing.
type lander struct {
	*Landing
	shadow *Shadow
	// objects is asked about commits. Once they are imported, that is the owner's repository, which has checked them.
	objects Git
	overlay string
	// refs are the owner's, and reserved the names that the landing may make.
	refs, reserved map[string]string
	busy           map[string]string
}

// Holds says what must not reach the owner's branch or index.
type Holds struct {
	// Path is for paths of the work tree, in any version.
	Path func(path string) bool
	// Discarded is for a version of one. The zero version is its deletion.
	Discarded func(path string, version Version) bool
}

// Plan says how the agent's history arrives. Unless its objects have been imported, that is only a forecast.
func (s *Shadow) Plan(overlay string, held Holds) (*Landing, error) {
	head, pin, tree := s.owners.Head(), s.pin, s.Pinned
	l := &lander{
		Landing: &Landing{Dir: s.owners.Dir, OldHead: head, NewHead: head}, shadow: s, objects: s.Git, overlay: overlay,
		reserved: map[string]string{}, busy: s.owners.busy(),
	}
	if s.imported {
		l.objects = s.owners.Git()
	}
	var err error
	if l.refs, err = s.owners.Git().Refs(); err != nil {
		return nil, err
	}
	index, stay, err := l.whyStay(tree, held)
	if err != nil {
		return nil, err
	}
	moved := s.movedOrdinary()
	for _, name := range moved {
		l.reserved[name] = s.Refs[name]
	}
	switch branch := s.Head.Branch; {
	case stay != "" || branch == "":
	case l.reserved[branch] != "":
		// HEAD cannot follow to a branch that does not land as itself.
		stay = cmp.Or(l.whyAside(branch, pin), l.busy[branch])
	case l.refs[branch] != s.Head.Commit:
		stay = ownerMoved
	case branch != head.Branch:
		stay = l.busy[branch]
	}
	l.busy[head.Branch] = stay
	for _, name := range moved {
		switch id, why := s.Refs[name], cmp.Or(l.whyAside(name, pin), l.busy[name]); {
		case id == l.refs[name]:
		case why == ownerMoved && l.objects.isAncestor(id, l.refs[name]):
			// The owner has it all, by way of a fork for one.
		case why != "":
			l.setAside(name, id, why)
		default:
			leads := stay == "" && (name == head.Branch || name == s.Head.Branch)
			l.Refs = append(l.Refs, RefUpdate{Name: name, Old: l.refs[name], New: id, Aside: l.asideName(name, id), Leads: leads})
		}
	}
	for _, id := range s.stashes {
		l.setAside(stash, id, l.whyAside(stash, pin))
	}
	l.keepOthers()
	switch {
	case stay == "":
		l.NewHead, l.Index = s.Head, index
		l.noteSkipped()
		l.noteLeftBehind()
	case s.Head.Branch == "" && s.Head.Commit != "" && s.Head != tree.Head:
		l.setAside("refs/heads/HEAD", s.Head.Commit, stay)
	case s.Head.Branch != tree.Head.Branch && s.Head.Branch != head.Branch:
		l.Notes = append(l.Notes, fmt.Sprintf("HEAD does not follow the agent's to %s: %s", s.Head.describe(), stay))
	}
	if stay != "" && At(s.dir).has("index") && At(s.dir).Tree().Index != tree.Index && s.Staged() {
		l.Notes = append(l.Notes, "what the agent had staged is not staged here: "+stay)
	}
	return l.Landing, nil
}

// noteLeftBehind names the commit of a detached HEAD that nothing will reach once HEAD has followed the agent's.
func (l *lander) noteLeftBehind() {
	old := l.OldHead.Commit
	if l.OldHead.Branch != "" || old == "" || l.objects.isAncestor(old, l.NewHead.Commit) ||
		slices.ContainsFunc(l.Refs, func(ref RefUpdate) bool { return l.objects.isAncestor(old, ref.New) }) {
		return
	}
	if ref, err := l.shadow.owners.Git().run("for-each-ref", "--count=1", "--contains", old); err == nil && ref == "" {
		l.Notes = append(l.Notes, fmt.Sprintf("HEAD leaves a commit behind that is on no branch; `git branch NAME %.12s` keeps it", old))
	}
}

// whyStay says why the owner's branch, HEAD and index do not follow the agent's, or else how the index changes.
func (l *lander) whyStay(pinned Tree, held Holds) (index []IndexChange, why string, err error) {
	owners := l.shadow.owners
	switch now, midway := owners.Tree(), Midway(owners.has); {
	case now.Head != pinned.Head:
		return nil, "the owner's HEAD has moved", nil
	case now.Index != pinned.Index:
		return nil, "the owner's index has changed", nil
	case midway != "":
		return nil, "the owner is in the middle of " + midway, nil
	case owners.indexLocked():
		return nil, "the owner's index is locked", nil
	case now.Index != "" && !At(l.shadow.dir).has("index"):
		return nil, "the agent has deleted its index", nil
	}
	theirs, err := owners.Git().entries()
	if err != nil {
		return nil, "", err
	}
	ours, err := l.shadow.entries()
	if err != nil {
		return nil, "", err
	}
	var paths []string
	for _, tip := range []string{l.shadow.Head.Commit, l.shadow.Refs[pinned.Head.Branch]} {
		touched, err := l.objects.Touched(pinned.Head.Commit, tip)
		if paths = append(paths, touched...); err != nil {
			return nil, "", err
		}
	}
	committed := map[string]bool{}
	for _, tip := range []string{l.shadow.Head.Commit, l.shadow.Refs[pinned.Head.Branch]} {
		differences, err := l.objects.Differences(pinned.Head.Commit, tip)
		if err != nil {
			return nil, "", err
		}
		for _, path := range slices.Sorted(maps.Keys(differences)) {
			if committed[path] = true; held.Discarded(path, differences[path][1]) {
				return nil, fmt.Sprintf("it may hold the discarded change to %q", path), nil
			}
		}
	}
	all := maps.Clone(ours)
	maps.Copy(all, theirs)
	for _, path := range slices.Sorted(maps.Keys(all)) {
		switch {
		case theirs[path] == ours[path]:
		case held.Discarded(path, entryVersion(ours[path])) && !committed[path]:
			// It was only staged.
		default:
			index, paths = append(index, IndexChange{path, theirs[path], ours[path]}), append(paths, path)
		}
	}
	if at := slices.IndexFunc(paths, held.Path); at >= 0 {
		return nil, fmt.Sprintf("it touches %q, which does not land", paths[at]), nil
	}
	return index, "", nil
}

// entryVersion returns the version in a path's first entry.
func entryVersion(lines string) Version {
	if words := strings.Fields(lines); len(words) > 1 {
		return Version{words[1], words[0]}
	}
	return Version{}
}

// whyAside says why a ref cannot land as itself.
func (l *lander) whyAside(name string, pin *Pin) string {
	switch theirs, ours := l.refs[name], l.shadow.Refs[name]; {
	case name == stash:
		return "the stash is the owner's own"
	case strings.HasPrefix(name, notes+"/"):
		return "only branches and tags land as themselves"
	case theirs == "" && pin.Refs[name] != "":
		return "the owner has deleted it"
	case theirs == "":
		if other := clash(l.refs, name); other != "" {
			return "its name clashes with " + other
		}
	case theirs == ours:
	case strings.HasPrefix(name, "refs/tags/"):
		return "a tag is never moved"
	case l.objects.isAncestor(theirs, ours):
	case theirs == pin.Refs[name]:
		return rewritten
	default:
		return ownerMoved
	}
	return ""
}
