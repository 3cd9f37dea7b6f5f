// Package rules loads an overlay's policy from the owner's config, each root's .agentfs.toml, the
// flags and the approvals, and keeps it current. Package policy decides; this one gathers.
package rules

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"

	"github.com/agentfs-go/agentfs/ctl"
	"github.com/agentfs-go/agentfs/internal/config"
	"github.com/agentfs-go/agentfs/internal/layout"
	"github.com/agentfs-go/agentfs/internal/problem"
	"github.com/agentfs-go/agentfs/policy"
)

// Rules is what the policy files said when they were last sound, with the flags and approvals. It is immutable.
type Rules struct {
	Config *config.Config
	// Fault says why a file on disk is not in force.
	Fault error
	// Warnings name the config's roots that are left out, and repeat Orphaned.
	Warnings []string

	ruled    []string           // the paths of the workspace and of the config's roots that can be used
	ownFiles map[string]ownFile // by the root's path, even if that root is left out for now
	flags    []*policy.Source
	granted  []ctl.Approval
	files    savedFiles // what was on disk when these were read, sound or not
}

// Broken returns the fault if a policy file is wrong, and else nil. The rules in force may then
// show what the file was saved to hide.
func (r *Rules) Broken() *policy.Error {
	wrong, _ := errors.AsType[*policy.Error](r.Fault)
	return wrong
}

// Refusal is what an agent gets in place of a file's content while a policy file is wrong, or nil.
// It leaves out what is wrong, since that may quote a name that is to be hidden.
func (r *Rules) Refusal() error {
	wrong := r.Broken()
	if wrong == nil {
		return nil
	}
	const fix = "tell the workspace's owner: `agentfs policy check` says what to mend. Nothing is lost meanwhile"
	return problem.Policy.New(fix, "the policy file %s is wrong, so nothing is served until it is mended", wrong.File)
}

// Roots returns those of the config's roots that can be used.
func (r *Rules) Roots() []config.Root {
	return slices.DeleteFunc(slices.Clone(r.Config.Roots), func(root config.Root) bool {
		return !slices.Contains(r.ruled, root.Path)
	})
}

// Sources returns what rules the workspace, or one of Roots, by its path.
func (r *Rules) Sources(dir string) []*policy.Source {
	return slices.Concat([]*policy.Source{r.Config.Policy}, r.flags, []*policy.Source{r.ownFiles[dir].source, r.Config.Masks})
}

// Policy combines a root's sources with what the owner has approved in that root.
func (r *Rules) Policy(slug string, sources []*policy.Source) *policy.Policy {
	built := policy.New(sources...)
	for _, granted := range r.granted {
		if right, ok := policy.ParseRight(granted.Right); ok && granted.Root == slug {
			built = built.Grant(PolicyPath(granted.Raw()), right)
		}
	}
	return built
}

// PolicyPath spells the top of a root as policy does.
func PolicyPath(path string) string {
	if path == "." {
		return ""
	}
	return path
}

// Files returns the policy files that exist, sorted.
func (r *Rules) Files() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(r.files)), func(path string) bool {
		info, err := os.Stat(path)
		return err != nil || info.IsDir()
	})
}

// read reads every policy file that these flags lead to. For one that is broken, it keeps what last holds.
func (s *Store) read(flags Flags, last *Rules) *Rules {
	for {
		read := s.readOnce(flags.chosenConfig(), last)
		// A save may have begun since, and then we may have read half a file.
		if !read.files.settle() {
			return read
		}
	}
}

func (s *Store) readOnce(chosen string, last *Rules) *Rules {
	read := &Rules{ownFiles: map[string]ownFile{}, files: savedFiles{}}
	maps.Copy(read.ownFiles, last.ownFiles)
	read.files.add(configPath(chosen))
	read.Config, read.Fault = s.loadConfig(chosen)
	if read.Fault != nil {
		read.Config = last.Config
	}
	read.files.add(s.Place.Workspace)
	for _, dir := range append([]string{s.Place.Workspace}, s.usableRoots(read)...) {
		err := read.readOwn(dir)
		if err != nil && dir != s.Place.Workspace {
			err = fmt.Errorf("in %s: %w", dir, err)
		}
		read.Fault = cmp.Or(read.Fault, err)
		// A root whose file has never been sound has no rules to go by.
		if err == nil || slices.Contains(last.ruled, dir) {
			read.ruled = append(read.ruled, dir)
		}
	}
	read.Warnings = append(read.Warnings, read.Orphaned()...)
	return read
}

func (s *Store) loadConfig(chosen string) (*config.Config, error) {
	cfg, err := loadConfig(s.Place, chosen)
	if err == nil && s.Check != nil {
		err = s.Check(cfg)
	}
	return cfg, err
}

// usableRoots returns the paths of the config's roots, and warns of those that it leaves out.
func (s *Store) usableRoots(read *Rules) (paths []string) {
	for _, root := range read.Config.Roots {
		read.files.add(root.Path)
		if why := s.whyUnusable(root.Path); why != "" {
			warning := fmt.Sprintf("the root %s is left out: %s %s", root.Slug, root.Path, why)
			read.Warnings = append(read.Warnings, warning)
		} else {
			paths = append(paths, root.Path)
		}
	}
	return paths
}

func (s *Store) whyUnusable(dir string) string {
	if info, err := os.Stat(dir); err != nil || !info.IsDir() {
		return "is not a folder"
	}
	overlapsState := layout.Holds(dir, s.Place.State) || layout.Holds(s.Place.State, dir)
	if overlapsState || layout.Holds(dir, layout.ConfigDir()) {
		return "overlaps agentfs's own state or config"
	}
	if holdsSiblingsConfig(s.Place, dir) {
		return "holds another overlay's --config"
	}
	return ""
}
