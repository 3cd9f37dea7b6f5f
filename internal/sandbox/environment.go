package sandbox

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/agentfs-go/agentfs/internal/config"
	"github.com/agentfs-go/agentfs/internal/dotenv"
	"github.com/agentfs-go/agentfs/internal/layout"
	"github.com/agentfs-go/agentfs/internal/problem"
	"github.com/agentfs-go/agentfs/internal/sandbox/jail"
	"github.com/agentfs-go/agentfs/internal/sandbox/secrets"
)

const (
	// hostSession points at the owner's desktop and terminal, which the sandbox cannot reach.
	hostSession = `DISPLAY WAYLAND_DISPLAY XAUTHORITY DBUS_SESSION_BUS_ADDRESS SSH_AGENT_PID SSH_TTY GPG_TTY GPG_AGENT_INFO
TMUX TMUX_PANE STY NOTIFY_SOCKET GIT_ASKPASS PWD`
	// hostProxy is replaced, or of no use, in a network of the sandbox's own.
	hostProxy = "http_proxy https_proxy all_proxy no_proxy HTTP_PROXY HTTPS_PROXY ALL_PROXY NO_PROXY"
	// scratchFolders must be writable. Without them, programs use a folder in home or /tmp.
	scratchFolders = "TMPDIR TMP TEMP XDG_CACHE_HOME XDG_STATE_HOME GOCACHE GOTMPDIR npm_config_cache NPM_CONFIG_CACHE PIP_CACHE_DIR UV_CACHE_DIR"
)

type environment map[string]string

func environmentOf(entries []string) environment {
	env := environment{}
	for _, entry := range entries {
		name, value, _ := strings.Cut(entry, "=")
		env[name] = value
	}
	return env
}

func (env environment) entries() (entries []string) {
	for _, name := range slices.Sorted(maps.Keys(env)) {
		entries = append(entries, name+"="+env[name])
	}
	return entries
}

func (p *plan) setEnvironment(options Options) error {
	named, given := slices.Clone(p.config.Sandbox.Env), environment{}
	for _, path := range options.EnvFiles {
		if err := given.readFile(path); err != nil {
			return err
		}
	}
	for _, entry := range options.Env {
		switch name, value, assigns := strings.Cut(entry, "="); {
		case assigns && config.IsVariableName(name):
			given[name] = value
		case !assigns && config.IsVariableName(strings.TrimSuffix(name, "*")):
			named = append(named, name)
		default:
			return problem.Usage("write --env NAME, --env NAME=value or --env 'PREFIX_*'", "--env: %.40q is not the name of a variable", name)
		}
	}
	env := p.inherit(named)
	env.fitGit(p.cryptSettings()...)
	p.notices.add(noticeGit, "core.fsmonitor", "gc.auto", "maintenance.auto")
	if os.Geteuid() == 0 {
		p.notices.add(noticeRoot, "chown")
	}
	p.pinPnpmStore(env)
	env["GIT_DISCOVERY_ACROSS_FILESYSTEM"] = "1"           // the workspace is a mount, and may be a folder of a repository
	env["HISTFILE"] = p.request.Home + "/.agentfs_history" // the owner's is hidden, and cannot be written
	maps.Copy(env, given)
	env["PATH"] = insidePath(cmp.Or(env["PATH"], "/usr/local/bin:/usr/bin:/bin"))
	env["HOME"] = pastPrivateLinks(env["HOME"])
	env["XDG_RUNTIME_DIR"] = jail.RuntimeDir()
	maps.Copy(env, runVariables(p.at.Workspace, p.at.Name))
	p.spec.Env = env.entries()
	return nil
}

// inherit returns what the command gets of the caller's environment. The owner has named some variables.
func (p *plan) inherit(named []string) environment {
	env := environment{}
	scratch, ownNetwork := strings.Fields(scratchFolders), p.network.Jail() != jail.NetHost
	switched := p.switchedOn()
	for name, value := range p.environ {
		switch {
		case lists(named, name):
		case secrets.IsSource(p.config, name), slices.Contains(p.standIns, name):
			continue
		case name == p.config.Model.APIKeyEnv:
			if lists(p.profile.Env, name) {
				p.warnings = append(p.warnings, fmt.Sprintf("%s is the key of [model], and stays outside; --env %[1]s gives it to the agent too", name))
			}
			continue
		case lists(p.profile.Env, name):
		case lists(switched, name):
			p.notices.add(noticeSwitched, name)
		case slices.Contains(strings.Fields(hostSession), name):
			if name != "PWD" {
				p.notices.add(noticeSession, name)
			}
			continue
		case ownNetwork && slices.Contains(strings.Fields(hostProxy), name):
			p.notices.add(noticeProxy, name)
			continue
		case isHarmless(name, value):
		case hasPasswordURL(value) && !isCredential(name, withoutLogins(value)):
			// Without its index or proxy, a program would turn to a public one.
			value = withoutLogins(value)
			p.notices.add(noticeNoLogin, name)
		case isCredential(name, value):
			if strings.HasPrefix(name, "GIT_CONFIG_VALUE_") {
				env[name] = "" // git fails if one is missing
			}
			p.notices.add(noticeDropped, name)
			continue
		case slices.Contains(scratch, name):
			if dir, err := layout.Resolve(value); err != nil || !p.canWrite(dir) {
				if strings.HasPrefix(name, "XDG_") {
					p.notices.add(noticeUsualFolder, name)
				} else {
					p.notices.add(noticeScratch, name)
				}
				continue
			}
		}
		env[name] = value
	}
	return env
}

func lists(patterns []string, name string) bool { return dotenv.Lists(patterns, name) }

// fitGit turns off what the owner's config may ask of git, and the sandbox cannot give or has no use for.
func (env environment) fitGit(more ...[2]string) {
	count, _ := strconv.Atoi(env["GIT_CONFIG_COUNT"])
	for _, setting := range append([][2]string{
		{"commit.gpgSign", "false"}, {"tag.gpgSign", "false"}, // the keys are hidden
		{"core.fsmonitor", "false"},                     // the owner's monitor is out of reach, and watches the workspace, not the view
		{"gc.auto", "0"}, {"maintenance.auto", "false"}, // that would copy all objects into the overlay
	}, more...) {
		env[fmt.Sprint("GIT_CONFIG_KEY_", count)], env[fmt.Sprint("GIT_CONFIG_VALUE_", count)] = setting[0], setting[1]
		count++
	}
	env["GIT_CONFIG_COUNT"] = strconv.Itoa(count)
}

// pinPnpmStore names pnpm's usual store. On finding home and workspace on
// different mounts pnpm would choose another, and then refuse the node_modules
// that it made outside.
func (p *plan) pinPnpmStore(env environment) {
	installed := slices.ContainsFunc(filepath.SplitList(p.environ["PATH"]), func(dir string) bool {
		return unix.Access(filepath.Join(dir, "pnpm"), unix.X_OK) == nil
	})
	_, noLockFile := os.Stat(filepath.Join(p.at.Workspace, "pnpm-lock.yaml"))
	if !installed && noLockFile != nil || env["npm_config_store_dir"] != "" || env["pnpm_config_store_dir"] != "" {
		return
	}
	for _, settings := range []string{p.at.Workspace + "/.npmrc", p.request.Home + "/.npmrc", p.expand("${XDG_CONFIG_HOME:-~/.config}/pnpm/rc")} {
		if strings.Contains(layout.Head(settings), "store-dir") {
			return
		}
	}
	store := filepath.Join(cmp.Or(env["PNPM_HOME"], p.expand("${XDG_DATA_HOME:-~/.local/share}/pnpm")), "store")
	if resolved, err := layout.Resolve(store); err != nil || !p.canWrite(resolved) {
		store = p.request.Home + "/.local/share/pnpm/store"
	}
	env["pnpm_config_store_dir"] = store
	// Before version 11, pnpm reads only npm's variable, of which npm warns at every call.
	if _, notNpms := os.Stat(filepath.Join(p.at.Workspace, "package-lock.json")); notNpms != nil || noLockFile == nil {
		env["npm_config_store_dir"] = store
	}
}

// insidePath puts agentfs on a PATH.
func insidePath(path string) string {
	dirs := []string{insideBin}
	for _, dir := range filepath.SplitList(path) {
		dirs = append(dirs, pastPrivateLinks(dir))
	}
	return strings.Join(dirs, ":")
}

// pastPrivateLinks follows the links in /run and /tmp, which the sandbox has
// anew. Version managers such as fnm keep theirs there.
func pastPrivateLinks(path string) string {
	if holds("/run", path) || holds("/tmp", path) {
		if resolved, err := filepath.EvalSymlinks(path); err == nil {
			return resolved
		}
	}
	return path
}
