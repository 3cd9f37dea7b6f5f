package screen

import (
	"io"
	"strconv"

	tea "charm.land/bubbletea/v2"

	"github.com/agentfs-go/agentfs/ctl"
	"github.com/agentfs-go/agentfs/internal/review/checklist"
)

// toggleSince switches between all changes and what changed since the last round.
func (m *model) toggleSince() tea.Cmd {
	show := func(changed *ctl.Diff) {
		m.changed, m.laid = changed, layout{}
		m.applyFilter()
	}
	switch {
	case m.round == nil:
		m.notice = "This is the first round."
		return nil
	case m.changed != nil:
		show(nil)
		return nil
	}
	root := m.list.Root
	return ask(func() step {
		changed, err := m.diffSince(root)
		return func() tea.Cmd {
			if err != nil {
				m.notice = err.Error()
			} else {
				show(changed)
			}
			return nil
		}
	})
}

func (m *model) diffSince(root string) (*ctl.Diff, error) {
	request := ctl.DiffRequest{Selection: ctl.Select(root), Since: strconv.Itoa(m.round.Checkpoint)}
	return m.client.Diff(m.ctx, request, io.Discard)
}

// inScope returns all entries, or those that changed since the last round.
func (m *model) inScope() (entries []*entry) {
	if m.changed == nil {
		return append(entries, m.entries...)
	}
	known := map[*checklist.Entry]*entry{}
	for _, e := range m.entries {
		known[e.Entry] = e
	}
	for _, e := range checklist.Since(m.list.Entries, m.changed) {
		if known[e] == nil {
			known[e] = &entry{Entry: e}
		}
		entries = append(entries, known[e])
	}
	return entries
}

func (m *model) fetchSince(e *entry) tea.Cmd {
	if e.since != nil || e.Kind == checklist.Git || e.Kind == checklist.Folder {
		return nil
	}
	m.fetching = true
	request := checklist.PatchRequest{
		Root: m.list.Root, Change: e.Changes[0], Since: strconv.Itoa(m.round.Checkpoint), Limit: maxPatchBytes,
	}
	return ask(func() step {
		p, _, err := checklist.FetchPatch(m.ctx, m.client, request)
		if err != nil {
			p = &checklist.Patch{Notes: []string{err.Error()}}
		}
		return func() tea.Cmd {
			m.fetching, m.laid, e.since = false, layout{}, p
			return nil
		}
	})
}

// patchOf returns the diff that is shown for an entry, or nil.
func (m *model) patchOf(e *entry) *checklist.Patch {
	if m.changed != nil {
		return e.since
	}
	return e.Patch
}

// byHunk reports whether the hunks that are shown for an entry can each have a verdict.
func (m *model) byHunk(e *entry) bool {
	return m.changed == nil && e.Patch != nil && e.Patch.Divisible && len(e.Hunks) == len(e.Patch.Hunks)
}
