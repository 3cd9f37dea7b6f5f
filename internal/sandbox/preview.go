package sandbox

import (
	"math"
	"slices"
	"strings"

	"github.com/agentfs-go/agentfs/internal/config"
	"github.com/agentfs-go/agentfs/internal/layout"
	"github.com/agentfs-go/agentfs/internal/sandbox/jail"
)

// Explain says what a run with these options would be given, and what not. It runs nothing, and reads no secret.
func Explain(at layout.Position, cfg *config.Config, options Options) (lines []string, err error) {
	options.explains = true
	p, err := planWithWalls(at, cfg, &options)
	if err != nil {
		return nil, err
	}
	p.network.Secrets = nil // they have no values to conceal
	if err := p.settle(options); err != nil {
		return nil, err
	}
	row := func(label string, values ...string) {
		if values = slices.DeleteFunc(slices.Clone(values), func(v string) bool { return v == "" }); len(values) > 0 {
			lines = append(lines, label+": "+strings.Join(values, ", "))
		}
	}
	row("profile", p.profileName)
	if p.request.Copy != nil {
		row("files", "a copy in a real folder; policy judges its changes when they are taken in")
	}
	row("network", p.request.Reach.String())
	if p.walls == jail.NoWalls {
		row("writes in the copies stay in the overlay", p.roots()...)
		return append(lines, p.warnings...), nil
	}
	row("secrets, as placeholders", p.standIns...)
	row("writes stay in the overlay", p.roots()...)
	row("writes go to the host", p.request.AllowWrite...)
	row("native", p.request.Native...)
	row("masked", cfg.Mask...)
	row("given from the host", p.given...)
	if p.walls == jail.Landlock {
		row("closed", "the real folders of the copies", "/tmp", "/run", "most of /dev; $TMPDIR is the sandbox's own")
	} else {
		row("the sandbox's own", "/tmp", "/run", "/dev; --allow-read, --allow-socket and --device add what the host has there")
	}
	row("all else", "read-only; `agentfs policy check` covers the workspace")
	return slices.Concat(lines, p.notices.lines(math.MaxInt), p.warnings), nil
}
