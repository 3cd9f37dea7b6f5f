package verbs

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/agentfs-go/agentfs/ctl"
	"github.com/agentfs-go/agentfs/internal/display"
	"github.com/agentfs-go/agentfs/internal/roots"
	"github.com/agentfs-go/agentfs/internal/rules"
	"github.com/agentfs-go/agentfs/internal/settings"
	"github.com/agentfs-go/agentfs/internal/slips"
	"github.com/agentfs-go/agentfs/policy"
)

// greetingBudget bounds the search for secrets to name, so that a huge workspace mounts at once.
const greetingBudget = 300 * time.Millisecond

// Begin is for whatever is about to give an agent the overlay. It refuses while a policy file is
// broken. The first time, it names the hidden secrets and what git's history gives away.
func (c *Call) Begin() (warnings []string, err error) {
	if warnings, err = c.soundRules(); err != nil || c.Settings.Get().Greeted {
		return warnings, err
	}
	c.Settings.Update(func(s *settings.Settings) bool {
		s.Greeted = true
		return true
	})
	ctx, cancel := context.WithTimeout(c.Ctx, greetingBudget)
	defer cancel()
	if secrets, err := c.Roots.Workspace().Overlay.Secrets(ctx); len(secrets) > 0 {
		warnings = append(warnings, "hidden from the agent as secrets (--reveal shows one): "+display.Some(secrets))
	} else if err != nil {
		warnings = append(warnings, "secrets such as .env are hidden from the agent; `agentfs policy check` lists them")
	}
	return append(warnings, c.trackedWarning()...), nil
}

// soundRules fails if a policy file is broken, and else returns what there is to warn of.
func (o *Overlay) soundRules() (warnings []string, err error) {
	now := o.Rules.Retry()
	warnings = slices.Clone(now.Warnings)
	for _, r := range o.Roots.OfKind(roots.Workspace, roots.Extra) {
		warnings = append(warnings, hostPathWarnings(r)...)
	}
	return warnings, now.Fault
}

// hostPathWarnings names the patterns that spell out a root's absolute path, as "$PWD/secret" does.
// A leading slash means the top of the root, so they match nothing.
func hostPathWarnings(r *roots.Root) (warnings []string) {
	// In a root /app that has a folder app, "/app/x" means what it says.
	first, _, _ := strings.Cut(r.Path[1:], "/")
	if _, err := os.Lstat(filepath.Join(r.Path, first)); err == nil {
		return nil
	}
	for _, source := range r.Sources() {
		if source == nil {
			continue
		}
		for _, why := range source.Patterns() {
			if rest, ok := strings.CutPrefix(why.Pattern+"/", r.Path+"/"); ok {
				const warning = "%s matches nothing, since patterns start at the top of %s: write %q"
				warnings = append(warnings, fmt.Sprintf(warning, why, r.Path, "/"+strings.TrimSuffix(rest, "/")))
			}
		}
	}
	return warnings
}

func (o *Overlay) trackedWarning() []string {
	tracked, err := o.Roots.Workspace().Overlay.TrackedButProtected()
	if err != nil {
		return []string{"cannot tell whether git tracks a protected file: " + err.Error()}
	}
	// What only a run masks is git-crypt's, and the history has that encrypted.
	workspace := o.Roots.Workspace()
	lasting := policy.New(workspace.Sources()...)
	tracked = slices.DeleteFunc(tracked, func(path string) bool {
		now, _ := workspace.Policy().Masked(path)
		always, _ := lasting.Masked(path)
		return now != nil && always == nil
	})
	if len(tracked) == 0 {
		return nil
	}
	const warning = "protected by policy but tracked by git, so the agent can read them from history: "
	return []string{warning + display.Some(tracked)}
}

// CheckPolicy fails if a policy file is wrong, and else reports on the rules.
func CheckPolicy(c *Call) (*ctl.PolicyReport, error) {
	warnings, err := c.soundRules()
	if err != nil {
		return nil, err
	}
	secrets, err := c.Roots.Workspace().Overlay.Secrets(c.Ctx)
	if err != nil {
		return nil, err
	}
	for _, r := range c.Roots.OfKind(roots.Workspace, roots.Extra) {
		warnings = append(warnings, slips.Find(c.Ctx, r.Path, r.Sources())...)
	}
	flags := c.Rules.Flags()
	return &ctl.PolicyReport{
		Files: list(c.Rules.Now().Files()), Blacklist: list(flags.Blacklist), Reveal: list(flags.Reveal),
		Secrets: list(secrets), Warnings: list(append(warnings, c.trackedWarning()...)),
	}, nil
}

// Why says which rules decide about ?path in ?root.
func Why(c *Call) (*ctl.Why, error) {
	given := c.Query.Get("path")
	r, paths, err := c.Roots.Resolve(ctl.Select(c.Query.Get("root"), given), c.Owner)
	if err != nil {
		return nil, err
	}
	answer := &ctl.Why{Name: ctl.NameOf(paths[0]), Root: r.Slug, Rights: []ctl.Decision{}}
	dir := strings.HasSuffix(given, "/") || c.isDir(r, paths[0])
	path := rules.PolicyPath(paths[0])
	inForce, unapproved := r.Policy(), policy.New(r.Sources()...)
	if inForce.Hidden(path, dir) || r.Overlay.IsSecret(path) {
		answer.Hidden = inForce.Why(path, dir, 0).String()
		return answer, nil
	}
	allow, ask := inForce.Rights(path, dir)
	if masked, _ := inForce.Masked(path); masked != nil && !dir {
		allow, ask = allow&policy.Read, 0
	}
	_, asked := unapproved.Rights(path, dir)
	for _, right := range []policy.Rights{policy.Read, policy.Write, policy.Delete} {
		decision := ctl.Decision{Right: right.String(), Verdict: "deny", Rule: inForce.Why(path, dir, right).String()}
		if allow&right != 0 {
			decision.Verdict = "allow"
		} else if ask&right != 0 {
			decision.Verdict = "ask"
		}
		if allow&asked&right != 0 {
			decision.Rule = fmt.Sprintf("approved, under %s", unapproved.Why(path, dir, right))
		}
		answer.Rights = append(answer.Rights, decision)
	}
	return answer, nil
}

// isDir looks in the view, and for what is hidden there, in the real folder.
func (c *Call) isDir(r *roots.Root, path string) bool {
	info, _, err := r.Files(c.PID).LstatIfPossible(path)
	if err != nil {
		info, err = os.Lstat(filepath.Join(r.Path, path))
	}
	return err == nil && info.IsDir()
}

// SetFlags makes a command's --blacklist and --reveal the overlay's.
func SetFlags(c *Call, given rules.Flags) error {
	changed, err := c.Rules.SetFlags(given, c.Users.List())
	if changed {
		c.Record(ctl.Event{Kind: ctl.EventPolicy, Op: "flags", Detail: c.Rules.Flags().String()})
	}
	return err
}

// Approvals lists the requests that wait.
func Approvals(c *Call) (ctl.Approvals, error) {
	return ctl.Approvals{Approvals: list(c.Settings.Get().Waiting)}, nil
}

// Approve grants or refuses requests.
func Approve(c *Call, request ctl.ApproveRequest) (ctl.Approvals, error) {
	answered, err := c.Rules.Approve(request)
	verdict := "approved "
	if request.Deny {
		verdict = "refused "
	}
	for _, a := range answered {
		c.Record(ctl.Event{Kind: ctl.EventApproval, Op: verdict + a.Right, Root: a.Root, Path: a.Raw(), Detail: a.Rule})
	}
	return ctl.Approvals{Approvals: list(answered)}, err
}
