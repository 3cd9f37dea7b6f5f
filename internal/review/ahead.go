package review

import (
	"context"
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"

	"github.com/agentfs-go/agentfs/ctl"
)

// The daemon works out all changes for any diff. Where there are many, one request for each
// file would make the owner wait at every step, so the next files' diffs are fetched together.
const (
	manyChanges = 500
	// aheadFiles are fetched at once, when one of the next aheadMargin is missing.
	aheadFiles, aheadMargin = 60, 20
)

// fetchedAhead holds the diffs that a request for several gave. The others are asked for singly.
type fetchedAhead map[*entry]*patch

func (m *model) fetchAhead() tea.Cmd {
	missing := func(e *entry) bool {
		return e.kind == fileEntry && !e.asked && !e.askedAhead && e.changes[0].Type != "dir"
	}
	next := m.shown[min(m.cursor, len(m.shown)):min(m.cursor+aheadFiles, len(m.shown))]
	if len(m.status.Changes) < manyChanges || !slices.ContainsFunc(next[:min(aheadMargin, len(next))], missing) {
		return nil
	}
	wanted := map[*entry]ctl.Change{}
	for _, e := range next {
		if missing(e) {
			wanted[e], e.askedAhead = e.changes[0], true
		}
	}
	m.fetching = true
	return func() tea.Msg { return fetchPatches(m.ctx, m.client, m.root, wanted) }
}

func fetchPatches(ctx context.Context, client *ctl.Client, root string, wanted map[*entry]ctl.Change) fetchedAhead {
	var paths []string
	for _, change := range wanted {
		paths = append(paths, change.Raw())
	}
	var text head
	diff, err := client.Diff(ctx, ctl.DiffRequest{Selection: ctl.Select(root, paths...), Ignored: true}, &text)
	if err != nil || text.cut {
		return nil
	}
	return assign(diff.Files, text.String(), wanted)
}

// assign gives each change its part of a patch, unless there is any doubt which that is.
func assign(files []ctl.DiffFile, text string, wanted map[*entry]ctl.Change) fetchedAhead {
	parts := splitByFile(text)
	if len(parts) != len(files) {
		return nil
	}
	found := fetchedAhead{}
	for e, change := range wanted {
		concerns := func(f ctl.DiffFile) bool { return strings.HasPrefix(f.Raw()+"/", change.Raw()+"/") }
		at := slices.IndexFunc(files, concerns)
		if at >= 0 && files[at].Stamp == change.Stamp && !slices.ContainsFunc(files[at+1:], concerns) {
			found[e] = parsePatch(parts[at])
			found[e].divisible = found[e].divisible && change.Type == "file"
		}
	}
	return found
}

// splitByFile cuts a patch at its headers. A change of type has the same one twice.
func splitByFile(text string) (parts []string) {
	header, start, at := "", 0, 0
	for line := range strings.Lines(text) {
		if strings.HasPrefix(line, "diff ") && line != header {
			header, start, parts = line, at, append(parts, "")
		}
		if at += len(line); len(parts) > 0 {
			parts[len(parts)-1] = text[start:at]
		}
	}
	return parts
}
