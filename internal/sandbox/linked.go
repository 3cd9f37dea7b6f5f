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
			own := p.everyPlace(ownFolders[:], homes)
			hidden = append(p.realPaths(slices.Concat(p.credentials(homes), own, p.expandAll(p.config.Sandbox.Hide))), p.at.State)
		}
		targets = append(targets, dir)
	}
	slices.Sort(targets) // a folder comes before those inside it
	for _, dir := range targets {
		overlaps := func(other string) bool { return holds(other, dir) || holds(dir, other) }
		isSystem := anyHolds([]string{"/dev", "/proc", "/sys", "/run", "/nix", "/gnu", "/usr", "/etc"}, dir) || dir == "/tmp"
		switch {
		case isSystem || anyHolds(hidden, dir) || anyHolds(p.roots(), dir) || anyHolds(p.request.AllowWrite, dir):
		case slices.ContainsFunc(p.roots(), overlaps) || len(p.request.Linked) == maxLinked:
			p.notices.add(noticeUnlinked, dir)
		default:
			p.request.Linked = append(p.request.Linked, dir)
		}
	}
	return nil
}
