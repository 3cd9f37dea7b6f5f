package rules

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/agentfs-go/agentfs/ctl"
	"github.com/agentfs-go/agentfs/internal/config"
	"github.com/agentfs-go/agentfs/internal/layout"
	"github.com/agentfs-go/agentfs/internal/problem"
	"github.com/agentfs-go/agentfs/internal/settings"
)

// Options say whose rules to keep, and where they go.
type Options struct {
	Place    layout.Place
	Settings *settings.File
	// Apply puts rules in force. It is called for the first rules and for each change, one call at a time.
	Apply func(*Rules) error
	// Check, if set, finds faults in a config that package config cannot know of.
	Check func(*config.Config) error
	// Log, if set, is told of reloads.
	Log func(ctl.Event)
}

// Store holds the rules in force. It is safe for concurrent use.
type Store struct {
	Options        // immutable
	watch   *watch // immutable once shared

	mu     sync.Mutex // held while the rules change, and so around Apply
	now    atomic.Pointer[Rules]
	closed atomic.Bool
}

// Open reads the rules and applies them. It fails if a policy file is wrong. The given flags
// become the overlay's, so that --config can replace a config with which nothing would start.
func Open(options Options, given Flags) (*Store, error) {
	s := &Store{Options: options}
	flags := s.Flags().With(given)
	read := s.read(flags, &Rules{Config: new(config.Config)})
	if read.Fault != nil {
		return nil, read.Fault
	}
	// This comes first, since it makes the folder that the flags are saved in.
	if err := s.applyLocked(flags, *read); err != nil {
		return nil, err
	}
	if flags.Same(s.Flags()) {
		return s, nil
	}
	return s, s.save(flags)
}

// Close waits for a reload that is under way. There is none afterwards.
func (s *Store) Close() {
	s.mu.Lock()
	s.closed.Store(true)
	s.mu.Unlock()
	s.watch.close()
}

// Now returns the rules in force.
func (s *Store) Now() *Rules { return s.now.Load() }

// Refresh reloads the policy files if they have changed. Whoever must see a save that has just
// been made calls it first, since the watcher may lag.
func (s *Store) Refresh() {
	if s.Now().files.changed() {
		s.reload(false)
	}
}

// Retry returns the rules after another try at whatever was wrong with them: a root that was
// missing may have appeared, though no file has changed.
func (s *Store) Retry() *Rules {
	if now := s.Now(); len(now.Warnings) > 0 || now.Fault != nil {
		s.reload(true)
	}
	return s.Now()
}

func (s *Store) reload(evenIfUnchanged bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed.Load() {
		return
	}
	last := s.Now()
	if changed := last.files.settle(); !changed && !evenIfUnchanged {
		return
	}
	_ = s.applyLocked(s.Flags(), *s.read(s.Flags(), last)) // it becomes the fault
	now := s.Now()
	if now.Fault != nil && fmt.Sprint(now.Fault) != fmt.Sprint(last.Fault) {
		s.log(ctl.Event{Kind: ctl.EventPolicy, Op: "kept the last good rules", Detail: now.Fault.Error()})
	} else if now.Fault == nil && !evenIfUnchanged {
		s.log(ctl.Event{Kind: ctl.EventPolicy, Op: "reloaded"})
	}
	for _, note := range now.Orphaned() {
		if !slices.Contains(last.Orphaned(), note) {
			s.log(ctl.Event{Kind: ctl.EventPolicy, Op: "kept the last good rules", Detail: note})
		}
	}
}

// applyLocked puts rules in force, with these flags and the saved approvals. They are
// published last, so that no caller of Refresh finds them current before they hold.
// Preconditions: s.mu is held, or s is not yet shared.
func (s *Store) applyLocked(flags Flags, next Rules) error {
	sources, err := flags.Sources()
	if err == nil {
		next.flags, next.granted = sources, s.Settings.Get().Granted
		err = s.Apply(&next)
	}
	published := next
	published.Fault = cmp.Or(next.Fault, err)
	s.now.Store(&published)
	s.watch.follow(next.files)
	return err
}

func (s *Store) log(event ctl.Event) {
	if s.Log != nil {
		s.Log(event)
	}
}

// Flags returns the overlay's policy flags.
func (s *Store) Flags() Flags {
	saved := s.Settings.Get()
	return Flags{Blacklist: saved.Blacklist, Reveal: saved.Reveal, Config: &saved.Config}
}

func (s *Store) save(flags Flags) error {
	return s.Settings.Save(func(saved *settings.Settings) {
		saved.Blacklist, saved.Reveal, saved.Config = flags.Blacklist, flags.Reveal, flags.chosenConfig()
	})
}

// SetFlags makes a command's policy flags the overlay's, and reports whether that changed them.
// One that was not given stays as it is. It refuses a change while the overlay has users.
func (s *Store) SetFlags(given Flags, users []string) (changed bool, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	old := s.Flags()
	flags := old.With(given)
	if flags.Same(old) {
		return false, nil
	}
	if _, err := flags.Sources(); err != nil {
		return false, err
	}
	if len(users) > 0 {
		const fix = "leave out --blacklist, --reveal and --config to keep those, or `agentfs stop` first, " +
			"or choose another overlay with -n"
		return false, problem.Usage(fix, "the overlay is in use (by %s) with other policy flags: %s",
			strings.Join(users, ", "), old)
	}
	next := s.Now()
	if flags.chosenConfig() != old.chosenConfig() {
		if next = s.read(flags, next); next.Fault != nil {
			return false, next.Fault
		}
	}
	if err := s.save(flags); err != nil {
		return false, err
	}
	return true, s.applyLocked(flags, *next)
}
