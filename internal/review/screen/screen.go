// Package screen is the full-screen review: the owner goes through the changes, comments, decides on each
// file or hunk, and commits exactly what was shown.
//
// The screen works from one status and its revision. A file's diff is fetched when it is first
// shown, and must carry the stamp that the status gave that change. A verdict is saved under that stamp,
// and the commit expects the revision. So the agent can keep running.
package screen

import (
	"cmp"
	"context"
	"errors"

	tea "charm.land/bubbletea/v2"

	"github.com/agentfs-go/agentfs/ctl"
	"github.com/agentfs-go/agentfs/internal/display"
	"github.com/agentfs-go/agentfs/internal/review/checklist"
	"github.com/agentfs-go/agentfs/internal/review/copies"
)

// maxPatchBytes bounds what is shown of one file's diff.
const maxPatchBytes = 2 << 20

// screen is what fills the window.
type screen int

const (
	onFiles screen = iota
	onDiff
	onHelp
	onSummary
	onQuit // asks before decisions are lost, with a daemon that cannot keep them
)

// entry is a row, with what the screen knows of it.
type entry struct {
	*checklist.Entry
	asked      bool // for the diff
	askedAhead bool // for it along with others, which may not bring it
	stale      bool // the file is no longer the change that the status named
	unsaved    bool // its verdict
	err        error
	// since is the diff against the last round, once that has come.
	since *checklist.Patch
}

func (e *entry) take(p *checklist.Patch) {
	e.asked = true
	e.Take(p)
}

type model struct {
	ctx    context.Context
	client *ctl.Client
	files  copies.Source
	color  bool

	list    *checklist.List
	entries []*entry
	shown   []*entry // those that pass the filter
	cursor  int      // in shown
	listTop int

	// round is the last one when the screen opened, and changed what differs from it, while only that is shown.
	round   *ctl.Round
	changed *ctl.Diff

	screen, behind screen // behind is where help, the summary and the question go back to
	width, height  int
	scroll         int // the first visible row of the diff
	hunk           int // the chosen hunk
	textTop        int // the first visible row of help or the summary
	laid           layout

	fetching bool
	prompt   prompt
	draft    draft
	filter   string
	search   string
	found    int // the row of the last match
	notice   string

	// Verdicts are saved, and then the list is reloaded, by one request at a time.
	talking, wantsReload bool
	unsaved              []*entry
	tookPart             bool // the owner has decided or commented, so this is a round
	warnings             []error

	differing int // entries that the last reload found changed
	options   checklist.Options
	plans     int             // counts them, so that a late one is known
	plan      *checklist.Plan // nil while the summary waits for it
	accepted  bool            // the owner confirmed the plan
}

// Outcome is how the owner left the screen.
type Outcome struct {
	// Plan is what is to be done, or nil.
	Plan *checklist.Plan
	// Kept says that decisions or comments have been saved.
	Kept bool
	// Warnings must still be read, such as where an edit is kept that could not be taken.
	Warnings []error
}

// Run shows a list of changes.
func Run(ctx context.Context, files copies.Source, list *checklist.List, color bool) (Outcome, error) {
	m := &model{ctx: ctx, client: files.Client, files: files, color: color, round: list.Last}
	m.load(list)
	if m.round != nil {
		m.notice = "s shows only what changed since your last round."
	}
	_, err := tea.NewProgram(m, tea.WithContext(ctx)).Run()
	if err != nil && !errors.Is(err, tea.ErrInterrupted) {
		return Outcome{Warnings: m.warnings}, err
	}
	outcome := Outcome{Kept: m.tookPart && !list.Forgetful, Warnings: m.warnings}
	if m.accepted {
		outcome.Plan = m.plan
	}
	if list.Forgetful || !m.tookPart && !m.accepted {
		return outcome, nil
	}
	last := ctl.DecideRequest{Root: list.Root, Finish: true}
	for _, e := range m.entries {
		if e.unsaved {
			last.Verdicts = append(last.Verdicts, e.Stored())
		}
	}
	if _, err := m.client.Decide(ctx, last); err != nil {
		outcome.Kept, outcome.Warnings = false, append(outcome.Warnings, err)
	}
	return outcome, nil
}

// load takes a new list, and keeps the diffs of whatever is still the same.
// It counts the entries that have changed or gone, and those that are new.
func (m *model) load(list *checklist.List) (differing int) {
	type version struct{ name, stamp string }
	old, names := map[version]*entry{}, map[string]bool{}
	for _, e := range m.entries {
		old[version{e.Name, e.Stamp()}], names[e.Name] = e, true
	}
	differing = len(m.entries)
	at, scroll, hunk := m.current(), m.scroll, m.hunk
	m.list, m.entries, m.laid = list, make([]*entry, len(list.Entries)), layout{}
	for i, now := range list.Entries {
		same := old[version{now.Name, now.Stamp()}]
		if same == nil || same.stale {
			m.entries[i] = &entry{Entry: now}
			if !names[now.Name] {
				differing++
			}
			continue
		}
		if same.unsaved || list.Forgetful {
			now.Whole, now.Hunks = same.Whole, same.Hunks
		}
		now.Take(same.Patch)
		same.Entry, m.entries[i] = now, same
		differing--
	}
	m.applyFilter()
	for i, e := range m.shown {
		if at != nil && e.Name == at.Name {
			m.choose(i)
		}
		if e == at {
			m.scroll, m.hunk = scroll, hunk
		}
	}
	return differing
}

// A step is what a finished request does to the model. It runs in Update.
type step func() tea.Cmd

// ask runs a request away from Update, and then its step.
func ask(request func() step) tea.Cmd { return func() tea.Msg { return request() } }

func (m *model) Init() tea.Cmd { return m.fetch() }

func (m *model) Update(msg tea.Msg) (tea.Model, tea.Cmd) {
	var cmd tea.Cmd
	switch msg := msg.(type) {
	case tea.WindowSizeMsg:
		m.width, m.height = msg.Width, msg.Height
	case tea.KeyPressMsg:
		m.notice = ""
		cmd = m.press(msg)
	case tea.PasteMsg:
		if m.prompt != noPrompt {
			cmd = m.typeKey("", msg.Content)
		}
	case fetchedAhead:
		m.fetching, m.laid = false, layout{}
		for e, p := range msg {
			e.take(p)
		}
	case step:
		cmd = msg()
	}
	return m, tea.Batch(cmd, m.talk(), m.fetch())
}

// fetch asks for the diff of the entry under the cursor, once. One request is under way at a
// time, so that scrolling through the list does not ask for every file.
func (m *model) fetch() tea.Cmd {
	e := m.current()
	switch {
	case e == nil || m.fetching:
		return nil
	case m.changed != nil:
		return m.fetchSince(e)
	case e.asked || e.Kind != checklist.File:
		return m.fetchAhead()
	}
	e.asked, m.fetching = true, true
	request := checklist.PatchRequest{Root: m.list.Root, Change: e.Changes[0], Limit: maxPatchBytes}
	return ask(func() step {
		p, stamp, err := checklist.FetchPatch(m.ctx, m.client, request)
		return func() tea.Cmd {
			m.fetching, m.laid = false, layout{}
			e.stale, e.err = err == nil && stamp != request.Change.Stamp, err
			e.take(p)
			return nil
		}
	})
}

// talk saves the verdicts that are waiting, or else reloads if that is wanted.
func (m *model) talk() tea.Cmd {
	switch {
	case m.talking:
		return nil
	case len(m.unsaved) > 0 && !m.list.Forgetful:
		return m.save()
	case m.wantsReload:
		return m.reload()
	}
	return nil
}

func (m *model) save() tea.Cmd {
	saving, request := m.unsaved, ctl.DecideRequest{Root: m.list.Root}
	for _, e := range saving {
		request.Verdicts = append(request.Verdicts, e.Stored())
	}
	m.talking, m.unsaved = true, nil
	return ask(func() step {
		_, err := m.client.Decide(m.ctx, request) // the next reload shows what was stale
		return func() tea.Cmd {
			m.talking = false
			for _, e := range saving {
				e.unsaved = err != nil
			}
			for _, e := range m.unsaved {
				e.unsaved = true
			}
			if err != nil {
				m.notice = "Your decision is not saved: " + err.Error()
			}
			return nil
		}
	})
}

func (m *model) reload() tea.Cmd {
	m.talking, m.wantsReload = true, false
	root, since := m.list.Root, m.changed != nil
	return ask(func() step {
		list, err := checklist.Load(m.ctx, m.client, root)
		var changed *ctl.Diff
		if err == nil && since {
			changed, err = m.diffSince(root)
		}
		return func() tea.Cmd {
			m.talking = false
			if err == nil && m.changed != nil && since {
				m.changed = changed
			}
			return m.takeReload(list, err)
		}
	})
}

// takeReload shows a new list. The summary begins with one, so that it speaks of the present.
func (m *model) takeReload(list *checklist.List, err error) tea.Cmd {
	if err != nil {
		m.notice = err.Error()
	} else {
		m.differing = m.load(list)
	}
	if m.screen == onSummary {
		return m.summarize()
	}
	m.notice = cmp.Or(m.notice, m.differences(), "Nothing has changed.")
	return nil
}

func (m *model) differences() string {
	if m.differing == 0 {
		return ""
	}
	return "The agent has gone on working: " + display.Count(m.differing, "row") + " changed, now undecided."
}

// summarize makes the plan, and has the daemon try it.
func (m *model) summarize() tea.Cmd {
	m.plans++
	m.plan = nil
	list, options, number := m.list.Copy(), m.options, m.plans
	return ask(func() step {
		plan := list.Plan(m.ctx, m.client, options)
		return func() tea.Cmd {
			if number == m.plans {
				m.plan = plan
			}
			return nil
		}
	})
}

func (m *model) current() *entry {
	if m.cursor < len(m.shown) {
		return m.shown[m.cursor]
	}
	return nil
}
