package daemon

import (
	"fmt"
	"os"
	"path"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/agentfs-go/agentfs/ctl"
	"github.com/agentfs-go/agentfs/internal/layout"
	"github.com/agentfs-go/agentfs/overlay"
	"github.com/agentfs-go/agentfs/policy"
)

// rootKind says who reaches a root, and how its changes land.
type rootKind string

const (
	rootWorkspace rootKind = "workspace"
	// rootExtra is a [[root]] of the owner's config. Tools reach it, and `commit --root` lands it.
	rootExtra rootKind = "extra"
	// rootFollower is out of the tools' reach. It is committed, discarded, synced and undone
	// whenever the whole workspace is.
	rootFollower rootKind = "follower"
	// rootPrivate is out of reach of the tools and the agent socket, and never lands.
	rootPrivate rootKind = "private"
)

type rootSpec struct {
	Slug string   `json:"slug"` // empty for the workspace
	Path string   `json:"path"`
	Kind rootKind `json:"kind"`
}

// root is one folder under the overlay, with its own instance of the engine. It stays open until
// the daemon ends.
type root struct {
	rootSpec                  // immutable
	overlay  *overlay.Overlay // immutable

	policy  atomic.Pointer[policy.Policy]
	mount   atomic.Pointer[mount]
	retired atomic.Bool // its slug has left the config, or has gone to another folder

	sources []*policy.Source // what policy is built of, approvals apart; guarded by Daemon.ruling

	mu          sync.Mutex
	subscribers []*func(overlay.Event) // replaced, never changed
	aliases     []string               // paths that lead to it through a symlink
}

// openedRoots returns every root that is open, the workspace first.
func (d *Daemon) openedRoots() []*root {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.roots
}

// allRoots returns the roots that the overlay covers now, the workspace first.
func (d *Daemon) allRoots() []*root {
	return slices.DeleteFunc(slices.Clone(d.openedRoots()), func(r *root) bool { return r.retired.Load() })
}

// openRoots reads the rules, and opens the workspace, the config's roots, and those that earlier runs opened.
func (d *Daemon) openRoots() error {
	d.ruling.Lock()
	defer d.ruling.Unlock()
	read := d.readRules(nil)
	if read.fault != nil {
		return read.fault
	}
	d.rules.Store(read)
	if err := d.applyRulesLocked(); err != nil {
		return err
	}
	d.workspace = d.openedRoots()[0]
	for _, spec := range d.settings.get().Roots {
		if _, err := os.Stat(spec.Path); err != nil {
			continue // its changes wait for it to come back
		}
		if _, err := d.setRootLocked(spec, d.hidingState(spec)); err != nil {
			return err
		}
	}
	return nil
}

// openRoot opens a root that the config does not name, or finds it open, and puts it under
// these sources of policy. Later daemons of the overlay open it too.
func (d *Daemon) openRoot(spec rootSpec, sources ...*policy.Source) (*root, error) {
	d.ruling.Lock()
	defer d.ruling.Unlock()
	r, err := d.setRootLocked(spec, sources)
	if err != nil || slices.Contains(d.settings.get().Roots, spec) {
		return r, err
	}
	d.settings.update(func(s *settings) bool {
		s.Roots = append(slices.DeleteFunc(slices.Clone(s.Roots), func(old rootSpec) bool { return old.Slug == spec.Slug }), spec)
		return true
	})
	return r, d.settings.save()
}

// setRootLocked makes spec the root that has its slug.
// Preconditions: d.ruling is held.
func (d *Daemon) setRootLocked(spec rootSpec, sources []*policy.Source) (*root, error) {
	r := &root{rootSpec: spec}
	for _, opened := range d.openedRoots() {
		if opened.rootSpec == spec {
			r = opened
		} else if opened.Slug == spec.Slug {
			opened.retired.Store(true)
		}
	}
	r.sources = sources
	cfg := d.config()
	maxBytes, reads := int64(cfg.Limits.OverlaySize), cfg.Log.Reads && spec.Kind != rootPrivate
	if r.overlay != nil {
		r.overlay.SetPolicy(d.buildPolicyLocked(r))
		r.overlay.SetMaxBytes(maxBytes)
		r.overlay.SetReportReads(reads)
		r.retired.Store(false)
		return r, nil
	}

	stateDir := d.place.Dir()
	if spec.Kind != rootWorkspace {
		stateDir = d.place.RootDir(spec.Slug, spec.Path)
	}
	var err error
	r.overlay, err = overlay.Open(overlay.Options{
		Workspace: spec.Path, StateDir: stateDir, Name: d.place.Name, Policy: d.buildPolicyLocked(r),
		MaxBytes: maxBytes, ReportReads: reads, Events: func(e overlay.Event) { d.observe(r, e) },
	})
	if err != nil {
		return nil, err
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.roots = append(slices.Clip(d.roots), r)
	return r, nil
}

// subscribe passes the root's events to a function, which must not block or call the overlay.
func (r *root) subscribe(each func(overlay.Event)) (cancel func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.subscribers = append(slices.Clip(r.subscribers), &each)
	return func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.subscribers = slices.DeleteFunc(slices.Clone(r.subscribers), func(s *func(overlay.Event)) bool { return s == &each })
	}
}

func (r *root) publish(event overlay.Event) {
	r.mu.Lock()
	subscribers := r.subscribers
	r.mu.Unlock()
	for _, each := range subscribers {
		(*each)(event)
	}
}

// places returns the absolute paths that name the root.
func (r *root) places() []string {
	places := []string{r.Path}
	if dir := r.mountpoint(); dir != "" {
		places = append(places, dir)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	return append(places, r.aliases...)
}

// addAlias notes a path if it does lead to the root. A command that stands in the view sends a
// path there, which the daemon must not touch.
func (r *root) addAlias(alias string) {
	const maxAliases = 16
	places := r.places()
	if len(places) > maxAliases || slices.ContainsFunc(places, func(place string) bool { return covers(place, alias) }) {
		return
	}
	if target, err := layout.Resolve(alias); err == nil && target == r.Path {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.aliases = append(r.aliases, alias)
	}
}

// rootFor returns the root with a slug, if the caller may know of it.
func (d *Daemon) rootFor(c *call, slug string) (*root, error) {
	hint := "a [[root]] in the owner's config adds one"
	var slugs []string
	for _, r := range d.allRoots() {
		if r.Kind == rootPrivate && !c.owner {
			continue
		}
		if r.Slug == slug {
			return r, nil
		}
		if r.Slug != "" {
			slugs = append(slugs, r.Slug)
			hint = "the roots are: " + strings.Join(slugs, ", ")
		}
	}
	return nil, invalid(fmt.Sprintf("the overlay has no root %q", slug), hint)
}

// resolve returns the chosen root, and the chosen paths as the engine takes them.
func (d *Daemon) resolve(c *call, selection ctl.Selection) (*root, []string, error) {
	r, err := d.rootFor(c, selection.Root)
	if err != nil {
		return nil, nil, err
	}
	paths := selection.RawPaths()
	for i, given := range paths {
		var ok bool
		if paths[i], ok = r.relative(given); ok {
			continue
		}
		hint := "paths are relative to the current folder, or to the top of a --root"
		for _, other := range d.allRoots() {
			if _, ok := other.relative(given); ok && other.Kind == rootExtra {
				hint = "it is in another root: pass --root " + other.Slug
			}
		}
		return nil, nil, invalid(fmt.Sprintf("%q is outside %s", given, r.Path), hint)
	}
	return r, paths, nil
}

func (r *root) relative(given string) (string, bool) {
	clean := path.Clean(given)
	if !path.IsAbs(clean) {
		return clean, given != "" && clean != ".." && !strings.HasPrefix(clean, "../")
	}
	places := r.places()
	if r.Slug != "" {
		places = append(places, "/"+r.Slug)
	}
	for _, place := range places {
		if inside, ok := layout.Within(place, clean); ok {
			return inside, true
		}
	}
	return "", false
}
