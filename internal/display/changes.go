package display

import (
	"fmt"
	"strings"

	"github.com/agentfs-go/agentfs/ctl"
)

// Summary counts changes by kind, as in "2 added, 1 modified".
func Summary(changes []ctl.Change) string {
	counts := map[string]int{}
	for _, change := range changes {
		counts[change.Kind]++
	}
	var parts []string
	for _, kind := range []string{ctl.Added, ctl.Modified, ctl.Renamed, ctl.Deleted} {
		if counts[kind] > 0 {
			parts = append(parts, fmt.Sprint(counts[kind], " ", kind))
		}
	}
	if parts == nil {
		return "no changes"
	}
	return strings.Join(parts, ", ")
}

// Class says what a plain commit does with a change.
type Class int

// The classes, in the order in which they are shown.
const (
	Lands Class = iota
	Conflicts
	Sensitive
	Blocked
	Ignored
	classes
)

// ClassOf returns a change's class.
func ClassOf(c ctl.Change) Class {
	switch {
	case c.Blocked != "":
		return Blocked
	case c.Ignored && (c.IgnoredUnder != "" || !c.Sensitive):
		return Ignored
	case c.Sensitive:
		return Sensitive
	case c.Conflict:
		return Conflicts
	}
	return Lands
}

func classify(changes []ctl.Change) (by [classes][]ctl.Change) {
	for _, change := range changes {
		class := ClassOf(change)
		by[class] = append(by[class], change)
	}
	return by
}

// changes prints one line a change, up to a limit if that is not 0, but one line for all that is
// in an ignored folder.
func (p *Page) changes(changes []ctl.Change, limit int) {
	inFolder := map[string]int{}
	for _, c := range changes {
		if c.Ignored {
			inFolder[c.IgnoredUnder]++
		}
	}
	lines := 0
	for i, c := range changes {
		folded := c.Ignored && c.IgnoredUnder != ""
		switch {
		case folded && inFolder[c.IgnoredUnder] == 0:
			continue
		case lines == limit && limit > 0:
			p.Line("\t... and %d more", len(changes)-i)
			return
		case folded:
			p.Line("\t%s", p.paint(faint, fmt.Sprintf("%s/ (%s)", p.path(c.IgnoredUnder), Count(inFolder[c.IgnoredUnder], "change"))))
			inFolder[c.IgnoredUnder] = 0
		default:
			p.Line("\t%s", p.change(c))
		}
		lines++
	}
}

func (p *Page) change(c ctl.Change) string {
	slash := ""
	if c.Type == "dir" {
		slash = "/"
	}
	name := p.path(c.Raw()) + slash
	if c.From != "" {
		name = p.path(c.RawFrom()) + slash + " -> " + name
	}
	color := [classes]string{Lands: green, Conflicts: red, Sensitive: yellow, Blocked: red, Ignored: faint}[ClassOf(c)]
	line := p.paint(color, fmt.Sprintf("%-10s %s", c.Kind+":", name))
	if c.Blocked != "" {
		line += "  (" + Escape(c.Blocked) + ")"
	}
	if c.Conflict {
		line += "  (conflict: " + Escape(c.ConflictWhy) + ")"
	}
	return line
}
