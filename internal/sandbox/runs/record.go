package runs

import (
	"fmt"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"github.com/agentfs-go/agentfs/ctl"
	"github.com/agentfs-go/agentfs/internal/sandbox"
	"github.com/agentfs-go/agentfs/internal/settings"
	"github.com/agentfs-go/agentfs/internal/verbs"
)

// Ended takes a run's exit status, for the log.
func (rs *Runs) Ended(_ *verbs.Call, ending sandbox.Ending) (any, error) {
	rs.statuses.CompareAndSwap(ending.ID, (*int)(nil), &ending.Status)
	return nil, nil
}

// Record logs the beginning of a run, and returns its id and what logs its end.
func (rs *Runs) Record(c *verbs.Call, op, command string) (id int64, ended func()) {
	id = rs.lastID.Add(1)
	rs.statuses.Store(id, (*int)(nil))
	rs.ports.Store(id, new(atomic.Value))
	c.Record(ctl.Event{Kind: ctl.EventCommand, Op: op, Detail: command})
	return id, func() {
		rs.ports.Delete(id)
		status, _ := rs.statuses.LoadAndDelete(id)
		c.Record(EndEvent(command, status.(*int), ""))
	}
}

// show makes a run one that Newest may return, until hide is called.
func (rs *Runs) show(id int64, command string) (hide func()) {
	// Its output does not pass the daemon, so it is never quiet.
	rs.commands.Store(id, ctl.Command{Command: command, Activity: ctl.ActivityWorking, StartedAt: time.Now()})
	return func() { rs.commands.Delete(id) }
}

// Newest describes the latest of the runs that are under way, or returns nil.
func (rs *Runs) Newest() (newest *ctl.Command) {
	for _, value := range rs.commands.Range {
		if command := value.(ctl.Command); newest == nil || command.StartedAt.After(newest.StartedAt) {
			newest = &command
		}
	}
	return newest
}

// EndEvent is the log's line for the end of a command. Its status is nil if it has none, and remark may be empty.
func EndEvent(command string, status *int, remark string) ctl.Event {
	detail := command + ": cut off, with no exit status"
	if status != nil {
		detail = fmt.Sprintf("%s: exit status %d", command, *status)
	}
	if remark != "" {
		detail += " (" + remark + ")"
	}
	return ctl.Event{Kind: ctl.EventCommand, Op: "ended", Detail: detail, ExitCode: status}
}

// NoteNetwork remembers what a sandbox of the overlay can reach, and warns if the last one could reach less: an agent
// that had no network may have left something for the next that has.
func NoteNetwork(o *verbs.Overlay, reach sandbox.Flags) (warnings []string) {
	if len(reach) == 0 {
		return nil
	}
	o.Settings.Update(func(s *settings.Settings) bool {
		last := sandbox.Flags(s.LastNetwork)
		if sandbox.Narrower(last, reach) {
			const format = "the overlay's last run had a narrower network (%s) than this one (%s)"
			warnings = []string{fmt.Sprintf(format, last.Network(), reach.Network())}
		}
		s.LastNetwork = reach
		return !maps.EqualFunc(last, reach, slices.Equal)
	})
	return warnings
}
