package display

import (
	"fmt"
	"slices"

	"github.com/agentfs-go/agentfs/ctl"
)

// maxListed keeps the report of a large commit to a screen.
const maxListed = 20

// details prints what every result may hold.
func (p *Page) details(r *ctl.Result, limit int) {
	p.changes(r.Changes, limit)
	for _, path := range r.Merged {
		p.Line("Merged the edits of both sides in %s", p.path(path))
	}
	for _, note := range r.Notes {
		p.Line("%s", ForOverlay(Escape(note), p.Flags))
	}
}

// result prints the details, and one line of summary.
func (p *Page) result(r *ctl.Result, limit int, done, nothing string) {
	p.details(r, limit)
	switch {
	case len(r.Changes) > 0:
		p.Line("%s: %s.", done, Summary(r.Changes))
	case len(r.Notes)+len(r.Merged)+len(r.Conflicts)+len(r.Carried) == 0:
		p.Line("%s.", nothing)
	}
}

// Committed prints what a commit did, or would do, and what it held back.
func (p *Page) Committed(request ctl.CommitRequest, r *ctl.Result) {
	done, limit := "Committed", maxListed
	if request.DryRun {
		done, limit = "Would commit", 0
	}
	if request.Branch != "" {
		done += " to the branch " + Escape(request.Branch)
	}
	p.result(r, limit, done, "Nothing to commit")
	if len(r.Carried) > 0 {
		p.Line("Beyond those changes, the history holds:")
	}
	for _, carried := range r.Carried {
		p.Line("\t%s", p.paint(yellow, carriedLine(carried)))
	}

	held := classify(r.Held)
	if n := len(held[Sensitive]); n > 0 {
		p.Line("Held back %s (read each, then name it, or pass --sensitive):", Count(n, "sensitive change"))
		p.changes(held[Sensitive], limit)
	}
	if n := len(held[Blocked]); n > 0 {
		p.Line("Held back %s that cannot land:", Count(n, "change"))
		p.changes(held[Blocked], limit)
	}
	if with := slices.Concat(held[Lands], held[Conflicts]); len(with) > 0 {
		p.Line("Held back %s that cannot land without another that is held:", Count(len(with), "change"))
		p.changes(with, limit)
	}
	if n := len(held[Ignored]); n > 0 {
		p.Line("Held back %s (--ignored lands them).", Count(n, "ignored change"))
	}
}

// Discarded names all that a discard dropped, and how to get it back.
func (p *Page) Discarded(r *ctl.Result) {
	p.result(r, 0, "Discarded", "Nothing to discard")
	p.wayBack(r)
}

// Undone prints what an undo took back.
func (p *Page) Undone(r *ctl.Result) {
	p.result(r, maxListed, "Took back", "Took back the last commit")
	if len(r.Changes) > 0 {
		p.Line("Its changes are in the overlay again; %s drops them.", p.Command("discard"))
	}
}

// Synced prints what a sync brought into the overlay.
func (p *Page) Synced(r *ctl.Result) {
	p.result(r, maxListed, "Synced", "Nothing to sync")
	p.leftToResolve(r)
	p.wayBack(r)
}

// Restored prints what going back to a checkpoint did to the view.
func (p *Page) Restored(checkpoint string, restored *ctl.Restored) {
	if r := restored.Result; r != nil {
		p.details(r, 0)
		p.leftToResolve(r)
	}
	back := p.Command(fmt.Sprint("restore ", restored.Saved.ID))
	p.Line("Restored checkpoint %s. %s takes this back.", Escape(checkpoint), back)
}

func (p *Page) leftToResolve(r *ctl.Result) {
	if len(r.Conflicts) > 0 {
		p.Line("Left in the overlay for the agent to resolve:")
		for _, conflict := range r.Conflicts {
			p.Line("\t%s  (%s)", p.paint(red, p.path(conflict.Raw())), Escape(conflict.Why))
		}
	}
}

func (p *Page) wayBack(r *ctl.Result) {
	if r.Checkpoint != nil && len(r.Changes)+len(r.Conflicts)+len(r.Notes) > 0 {
		p.Line("%s takes this back.", p.Command(fmt.Sprint("restore ", r.Checkpoint.ID)))
	}
}
