package sandbox

import (
	"context"
	"net/http"
	"path/filepath"

	"github.com/agentfs-go/agentfs/ctl"
	"github.com/agentfs-go/agentfs/internal/config"
	"github.com/agentfs-go/agentfs/internal/layout"
	"github.com/agentfs-go/agentfs/internal/problem"
)

// ConfigInForce returns the config of the overlay's daemon, if one runs and can say. Otherwise it returns
// nil, and a run goes by the config that a new daemon would load.
func ConfigInForce(ctx context.Context, client *ctl.Client, workspace string) (*config.Config, error) {
	running := *client
	running.Start, running.Warn, running.Prepare = nil, nil, nil
	var file ConfigFile
	if running.Call(ctx, http.MethodGet, RouteConfig, nil, &file) != nil {
		return nil, nil //nolint:nilerr // the run's own request meets any fault again, and checks the config
	}
	cfg, err := config.Load(string(file.Path), workspace)
	if err == nil {
		cfg.Chosen = file.Chosen
	}
	return cfg, err
}

// FileOf names a config's file.
func FileOf(cfg *config.Config) ConfigFile {
	return ConfigFile{Path: []byte(cfg.Path), Chosen: cfg.Chosen}
}

// checkGranted refuses a daemon that another command has started, or given a --config, since the run was planned.
func (p *plan) checkGranted(inForce *ConfigFile) error {
	if inForce == nil || string(inForce.Path) == p.config.Path {
		return nil
	}
	return problem.Busy.New("run it again", "the overlay came under another config (%s) as the run began", inForce.Path)
}

// configPlaces returns the real paths that hold the config in force, which need not be the caller's.
func (p *plan) configPlaces() []string {
	if p.config.Path == "" {
		return nil
	}
	var places []string
	if !p.config.Chosen {
		places = p.realPaths([]string{filepath.Dir(p.config.Path)})
	}
	if _, file := layout.Follow(p.config.Path); !anyHolds(places, file) {
		places = append(places, p.realPaths([]string{file})...)
	}
	return places
}

// guardConfigLinks refuses a run that could point a link on the way to the config, or to a client's policy, elsewhere.
// A link cannot be masked.
func (p *plan) guardConfigLinks(masked, policies []string) error {
	links, _ := layout.Follow(p.config.Path)
	for _, file := range policies {
		more, _ := layout.Follow(file)
		links = append(links, more...)
	}
	for _, link := range links {
		if anyHolds(p.request.AllowWrite, link) && !anyHolds(masked, link) {
			const fix = "an agent that could replace it could change its own policy: name a folder beside it"
			return problem.Usage(fix, "--allow-write: %s is a link on the way to the config or to a --policy", link)
		}
	}
	return nil
}
