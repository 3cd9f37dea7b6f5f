package daemon

import (
	"cmp"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/agentfs-go/agentfs/ctl"
	"github.com/agentfs-go/agentfs/internal/config"
	"github.com/agentfs-go/agentfs/internal/launch"
	"github.com/agentfs-go/agentfs/internal/layout"
	"github.com/agentfs-go/agentfs/policy"
	"github.com/agentfs-go/agentfs/tools"
)

// rules is what the policy files said when they were last sound. It is immutable.
type rules struct {
	config *config.Config
	own    map[string]*policy.Source // each root's .agentfs.toml, by the root's path
	// files is what was on disk when these were read, sound or not.
	files savedFiles
	// fault says why a file on disk is not in force.
	fault    error
	warnings []string
}

// readRules reads every policy file. For one that is broken, it keeps what last holds.
func (d *Daemon) readRules(last *rules) *rules {
	for {
		read := &rules{own: map[string]*policy.Source{}, files: savedFiles{}}
		read.files.add(config.Path())
		read.config, read.fault = loadConfig(d.place.Workspace)
		if read.fault != nil && last == nil {
			return read
		} else if read.fault != nil {
			read.config = last.config
		}
		for _, dir := range append([]string{d.place.Workspace}, d.usableRoots(read)...) {
			read.files.add(filepath.Join(dir, policy.WorkspaceFile))
			source, err := config.WorkspacePolicy(dir)
			if err != nil && dir != d.place.Workspace {
				err = fmt.Errorf("in %s: %w", dir, err)
			}
			read.fault = cmp.Or(read.fault, err)
			if err == nil {
				read.own[dir] = source
			} else if last != nil {
				if source, ok := last.own[dir]; ok {
					read.own[dir] = source
				}
			}
		}
		// A save may have begun since, and then we may have read half a file.
		if !read.files.settle() {
			return read
		}
	}
}

func loadConfig(workspace string) (*config.Config, error) {
	cfg, err := config.Load(workspace)
	if err != nil {
		return nil, err
	}
	for _, name := range cfg.Tools.Disable {
		if !slices.Contains(tools.Names(), name) {
			return nil, &policy.Error{File: config.Path(), Message: fmt.Sprintf("[tools] disable names %q, which is no tool", name), Fix: "the tools are " + strings.Join(tools.Names(), ", ")}
		}
	}
	return cfg, nil
}

// usableRoots returns the paths of the config's roots, and warns of those that it leaves out.
func (d *Daemon) usableRoots(read *rules) (paths []string) {
	for _, r := range read.config.Roots {
		_, holdsState := layout.Within(r.Path, d.place.State)
		_, inState := layout.Within(d.place.State, r.Path)
		_, holdsConfig := layout.Within(r.Path, config.Dir())
		if info, err := os.Stat(r.Path); err != nil || !info.IsDir() {
			read.warnings = append(read.warnings, fmt.Sprintf("the root %s is left out: %s is not a folder", r.Slug, r.Path))
		} else if holdsState || inState || holdsConfig {
			read.warnings = append(read.warnings, fmt.Sprintf("the root %s is left out: %s overlaps agentfs's own state or config", r.Slug, r.Path))
		} else {
			paths = append(paths, r.Path)
		}
	}
	return paths
}

// refreshRules reloads the policy files if they have changed. Every call runs it first, so that
// one made after a save sees the new rules; the watcher runs it for the mount's sake.
func (d *Daemon) refreshRules() {
	if d.rules.Load().files.changed() {
		d.reloadRules(false)
	}
}

// reloadRules does the work of refreshRules. With always set, it also looks again for roots that were missing.
func (d *Daemon) reloadRules(always bool) {
	d.ruling.Lock()
	defer d.ruling.Unlock()
	last := d.rules.Load()
	if d.life.Err() != nil || !last.files.settle() && !always {
		return
	}
	read := d.readRules(last)
	// The rules must be in force before a call can find them current, so the files go in last.
	pending := *read
	pending.files = last.files
	d.rules.Store(&pending)
	read.fault = cmp.Or(read.fault, d.applyRulesLocked())
	d.rules.Store(read)
	d.watch.follow(read.files)

	if read.fault != nil && fmt.Sprint(read.fault) != fmt.Sprint(last.fault) {
		d.log.Add(ctl.Event{Kind: ctl.EventPolicy, Op: "kept the last good rules", Detail: read.fault.Error()})
	} else if read.fault == nil && !always {
		d.log.Add(ctl.Event{Kind: ctl.EventPolicy, Op: "reloaded"})
	}
}

// applyRulesLocked puts every root under the rules, and opens and retires the config's roots.
// Preconditions: d.ruling is held.
func (d *Daemon) applyRulesLocked() error {
	now, saved := d.rules.Load(), d.settings.get()
	flags, err := launch.Flags{Blacklist: saved.Blacklist, Reveal: saved.Reveal}.Sources()
	if err != nil {
		return err
	}
	sources := func(own ...*policy.Source) []*policy.Source {
		return slices.Concat([]*policy.Source{now.config.Policy}, flags, own)
	}
	if _, err := d.setRootLocked(rootSpec{Path: d.place.Workspace, Kind: rootWorkspace}, sources(now.own[d.place.Workspace])); err != nil {
		return err
	}
	current := map[*root]bool{}
	for _, extra := range now.config.Roots {
		if own, usable := now.own[extra.Path]; usable {
			r, failed := d.setRootLocked(rootSpec{Slug: extra.Slug, Path: extra.Path, Kind: rootExtra}, sources(own, extra.Ceiling))
			current[r], err = true, cmp.Or(err, failed)
		}
	}
	for _, r := range d.allRoots() {
		if r.Kind == rootExtra && !current[r] {
			r.retired.Store(true)
			r.overlay.SetPolicy(policy.New(policy.Ceiling(0, policy.Reason{Kind: "root", Pattern: r.Slug, File: "no longer in the config"})))
		} else if r.Kind == rootPrivate || r.Kind == rootFollower {
			_, failed := d.setRootLocked(r.rootSpec, r.sources)
			err = cmp.Or(err, failed)
		}
	}
	return err
}

// buildPolicyLocked combines a root's sources with what the owner has approved in it.
// Preconditions: d.ruling is held.
func (d *Daemon) buildPolicyLocked(r *root) *policy.Policy {
	built := policy.New(r.sources...)
	for _, granted := range d.settings.get().Granted {
		if right, ok := policy.ParseRight(granted.Right); ok && granted.Root == r.Slug {
			built = built.Grant(policyPath(granted.Raw()), right)
		}
	}
	r.policy.Store(built)
	return built
}

// policyPath spells the top of a root as policy does.
func policyPath(path string) string {
	if path == "." {
		return ""
	}
	return path
}

// setFlags makes a command's --blacklist and --reveal the overlay's. One that was not given stays as it is.
func (d *Daemon) setFlags(c *call, header string) error {
	given, err := url.ParseQuery(header)
	if err != nil {
		return invalid("the header "+launch.HeaderFlags+" is not a URL query", "")
	}
	d.ruling.Lock()
	defer d.ruling.Unlock()
	saved := d.settings.get()
	old := launch.Flags{Blacklist: saved.Blacklist, Reveal: saved.Reveal}
	flags := old.With(launch.Flags{Blacklist: given["blacklist"], Reveal: given["reveal"]})
	if flags.Same(old) {
		return nil
	}
	if _, err := flags.Sources(); err != nil {
		return err
	}
	if users := d.inUseBy(); len(users) > 0 {
		return invalid(fmt.Sprintf("the overlay is in use (by %s) with other policy flags: %s", strings.Join(users, ", "), old),
			"leave out --blacklist and --reveal to keep those, or `agentfs stop` first, or choose another overlay with -n")
	}
	d.settings.update(func(s *settings) bool {
		s.Blacklist, s.Reveal = flags.Blacklist, flags.Reveal
		return true
	})
	d.record(c, ctl.Event{Kind: ctl.EventPolicy, Op: "flags", Detail: flags.String()})
	return cmp.Or(d.applyRulesLocked(), d.settings.save())
}
