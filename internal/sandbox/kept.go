package sandbox

import (
	"context"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/agentfs-go/agentfs/ctl"
	"github.com/agentfs-go/agentfs/internal/config"
	"github.com/agentfs-go/agentfs/internal/layout"
	"github.com/agentfs-go/agentfs/internal/sandbox/jail"
)

// basicVariables are all that a program's command gets of the environment from which its sandbox was started.
const basicVariables = "HOME PATH USER LOGNAME SHELL LANG LC_ALL TZ"

// Daemon is what a kept sandbox needs of the daemon that holds it.
type Daemon struct {
	Grant  func(*Request) (*Grant, error)
	Record func(ctl.Event) // for the log
}

// Kept is a sandbox that stays up while commands come and go. It is safe for concurrent use.
type Kept struct {
	// Immutable.
	Flags     Flags
	Variables Variables
	Warnings  []string
	Resumes   string

	plan    *plan // of no command, and so with no profile but that of --profile
	options Options
	given   []string // NAME=value for each of Variables, as the first caller had it
	basic   []string // of basicVariables
	jail    *jail.Kept
}

// Keep builds a sandbox with these flags and variables. Without a caller it is for a program, and the daemon's own
// environment says where home and the credentials are. No command gets that environment.
func Keep(
	ctx context.Context, place layout.Place, cfg *config.Config, flags Flags, variables Variables, first *Caller, daemon Daemon,
) (*Kept, error) {
	k := &Kept{Flags: flags, Variables: variables, options: Options{usualNet: keptNet}}
	if err := flags.setIn(&k.options); err != nil {
		return nil, err
	}
	k.basic = []string{"HOME=" + os.Getenv("HOME"), "LANG=C.UTF-8"}
	if first != nil {
		k.options.Environ, k.options.Env = append([]string{}, first.Environ...), ownVariables(first)
		k.basic = pick(first.Environ, strings.Fields(basicVariables))
		k.given = variables.values(first)
	}
	p, j, err := prepare(layout.Position{Place: place, Here: "."}, cfg, k.options, jail.Walls.StartKept, daemon.Grant, daemon.Record)
	if err != nil {
		return nil, err
	}
	if k.jail, err = j.Keep(ctx, &p.spec); err != nil {
		p.opened.Close()
		return nil, explain(err)
	}
	go func() {
		<-k.jail.Done()
		p.opened.Close()
	}()
	k.plan, k.Resumes, k.Warnings = p, p.resumes, append(p.warnings, j.Lacked...)
	if first == nil || len(first.Env) == 0 {
		k.Warnings = append(k.Warnings, variables.resumed(k.given)...)
	}
	return k, nil
}

// pick returns the entries of an environment that the patterns name.
func pick(environ, patterns []string) []string {
	return slices.DeleteFunc(slices.Clone(environ), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return !lists(patterns, name)
	})
}

// Done is closed when the sandbox has ended, by whatever means.
func (k *Kept) Done() <-chan struct{} { return k.jail.Done() }

// Stop ends the sandbox: with SIGTERM, and after grace with SIGKILL. It says what goes with it.
func (k *Kept) Stop(grace time.Duration) (warnings []string) {
	defer k.plan.opened.Close() // the next sandbox may want its ports at once
	return lostWork(k.jail.Stop(grace))
}

// Ports returns those that are published now.
func (k *Kept) Ports() []ctl.Port { return append([]ctl.Port{}, k.plan.opened.Ports()...) }

// Config returns the one under which the sandbox was built.
func (k *Kept) Config() *config.Config { return k.plan.config }

// Outdated reports whether the config now asks for another sandbox than the one that was built.
func (k *Kept) Outdated(now *config.Config) bool {
	built := k.plan.config
	shape := func(c *config.Config) []any { return []any{c.Path, c.Sandbox, c.Roots, c.Secrets} }
	return !reflect.DeepEqual(shape(now), shape(built))
}

// Start starts a command that Plan has worked out.
func (k *Kept) Start(command jail.Command) (*jail.Process, error) { return k.jail.Start(command) }

// Wish is a command as its caller asks for it.
type Wish struct {
	Argv []string
	// Caller is nil for a program on the owner socket.
	Caller *Caller
	// ByProgram keeps the command's name from choosing a profile, which would show it a login.
	ByProgram bool
	// Cwd and Env are as in ctl.ExecRequest.
	Cwd string
	Env map[string]string
}

// Planned is a command that is ready to start.
type Planned struct {
	jail.Command
	// Described is for the log.
	Described string
	// Profile, if the command's name chose one, asks for what that adds to the sandbox's views.
	Profile  *Request
	Warnings []string
}

// Plan works out a command's folder and environment, as `run` would.
func (k *Kept) Plan(wish Wish) (*Planned, error) {
	caller := wish.Caller
	if caller == nil {
		caller = &Caller{Environ: k.basic, Umask: 0o022}
	}
	p, options := *k.plan, k.options
	wish.Argv = p.network.Secrets.Conceal(wish.Argv...)
	p.warnings, p.spec.Env, p.environ = nil, nil, environmentOf(caller.Environ)
	p.notices = k.plan.notices.ofSandbox()
	p.environ["HOME"] = k.plan.environ["HOME"]
	options.Env = slices.Concat(k.given, pick(caller.Environ, caller.Env), ownVariables(caller))
	planned := &Planned{Described: Describe(wish.Argv)}
	if !wish.ByProgram && options.Profile == "" {
		if name := p.profileOf(wish.Argv); name != "" {
			p.profile = p.profiles[name]
			if err := k.addProfile(&p, name, options); err != nil {
				return nil, err
			}
			planned.Profile = &p.request
		}
	}
	if err := p.setEnvironment(options); err != nil {
		return nil, err
	}
	env := environmentOf(p.opened.Environ(p.spec.Env))
	maps.Copy(env, wish.Env)
	workspace := p.at.Workspace
	dirs := []string{filepath.Join(workspace, filepath.Join(caller.Dir...)), workspace}
	if wish.ByProgram {
		dirs = []string{absolute(wish.Cwd, workspace, p.environ["HOME"])}
	}
	planned.Command = jail.Command{Argv: wish.Argv, Env: p.network.Secrets.Conceal(env.entries()...), Dirs: dirs, Umask: caller.Umask}
	p.relocate(planned.Argv, &planned.Env, planned.Dirs)
	planned.Warnings = p.warnings
	if wish.Caller != nil && !wish.ByProgram { // else the owner may not hear
		planned.Warnings = append(planned.Warnings, p.notices.tellOnce(p.at.Place)...)
	}
	return planned, nil
}

// addProfile makes p's request that of a run with its profile. The daemon can show a login in a view at any
// time, but one that the jail has masked stays so.
func (k *Kept) addProfile(p *plan, name string, options Options) error {
	p.links, p.notices = links{}, notices{}
	if err := p.hide(options); err != nil {
		return err
	}
	for _, path := range p.request.Reveal {
		if !anyHolds(p.request.Homes(), path) && anyHolds(k.plan.spec.Hide, path) {
			p.warnings = append(p.warnings,
				path+" is outside your home, and stays hidden unless the sandbox is started with --profile "+name)
		}
	}
	return nil
}
