package overlay

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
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
	byTop    bool // it was opened by the top of the state
	settings *settings.File
	log      *eventlog.Log
}

// openShared opens an overlay as its daemon would, with its settings and its log.
func openShared(place layout.Place, byTop bool, options Options) (*Overlay, error) {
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
	shared := &sharing{place: place, byTop: byTop, settings: saved, log: eventlog.Of(place)}
	options.Workspace, options.StateDir, options.Name = place.Workspace, place.Dir(), place.Name
	report := options.Events
	options.Events = func(e Event) {
		shared.observe(e)
		report(e)
	}
	o, err := openUnderRules(place, saved, options)
	if err != nil {
		shared.close()
		return nil, err
	}
	o.shared = shared
	if byTop {
		if err := link(place); err != nil {
			return nil, errors.Join(err, o.Close())
		}
	}
	if store := o.rules.Load(); store != nil {
		cfg := store.Now().Config
		o.SetMaxBytes(cmp.Or(options.MaxBytes, int64(cfg.Limits.OverlaySize)))
		o.SetReportReads(options.ReportReads || cfg.Log.Reads)
		limits := options.FreezeLimits
		o.SetFreezeLimits(FreezeLimits{
			Budget: cmp.Or(limits.Budget, int64(cfg.Freeze.Budget)),
			Live:   slices.Concat(cfg.Freeze.Live, limits.Live), Copy: slices.Concat(cfg.Freeze.Copy, limits.Copy),
		})
	}
	if err := o.recoverCopy(options.Events); err != nil {
		return nil, errors.Join(err, o.Close())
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

// record logs one of the owner's verbs, as the daemon would. A nil sharing has no log.
func (s *sharing) record(kind, op string, result *Result, err error) {
	const named = 10
	if s == nil {
		return
	}
	event := ctl.Event{Kind: kind, Op: op}
	if err != nil {
		event.Op, event.Detail = op+" failed", err.Error()
	} else {
		first := result.Changes[:min(len(result.Changes), named)]
		paths := convert(first, func(c Change) string { return c.Path })
		event.Detail = fmt.Sprintf("%d changed: %q", len(result.Changes), paths)
	}
	s.log.AddBy(os.Getpid(), event)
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
	if s.byTop {
		if err := link(s.place.Named(name)); err != nil {
			return err
		}
	}
	return s.settings.Fork(s.place.Named(name))
}

func (s *sharing) close() {
	if s != nil {
		s.log.Close()
		s.settings.Close()
	}
}
