package layout

import (
	"os"
	"path"
	"strings"
)

// maxLinks is how many symbolic links the kernel follows in one path.
const maxLinks = 40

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

// ConfigChoice is the file that holds the path of the overlay's --config, and exists only if it has one.
// It is apart from the other settings, since the first release rewrites those without what it does not know.
func (p Place) ConfigChoice() string { return path.Join(p.OverlayDir(), "config-path") }

// HasOwnConfig reports whether the overlay has been given a --config.
func (p Place) HasOwnConfig() bool { return exists(p.ConfigChoice()) }

// Follow returns the real path of each symbolic link that an absolute path goes through, and of its end.
func Follow(name string) (links []string, end string) {
	at, rest := "/", strings.Split(name, "/")
	for len(rest) > 0 && len(links) < maxLinks {
		next := path.Join(at, rest[0])
		rest = rest[1:]
		target, err := os.Readlink(next)
		if err != nil {
			at = next
			continue
		}
		links = append(links, next)
		rest = append(strings.Split(target, "/"), rest...)
		if path.IsAbs(target) {
			at = "/"
		}
	}
	return links, at
}
