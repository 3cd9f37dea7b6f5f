// Package roots keeps the folders that one overlay covers, each with its own instance of the
// engine: their policy ([Set]), their mounts ([Mounts]), and the checkpoints and commits that
// span them ([History]).
//
// Lock order:
//
//	History.mu or Mounts.mu
//	  Set.opening
//	    the engine's locks
//	      Root.mu, the log's, the settings'
//
// The engine reports events under its own locks, so that path takes only those of the last line.
package roots

import (
	"cmp"
	"errors"
	"os"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/agentfs-go/agentfs/internal/eventlog"
	"github.com/agentfs-go/agentfs/internal/layout"
	"github.com/agentfs-go/agentfs/internal/rules"
	"github.com/agentfs-go/agentfs/internal/settings"
	"github.com/agentfs-go/agentfs/overlay"
	"github.com/agentfs-go/agentfs/policy"
)

// Set is an overlay's roots. It is safe for concurrent use. It has none until the first Apply.
type Set struct {
	// Immutable.
	place    layout.Place
	settings *settings.File
	log      *eventlog.Log

	opening sync.Mutex              // guards changes to opened and to every root's policy, and rules
	opened  atomic.Pointer[[]*Root] // the workspace first; replaced, never changed
	rules   *rules.Rules
	masks   map[*Root][]*policy.Source // see SetMasks
}

// New returns the set of an overlay that the caller owns.
func New(place layout.Place, saved *settings.File, log *eventlog.Log) *Set {
	s := &Set{place: place, settings: saved, log: log, masks: map[*Root][]*policy.Source{}}
	s.opened.Store(new([]*Root))
	return s
}

// Close closes every root. Unmount them first.
func (s *Set) Close() (err error) {
	s.opening.Lock()
	defer s.opening.Unlock()
	for _, r := range s.withRetired() {
		err = errors.Join(err, r.Overlay.Close())
	}
	return err
}

func (s *Set) withRetired() []*Root { return *s.opened.Load() }

// Workspace returns the first root.
func (s *Set) Workspace() *Root { return s.withRetired()[0] }

// All returns the roots that the overlay covers now, the workspace first.
func (s *Set) All() []*Root {
	return slices.DeleteFunc(slices.Clone(s.withRetired()), func(r *Root) bool { return r.retired.Load() })
}

// OfKind returns those of All that are of these kinds.
func (s *Set) OfKind(kinds ...Kind) []*Root {
	return slices.DeleteFunc(s.All(), func(r *Root) bool { return !slices.Contains(kinds, r.Kind) })
}

// FollowerOf returns the root that goes along with this one, or nil. Only the workspace can have
// one: its git directory, if that lies elsewhere.
func (s *Set) FollowerOf(leader *Root) *Root {
	if followers := s.OfKind(Follower); leader.Kind == Workspace && len(followers) > 0 {
		return followers[0]
	}
	return nil
}

// Apply puts every root under these rules, and opens and retires the config's roots. The first
// call also opens the workspace, making its overlay on first use, and the roots of earlier runs.
func (s *Set) Apply(now *rules.Rules) error {
	s.opening.Lock()
	defer s.opening.Unlock()
	first := s.rules == nil
	s.rules = now
	workspace := Spec{Path: s.place.Workspace, Kind: Workspace}
	if _, err := s.setLocked(workspace, now.Sources(workspace.Path)); err != nil {
		return err
	}
	err := s.setExtrasLocked()
	for _, r := range s.OfKind(Private, Follower) {
		err = cmp.Or(err, s.ruleLocked(r, r.Sources()))
	}
	if first && err == nil {
		return s.reopenLocked()
	}
	return err
}

// Preconditions: s.opening is held.
func (s *Set) setExtrasLocked() (err error) {
	current := map[*Root]bool{}
	for _, extra := range s.rules.Roots() {
		spec := Spec{Slug: extra.Slug, Path: extra.Path, Kind: Extra}
		r, failed := s.setLocked(spec, append(s.rules.Sources(extra.Path), extra.Ceiling))
		current[r], err = true, cmp.Or(err, failed)
	}
	for _, r := range s.OfKind(Extra) {
		if !current[r] {
			r.retired.Store(true)
			why := policy.Reason{Kind: "root", Pattern: r.Slug, File: "no longer in the config"}
			r.Overlay.SetPolicy(policy.New(policy.Ceiling(0, why)))
		}
	}
	return err
}

// reopenLocked opens the roots that earlier runs added. Until the next run brings its own policy,
// they hide only the state folder: the engine refuses a root that would show it.
// Preconditions: s.opening is held.
func (s *Set) reopenLocked() error {
	for _, saved := range s.settings.Get().Roots {
		if _, err := os.Stat(saved.Path); err != nil {
			continue // its changes wait for it to come back
		}
		hidden, err := policy.Lists("agentfs's state", PatternsIn(saved.Path, []string{s.place.State}), nil)
		if err == nil {
			_, err = s.setLocked(Spec{saved.Slug, saved.Path, Kind(saved.Kind)}, []*policy.Source{hidden})
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Add opens a root that the config does not name, or finds it open, and puts it under these
// sources of policy. Later daemons of the overlay open it too.
func (s *Set) Add(spec Spec, sources ...*policy.Source) (*Root, error) {
	s.opening.Lock()
	defer s.opening.Unlock()
	// It is saved first, or a restart would lose sight of what the agent then wrote there.
	added := settings.Root{Slug: spec.Slug, Path: spec.Path, Kind: string(spec.Kind)}
	if !slices.Contains(s.settings.Get().Roots, added) {
		err := s.settings.Save(func(saved *settings.Settings) {
			sameSlug := func(old settings.Root) bool { return old.Slug == spec.Slug }
			saved.Roots = append(slices.DeleteFunc(slices.Clone(saved.Roots), sameSlug), added)
		})
		if err != nil {
			return nil, err
		}
	}
	return s.setLocked(spec, sources)
}

// SetMasks adds sources to a root's policy, in place of those that it added before. They outlast a change of the rules.
func (s *Set) SetMasks(r *Root, masks ...*policy.Source) error {
	s.opening.Lock()
	defer s.opening.Unlock()
	s.masks[r] = masks
	return s.ruleLocked(r, r.Sources())
}

// setLocked makes spec the root that has its slug.
// Preconditions: s.opening is held.
func (s *Set) setLocked(spec Spec, sources []*policy.Source) (*Root, error) {
	var found *Root
	for _, r := range s.withRetired() {
		if r.Spec == spec {
			found = r
		} else if r.Slug == spec.Slug {
			r.retired.Store(true)
		}
	}
	if found == nil {
		return s.openLocked(spec, sources)
	}
	err := s.ruleLocked(found, sources)
	found.retired.Store(false)
	return found, err
}

// Preconditions: s.opening is held.
func (s *Set) openLocked(spec Spec, sources []*policy.Source) (*Root, error) {
	r := &Root{Spec: spec}
	options := s.optionsLocked(r, sources)
	options.Workspace, options.Name, options.StateDir = spec.Path, s.place.Name, s.place.Dir()
	if spec.Kind != Workspace {
		options.StateDir = s.place.RootDir(spec.Slug, spec.Path)
	}
	options.Events = func(e overlay.Event) { s.observe(r, e) }
	var err error
	if r.Overlay, err = overlay.Open(options); err != nil {
		return nil, err
	}
	opened := append(slices.Clip(s.withRetired()), r)
	s.opened.Store(&opened)
	return r, nil
}

// ruleLocked puts an open root under the rules. If its folder has been replaced, they were read
// from the new one, which shows only once they hold.
// Preconditions: s.opening is held.
func (s *Set) ruleLocked(r *Root, sources []*policy.Source) error {
	options := s.optionsLocked(r, sources)
	r.Overlay.SetPolicy(options.Policy)
	r.Overlay.SetMaxBytes(options.MaxBytes)
	r.Overlay.SetReportReads(options.ReportReads)
	r.Overlay.SetFreezeLimits(options.FreezeLimits)
	return r.Overlay.FollowWorkspace()
}

// optionsLocked gives a root its policy, and returns those options of its engine that the rules decide.
// Preconditions: s.opening is held.
func (s *Set) optionsLocked(r *Root, sources []*policy.Source) overlay.Options {
	built := s.rules.Policy(r.Slug, slices.Concat(sources, s.masks[r]))
	r.mu.Lock()
	r.sources, r.policy = sources, built
	r.mu.Unlock()
	cfg := s.rules.Config
	return overlay.Options{
		Policy:       built,
		MaxBytes:     int64(cfg.Limits.OverlaySize),
		ReportReads:  cfg.Log.Reads && r.Kind != Private,
		FreezeLimits: overlay.FreezeLimits{Budget: int64(cfg.Freeze.Budget), Live: cfg.Freeze.Live, Copy: cfg.Freeze.Copy},
	}
}
