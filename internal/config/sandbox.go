package config

import (
	"fmt"
	"path/filepath"
	"strings"

	"github.com/agentfs-go/agentfs/policy"
)

// Sandbox is the [sandbox] table: the standing flags of `run`. Its paths are as
// they were written, for [Expand].
type Sandbox struct {
	Net         string   `toml:"net"` // one of Networks
	AllowHost   []string `toml:"allow_host"`
	HostPort    []int    `toml:"host_port"`
	Publish     []string `toml:"publish"`
	Env         []string `toml:"env"`
	AllowWrite  []string `toml:"allow_write"`
	Native      []string `toml:"native"`
	AllowRead   []string `toml:"allow_read"`
	AllowSocket []string `toml:"allow_socket"`
	Device      []string `toml:"device"`
	Hide        []string `toml:"hide"`   // further paths to hide
	Reveal      []string `toml:"reveal"` // credentials to show
}

func (s Sandbox) check(doc *policy.Document, table string) error {
	if err := s.checkNetwork(doc, table); err != nil {
		return err
	}
	if err := checkVariables(doc, table+"env", s.Env); err != nil {
		return err
	}
	return checkPaths(doc, table, map[string][]string{
		"allow_write": s.AllowWrite, "hide": s.Hide, "reveal": s.Reveal,
		"allow_read": s.AllowRead, "allow_socket": s.AllowSocket, "device": s.Device,
	}, false)
}

func checkVariables(doc *policy.Document, key string, names []string) error {
	for i, name := range names {
		if !IsVariableName(strings.TrimSuffix(name, "*")) {
			return doc.Fault(fmt.Sprint(key, ".", i), "env takes the names of variables", `write "NAME", or "PREFIX_*" for several; give values with --env-file`)
		}
	}
	return nil
}

// checkPaths takes a path that starts with a variable on trust: the daemon
// reads this file too, and its environment is not the command's.
func checkPaths(doc *policy.Document, table string, lists map[string][]string, lastMayMatch bool) error {
	for key, paths := range lists {
		for i, path := range paths {
			item := fmt.Sprint(table, key, ".", i)
			if !startsAtRoot(path) {
				return doc.Fault(item, fmt.Sprintf("%.80q is not an absolute path", path), "start it with / or ~/")
			}
			literal, fix := path, "name one file or folder"
			if lastMayMatch {
				literal, fix = filepath.Dir(path), "only the last name may hold * or ?"
			}
			if strings.ContainsAny(literal, "*?") {
				return doc.Fault(item, fmt.Sprintf("%.80q is a pattern", path), fix)
			}
		}
	}
	return nil
}

func startsAtRoot(path string) bool {
	return filepath.IsAbs(path) || path == "~" || strings.HasPrefix(path, "~/") || strings.HasPrefix(path, "$")
}
