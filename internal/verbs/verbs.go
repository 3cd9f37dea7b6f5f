// Package verbs is what a caller can ask of an open overlay. A verb is a function from a [Call]
// and a request of package ctl to an answer of package ctl. It checks the request, has the rules
// or the roots do the work, and logs it. The verbs keep no state and take no locks.
package verbs

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"slices"
	"strings"

	"github.com/agentfs-go/agentfs/ctl"
	"github.com/agentfs-go/agentfs/internal/config"
	"github.com/agentfs-go/agentfs/internal/eventlog"
	"github.com/agentfs-go/agentfs/internal/layout"
	"github.com/agentfs-go/agentfs/internal/review"
	"github.com/agentfs-go/agentfs/internal/roots"
	"github.com/agentfs-go/agentfs/internal/rules"
	"github.com/agentfs-go/agentfs/internal/settings"
	"github.com/agentfs-go/agentfs/internal/users"
	"github.com/agentfs-go/agentfs/policy"
	"github.com/agentfs-go/agentfs/tools"
)

// Overlay is the parts of an open overlay. The fields are immutable once calls arrive, and each
// part has its own locks.
type Overlay struct {
	Place    layout.Place
	Settings *settings.File
	Log      *eventlog.Log
	Users    *users.Count
	Rules    *rules.Store
	Roots    *roots.Set
	Mounts   *roots.Mounts
	History  *roots.History
	Review   *review.Ledger
	// OwnerSocket and AgentSocket are for a daemon to set.
	OwnerSocket, AgentSocket string
}

// Open opens an overlay and its roots, and makes them on first use. The given flags become the overlay's.
// Preconditions: the caller owns the overlay.
func Open(place layout.Place, given rules.Flags) (*Overlay, error) {
	saved, err := settings.Load(place)
	if err != nil {
		return nil, err
	}
	o := &Overlay{Place: place, Settings: saved, Users: new(users.Count)}
	o.Log = eventlog.Of(place)
	o.Roots = roots.New(place, saved, o.Log)
	o.Mounts = roots.NewMounts(o.Roots, o.Users)
	o.History = roots.NewHistory(o.Roots)
	o.Review = review.Open(place, reviewed{o.History, o.Roots})
	o.Rules, err = rules.Open(rules.Options{
		Place: place, Settings: saved, Apply: o.Roots.Apply, Check: checkToolNames, Log: o.Log.Add,
	}, given)
	if err != nil {
		return nil, errors.Join(err, o.closeRoots())
	}
	if err := o.History.CatchUp(); err != nil {
		detail := "a checkpoint that a program took covers only the workspace: " + err.Error()
		o.Log.Add(ctl.Event{Kind: ctl.EventFault, Op: "checkpoint", Detail: detail})
	}
	return o, nil
}

// Close unmounts and closes everything.
// Preconditions: no call is under way.
func (o *Overlay) Close() error {
	o.Rules.Close()
	_, err := o.Mounts.UnmountAll(true)
	return errors.Join(err, o.closeRoots())
}

func (o *Overlay) closeRoots() error {
	err := o.Roots.Close()
	o.Log.Close()
	o.Settings.Close()
	return err
}

func checkToolNames(cfg *config.Config) error {
	for _, name := range cfg.Tools.Disable {
		if !slices.Contains(tools.Names(), name) {
			return &policy.Error{
				File:    cfg.Path,
				Message: fmt.Sprintf("[tools] disable names %q, which is no tool", name),
				Fix:     "the tools are " + strings.Join(tools.Names(), ", "),
			}
		}
	}
	return nil
}

// Call is one request to an overlay.
type Call struct {
	*Overlay
	// Ctx ends when the caller hangs up or the daemon stops.
	Ctx context.Context
	// PID is the caller's, for the log.
	PID int
	// Owner is false for an agent, who is told less.
	Owner bool
	// Narrow holds the further rules of a client with --read-only or --policy. For any other it is nil.
	Narrow *policy.Policy
	// Query holds the parameters of a route that takes no body.
	Query url.Values
	// Stream is needed only by a verb that answers piece by piece.
	Stream Stream
	// Warn adds to an answer that has not begun, and has no field for warnings. Only a daemon sets it.
	Warn func(warnings []string)
}

// Stream sends part of an answer at once. It is for one goroutine at a time.
type Stream interface {
	io.Writer
	// Send writes a value as one line of JSON.
	Send(value any) error
	// Abort breaks the connection, so that what was sent cannot pass for the whole.
	Abort()
}

// Record logs what the caller did.
func (c *Call) Record(event ctl.Event) { c.Log.AddBy(c.PID, event) }

// Flag reports whether a query parameter is given and not false.
func (c *Call) Flag(name string) bool {
	values, given := c.Query[name]
	return given && values[0] != "false" && values[0] != "0"
}
