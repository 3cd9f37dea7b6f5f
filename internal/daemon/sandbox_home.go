package daemon

import (
	"slices"
	"strings"

	"github.com/agentfs-go/agentfs/internal/config"
	"github.com/agentfs-go/agentfs/internal/layout"
	"github.com/agentfs-go/agentfs/internal/sandbox"
	"github.com/agentfs-go/agentfs/policy"
)

// ruleHomeLocked opens home under the policy that these runs need. They share
// one view of it, so a login that one of them needs shows to all.
// Preconditions: d.runs.mu is held, and active is not empty.
func (d *Daemon) ruleHomeLocked(active []*sandbox.Request) error {
	dir := active[0].Home
	var hide, reveal, shown []string
	for _, run := range active {
		hide, reveal = append(hide, run.Hide...), append(reveal, run.Reveal...)
		shown = slices.Concat(shown, run.Reveal, run.AllowWrite)
	}
	hidden, revealed := patternsIn(dir, sandbox.Except(hide, shown)), patternsIn(dir, reveal)
	if r := &d.runs; r.home != nil && r.home.Path == dir && slices.Equal(r.hidden, hidden) && slices.Equal(r.revealed, revealed) {
		return nil
	}
	if old := d.runs.home; old != nil && old.Path != dir {
		if err := d.unmountRoot(old); err != nil {
			return err
		}
	}
	source, err := policy.Lists("hidden from the sandbox; see --profile and [sandbox] reveal", hidden, revealed)
	if err != nil {
		return err
	}
	home, err := d.openRoot(rootSpec{Slug: config.HomeSlug, Path: dir, Kind: rootPrivate}, source)
	if err == nil {
		d.runs.home, d.runs.hidden, d.runs.revealed = home, hidden, revealed
	}
	return err
}

// unmountRoot frees a root's mount point for the next root with its slug.
func (d *Daemon) unmountRoot(r *root) error {
	d.mounting.Lock()
	defer d.mounting.Unlock()
	return d.unmountLocked(r, true)
}

// hidingState is the policy of a root that an earlier run opened, until the next
// run brings its own. The engine refuses a root that would show its own state.
func (d *Daemon) hidingState(spec rootSpec) []*policy.Source {
	source, _ := policy.Lists("agentfs's state", patternsIn(spec.Path, []string{d.place.State}), nil) // it is escaped, so it is sound
	return []*policy.Source{source}
}

// patternsIn returns patterns that match exactly those of the paths that lie in dir.
func patternsIn(dir string, paths []string) (patterns []string) {
	for _, path := range paths {
		inside, ok := layout.Within(dir, path)
		if !ok || inside == "." {
			continue
		}
		pattern := []byte{'/'}
		for _, c := range []byte(inside) {
			if c < ' ' {
				c = '?' // a pattern cannot hold it
			} else if strings.IndexByte(`\*?[{ `, c) >= 0 {
				pattern = append(pattern, '\\')
			}
			pattern = append(pattern, c)
		}
		patterns = append(patterns, string(pattern))
	}
	slices.Sort(patterns)
	return slices.Compact(patterns)
}
