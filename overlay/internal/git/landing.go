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
	// Notes tell the owner of history that arrives under another name.
	Notes []string
}

// RefUpdate moves a ref. The empty string stands for no such ref.
type RefUpdate struct {
	Name, Old, New string
	// Aside is where New goes if the owner has moved the ref meanwhile.
	Aside string
	// Leads is set if HEAD and the index follow only if this does.
	Leads bool
}

// IndexChange replaces a path's entries.
type IndexChange struct{ Path, Old, New string }

// Empty reports whether the landing does nothing.
func (l *Landing) Empty() bool { return len(l.Refs)+len(l.Index) == 0 && !l.movesHead() }

func (l *Landing) movesHead() bool { return !l.OldHead.samePlace(l.NewHead) }

func (h Head) samePlace(other Head) bool {
	return h.Branch == other.Branch && (h.Branch != "" || h.Commit == other.Commit)
}

// Inverse returns the landing that takes this one back.
func (l *Landing) Inverse() *Landing {
	inverse := &Landing{Dir: l.Dir, OldHead: l.NewHead, NewHead: l.OldHead}
	for _, ref := range l.Refs {
		inverse.Refs = append(inverse.Refs, RefUpdate{Name: ref.Name, Old: ref.New, New: ref.Old, Leads: ref.Leads})
	}
	for _, change := range l.Index {
		inverse.Index = append(inverse.Index, IndexChange{change.Path, change.New, change.Old})
	}
	return inverse
}

// A lander works out a landing. It asks the owner's repository, never the shadow, about objects.
type lander struct {
	*Landing
	shadow  *Shadow
	owner   Git
	overlay string
	refs    map[string]string // the owner's
}

// Plan says how the agent's history arrives. Its objects must have been imported.
// held says which paths of the work tree must not reach the owner's branch or index.
func (s *Shadow) Plan(pin *Pin, tree Tree, overlay string, held func(path string) bool) (*Landing, error) {
	head := s.owners.Head()
	l := &lander{Landing: &Landing{Dir: s.owners.Dir, OldHead: head, NewHead: head}, shadow: s, owner: s.owners.Git(), overlay: overlay}
	var err error
	if l.refs, err = l.owner.Refs(); err != nil {
		return nil, err
	}
	index, stay, err := l.whyStay(tree, held)
	if err != nil {
		return nil, err
	}
	busy := map[string]string{}
	worktrees, _ := l.owner.run("worktree", "list", "--porcelain")
	for _, line := range fields(worktrees, "\n") {
		if branch, ok := strings.CutPrefix(line, "branch "); ok {
			busy[branch] = "it is checked out in another worktree"
		}
	}
	if _, moved := slices.BinarySearch(s.Moved(pin), s.Head.Branch); stay == "" && moved {
		// HEAD cannot follow to a branch that does not land as itself.
		if stay = l.whyAside(s.Head.Branch, pin); stay == "" && s.Head.Branch != head.Branch {
			stay = busy[s.Head.Branch]
		}
	} else if stay == "" && s.Head.Branch != "" && l.refs[s.Head.Branch] != s.Head.Commit {
		stay = "the owner has moved it"
	}
	busy[head.Branch] = stay
	for _, name := range s.Moved(pin) {
		switch id, why := s.Refs[name], cmp.Or(l.whyAside(name, pin), busy[name]); {
		case id == l.refs[name]:
		case why != "":
			l.setAside(name, id, why)
		default:
			leads := stay == "" && (name == head.Branch || name == s.Head.Branch)
			l.Refs = append(l.Refs, RefUpdate{name, l.refs[name], id, l.asideName(name, id), leads})
		}
	}
	switch {
	case stay == "":
		l.NewHead, l.Index = s.Head, index
	case s.Head.Branch == "" && s.Head.Commit != "" && s.Head != tree.Head:
		l.setAside("refs/heads/HEAD", s.Head.Commit, stay)
	}
	return l.Landing, nil
}

// whyStay says why the owner's branch, HEAD and index do not follow the agent's, or else how the index changes.
func (l *lander) whyStay(pinned Tree, held func(string) bool) (index []IndexChange, why string, err error) {
	switch now := l.shadow.owners.Tree(); {
	case now.Head != pinned.Head:
		return nil, "the owner's HEAD has moved", nil
	case now.Index != pinned.Index:
		return nil, "the owner's index has changed", nil
	}
	theirs, err := l.owner.entries()
	if err != nil {
		return nil, "", err
	}
	ours, err := l.shadow.entries()
	if err != nil {
		return nil, "", err
	}
	var paths []string
	for _, tip := range []string{l.shadow.Head.Commit, l.shadow.Refs[pinned.Head.Branch]} {
		touched, err := l.owner.touched(pinned.Head.Commit, tip)
		if paths = append(paths, touched...); err != nil {
			return nil, "", err
		}
	}
	all := maps.Clone(ours)
	maps.Copy(all, theirs)
	for _, path := range slices.Sorted(maps.Keys(all)) {
		if theirs[path] != ours[path] {
			index, paths = append(index, IndexChange{path, theirs[path], ours[path]}), append(paths, path)
		}
	}
	if at := slices.IndexFunc(paths, held); at >= 0 {
		return nil, fmt.Sprintf("it touches %q, which does not land", paths[at]), nil
	}
	return index, "", nil
}

// whyAside says why a ref cannot land as itself.
func (l *lander) whyAside(name string, pin *Pin) string {
	switch theirs, ours := l.refs[name], l.shadow.Refs[name]; {
	case name == stash:
		return "the stash is the owner's own"
	case theirs == "" && pin.Refs[name] != "":
		return "the owner has deleted it"
	case theirs == "":
		for other := range l.refs {
			if strings.HasPrefix(other, name+"/") || strings.HasPrefix(name, other+"/") {
				return "its name clashes with " + other
			}
		}
	case theirs == ours:
	case strings.HasPrefix(name, "refs/tags/"):
		return "a tag is never moved"
	case !l.owner.isAncestor(theirs, ours) && theirs == pin.Refs[name]:
		return "its history was rewritten"
	case !l.owner.isAncestor(theirs, ours):
		return "the owner has moved it"
	}
	return ""
}

// asideName returns a name that is free, or that holds earlier history of the same line.
func (l *lander) asideName(name, id string) string {
	kind, short := "refs/heads/", strings.TrimPrefix(strings.TrimPrefix(name, "refs/"), "heads/")
	if tag, ok := strings.CutPrefix(name, "refs/tags/"); ok {
		kind, short = "refs/tags/", tag
	}
	first := kind + "agentfs/" + l.overlay + "/" + short
	for n, aside := 2, first; ; n, aside = n+1, fmt.Sprintf("%s-%d", first, n) {
		if old := l.refs[aside]; old == "" || old == id || aside != l.OldHead.Branch && kind == "refs/heads/" && l.owner.isAncestor(old, id) {
			return aside
		}
	}
}

func shortName(ref string) string {
	return strings.TrimPrefix(strings.TrimPrefix(strings.TrimPrefix(ref, "refs/"), "heads/"), "tags/")
}

func (l *lander) setAside(name, id, why string) {
	aside := l.asideName(name, id)
	if l.refs[aside] != id {
		l.Refs = append(l.Refs, RefUpdate{Name: aside, Old: l.refs[aside], New: id})
	}
	l.Notes = append(l.Notes, fmt.Sprintf("the agent's %s arrives as %s: %s", shortName(name), shortName(aside), why))
}
