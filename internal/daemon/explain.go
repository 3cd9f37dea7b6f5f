package daemon

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/agentfs-go/agentfs/ctl"
	"github.com/agentfs-go/agentfs/internal/display"
	"github.com/agentfs-go/agentfs/policy"
)

// greetingBudget bounds the search for secrets to name, so that a huge workspace mounts at once.
const greetingBudget = 300 * time.Millisecond

func init() {
	route(forOwner, "GET /v1/policy", (*Daemon).checkPolicy)
	route(forOwner, "GET /v1/policy/why", (*Daemon).why)
}

// soundRules fails if a policy file is broken, and else returns what there is to warn of.
func (d *Daemon) soundRules() (warnings []string, err error) {
	if now := d.rules.Load(); len(now.warnings) > 0 || now.fault != nil {
		d.reloadRules(true)
	}
	now := d.rules.Load()
	return slices.Concat(now.warnings, d.hostPathWarnings()), now.fault
}

// hostPathWarnings names the patterns that spell out a root's absolute path, as "$PWD/secret" does.
// A leading slash means the top of the root, so they match nothing.
func (d *Daemon) hostPathWarnings() (warnings []string) {
	d.ruling.Lock()
	defer d.ruling.Unlock()
	for _, r := range d.allRoots() {
		first, _, _ := strings.Cut(r.Path[1:], "/")
		// In a root /app that has a folder app, "/app/x" means what it says.
		if _, err := os.Lstat(filepath.Join(r.Path, first)); err == nil || r.Kind != rootWorkspace && r.Kind != rootExtra {
			continue
		}
		for _, source := range r.sources {
			if source == nil {
				continue
			}
			for _, why := range source.Patterns() {
				if rest, ok := strings.CutPrefix(why.Pattern+"/", r.Path+"/"); ok {
					warnings = append(warnings, fmt.Sprintf("%s matches nothing, since patterns start at the top of %s: write %q", why, r.Path, "/"+strings.TrimSuffix(rest, "/")))
				}
			}
		}
	}
	return warnings
}

// begin is for whatever is about to give an agent the overlay. It refuses while a policy file is
// broken. The first time, it names the hidden secrets and what git's history gives away.
func (d *Daemon) begin(ctx context.Context) (warnings []string, err error) {
	if warnings, err = d.soundRules(); err != nil || d.settings.get().Greeted {
		return warnings, err
	}
	d.settings.update(func(s *settings) bool {
		s.Greeted = true
		return true
	})
	ctx, cancel := context.WithTimeout(ctx, greetingBudget)
	defer cancel()
	if secrets, err := d.workspace.overlay.Secrets(ctx); len(secrets) > 0 {
		warnings = append(warnings, "hidden from the agent as secrets (--reveal shows one): "+display.Some(secrets))
	} else if err != nil {
		warnings = append(warnings, "secrets such as .env are hidden from the agent; `agentfs policy check` lists them")
	}
	return append(warnings, d.trackedWarning()...), nil
}

func (d *Daemon) trackedWarning() []string {
	tracked, err := d.workspace.overlay.TrackedButProtected()
	if err != nil {
		return []string{"cannot tell whether git tracks a protected file: " + err.Error()}
	} else if len(tracked) == 0 {
		return nil
	}
	return []string{"protected by policy but tracked by git, so the agent can read them from history: " + display.Some(tracked)}
}

func (d *Daemon) checkPolicy(c *call) (any, error) {
	warnings, err := d.soundRules()
	if err != nil {
		return nil, err
	}
	secrets, err := d.workspace.overlay.Secrets(c.ctx)
	if err != nil {
		return nil, err
	}
	files := slices.DeleteFunc(slices.Sorted(maps.Keys(d.rules.Load().files)), func(path string) bool {
		_, err := os.Stat(path)
		return err != nil
	})
	saved := d.settings.get()
	return ctl.PolicyReport{
		Files: list(files), Blacklist: list(saved.Blacklist), Reveal: list(saved.Reveal), Secrets: list(secrets),
		Warnings: list(append(warnings, d.trackedWarning()...)),
	}, nil
}

func (d *Daemon) why(c *call) (any, error) {
	given := c.query().Get("path")
	r, paths, err := d.resolve(c, ctl.Select(c.query().Get("root"), given))
	if err != nil {
		return nil, err
	}
	path := paths[0]
	answer := ctl.Why{Name: ctl.NameOf(path), Root: r.Slug, Rights: []ctl.Decision{}}
	dir := strings.HasSuffix(given, "/") || r.isDir(c, path)
	path = policyPath(path)
	rules := r.policy.Load()
	if rules.Hidden(path, dir) || r.overlay.IsSecret(path) {
		answer.Hidden = rules.Why(path, dir, 0).String()
		return answer, nil
	}
	allow, ask := rules.Rights(path, dir)
	_, unapproved := d.unapproved(r).Rights(path, dir)
	for _, right := range []policy.Rights{policy.Read, policy.Write, policy.Delete} {
		decision := ctl.Decision{Right: right.String(), Verdict: "deny", Rule: rules.Why(path, dir, right).String()}
		if allow&right != 0 {
			decision.Verdict = "allow"
		} else if ask&right != 0 {
			decision.Verdict = "ask"
		}
		if allow&unapproved&right != 0 {
			decision.Rule = fmt.Sprintf("approved, under %s", d.unapproved(r).Why(path, dir, right))
		}
		answer.Rights = append(answer.Rights, decision)
	}
	return answer, nil
}

// unapproved returns a root's policy as it would be without the owner's approvals.
func (d *Daemon) unapproved(r *root) *policy.Policy {
	d.ruling.Lock()
	defer d.ruling.Unlock()
	return policy.New(r.sources...)
}

// isDir looks in the view, and for what is hidden there, in the real folder.
func (r *root) isDir(c *call, path string) bool {
	info, _, err := r.files(c.pid).LstatIfPossible(path)
	if err != nil {
		info, err = os.Lstat(filepath.Join(r.Path, path))
	}
	return err == nil && info.IsDir()
}
