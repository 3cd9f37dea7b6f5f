package display

import (
	"fmt"
	"strings"

	"github.com/agentfs-go/agentfs/ctl"
	"github.com/agentfs-go/agentfs/internal/config"
)

// Home prints what the agent did in home beyond caches and settings, each line after a prefix.
func (p *Page) Home(s *ctl.Status, prefix string) {
	for _, home := range s.Home {
		where, root := "your home", " --root "+Escape(home.Slug)
		if home.Slug != config.HomeSlug {
			where = Escape(home.Path)
		}
		var parts []string
		if home.Work > 0 {
			parts = append(parts, fmt.Sprintf("%s (%s)", Count(home.Work, "change"), Some(home.WorkIn)))
		}
		if home.Deleted > 0 {
			parts = append(parts, fmt.Sprintf("%s (%s)", Count(home.Deleted, "deletion"), Some(home.DeletedIn)))
		}
		p.Line("%sIn %s, in the overlay only: %s. %s lists them, %s lands them", prefix, where,
			strings.Join(parts, "; "), p.Command("status"+root), p.Command("commit"+root+" PATH"))
	}
}
