package daemon

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/agentfs-go/agentfs/ctl"
	"github.com/agentfs-go/agentfs/internal/display"
	"github.com/agentfs-go/agentfs/internal/layout"
	"github.com/agentfs-go/agentfs/overlay"
	"github.com/agentfs-go/agentfs/tools"
)

func init() { route(forOwner, "POST /v1/serve", takes((*Daemon).serveAgent)) }

// serveAgent holds the overlay in use, and an agent socket open, for as long as the call lasts.
func (d *Daemon) serveAgent(c *call, request ctl.ServeRequest) (any, error) {
	user := cmp.Or(request.As, "serve")
	defer d.hold(user)()
	warnings, err := d.begin(c.ctx)
	if err != nil {
		return nil, err
	}
	path := cmp.Or(request.Socket, d.info(true).AgentSocket)
	if request.Socket != "" {
		opened, err := d.listenAt(path, socketOptions{AutoCommit: request.AutoCommit})
		if err != nil {
			return nil, err
		}
		defer opened.close()
	} else if request.AutoCommit {
		d.autoCommits.Add(1)
		defer d.autoCommits.Add(-1)
	}
	if request.AutoCommit {
		user += " --auto-commit"
	}
	d.record(c, ctl.Event{Kind: ctl.EventCommand, Op: user, Detail: request.Socket})
	_ = c.send(ctl.Serving{AgentSocket: path, Warnings: warnings}) // a client that has gone ends ctx
	<-c.ctx.Done()
	return nil, nil
}

func (d *Daemon) listenAt(path string, options socketOptions) (*endpoint, error) {
	if !filepath.IsAbs(path) {
		return nil, invalid("the socket's path is not absolute", "")
	}
	if err := d.checkOutside("the socket", path); err != nil {
		return nil, err
	}
	opened, err := d.listen(path, options)
	if errors.Is(err, syscall.EADDRINUSE) {
		return nil, &ctl.Error{Code: ctl.CodeBusy, Message: path + " exists, and is not a socket that nobody listens on", Hint: "choose another path"}
	} else if err != nil {
		return nil, invalid("cannot "+err.Error(), "choose a short path in a folder that you can write to")
	}
	return opened, nil
}

func (d *Daemon) autoCommitting(c *call) bool {
	return c.AutoCommit || c.usual && d.autoCommits.Load() > 0
}

// autoCommit lands what a tool call changed, and adds the outcome to its result.
func (d *Daemon) autoCommit(c *call, result tools.Result) (json.RawMessage, error) {
	// The edit is made, so it lands even if its client does not wait for the answer.
	c.ctx = context.WithoutCancel(c.ctx)
	var why []string
	for _, r := range d.allRoots() {
		var edited []string
		for _, path := range result.Changed {
			if inside, ok := r.relative(path); ok && filepath.IsAbs(path) == (r.Kind == rootExtra) && (r.Kind == rootExtra || r == d.workspace) {
				edited = append(edited, inside)
			}
		}
		if len(edited) > 0 {
			why = append(why, d.landEdits(c, r, edited)...)
		}
	}
	outcome, err := json.Marshal(struct {
		Committed bool   `json:"committed"`
		Error     string `json:"commit_error,omitempty"`
	}{len(why) == 0, display.Some(why)})
	if err != nil {
		return nil, err
	}
	object := bytes.TrimSuffix(bytes.TrimSpace(result.JSON), []byte("}"))
	return slices.Concat(object, []byte(","), outcome[1:]), nil
}

// landEdits commits the changes at or under these paths, and says why any stay in the overlay.
// Naming a path would land it even if it is sensitive or ignored, so those are left out here.
func (d *Daemon) landEdits(c *call, r *root, edited []string) (why []string) {
	const tries = 5
	for try := 1; ; try++ {
		status, err := r.overlay.Status(c.ctx)
		if err != nil {
			return []string{err.Error()}
		}
		var paths []string
		paths, why = chooseEdits(status.Changes, edited)
		if len(paths) == 0 {
			return why
		}
		// Expect closes the gap in which a chosen path could turn sensitive.
		_, err = d.land(c, r, overlay.CommitOptions{Paths: paths, Expect: status.Revision})
		if err == nil {
			return why
		} else if failure := shape(err); failure.Code != ctl.CodeConflict || try == tries {
			why = append(why, failure.Message)
			for _, conflict := range failure.Conflicts {
				why = append(why, conflict.Path+": "+conflict.Why)
			}
			return why
		}
	}
}

func chooseEdits(changes []overlay.Change, edited []string) (paths, why []string) {
	var held []string
	for _, c := range changes {
		if !slices.ContainsFunc(edited, func(path string) bool { return covers(path, c.Path) || covers(path, c.From) }) {
			continue
		}
		reason := cmp.Or(c.Blocked, c.Conflict)
		if c.Sensitive {
			reason = "it is sensitive"
		} else if c.Ignored {
			reason = "git ignores it"
		}
		if reason == "" {
			paths = append(paths, c.Path)
		} else {
			held, why = append(held, c.Path), append(why, fmt.Sprintf("%s waits for the owner: %s", c.Path, reason))
		}
	}
	// Naming a folder would bring along what is held in it. It still lands as the parent of what else is there.
	return slices.DeleteFunc(paths, func(path string) bool {
		return slices.ContainsFunc(held, func(h string) bool { return strings.HasPrefix(h, path+"/") })
	}), why
}

func covers(dir, path string) bool {
	_, inside := layout.Within(dir, path)
	return inside
}
