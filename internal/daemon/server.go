package daemon

import (
	"context"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/agentfs-go/agentfs/internal/header"
	"github.com/agentfs-go/agentfs/internal/problem"
	"github.com/agentfs-go/agentfs/internal/socket"
	"github.com/agentfs-go/agentfs/internal/verbs"
)

const (
	// readTimeout bounds the wait for a request's header, and then for its body.
	readTimeout = 30 * time.Second
	// keepAlive is how long a connection may wait for its next request.
	keepAlive = 5 * time.Minute
	// maxOwnerBytes leaves room to name every path of a very large commit.
	maxOwnerBytes = 64 << 20
)

func (d *daemon) serve(w http.ResponseWriter, r *http.Request, options socketOptions) {
	conn := r.Context().Value(connKey{}).(*socket.Conn)
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	c := &call{daemon: d, socket: options, request: r, w: w, conn: conn}
	c.Call = verbs.Call{
		Overlay: d.Overlay, Ctx: ctx, PID: conn.Peer.PID, Owner: options.owner, Query: r.URL.Query(), Stream: c,
		Warn: c.warnAll,
	}
	c.socket.tools.OwnersPatch = c.Owner && r.Header.Get(header.OwnersPatch) != ""
	var found route
	err := c.checkPeer()
	if err == nil && c.Owner {
		err = d.giveWay(c) // before the route is looked up: a later release may ask for one that we lack
	}
	if err == nil {
		found, err = c.find()
	}
	if err == nil && c.route != "PUT "+filesPrefix { // which streams its body
		err = c.readBody(d.maxBody(c))
	}
	if err == nil {
		c.leave, err = d.life.admit()
	}
	if err != nil {
		c.finish(nil, err)
		return
	}
	defer c.leave()
	conn.Working.Store(true)
	defer conn.Working.Store(false)
	// When the daemon stops, a held call ends at once, and any other gets a moment to finish.
	defer context.AfterFunc(d.life, func() {
		_ = conn.SetWriteDeadline(time.Now().Add(partingTimeout)) // its client may have stopped reading
		if c.streaming.Load() {
			cancel()
		}
		time.AfterFunc(partingTimeout, cancel)
	})()
	c.stopping = d.life.Done()

	d.Rules.Refresh()
	if c.Owner {
		if err := d.heedHeaders(c); err != nil {
			c.finish(nil, err)
			return
		}
	}
	if err := c.narrow(); err != nil {
		c.finish(nil, err)
		return
	}
	c.finish(c.runInStep(found.handler))
}

func (c *call) checkPeer() error {
	switch peer := c.conn.Peer; {
	case !peer.SameUser:
		return problem.Denied.New("", "this socket serves only the user who runs the daemon")
	case c.Owner && !peer.SameNamespace:
		const fix = "use the agent socket, or a terminal outside"
		return problem.Denied.New(fix, "the owner socket does not serve a sandbox or another user namespace")
	case c.socket.exec != nil && !peer.SameNamespace: // its own sandbox may be the narrower
		const fix = "run the client outside, or give it a socket without --exec"
		return problem.Denied.New(fix, "a socket that runs commands does not serve a sandbox or another user namespace")
	}
	return nil
}

// find returns the request's route.
func (c *call) find() (route, error) {
	key := c.request.Method + " " + c.request.URL.Path
	if path, isFile := strings.CutPrefix(c.request.URL.Path, filesPrefix); isFile {
		c.name, key = path, c.request.Method+" "+filesPrefix
	} else if method, rest, isCommands := strings.Cut(key, " /v1/commands/"); isCommands {
		c.name, _, _ = strings.Cut(rest, "/")
		key = method + " /v1/commands/ID" + rest[len(c.name):]
	}
	found, ok := routes[key]
	c.route = key
	if !ok {
		last := strings.LastIndexByte(key, '/') + 1
		found, ok = routes[key[:last]]
		c.route, c.name = key[:last], key[last:]
	}
	switch {
	case !ok:
		const fix = "GET /v1/tools lists the tools, and POST /v1/tools/NAME calls one"
		return found, problem.NotFound.New(fix, "there is no route %.200q", key)
	case found.audience == forOwner && !c.Owner:
		return found, verbs.OwnerOnly(key)
	case found.audience == forExec && !c.Owner && c.socket.exec == nil:
		const fix = "the owner can offer that with `agentfs serve --exec` or `agentfs mcp --exec`"
		return found, problem.Denied.New(fix, "this socket runs no commands")
	}
	return found, nil
}

func (d *daemon) maxBody(c *call) int64 {
	if c.Owner && c.name == "" {
		return maxOwnerBytes
	}
	return c.socket.tools.Limits(d.Rules.Now().Config.Limits).RequestBytes
}

func (c *call) readBody(limit int64) (err error) {
	if c.request.ContentLength <= limit {
		_ = c.conn.SetReadDeadline(time.Now().Add(readTimeout))
		if c.body, err = io.ReadAll(io.LimitReader(c.request.Body, limit+1)); err != nil {
			return problem.Usage("", "cannot read the request: %v", err)
		}
		_ = c.conn.SetReadDeadline(time.Time{})
	}
	if max(c.request.ContentLength, int64(len(c.body))) > limit {
		c.w.Header().Set("Connection", "close")
		return problem.TooLarge.New("split it into several", "the request is larger than %d bytes", limit)
	}
	return nil
}
