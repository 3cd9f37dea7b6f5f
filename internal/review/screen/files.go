package screen

import (
	tea "charm.land/bubbletea/v2"

	"github.com/agentfs-go/agentfs/ctl"
	"github.com/agentfs-go/agentfs/internal/review/checklist"
)

// edit opens a copy of the current file in the owner's editor, and takes the edits into the overlay.
func (m *model) edit() tea.Cmd {
	e := m.current()
	if e == nil || e.Kind == checklist.Git {
		return nil
	}
	edit, err := m.files.Edit(m.ctx, e.Name)
	if err != nil {
		m.notice = err.Error()
		return nil
	}
	return tea.ExecProcess(edit.Command, func(ended error) tea.Msg {
		result, err := edit.Finish(m.ctx, ended)
		return step(func() tea.Cmd {
			switch {
			case err != nil:
				m.notice, m.warnings = err.Error(), append(m.warnings, err)
			case result == nil:
				m.notice = "You changed nothing."
			default:
				m.notice, m.wantsReload = "Your edits are in the overlay.", true
			}
			return nil
		})
	})
}

// settle ends the current file's conflict.
func (m *model) settle(prefer string) tea.Cmd {
	e := m.current()
	if e == nil || e.Kind != checklist.File {
		return nil
	}
	request := ctl.SettleRequest{Name: ctl.NameOf(e.Name), Root: m.list.Root, Prefer: prefer}
	return ask(func() step {
		_, err := m.client.Settle(m.ctx, request)
		return func() tea.Cmd {
			m.notice, m.wantsReload = "Settled for the "+prefer+", after a checkpoint.", err == nil
			if err != nil {
				m.notice = err.Error()
			}
			return nil
		}
	})
}
