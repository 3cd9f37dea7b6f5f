package overlay

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"path/filepath"
	"strings"

	"github.com/agentfs-go/agentfs/ctl"
	"github.com/agentfs-go/agentfs/internal/eventlog"
	"github.com/agentfs-go/agentfs/internal/header"
	"github.com/agentfs-go/agentfs/internal/layout"
	"github.com/agentfs-go/agentfs/internal/problem"
	"github.com/agentfs-go/agentfs/internal/rules"
	"github.com/agentfs-go/agentfs/internal/settings"
)

// sharing is what an overlay of the commands' has besides its changes. It is immutable.
type sharing struct {
	place    layout.Place
	settings *settings.File
	log      *eventlog.Log
}

// findPlace returns where an overlay is, and whether it is one that the commands share.
func findPlace(options Options) (place layout.Place, shared bool, err error) {
	if options.Workspace == "" {
		return place, false, problem.Usage("set Options.Workspace", "an overlay needs a workspace")
	}
	if options.StateDir == "" {
		at, err := layout.Find(options.Workspace, options.Name)
		if err == nil {
			err = at.Check()
		}
		return at.Place, true, err
	}
	if place.Workspace, err = layout.Resolve(options.Workspace); err != nil {
		return place, false, err
	}
	if place.State, err = layout.Resolve(options.StateDir); err != nil {
		return place, false, err
	}
	// A program may name the commands' folder itself. The overlay's flags are then part of its default policy.
	commands := layout.Place{State: filepath.Dir(place.State), Workspace: place.Workspace, Name: nameOf(options)}
	if options.Policy == nil && commands.Dir() == place.State {
		return commands, true, checkName(commands.Name)
	}
	return place, false, nil
}

// openShared opens an overlay as its daemon would, with its settings and its log.
func openShared(place layout.Place, options Options) (*Overlay, error) {
	if err := checkName(place.Name); err != nil {
		return nil, err
	}
	// The lock is not kept, so that a command fails at once on the overlay's own, and does not wait.
	noDaemon, err := takeFromDaemon(place)
	if err != nil {
		return nil, err
	}
	defer noDaemon.Close()
	saved, err := settings.Load(place)
	if err != nil {
		return nil, err
	}
	shared := &sharing{place: place, settings: saved, log: eventlog.Of(place)}
	options.Workspace, options.StateDir, options.Name = place.Workspace, place.Dir(), place.Name
	programs := options.Events
	options.Events = func(e Event) {
		shared.observe(e)
		programs(e)
	}
	o, err := openUnderRules(place, saved, options)
	if err != nil {
		shared.close()
		return nil, err
	}
	o.shared = shared
	if store := o.rules.Load(); store != nil {
		cfg := store.Now().Config
		o.SetMaxBytes(cmp.Or(options.MaxBytes, int64(cfg.Limits.OverlaySize)))
		o.SetReportReads(options.ReportReads || cfg.Log.Reads)
	}
	shared.noteCheckpoints(o.Checkpoints())
	return o, nil
}

// takeFromDaemon has an idle daemon give way, and returns the lock that keeps another from starting.
func takeFromDaemon(place layout.Place) (io.Closer, error) {
	ctx, cancel := context.WithTimeout(context.Background(), layout.OwnTimeout)
	defer cancel()
	// To a caller of another build, a daemon answers only if it is in use.
	client := &ctl.Client{Socket: place.Socket(), Header: http.Header{header.Build: {"library"}}}
	for {
		info, err := client.Info(ctx)
		if err == nil {
			const fix = "reach it through its daemon with ctl.Connect, or end that with `agentfs stop`"
			return nil, problem.New(ErrBusy, fix, "the overlay %s is in use by: %s",
				place.Name, cmp.Or(strings.Join(info.Users, ", "), "a command"))
		}
		refusal, _ := errors.AsType[*ctl.Error](err)
		if refusal == nil || refusal.Code != ctl.CodeNoDaemon && refusal.Code != ctl.CodeStopping {
			return nil, err
		}
		if lock, err := place.OwnBriefly(ctx); lock != nil || err != nil {
			return lock, err
		}
	}
}

// observe gives the owner's log and approvals what the daemon would.
func (s *sharing) observe(e Event) {
	event := ctl.Event{Kind: string(e.Kind), Op: e.Op, Path: e.Path, From: e.From, Detail: e.Reason}
	logged := s.log.AddFromView(e.PID, event)
	if e.Ask {
		rules.Ask(s.settings, logged, e.Right)
	}
}

// noteCheckpoints tells the next daemon which checkpoints its other roots have had no part in.
func (s *sharing) noteCheckpoints(earlier []Checkpoint) {
	next := 1
	if len(earlier) > 0 {
		next = earlier[len(earlier)-1].ID + 1
	}
	s.settings.Update(func(saved *settings.Settings) bool {
		saved.MirrorFrom = cmp.Or(saved.MirrorFrom, next)
		return true
	})
}

// fork gives a fork the overlay's policy flags and approvals. A nil sharing has none.
func (s *sharing) fork(name string) error {
	if s == nil {
		return nil
	}
	return s.settings.Fork(s.place.Named(name))
}

func (s *sharing) close() {
	if s != nil {
		s.log.Close()
		s.settings.Close()
	}
}
