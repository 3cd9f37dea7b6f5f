package config

import (
	_ "embed" // for the built-in profiles
	"fmt"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"github.com/agentfs-go/agentfs/policy"
)

//go:embed profiles.toml
var builtInProfiles []byte

// Profile is a [profile.NAME] table: what one agent needs in the sandbox. Its
// paths are as they were written, for [Expand]. The last name of a path may be
// a pattern, which stands for the files that the host has when a run starts.
type Profile struct {
	Commands []string `toml:"commands"` // the programs, besides NAME, that choose it
	Env      []string `toml:"env"`      // variables to pass although they look like credentials
	Keep     []string `toml:"keep"`     // login files that land on the host as they change
	Reveal   []string `toml:"reveal"`   // credentials to show, whose changes stay in the overlay
	Hosts    []string `toml:"hosts"`    // what --allow-host @NAME stands for
	// Refuse lists JSON strings that would make a login file name a command. A
	// file that gains one is not kept.
	Refuse []string `toml:"refuse"`
	// Settings lists files that the agent rewrites. The owner is told when the overlay's copy hides a later edit.
	Settings []string `toml:"settings"`
	// Databases lists SQLite databases, of which the overlay takes a whole copy.
	Databases []string `toml:"databases"`
	// Folders are the agent's own, whose files no other profile sees.
	Folders []string `toml:"folders"`
	// History lists the files and folders of which the agent sees only what belongs to the workspace.
	History []string `toml:"history"`
	// Switches lists, for a variable that turns a provider on, the credentials to pass while it is set.
	Switches map[string][]string `toml:"switches"`
}

// AllProfiles returns the built-in profiles, extended by the owner's.
func (c *Config) AllProfiles() (map[string]Profile, error) {
	var profiles map[string]Profile
	if err := toml.Unmarshal(builtInProfiles, &profiles); err != nil {
		return nil, err
	}
	merge(reflect.ValueOf(profiles), reflect.ValueOf(c.Profiles), "", nil)
	return profiles, nil
}

func (p Profile) check(doc *policy.Document, table string) error {
	for i, path := range p.Keep {
		if CanNameCommand(filepath.Base(path)) {
			return doc.Fault(fmt.Sprint(table, "keep.", i), fmt.Sprintf("%.80q cannot be kept: such a file can name a command that would run on the host", path),
				"keep only files that hold nothing but tokens, and list this one under reveal")
		}
	}
	if err := checkVariables(doc, table+"env", p.Env); err != nil {
		return err
	}
	if err := checkHosts(doc, table+"hosts", p.Hosts, false); err != nil {
		return err
	}
	lists := map[string][]string{"keep": p.Keep, "reveal": p.Reveal, "settings": p.Settings, "databases": p.Databases}
	lists["folders"], lists["history"] = p.Folders, p.History
	for name, needs := range p.Switches {
		if err := checkVariables(doc, table+"switches."+name, needs); err != nil {
			return err
		}
	}
	return checkPaths(doc, table, lists, true)
}

// CanNameCommand knows the usual names of settings, start-up files and scripts.
func CanNameCommand(name string) bool {
	has := func(word string) bool { return strings.Contains(strings.ToLower(name), word) }
	return slices.Contains([]string{".claude.json", ".mcp.json", "mcp.json", "opencode.json", "authorized_keys"}, name) ||
		slices.Contains([]string{".env", ".sh", ".js", ".py"}, filepath.Ext(name)) ||
		slices.ContainsFunc([]string{"settings", "config", ".conf", "hooks", "profile"}, has) ||
		strings.HasSuffix(name, "rc") && name != ".netrc"
}
