package sandbox

import (
	"os"
	"path/filepath"
	"slices"
	"unicode/utf8"

	"github.com/agentfs-go/agentfs/ctl"
	"github.com/agentfs-go/agentfs/internal/config"
	"github.com/agentfs-go/agentfs/internal/layout"
	"github.com/agentfs-go/agentfs/internal/problem"
	"github.com/agentfs-go/agentfs/internal/sandbox/jail"
	"github.com/agentfs-go/agentfs/internal/sandbox/network"
)

// Options are the command and flags of `run`. Its lists add to the config's.
type Options struct {
	Command     []string
	Net         string
	AllowHost   []string
	HostPort    []string
	Publish     []string
	Secret      []string
	Env         []string // NAME, PREFIX* or NAME=value
	EnvFiles    []string
	Profile     string
	AllowWrite  []string
	Native      []string
	AllowRead   []string
	AllowSocket []string
	Device      []string
	// TrialOf names the overlay that is tried, which remembers what its owner has been told.
	TrialOf string
	// Copy and Unconfined are "true" or "false" if their flags are given.
	Copy, Unconfined string
	// Environ is the environment of whoever asks for the sandbox, or nil for this process's. The daemon plans
	// for others, so nothing that is worked out from Options may read the process's own.
	Environ []string
	// Log, unless it is nil, is the daemon that logs what the network does, in place of the sandbox's own.
	Log *ctl.Client

	explains bool   // the plan is only shown
	usualNet string // if neither Net nor the config names one; empty for the host's
	trial    bool   // nothing is to be kept, so the config's allow_write and native do not apply
}

// plan is what a run will be given, worked out from flags, config and profile.
type plan struct {
	at          layout.Position
	config      *config.Config
	profiles    map[string]config.Profile
	profile     config.Profile
	profileName string
	otherHomes  []string // the account's, where HOME names another
	links       links
	environ     environment // the caller's

	request  Request
	spec     jail.Spec
	network  *network.Plan
	opened   *network.Network // once the jail has started
	walls    jail.Walls
	tmp      string // of a sandbox that has no namespaces
	trial    bool
	resumes  string
	warnings []string
	notices  notices
	standIns []string // the variables that hold a secret's placeholder
	given    []string // by --allow-read, --allow-socket and --device
	readable []string // the real paths of the first two, which are not to be hidden
	spared   []gift   // those of --allow-read in the workspace or a [[root]]
}

// newPlan goes as far as the network, which is all that a jail needs to start.
func newPlan(at layout.Position, cfg *config.Config, options Options) (*plan, error) {
	p := &plan{at: at, config: cfg, links: links{}, notices: notices{}, environ: environmentOf(options.Environ)}
	if options.Environ == nil {
		p.environ = environmentOf(os.Environ())
	}
	if err := p.chooseNetwork(options); err != nil {
		return p, err
	}
	for _, secret := range p.network.Secrets {
		p.standIns = append(p.standIns, secret.Name)
	}
	return p, nil
}

// settle works out what the command will see.
func (p *plan) settle(options Options) error {
	options.Command = p.network.Secrets.Conceal(options.Command...)
	p.spec.Command = options.Command
	p.spec.Dirs = []string{filepath.Join(p.at.Workspace, p.at.Here), p.at.Workspace}
	p.request.Command, p.request.Reach = Describe(options.Command), reachOf(options, p.config)
	p.trial = options.trial
	if p.trial {
		narrowed := *p.config
		narrowed.Sandbox.AllowWrite, narrowed.Sandbox.Native = nil, nil
		p.config = &narrowed
	}
	for _, step := range []func(Options) error{
		p.findRoots, p.chooseProfile, p.allowWrites, p.linkHome, p.placeNative, p.give, p.hide, p.setEnvironment,
	} {
		if err := step(options); err != nil {
			return err
		}
	}
	// JSON would turn such a path into another, and the daemon would hide the wrong one.
	r := p.request
	for _, path := range slices.Concat([]string{r.Home, r.GitDir}, r.Hide, r.Reveal, r.AllowWrite, r.Native, r.Databases,
		r.Linked, r.Veil, r.RedactSettings, r.RedactScripts, r.Dotenvs, r.GitConfigs, r.Decrypted) {
		if !utf8.ValidString(path) {
			return problem.Usage("rename it", "the sandbox cannot take the path %q, which is not UTF-8", path)
		}
	}
	return nil
}

func (p *plan) findRoots(Options) error {
	home, err := filepath.EvalSymlinks(p.environ["HOME"])
	if info, _ := os.Stat(home); err != nil || !filepath.IsAbs(home) || home == "/" || info == nil || !info.IsDir() {
		return problem.Usage("set HOME to a folder of your own", "HOME is %q, which cannot be the sandbox's home", p.environ["HOME"])
	}
	if holds(p.at.Workspace, home) {
		return problem.Usage("cd to a project's folder, or name it with -C", "the workspace %s holds your home folder", p.at.Workspace)
	}
	p.request.Home = home
	if dir := layout.OutsideGitDir(p.at.Workspace); !slices.ContainsFunc(p.roots(), func(root string) bool {
		return holds(dir, root) || root != home && holds(root, dir)
	}) {
		p.request.GitDir = dir
	}
	return nil
}

// roots returns the real folders that the sandbox shows as views.
func (p *plan) roots() []string {
	roots := append([]string{p.at.Workspace}, p.request.Homes()...)
	if p.request.GitDir != "" {
		roots = append(roots, p.request.GitDir)
	}
	for _, r := range p.config.Roots {
		roots = append(roots, r.Path)
	}
	return roots
}

func holds(dir, path string) bool { return layout.Holds(dir, path) }

func anyHolds(dirs []string, path string) bool {
	return slices.ContainsFunc(dirs, func(dir string) bool { return holds(dir, path) })
}

// overlapsAny reports whether dir is in one of the others, or holds one.
func overlapsAny(others []string, dir string) bool {
	return slices.ContainsFunc(others, func(other string) bool { return holds(other, dir) || holds(dir, other) })
}
