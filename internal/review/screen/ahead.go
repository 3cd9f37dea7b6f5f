package screen

import (
	"context"
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"

	"github.com/agentfs-go/agentfs/ctl"
	"github.com/agentfs-go/agentfs/internal/review/checklist"
)

// The daemon works out all changes for any diff. Where there are many, one request for each
// file would make the owner wait at every step, so the next files' diffs are fetched together.
const (
	manyChanges = 500
	// aheadFiles are fetched at once, when one of the next aheadMargin is missing.
	aheadFiles, aheadMargin = 60, 20
)

// fetchedAhead holds the diffs that a request for several gave. The others are asked for singly.
type fetchedAhead map[*entry]*checklist.Patch

func (m *model) fetchAhead() tea.Cmd {
	missing := func(e *entry) bool {
		return e.Kind == checklist.File && !e.asked && !e.askedAhead && e.Changes[0].Type != "dir"
	}
	next := m.shown[min(m.cursor, len(m.shown)):min(m.cursor+aheadFiles, len(m.shown))]
	if len(m.list.Status.Changes) < manyChanges || !slices.ContainsFunc(next[:min(aheadMargin, len(next))], missing) {
		return nil
	}
	wanted := map[*entry]ctl.Change{}
	for _, e := range next {
		if missing(e) {
			wanted[e], e.askedAhead = e.Changes[0], true
		}
	}
	m.fetching = true
	root := m.list.Root
	return func() tea.Msg { return fetchPatches(m.ctx, m.client, root, wanted) }
}

func fetchPatches(ctx context.Context, client *ctl.Client, root string, wanted map[*entry]ctl.Change) fetchedAhead {
	var paths []string
	for _, change := range wanted {
		paths = append(paths, change.Raw())
	}
	text := checklist.Head{Limit: maxPatchBytes}
	diff, err := client.Diff(ctx, ctl.DiffRequest{Selection: ctl.Select(root, paths...), Ignored: true}, &text)
	if err != nil || text.Cut {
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
			found[e] = checklist.ParsePatch(parts[at], change)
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
