// Package header names the HTTP headers between a command and the owner socket. The agent socket
// ignores them. Commands and daemons of different releases meet, so a header's meaning never changes.
//
// Package express uses this one, so it imports as little as package layout does.
package header

import (
	"github.com/agentfs-go/agentfs/internal/layout"
)

// Headers of a request. Paths in them are URL-escaped.
const (
	// Build identifies the caller's binary. A daemon of another gives way if it is idle. A daemon
	// names its own build in every answer, but for the first release's.
	Build = "Agentfs-Build"
	// Flags holds the policy flags that the command was given, as a URL query.
	Flags = "Agentfs-Flags"
	// ModelKey holds the key for the configured model. The daemon keeps it in memory only.
	ModelKey = "Agentfs-Model-Key"
	// Alias holds a path that leads to the workspace through a symlink. Tools then take it too.
	Alias = "Agentfs-Alias"
	// UsualConfig holds the path at which the caller's environment puts the owner's config.
	UsualConfig = "Agentfs-Usual-Config"
	// OwnConfig is present if the overlay has a saved --config, which the first release's daemon would ignore.
	OwnConfig = "Agentfs-Own-Config"
	// OwnersPatch is present if a patch comes from the owner's hand, and not from a model.
	OwnersPatch = "Agentfs-Owners-Patch"
)

// The keys of Flags. The first release knows only the first two, and ignores any other.
const (
	FlagBlacklist = "blacklist"
	FlagReveal    = "reveal"
	FlagConfig    = "config"
)

// Warning is a header of an answer, which may be repeated. It holds URL-escaped text for the caller to be told.
const Warning = "Agentfs-Warning"

// Caller returns the headers that say how this process sees the overlay.
func Caller(at layout.Position) map[string][]string {
	headers := map[string][]string{UsualConfig: {escape(layout.UsualConfig())}}
	if at.Spelling != at.Workspace {
		headers[Alias] = []string{escape(at.Spelling)}
	}
	if at.HasOwnConfig() {
		headers[OwnConfig] = []string{"1"}
	}
	return headers
}

// escape stands in for url.PathEscape, whose package is initialised late.
func escape(path string) string {
	const hex = "0123456789ABCDEF"
	var escaped []byte
	for _, c := range []byte(path) {
		if c > ' ' && c <= '~' && c != '%' {
			escaped = append(escaped, c)
		} else {
			escaped = append(escaped, '%', hex[c>>4], hex[c&0xf])
		}
	}
	return string(escaped)
}
