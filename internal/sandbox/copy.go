package sandbox

import (
	"context"
	"path/filepath"
	"slices"
	"strings"

	"github.com/agentfs-go/agentfs/internal/config"
	"github.com/agentfs-go/agentfs/internal/layout"
	"github.com/agentfs-go/agentfs/internal/problem"
	"github.com/agentfs-go/agentfs/internal/sandbox/jail"
	"github.com/agentfs-go/agentfs/internal/sandbox/network"
)

// on is the value of a flag that takes none, when it is given.
const on = "true"

// CopyRequest asks for real folders in the place of mounted views.
type CopyRequest struct {
	// Bare says that the sandbox has no mounts, and so uses each folder where it lies.
	Bare bool `json:"bare,omitempty"`
	// Programs are the folders of the command's PATH.
	Programs Words `json:"programs,omitempty"`
}

// CopyGrant is what a [Grant] has besides, for a [CopyRequest].
type CopyGrant struct {
	// Programs are the folders of home that are too large to copy, and are to be shown read-only.
	Programs Words `json:"programs,omitempty"`
	// Tmp is a bare sandbox's folder for temporary files.
	Tmp string `json:"tmp,omitempty"`
}

// chooseWalls finds the best that this machine has for a sandbox on a copy. Any other needs namespaces.
func chooseWalls(options Options) (jail.Walls, error) {
	if options.Copy != on {
		if options.Unconfined == on {
			return "", problem.Usage("add --copy, or leave it out", "--unconfined goes only with --copy")
		}
		return jail.Namespaces, nil
	}
	noNamespaces := jail.Namespaces.Probe(context.Background())
	if noNamespaces == nil {
		return jail.Namespaces, nil
	}
	noLandlock := jail.Landlock.Probe(context.Background())
	switch {
	case noLandlock == nil:
		return jail.Landlock, nil
	case options.Unconfined == on:
		return jail.NoWalls, nil
	}
	const fix = "if something else confines this machine, as a throw-away container does, add --unconfined; " +
		"`agentfs doctor` says how to allow user namespaces"
	return "", problem.Failed.New(fix, "nothing here can confine the command: neither user namespaces (%v) nor Landlock (%v)",
		noNamespaces, noLandlock)
}

// planWithWalls is newPlan, and for a sandbox on a copy also chooses its walls.
func planWithWalls(at layout.Position, cfg *config.Config, options *Options) (*plan, error) {
	walls, err := chooseWalls(*options)
	if err != nil {
		return nil, err
	}
	if walls != jail.Namespaces {
		options.usualNet = ""
	}
	p, err := newPlan(at, cfg, *options)
	if err != nil || options.Copy != on {
		return p, err
	}
	p.walls, p.request.Copy = walls, &CopyRequest{Bare: walls != jail.Namespaces}
	for _, dir := range filepath.SplitList(p.environ["PATH"]) {
		if resolved, err := filepath.EvalSymlinks(dir); err == nil && filepath.IsAbs(resolved) {
			p.request.Copy.Programs = append(p.request.Copy.Programs, resolved)
		}
	}
	if walls == jail.Namespaces {
		return p, nil
	}
	return p, p.checkBare(*options)
}

// OnCopy reports whether the sandbox works on real folders, and not on mounted views.
func (k *Kept) OnCopy() bool { return k.plan.request.Copy != nil }

// checkBare refuses what a sandbox without namespaces cannot give, and says what is weaker in it.
func (p *plan) checkBare(options Options) error {
	const fix = "`agentfs doctor` says how to allow them; without them there are --net host and, under Landlock, --net none"
	switch mode := p.network.Mode; {
	case mode != network.Host && (mode != network.None || p.walls == jail.NoWalls):
		return problem.Usage(fix, "%s needs user namespaces, as --secret, --host-port and --publish do, and there are none here", mode)
	case len(options.AllowSocket) > 0 && p.walls == jail.Landlock:
		return problem.Usage("leave it out", "--allow-socket needs user namespaces: without them, the command gets no Unix socket")
	case p.walls == jail.NoWalls:
		p.warnings = []string{"the command is not confined: it can read and change all that you can, the real workspace too, and commit"}
		return nil
	}
	weaker := "there are no user namespaces here, so Landlock confines the command, which is weaker: it works in a copy at " +
		"another path, has no Unix sockets, sees your processes, and can change the modes and times of your files"
	if p.network.Mode == network.Host {
		weaker += "; it has the host's network"
	}
	if !jail.ScopesSockets() {
		weaker += "; before Linux 6.12 it can also signal your processes"
	}
	p.warnings = append(slices.DeleteFunc(p.warnings, func(w string) bool { return w == LacksLandlock }), weaker)
	return nil
}

// bindCopy adds what only a sandbox on a copy has.
func (p *plan) bindCopy(grant *CopyGrant) {
	if grant == nil {
		return
	}
	for _, dir := range grant.Programs {
		p.bind(jail.Readable, Folder{dir, dir})
	}
	if p.tmp = grant.Tmp; p.tmp != "" {
		p.bind(jail.Direct, Folder{p.tmp, p.tmp})
	}
	p.relocate(p.spec.Command, &p.spec.Env, p.spec.Dirs)
}

// relocate leads a command of a bare sandbox to the copies, since the real paths are closed to it.
func (p *plan) relocate(argv []string, entries *[]string, dirs []string) {
	if p.walls == jail.Namespaces {
		return
	}
	env := environmentOf(*entries)
	env["PATH"] = strings.TrimPrefix(env["PATH"], insideBin+":")
	for name, value := range env {
		paths := strings.Split(value, ":")
		for i, path := range paths {
			paths[i] = p.whereIs(path)
		}
		env[name] = strings.Join(paths, ":")
	}
	for name := range runVariables("", "") {
		delete(env, name)
	}
	env["HOME"], env["TMPDIR"], env["XDG_RUNTIME_DIR"] = p.whereIs(p.request.Home), p.tmp, p.tmp
	*entries = env.entries()
	for i, dir := range dirs {
		dirs[i] = p.whereIs(dir)
	}
	if len(argv) > 0 {
		argv[0] = p.whereIs(argv[0])
	}
}

// whereIs returns where a bare sandbox has what any other has at a path.
func (p *plan) whereIs(path string) string {
	var innermost jail.Bind
	for _, b := range p.spec.Binds {
		isFolder := b.Kind == jail.View || b.Kind == jail.Direct || b.Kind == jail.Readable
		if isFolder && len(b.Target) > len(innermost.Target) && holds(b.Target, path) {
			innermost = b
		}
	}
	return innermost.Source + strings.TrimPrefix(path, innermost.Target)
}
