package layout

import (
	"os"
	"path"
)

// ConfigDir returns the folder of the owner's config, or "" if there is no HOME to find it by.
// It ignores a relative value, as the XDG specification asks.
func ConfigDir() string {
	if base := os.Getenv("XDG_CONFIG_HOME"); path.IsAbs(base) {
		return path.Join(base, "agentfs")
	}
	if home := os.Getenv("HOME"); path.IsAbs(home) {
		return path.Join(home, ".config", "agentfs")
	}
	return ""
}

// UsualConfig returns the config of an overlay that has not been given one, or "". The file need not exist.
func UsualConfig() string {
	if dir := ConfigDir(); dir != "" {
		return path.Join(dir, "config.toml")
	}
	return ""
}
