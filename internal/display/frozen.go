package display

import (
	"fmt"
	"strings"

	"github.com/agentfs-go/agentfs/ctl"
)

// FrozenAt says what a frozen overlay stands on, as in "frozen since 2026-03-01 09:30:00, at 3f2a9c1 on main".
func FrozenAt(f *ctl.Frozen) string {
	text := "frozen since " + Time(f.Time)
	if f.From != "" {
		text += ", from " + Escape(f.From)
	}
	if f.Commit != "" {
		text += fmt.Sprintf(", at %.7s", f.Commit)
	}
	if f.Commit != "" && f.Branch != "" {
		text += " on " + Escape(f.Branch)
	}
	return text
}

// Drift says how far the workspace has moved from a frozen overlay.
func Drift(f *ctl.Frozen) string {
	var parts []string
	if f.Commits > 0 {
		parts = append(parts, Count(f.Commits, "commit"))
	}
	if f.Files > 0 {
		parts = append(parts, Count(f.Files, "file"))
	}
	if len(parts) == 0 {
		return "the workspace has not moved"
	}
	return "the workspace has moved on by " + strings.Join(parts, " and ")
}

func (p *Page) frozen(s *ctl.Status) {
	f := s.Frozen
	switch {
	case f == nil || s.Root != "":
	case s.Socket == "":
		p.Line("The view is %s.", FrozenAt(f))
	case f.Commits+f.Files > 0:
		p.Line("The view is %s; %s (%s catches up).", FrozenAt(f), Drift(f), p.Command("sync"))
	default:
		p.Line("The view is %s; %s.", FrozenAt(f), Drift(f))
	}
}

// Astray says what is wrong with a live overlay whose git has stayed behind the owner's, and what to do.
// For any other it returns the empty string.
func Astray(s *ctl.Status) string {
	for _, r := range s.Git {
		if !r.OwnerMoved || s.Frozen != nil {
			continue
		}
		mend := "`agentfs sync` lets its git follow yours"
		if len(r.Commits)+len(r.Refs) > 0 {
			mend = "`agentfs sync --rebase` puts its commits on yours"
		}
		return "your git HEAD has moved, and the agent sees your files but not your commits. So its git now takes your " +
			"changes for its own, and `git add -A` would commit them. " + mend + ", and --frozen keeps this from happening again"
	}
	return ""
}
