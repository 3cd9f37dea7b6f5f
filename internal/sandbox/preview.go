package sandbox

import (
	"math"
	"slices"
	"strings"

	"github.com/agentfs-go/agentfs/internal/config"
	"github.com/agentfs-go/agentfs/internal/layout"
)

// Explain says what a run with these options would be given, and what not. It starts nothing, and reads no secret.
func Explain(at layout.Position, cfg *config.Config, options Options) (lines []string, err error) {
	options.explains = true
	p, err := newPlan(at, cfg, options)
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
	row("network", p.request.Reach.String())
	row("secrets, as placeholders", p.standIns...)
	row("writes stay in the overlay", p.roots()...)
	row("writes go to the host", p.request.AllowWrite...)
	row("native", p.request.Native...)
	row("masked", cfg.Mask...)
	row("given from the host", p.given...)
	row("the sandbox's own", "/tmp", "/run", "/dev; --allow-read, --allow-socket and --device add what the host has there")
	row("all else", "read-only; `agentfs policy check` covers the workspace")
	return slices.Concat(lines, p.notices.lines(math.MaxInt), p.warnings), nil
}
