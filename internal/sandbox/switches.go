package sandbox

import (
	"path/filepath"
	"slices"
	"strings"
)

// envKey is how Codex's settings name the variable that holds a provider's key.
var envKey = pattern(`(?m)^\s*(?:env_key|bearer_token_env_var)\s*=\s*["'](\w+)["']`)

// switchedOn returns the variables that the profile's switches need, for those that the caller has set.
func (p *plan) switchedOn() (needed []string) {
	for name, needs := range p.profile.Switches {
		if !slices.Contains([]string{"", "0", "false", "no", "off"}, strings.ToLower(p.environ[name])) {
			needed = append(needed, needs...)
		}
	}
	for _, path := range p.expandAll(p.profile.Settings) {
		if filepath.Ext(path) == ".toml" && !holds(p.at.Workspace, path) {
			for _, parts := range envKey().FindAllStringSubmatch(readSettings(path), -1) {
				needed = append(needed, parts[1])
			}
		}
	}
	return needed
}
