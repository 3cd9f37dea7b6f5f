package runs

import (
	"slices"

	"github.com/agentfs-go/agentfs/ctl"
	"github.com/agentfs-go/agentfs/internal/config"
	"github.com/agentfs-go/agentfs/internal/problem"
	"github.com/agentfs-go/agentfs/internal/roots"
	"github.com/agentfs-go/agentfs/internal/sandbox"
	"github.com/agentfs-go/agentfs/internal/verbs"
	"github.com/agentfs-go/agentfs/policy"
)

// join opens the roots that a run adds. It returns the native folders of all
// runs: where one run has a folder anchored, the others need it bound too.
func (rs *Runs) join(c *verbs.Call, request *sandbox.Request) (home *roots.Root, native []string, err error) {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	if len(rs.active) > 0 && rs.home.Path != request.Home {
		const fix = "use the same HOME, or another overlay with -n"
		return nil, nil, problem.Usage(fix, "another run of this overlay has the home %s", rs.home.Path)
	}
	git := roots.Spec{Slug: config.GitSlug, Path: request.GitDir, Kind: roots.Follower}
	isOpen := slices.ContainsFunc(c.Roots.All(), func(r *roots.Root) bool { return r.Spec == git })
	if git.Path != "" && !isOpen {
		if _, err := c.Roots.Add(git); err != nil {
			return nil, nil, err
		}
	}
	active := append(slices.Clip(rs.active), request)
	if err := rs.ruleHomeLocked(c, active); err != nil {
		return nil, nil, err
	}
	rs.active = active
	for _, run := range active {
		native = append(native, run.Native...)
	}
	slices.Sort(native)
	return rs.home, slices.Compact(native), nil
}

func (rs *Runs) leave(c *verbs.Call, request *sandbox.Request) {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	rs.active = slices.DeleteFunc(rs.active, func(run *sandbox.Request) bool { return run == request })
	if len(rs.active) == 0 {
		return
	}
	if err := rs.ruleHomeLocked(c, rs.active); err != nil {
		c.Log.Add(ctl.Event{Kind: ctl.EventFault, Op: "hide", Root: config.HomeSlug, Detail: err.Error()})
	}
}

// aloneIn reports whether only one run keeps any of these logins.
func (rs *Runs) aloneIn(logins []string) bool {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	keeping := 0
	for _, run := range rs.active {
		if slices.ContainsFunc(run.Keep, func(path string) bool { return slices.Contains(logins, path) }) {
			keeping++
		}
	}
	return keeping == 1
}

// ruleHomeLocked opens home under the policy that these runs need. They share
// one view of it, so a login that one of them needs shows to all.
// Preconditions: rs.mu is held, and active is not empty.
func (rs *Runs) ruleHomeLocked(c *verbs.Call, active []*sandbox.Request) error {
	dir := active[0].Home
	var hide, reveal, shown []string
	for _, run := range active {
		hide, reveal = append(hide, run.Hide...), append(reveal, run.Reveal...)
		shown = slices.Concat(shown, run.Reveal, run.AllowWrite)
	}
	hidden, revealed := roots.PatternsIn(dir, sandbox.Except(hide, shown)), roots.PatternsIn(dir, reveal)
	sameHome := rs.home != nil && rs.home.Path == dir
	if sameHome && slices.Equal(rs.hidden, hidden) && slices.Equal(rs.revealed, revealed) {
		return nil
	}
	if rs.home != nil && !sameHome {
		// The new home takes over its slug, and so its mount point.
		if err := c.Mounts.Detach(rs.home); err != nil {
			return err
		}
	}
	source, err := policy.Lists("hidden from the sandbox; see --profile and [sandbox] reveal", hidden, revealed)
	if err != nil {
		return err
	}
	home, err := c.Roots.Add(roots.Spec{Slug: config.HomeSlug, Path: dir, Kind: roots.Private}, source)
	if err == nil {
		rs.home, rs.hidden, rs.revealed = home, hidden, revealed
	}
	return err
}
