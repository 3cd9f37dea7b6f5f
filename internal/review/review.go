// Package review is the full-screen review: the owner goes through the changes, decides on each
// file or hunk, and commits exactly what was shown.
//
// The screen works from one status and its revision. A file's diff is fetched when it is first
// shown, and must carry the stamp that the status gave that change. A newer status keeps only the
// decisions whose stamps are the same, and the commit expects its revision. So the agent can keep running.
package review

import (
	"cmp"
	"context"
	"errors"

	tea "charm.land/bubbletea/v2"

	"github.com/agentfs-go/agentfs/ctl"
	"github.com/agentfs-go/agentfs/internal/display"
)

// screen is what fills the window.
type screen int

const (
	onFiles screen = iota
	onDiff
	onHelp
	onSummary
	onQuit // asks before decisions are lost
)

type model struct {
	ctx    context.Context
	client *ctl.Client
	root   string
	color  bool

	status  *ctl.Status
	entries []*entry
	shown   []*entry // those that pass the filter
	cursor  int      // in shown
	listTop int

	screen, behind screen // behind is where help, the summary and the question go back to
	width, height  int
	scroll         int // the first visible row of the diff
	hunk           int // the chosen hunk
	textTop        int // the first visible row of help or the summary
	laid           layout

	fetching bool
	typing   bool // keys go to the filter or the search
	filter   string
	search   string
	found    int // the row of the last match
	notice   string

	differing int   // entries that the last reload found changed
	plan      *Plan // nil while the summary waits for its reload
	checking  bool  // the plan's dry run is under way
	accepted  bool  // the owner confirmed the plan
}

// Run shows the changes in status, which are those of root. It returns what the owner decided
// to do, or nil.
func Run(ctx context.Context, client *ctl.Client, root string, status *ctl.Status, color bool) (*Plan, error) {
	m := &model{ctx: ctx, client: client, root: root, color: color}
	m.load(status)
	_, err := tea.NewProgram(m, tea.WithContext(ctx)).Run()
	if errors.Is(err, tea.ErrInterrupted) || err == nil && !m.accepted {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return m.plan, nil
}

// IsEmpty reports whether there is nothing to review.
func IsEmpty(status *ctl.Status) bool { return len(entriesOf(status)) == 0 }

// load takes a new status, and keeps the decisions about whatever is still the same.
// It counts the entries that have changed or gone, and those that are new.
func (m *model) load(status *ctl.Status) (differing int) {
	old, names := map[string]*entry{}, map[string]bool{}
	for _, e := range m.entries {
		old[e.identity()], names[e.name] = e, true
	}
	differing = len(m.entries)
	at := m.current()
	m.status, m.entries = status, entriesOf(status)
	for i, e := range m.entries {
		if same := old[e.identity()]; same != nil && !same.stale {
			same.changes = e.changes // a conflict may have come or gone
			m.entries[i] = same
			differing--
		} else if !names[e.name] {
			differing++
		}
	}
	m.applyFilter()
	for i, e := range m.shown {
		if at != nil && e.name == at.name {
			m.choose(i)
		}
	}
	return differing
}

// Messages from the commands that ask the daemon.
type (
	fetched struct {
		entry *entry
		patch *patch
		stale bool
		err   error
	}
	reloaded struct {
		status *ctl.Status
		err    error
	}
	checked struct {
		plan   *Plan
		result *ctl.Result
		err    error
	}
)

func (m *model) Init() tea.Cmd { return m.fetch() }

func (m *model) Update(msg tea.Msg) (tea.Model, tea.Cmd) {
	var cmd tea.Cmd
	switch msg := msg.(type) {
	case tea.WindowSizeMsg:
		m.width, m.height = msg.Width, msg.Height
	case tea.KeyPressMsg:
		m.notice = ""
		cmd = m.press(msg)
	case fetched:
		m.fetching, m.laid = false, layout{}
		msg.entry.stale, msg.entry.err = msg.stale, msg.err
		msg.entry.take(msg.patch)
	case fetchedAhead:
		m.fetching, m.laid = false, layout{}
		for e, p := range msg {
			e.take(p)
		}
	case reloaded:
		cmd = m.takeReload(msg)
	case checked:
		if msg.plan == m.plan {
			m.checking, m.plan.preview, m.plan.err = false, msg.result, msg.err
		}
	}
	return m, tea.Batch(cmd, m.fetch())
}

// fetch asks for the diff of the entry under the cursor, once. One request is under way at a
// time, so that scrolling through the list does not ask for every file.
func (m *model) fetch() tea.Cmd {
	e := m.current()
	if e == nil || m.fetching {
		return nil
	} else if e.asked || e.kind != fileEntry {
		return m.fetchAhead()
	}
	e.asked, m.fetching = true, true
	change := e.changes[0]
	return func() tea.Msg {
		p, stamp, err := fetchPatch(m.ctx, m.client, m.root, change)
		return fetched{e, p, err == nil && stamp != change.Stamp, err}
	}
}

func (m *model) reload() tea.Cmd {
	return func() tea.Msg {
		status, err := m.client.Status(m.ctx, ctl.StatusRequest{Root: m.root})
		return reloaded{status, err}
	}
}

// takeReload shows a new status. The summary begins with one, so that it speaks of the present.
func (m *model) takeReload(msg reloaded) tea.Cmd {
	if msg.err != nil {
		m.notice = msg.err.Error()
	} else if m.differing = m.load(msg.status); m.screen != onSummary {
		m.notice = cmp.Or(m.differences(), "Nothing has changed.")
	}
	if m.screen != onSummary {
		return nil
	}
	return m.summarize("")
}

func (m *model) differences() string {
	if m.differing == 0 {
		return ""
	}
	return "The agent has gone on working: " + display.Count(m.differing, "row") + " changed, now undecided."
}

// summarize makes the plan, and has the daemon try it.
func (m *model) summarize(prefer string) tea.Cmd {
	plan := makePlan(m.root, m.status, m.entries, prefer)
	m.plan, m.checking = plan, plan.err == nil && plan.Commit != nil
	if !m.checking {
		return nil
	}
	trial := *plan.Commit
	trial.DryRun = true
	return func() tea.Msg {
		result, err := m.client.Commit(m.ctx, trial, nil)
		return checked{plan, result, err}
	}
}

func (m *model) current() *entry {
	if m.cursor < len(m.shown) {
		return m.shown[m.cursor]
	}
	return nil
}
