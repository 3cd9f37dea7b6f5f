package view

import (
	"strings"

	"github.com/agentfs-go/agentfs/overlay/internal/host"
	"github.com/agentfs-go/agentfs/policy"
	"golang.org/x/sys/unix"
)

// StagePrefix starts the name of a folder in which a commit stages files, where
// the state directory is on another filesystem. The view never shows one.
const StagePrefix = ".agentfs-stage-"

// PolicyPath gives a path in the form that policy takes.
func PolicyPath(path string) string {
	if path == host.Top {
		return ""
	}
	return path
}

// IsSecret reports whether a workspace file of this type is hidden as a secret.
func (v *View) IsSecret(path string, kind uint32) bool {
	return kind == unix.S_IFREG && v.Policy.Secret(path) && !v.isMasked(path, kind) && !v.tracks(path)
}

// HidesOrigin reports whether a workspace file of this type is kept from the agent.
func (v *View) HidesOrigin(path string, kind uint32) bool {
	if _, name := host.Split(path); kind == unix.S_IFDIR && strings.HasPrefix(name, StagePrefix) {
		return true
	}
	return v.Policy.Hidden(path, kind == unix.S_IFDIR) || v.isMasked(path, kind) || v.IsSecret(path, kind)
}

// Hides reports whether policy hides a place, by its name or by where it came from.
func (v *View) Hides(place *Place) bool {
	if place.Origin != "" && v.HidesOrigin(place.Origin, place.Type()) && !v.IsStandIn(place) {
		return true
	}
	return place.Path != place.Origin && v.Policy.Hidden(place.Path, place.IsDir())
}

// Allowed returns the rights at one path.
func (v *View) Allowed(path string, dir bool) policy.Rights {
	allow, _ := v.Policy.Rights(PolicyPath(path), dir)
	return allow
}

// Rights returns what both a place's name and its origin allow, and what else the owner could be asked for.
func (v *View) Rights(place *Place) (allow, ask policy.Rights) {
	if v.IsStandIn(place) {
		return policy.Read & v.Allowed(place.Path, false) & v.Allowed(place.Origin, false), 0
	}
	if !v.Policy.HasRules() {
		return policy.All, 0
	}
	allow, ask = v.Policy.Rights(PolicyPath(place.Path), place.IsDir())
	if place.Origin == "" || place.Origin == place.Path {
		return allow, ask
	}
	originAllow, originAsk := v.Policy.Rights(PolicyPath(place.Origin), place.IsDir())
	both := allow & originAllow
	return both, (allow | ask) & (originAllow | originAsk) &^ both
}
