package sandbox

import (
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// dotLinks are the entries of home that may lead to a folder elsewhere, as to a larger disk.
const dotLinks = `~/.* ~/.local/* ~/.local/share/* ~/.config/* ~/.cache/*`

// maxLinked bounds the mounts that such links add to a run.
const maxLinked = 16

// linkHome makes roots of the folders outside home that its dot entries link to. They would be read-only.
func (p *plan) linkHome(Options) error {
	homes := []string{p.request.Home}
	var targets, hidden []string
	for _, link := range p.everyPlace(strings.Fields(dotLinks), homes) {
		dir := p.links.follow(link).path
		if holds(p.request.Home, dir) || unix.Access(dir+"/.", unix.W_OK) != nil {
			continue
		}
		if hidden == nil {
			hidden = p.realPaths(slices.Concat(p.credentials(homes), p.expandAll(p.config.Sandbox.Hide)))
			hidden = append(hidden, p.ownPlaces(homes)...)
		}
		targets = append(targets, dir)
	}
	slices.Sort(targets) // a folder comes before those inside it
	for _, dir := range targets {
		isSystem := anyHolds([]string{"/dev", "/proc", "/sys", "/run", "/nix", "/gnu", "/usr", "/etc"}, dir) || dir == "/tmp"
		switch {
		case isSystem || anyHolds(hidden, dir) || anyHolds(p.roots(), dir) || anyHolds(p.request.AllowWrite, dir):
		case overlapsAny(p.roots(), dir) || len(p.request.Linked) == maxLinked:
			p.notices.add(noticeUnlinked, dir)
		default:
			p.request.Linked = append(p.request.Linked, dir)
		}
	}
	return nil
}
