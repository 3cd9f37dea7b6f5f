package web

import (
	"context"
	"encoding/json"
	"io"
	"strings"
	"sync"
	"time"

	"github.com/agentfs-go/agentfs/ctl"
	"github.com/agentfs-go/agentfs/internal/display"
	"github.com/agentfs-go/agentfs/internal/launch"
	"github.com/agentfs-go/agentfs/internal/layout"
	"github.com/agentfs-go/agentfs/internal/overlays"
)

const (
	// stoppedFor is how long a look at an overlay without a daemon stays good. Such a look opens the overlay, and only the
	// owner's own edits can change what it finds.
	stoppedFor = 10 * time.Second
	// outputLines is how much of a command's screen is shown.
	outputLines = 8
)

// A glance is one overlay on the overview.
type glance struct {
	Name      string       `json:"name"`
	State     string       `json:"state"`
	Error     string       `json:"error"`
	Files     int          `json:"files"`
	Added     int          `json:"added"`
	Removed   int          `json:"removed"`
	Commits   int          `json:"commits"`
	Conflicts int          `json:"conflicts"`
	Command   *ctl.Command `json:"command"`
	Output    string       `json:"output"`
	Ports     []ctl.Port   `json:"ports"`
	Approvals []approval   `json:"approvals"`
	Denied    int          `json:"denied"`
	Denials   []string     `json:"denials"`

	taken    time.Time
	revision string
}

type approval struct {
	ID   int    `json:"id"`
	Text string `json:"text"`
}

// glances remembers the last look at each overlay.
type glances struct {
	mu   sync.Mutex
	last map[string]glance
}

func overview(ctx context.Context, s *Server, _ *json.Decoder) (any, error) {
	names, err := overlays.Names(s.place)
	s.glances.mu.Lock()
	defer s.glances.mu.Unlock()
	now := map[string]glance{}
	all := convert(names, func(name string) glance {
		now[name] = glanceAt(ctx, s.place.Named(name), s.glances.last[name])
		return now[name]
	})
	if ctx.Err() == nil {
		s.glances.last = now
	}
	return map[string]any{"workspace": display.Escape(s.place.Workspace), "overlays": all}, err
}

// glanceAt starts no daemon, and counts lines only if the changes differ from those of the last glance.
func glanceAt(ctx context.Context, place layout.Place, last glance) glance {
	client := launch.Running(place)
	_, err := client.Info(ctx)
	if launch.Absent(err) && last.State == "stopped" && time.Since(last.taken) < stoppedFor {
		return last
	}
	look := overlays.Glance(ctx, place, last.revision)
	g := glance{
		Name: place.Name, State: look.State, Error: display.Escape(look.Error), Command: look.Started, Ports: look.Ports,
		Files: look.Changes - look.Ignored, Added: look.Added, Removed: look.Removed, Commits: look.Commits,
		Approvals: convert(look.Waiting, describeApproval), Denials: convert(look.Status.Denials, describeDenial),
		Denied: look.Status.NewDenials, taken: time.Now(), revision: look.Status.Revision,
	}
	if g.revision == last.revision {
		g.Added, g.Removed = last.Added, last.Removed
	}
	for _, change := range look.Status.Changes {
		if change.Conflict {
			g.Conflicts++
		}
	}
	if g.Command != nil {
		g.Command.Command, g.Command.Error = display.Escape(g.Command.Command), display.Escape(g.Command.Error)
		g.Output = latestOutput(ctx, client, g.Command)
		if g.Output == "" && last.Command != nil && last.Command.StartedAt.Equal(g.Command.StartedAt) {
			g.Output = last.Output
		}
	}
	return g
}

// latestOutput returns the end of what a command shows, or nothing if the daemon does not have that.
func latestOutput(ctx context.Context, client *ctl.Client, command *ctl.Command) string {
	result, err := client.Output(ctx, command.ID, ctl.OutputRequest{Screen: true})
	if err != nil {
		return ""
	}
	stdout, stderr := result.Raw()
	lines := strings.Split(strings.TrimRight(stdout+stderr, " \r\n"), "\n")
	return display.EscapeText(strings.Join(lines[max(0, len(lines)-outputLines):], "\n"))
}

func describeApproval(a ctl.Approval) approval {
	return approval{a.ID, display.Escape(a.Right + " " + display.InRoot(a.Root, a.Raw()) + ": " + a.Rule)}
}

func describeDenial(e ctl.Event) string {
	path := display.InRoot(e.Root, ctl.Name{Path: e.Path, PathBase64: e.PathBase64}.Raw())
	return display.Escape(strings.TrimSpace(e.Op+" "+path) + ": " + e.Detail)
}

func approve(c *call, request struct {
	ID   int
	Deny bool
},
) (any, error) {
	_, err := c.client.Approve(c.ctx, ctl.ApproveRequest{IDs: []int{request.ID}, Deny: request.Deny})
	return nil, err
}

// A count is the lines of one file.
type count struct {
	Path    []byte `json:"path"`
	Added   int    `json:"added"`
	Removed int    `json:"removed"`
}

func countLines(c *call, _ struct{}) ([]count, error) {
	diff, err := c.client.Diff(c.ctx, c.diffRequest(), io.Discard)
	if err != nil {
		return nil, err
	}
	return convert(diff.Files, func(f ctl.DiffFile) count { return count{[]byte(f.Raw()), f.Added, f.Removed} }), nil
}
