package git

import (
	"fmt"
	"strings"
)

// clash returns a ref that keeps one of this name from being made, since refs are paths, or the empty string.
func clash(refs map[string]string, name string) string {
	for other := range refs {
		if strings.HasPrefix(other, name+"/") || strings.HasPrefix(name, other+"/") {
			return other
		}
	}
	return ""
}

// asideName reserves a name that is free, or that holds earlier history of the same line.
func (l *lander) asideName(name, id string) string {
	kind := "refs/heads/"
	if strings.HasPrefix(name, "refs/tags/") {
		kind = "refs/tags/"
	} else if !isOrdinary(name) {
		kind = "refs/"
	}
	first := "agentfs/" + l.overlay + "/" + shortName(name)
	if clash(l.refs, kind+first) != "" || clash(l.reserved, kind+first) != "" {
		first = strings.ReplaceAll(first, "/", "-")
	}
	for n, aside := 2, kind+first; ; n, aside = n+1, fmt.Sprintf("%s%s-%d", kind, first, n) {
		old := l.refs[aside]
		taken := l.reserved[aside] != "" || clash(l.refs, aside)+clash(l.reserved, aside) != ""
		mayMove := aside != l.OldHead.Branch && l.busy[aside] == "" && kind != "refs/tags/"
		switch {
		case taken:
		case old == "" || old == id || mayMove && l.objects.isAncestor(old, id):
			l.reserved[aside] = id
			return aside
		}
	}
}

func shortName(ref string) string {
	if tag, ok := strings.CutPrefix(ref, "refs/tags/"); ok {
		return tag
	}
	return strings.TrimPrefix(strings.TrimPrefix(ref, "refs/"), "heads/")
}

func (l *lander) setAside(name, id, why string) {
	aside := l.asideName(name, id)
	if l.refs[aside] != id {
		l.Refs = append(l.Refs, RefUpdate{Name: aside, Old: l.refs[aside], New: id, Side: true})
	}
	l.Notes = append(l.Notes, fmt.Sprintf("the agent's %s arrives as %s: %s%s", shortName(name), shortName(aside), why, l.advice(name, id, why)))
}

// advice says how to take a side branch in. It names the commit, since the agent chose the branch's name, and a shell may read that as code.
func (l *lander) advice(name, id, why string) string {
	switch {
	case name == stash:
		return fmt.Sprintf("; `git stash apply %.12s` takes it in", id)
	case strings.HasPrefix(name, notes+"/"):
		return fmt.Sprintf("; `git notes merge %.12s` takes it in", id)
	case strings.HasPrefix(name, "refs/tags/"):
		return ""
	case id != l.shadow.Head.Commit:
		return fmt.Sprintf("; `git merge %.12s` takes it in", id)
	case why == rewritten && name == l.OldHead.Branch:
		return fmt.Sprintf("; `git reset %.12s` takes it in", id)
	}
	return fmt.Sprintf("; to take it in, `git commit` the files that land, then `git merge -s ours %.12s`", id)
}

// Summary names what the landing changes, but for side branches, or is empty.
func (l *Landing) Summary() string {
	var parts []string
	for _, ref := range l.Refs {
		if !ref.Side {
			parts = append(parts, shortName(ref.Name))
		}
	}
	parts = some(parts, "refs")
	if l.movesHead() {
		parts = append(parts, "HEAD (to "+l.NewHead.describe()+")")
	}
	if len(l.Index) > 0 {
		parts = append(parts, "the index")
	}
	return strings.Join(parts, ", ")
}

func (h Head) describe() string {
	if h.Branch == "" {
		return fmt.Sprintf("%.7s", h.Commit)
	}
	return h.Name()
}
