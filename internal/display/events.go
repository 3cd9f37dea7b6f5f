package display

import (
	"fmt"
	"strings"
	"time"

	"github.com/agentfs-go/agentfs/ctl"
	"github.com/agentfs-go/agentfs/internal/config"
)

// Event prints a line of the log.
func (p *Page) Event(e ctl.Event) {
	color := map[string]string{ctl.EventDenied: red, ctl.EventFault: red, ctl.EventCommit: green, ctl.EventApproval: yellow}[e.Kind]
	p.Line("%s %s %s", p.paint(faint, Time(e.Time)), p.paint(color, fmt.Sprintf("%-8s", e.Kind)), p.describe(e))
}

func (p *Page) describe(e ctl.Event) string {
	text := e.Op
	if e.Root != "" && e.Path == "" {
		text += " --root " + e.Root
	}
	if e.From != "" {
		text += " " + InRoot(e.Root, e.From) + " ->"
	}
	if e.Path != "" {
		text += " " + InRoot(e.Root, ctl.Name{Path: e.Path, PathBase64: e.PathBase64}.Raw())
	}
	if e.Detail != "" {
		text += ": " + e.Detail
	}
	text = Escape(strings.TrimLeft(text, ": "))
	if e.PID != 0 {
		text += p.paint(faint, fmt.Sprintf("  [%s]", strings.TrimSpace(fmt.Sprint(Escape(e.Process), " ", e.PID))))
	}
	if e.Count > 1 {
		text += fmt.Sprintf(" x%d", e.Count)
	}
	return text
}

// InRoot writes a path as tools take it: /slug/path, if it is not in the workspace.
// Tools do not reach home, whose paths are written as a shell's are.
func InRoot(slug, path string) string {
	switch slug {
	case "":
		return path
	case config.HomeSlug:
		return "~/" + path
	}
	return "/" + slug + "/" + path
}

// Time returns a moment in the user's time zone.
func Time(t time.Time) string { return t.Local().Format(time.DateTime) }
