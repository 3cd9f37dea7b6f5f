package runs

import (
	"errors"
	"slices"

	"github.com/agentfs-go/agentfs/ctl"
	"github.com/agentfs-go/agentfs/internal/roots"
	"github.com/agentfs-go/agentfs/internal/sandbox"
	"github.com/agentfs-go/agentfs/internal/verbs"
	"github.com/agentfs-go/agentfs/policy"
)

// concealed are the real paths that one run masks outside home. Runs share the views, so any one's masks hold for all.
type concealed struct{ configs, decrypted []string }

// conceal masks git's credentials and git-crypt's files until h is released. It warns of those that it cannot mask.
func (rs *Runs) conceal(h *Held, c *verbs.Call, request *sandbox.Request) (warnings []string, err error) {
	if len(request.GitConfigs)+len(request.Decrypted) == 0 {
		return nil, nil
	}
	absent := func(path string) bool {
		r, inside := c.Roots.Around(path)
		if r == nil {
			return true
		}
		_, _, err := r.Files(0).LstatIfPossible(inside)
		return err != nil
	}
	rs.mu.Lock()
	defer rs.mu.Unlock()
	own := &concealed{slices.Clone(request.GitConfigs), slices.Clone(request.Decrypted)}
	if slices.ContainsFunc(request.CryptKeys, func(key string) bool { return !absent(key) }) {
		own.decrypted = nil // git would encrypt the stand-ins
	}
	shown := slices.DeleteFunc(slices.Concat(own.configs, own.decrypted), absent)
	rs.concealing = append(rs.concealing, own)
	h.undo = append(h.undo, func() { rs.unconceal(c, own) })
	if err := rs.setMasksLocked(c); err != nil {
		return nil, err
	}
	// A file that the agent has changed has no stand-in, and would vanish with that work.
	changed := slices.DeleteFunc(shown, func(path string) bool { return !absent(path) })
	if len(changed) == 0 {
		return nil, nil
	}
	for _, path := range changed {
		warnings = append(warnings, "the agent can read the secrets in "+path+", since it has changed that file; land or discard the change")
	}
	isChanged := func(path string) bool { return slices.Contains(changed, path) }
	own.configs, own.decrypted = slices.DeleteFunc(own.configs, isChanged), slices.DeleteFunc(own.decrypted, isChanged)
	return warnings, rs.setMasksLocked(c)
}

func (rs *Runs) unconceal(c *verbs.Call, own *concealed) {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	rs.concealing = slices.DeleteFunc(rs.concealing, func(other *concealed) bool { return other == own })
	if err := rs.setMasksLocked(c); err != nil {
		c.Log.Add(ctl.Event{Kind: ctl.EventFault, Op: "hide", Detail: err.Error()})
	}
}

// Preconditions: rs.mu is held.
func (rs *Runs) setMasksLocked(c *verbs.Call) error {
	var all concealed
	for _, one := range rs.concealing {
		all.configs, all.decrypted = append(all.configs, one.configs...), append(all.decrypted, one.decrypted...)
	}
	for _, r := range c.Roots.OfKind(roots.Workspace, roots.Follower) {
		configs, errConfigs := policy.Mask(redacted, roots.PatternsIn(r.Path, all.configs), sandbox.RedactSettings)
		decrypted, errDecrypted := policy.Mask("git-crypt's; see --allow-read", roots.PatternsIn(r.Path, all.decrypted), sandbox.Blank)
		if err := errors.Join(errConfigs, errDecrypted); err != nil {
			return err
		}
		if err := c.Roots.SetMasks(r, configs, decrypted); err != nil {
			return err
		}
	}
	return nil
}
