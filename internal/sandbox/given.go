package sandbox

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/agentfs-go/agentfs/internal/problem"
	"github.com/agentfs-go/agentfs/internal/sandbox/jail"
)

// engineSockets are those of services that start containers or machines with any mount that their client asks for.
var engineSockets = [...]string{"docker", "podman", "containerd", "crio", "lxd", "incus", "libvirt"}

// A gift is a path of the host that the owner has named for the sandbox.
type gift struct {
	flag  string
	named string // with its folder resolved
	real  string
	mode  fs.FileMode
}

// give shows the sandbox what --allow-read, --allow-socket and --device name.
func (p *plan) give(options Options) error {
	for _, kind := range []struct {
		flag                string
		configured, flagged []string
		give                func(gift) error
	}{
		{"--allow-read", p.config.Sandbox.AllowRead, options.AllowRead, p.giveFile},
		{"--allow-socket", p.config.Sandbox.AllowSocket, options.AllowSocket, p.giveSocket},
		{"--device", p.config.Sandbox.Device, options.Device, p.giveDevice},
	} {
		for i, path := range slices.Concat(kind.configured, kind.flagged) {
			configured := i < len(kind.configured)
			if configured {
				path = p.expand(path)
			}
			g, err := p.findGift(kind.flag, path)
			if _, missing := os.Stat(path); configured && missing != nil {
				p.warnings = append(p.warnings, "the config gives the sandbox "+path+", which is not there")
				continue
			}
			if err == nil {
				err = kind.give(g)
			}
			if err != nil {
				return err
			}
			p.given = append(p.given, g.named)
		}
	}
	return nil
}

func (p *plan) findGift(flag, path string) (g gift, err error) {
	if path == "" {
		return g, problem.Usage("name a path; is a variable unset?", "the path of %s is empty", flag)
	}
	path = filepath.Clean(absolute(path, p.spec.Dirs[0], p.environ["HOME"]))
	info, err := os.Stat(path)
	if err != nil {
		return g, problem.Usage("it must be there when the sandbox starts", "%s: %v", flag, err)
	}
	g = gift{flag: flag, mode: info.Mode(), real: p.links.follow(path).path}
	g.named = filepath.Join(p.links.follow(filepath.Dir(path)).path, filepath.Base(path))
	isOwn := anyHolds(slices.Concat(p.ownPlaces(p.homes()), p.configPlaces()), g.real)
	madeAnew := []string{"/tmp", "/dev", "/run/user", jail.RuntimeDir()}
	switch {
	case holds(p.at.Workspace, path) && !holds(p.at.Workspace, g.real): // the link may be a stranger's, or the agent's
		return g, problem.Usage("if you mean that path, name it", "%s is a link that leaves the workspace, to %s", path, g.real)
	case isOwn:
		return g, problem.Usage("an agent that could reach it could commit or change policy", "%s: %s is agentfs's own", flag, path)
	case holds(g.real, insideBin) || holds("/proc", g.real) || slices.Contains(madeAnew, g.real):
		return g, problem.Usage("name something inside it", "%s: the sandbox needs a %s of its own", flag, g.real)
	}
	return g, nil
}

// isPrivate reports whether the sandbox has a folder of its own in place of the one that holds a path.
func (p *plan) isPrivate(path string) bool {
	return anyHolds([]string{"/tmp", "/run", "/dev"}, path) && !p.canWrite(path)
}

// bindGift binds a gift at its real path and, where the sandbox lacks the link that was named, in the place of that.
func (p *plan) bindGift(kind jail.BindKind, g gift, atReal bool) {
	if atReal {
		p.bind(kind, Folder{g.real, g.real})
	}
	if g.named != g.real && p.isPrivate(g.named) {
		p.spec.Binds = append(p.spec.Binds, jail.Bind{Source: g.real, Target: g.named, Kind: jail.Link})
	}
}

// isAmongDevices reports whether a gift is in /dev, but for the plain files of /dev/shm.
func (g gift) isAmongDevices() bool { return holds("/dev", g.real) && !holds("/dev/shm", g.real) }

func (p *plan) giveFile(g gift) error {
	isFileOrFolder := g.mode.IsRegular() || g.mode.IsDir()
	switch {
	case !isFileOrFolder || g.isAmongDevices():
		return problem.Usage("use --allow-socket for a socket, and --device for a device", "%s: %s is not a file or a folder", g.flag, g.real)
	case anyHolds(p.roots(), g.real) && !p.inHome(g.real):
		p.spared = append(p.spared, g)
		return nil
	}
	p.readable = append(p.readable, g.real)
	p.bindGift(jail.Readable, g, p.isPrivate(g.real))
	return nil
}

// spare leaves out the files that --allow-read names.
func (p *plan) spare(paths []string) []string {
	return slices.DeleteFunc(slices.Clone(paths), func(path string) bool {
		return slices.ContainsFunc(p.spared, func(g gift) bool { return holds(g.real, path) })
	})
}

// checkSpared refuses --allow-read in the workspace or a [[root]], but for what the sandbox itself conceals there.
func (p *plan) checkSpared(concealed []string) error {
	for _, g := range p.spared {
		if !slices.ContainsFunc(concealed, func(path string) bool { return holds(g.real, path) }) {
			return problem.Usage("`agentfs policy why` says what hides a file there, and --reveal shows a secret",
				"%s: %s is in the workspace or a [[root]], where policy decides", g.flag, g.real)
		}
	}
	return nil
}

func (p *plan) giveSocket(g gift) error {
	switch {
	case g.mode.Type() != fs.ModeSocket && !g.mode.IsDir():
		return problem.Usage("name a Unix socket, or its folder; --host-port opens a TCP port", "%s: %s is not a socket", g.flag, g.real)
	case g.mode.IsDir() && overlapsAny(p.roots(), g.real):
		return problem.Usage("name the socket itself", "%s: the folder %s overlaps the workspace or your home", g.flag, g.real)
	}
	sockets := []string{g.named, g.real}
	if g.mode.IsDir() {
		sockets = append(sockets, matches(g.real+"/*")...)
	}
	for _, engine := range engineSockets {
		isEngine := func(path string) bool {
			return strings.HasPrefix(filepath.Base(path), engine) || filepath.Base(filepath.Dir(path)) == engine
		}
		if slices.ContainsFunc(sockets, isEngine) {
			p.warnings = append(p.warnings, g.named+" is the whole host: through the socket of Docker or its like, "+
				"the command can read and write any file, past the overlay and policy")
			break
		}
	}
	p.readable = append(p.readable, g.real)
	p.bindGift(jail.Socket, g, true)
	return nil
}

func (p *plan) giveDevice(g gift) error {
	isDeviceOrFolder := g.mode&fs.ModeDevice != 0 || g.mode.IsDir()
	switch {
	case !isDeviceOrFolder || !g.isAmongDevices():
		return problem.Usage("name one such as /dev/kvm, or a folder such as /dev/dri", "%s: %s is not a device in /dev", g.flag, g.real)
	case holds("/dev/pts", g.real) || g.real == "/dev/ptmx":
		return problem.Usage("the sandbox has terminals of its own", "%s: %s is a terminal of the host", g.flag, g.real)
	case g.mode.Type() == fs.ModeDevice || g.real == "/dev/mem":
		p.warnings = append(p.warnings, g.real+" is raw storage: the command can read and write all that it holds, past the overlay and policy")
	}
	p.bindGift(jail.Device, g, true)
	return nil
}

// toReveal returns the given files, and those given folders that are hidden. To reveal any other folder would
// also show the files with secrets' names in it.
func (p *plan) toReveal(hidden []string) []string {
	return slices.DeleteFunc(slices.Clone(p.readable), func(path string) bool {
		info, err := os.Stat(path)
		return err != nil || info.IsDir() && !anyHolds(hidden, path)
	})
}
