// Package config reads the owner's settings, and the policy file of a workspace.
//
// Every key of config.toml may stand at the top, for all workspaces, or in a
// [[workspace]] table with a path, for that one. There a single value replaces
// the general one, and a list adds to it.
package config

import (
	"fmt"
	"path/filepath"
	"reflect"

	"github.com/agentfs-go/agentfs/policy"
)

// Config is what the owner has set for one workspace. A zero value means the default.
type Config struct {
	Settings
	// Policy holds the blacklist, rules and reveal list. It may be nil.
	Policy *policy.Source
	// Masks is Mask and Plain as a source of policy. It may be nil.
	Masks *policy.Source
	// MaskedElsewhere are the files outside the workspace that masked ones link to.
	MaskedElsewhere []string
	// Path is the file that this was read from, which need not exist.
	Path string
	// Chosen is set if --config named that file.
	Chosen bool
}

// Settings are the keys that only the owner's config may hold.
type Settings struct {
	Limits   Limits             `toml:"limits"`
	Freeze   Freeze             `toml:"freeze"`
	Log      Log                `toml:"log"`
	Tools    Tools              `toml:"tools"`
	Model    Model              `toml:"model"`
	Sandbox  Sandbox            `toml:"sandbox"`
	Profiles map[string]Profile `toml:"profile"`
	Roots    []Root             `toml:"root"`
	Secrets  []Secret           `toml:"secret"`
	Mask     []string           `toml:"mask"`  // patterns of dotenv files that show with placeholders
	Plain    []string           `toml:"plain"` // the variables in those that keep their values
}

// Log is the [log] table.
type Log struct {
	Reads bool `toml:"reads"` // also record each file's first read
}

// Tools is the [tools] table.
type Tools struct {
	Disable     []string `toml:"disable"`
	StrictPaths bool     `toml:"strict_paths"`
}

// section is the top of the file, or one [[workspace]].
type section struct {
	policy.Table
	Reveal []string `toml:"reveal"`
	Settings
}

type file struct {
	section
	Workspaces []struct {
		Path string `toml:"path"`
		section
	} `toml:"workspace"`
}

// Load reads a config file as it applies to a workspace, which is given by
// its real path. A missing file is an empty one. An error is a [*policy.Error].
func Load(path, workspace string) (*Config, error) {
	data, err := read(path, path)
	if err != nil {
		return nil, err
	} else if len(data) == 0 {
		return &Config{Path: path}, nil
	}
	return parse(path, data, workspace)
}

func parse(name string, data []byte, workspace string) (*Config, error) {
	var f file
	doc, err := policy.Decode(name, data, &f)
	if err != nil {
		return nil, err
	}
	if err := f.check(doc, name, ""); err != nil {
		return nil, err
	}
	c, tables := &Config{Settings: f.Settings, Path: name}, []string{""}
	for i, w := range f.Workspaces {
		// Other workspaces' tables are checked too, so that a fault shows when it is made.
		table := fmt.Sprintf("workspace.%d.", i)
		path, err := realFolder(doc, table, w.Path)
		if err == nil {
			err = w.check(doc, name, table)
		}
		if err == nil {
			_, err = doc.Source(table)
		}
		if err != nil {
			return nil, err
		}
		if path == workspace {
			tables = append(tables, table)
			merge(reflect.ValueOf(&c.Settings).Elem(), reflect.ValueOf(w.Settings), table[:len(table)-1], doc.Has)
		}
	}
	if c.Policy, err = doc.Source(tables...); err != nil {
		return nil, err
	}
	if c.Masks, err = c.masks(workspace); err != nil {
		return nil, err
	}
	if c.Roots, err = distinctRoots(c.Roots, workspace); err != nil {
		return nil, err
	}
	return c, nil
}

func (s *Settings) check(doc *policy.Document, name, table string) error {
	for i := range s.Roots {
		if err := s.Roots[i].check(doc, name, fmt.Sprintf("%sroot.%d.", table, i)); err != nil {
			return err
		}
	}
	for profile, p := range s.Profiles {
		if err := p.check(doc, table+"profile."+profile+"."); err != nil {
			return err
		}
	}
	if err := checkSecrets(doc, table, s.Secrets); err != nil {
		return err
	}
	if err := s.checkMask(doc, table); err != nil {
		return err
	}
	if err := s.Limits.check(doc, table+"limits."); err != nil {
		return err
	}
	if err := s.Freeze.check(doc, table+"freeze."); err != nil {
		return err
	}
	if err := s.Model.check(doc, table+"model."); err != nil {
		return err
	}
	return s.Sandbox.check(doc, table+"sandbox.")
}

// realFolder resolves the path key of a table.
func realFolder(doc *policy.Document, table, path string) (string, error) {
	const fix = `write path = "/an/absolute/path" or "~/a/path/in/home"`
	if path == "" {
		return "", doc.Fault(table[:len(table)-1], "this table has no path", fix)
	}
	if path = Expand(path); !filepath.IsAbs(path) {
		return "", doc.Fault(table+"path", fmt.Sprintf("%.80q is not an absolute path", path), fix)
	}
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved, nil
	}
	return filepath.Clean(path), nil
}

// merge lays from over into: lists add up, and a single value holds if its key is set.
func merge(into, from reflect.Value, key string, set func(key string) bool) {
	switch into.Kind() {
	case reflect.Struct:
		for i := range into.NumField() {
			merge(into.Field(i), from.Field(i), key+"."+into.Type().Field(i).Tag.Get("toml"), set)
		}
	case reflect.Map:
		if into.IsNil() {
			into.Set(reflect.MakeMap(into.Type()))
		}
		for name, value := range from.Seq2() {
			merged := reflect.New(value.Type()).Elem()
			if old := into.MapIndex(name); old.IsValid() {
				merged.Set(old)
			}
			merge(merged, value, key+"."+name.String(), set)
			into.SetMapIndex(name, merged)
		}
	case reflect.Slice:
		into.Set(reflect.AppendSlice(into, from))
	default:
		if set(key) {
			into.Set(from)
		}
	}
}
