package display

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/agentfs-go/agentfs/ctl"
)

// IgnoredGroups says under which folder each of some ignored changes is summed up, or "" if it stands alone. That is
// its ignored folder. If this leaves more than a screenful, it is the topmost folder, which may be ".".
func IgnoredGroups(changes []ctl.Change) []string {
	groups, rows := make([]string, len(changes)), map[string]bool{}
	for i, c := range changes {
		groups[i], rows[cmp.Or(c.IgnoredUnder, c.Raw())] = c.IgnoredUnder, true
	}
	if len(rows) <= maxListed {
		return groups
	}
	for i, c := range changes {
		top, _, inFolder := strings.Cut(c.Raw(), "/")
		groups[i] = top
		if !inFolder && c.IgnoredUnder == "" {
			groups[i] = "."
		}
	}
	return groups
}

// ignored sums up ignored changes in a screenful at most.
func (p *Page) ignored(changes []ctl.Change) {
	groups, members := IgnoredGroups(changes), map[string][]ctl.Change{}
	for i, c := range changes {
		members[groups[i]] = append(members[groups[i]], c)
	}
	lines, shown := 0, 0
	for i, c := range changes {
		group := groups[i]
		switch {
		case members[group] == nil:
			continue
		case lines == maxListed:
			p.Line("\t... and %d more", len(changes)-shown)
			return
		case group == "":
			p.Line("\t%s", p.change(c))
			shown++
		default:
			p.Line("\t%s", p.paint(faint, fmt.Sprintf("%s/ (%s)", p.path(group), describeIgnored(group, members[group]))))
			shown += len(members[group])
			members[group] = nil
		}
		lines++
	}
}

// describeIgnored counts a group. Unless its folder is ignored whole, it names the commonest kinds of name too.
func describeIgnored(group string, changes []ctl.Change) string {
	const few = 3
	counts := map[string]int{}
	for _, c := range changes {
		switch {
		case c.IgnoredUnder == group:
			return Count(len(changes), "change")
		case c.IgnoredUnder != "":
			counts[path.Base(c.IgnoredUnder)+"/"]++
		case path.Ext(c.Raw()) != "":
			counts["*"+path.Ext(c.Raw())]++
		default:
			counts[path.Base(c.Raw())]++
		}
	}
	kinds := slices.SortedFunc(maps.Keys(counts), func(a, b string) int {
		return cmp.Or(counts[b]-counts[a], strings.Compare(a, b))
	})
	if len(kinds) > few {
		kinds = append(kinds[:few], "...")
	}
	return Count(len(changes), "change") + ": " + Escape(strings.Join(kinds, ", "))
}
