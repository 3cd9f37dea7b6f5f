package daemon

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/url"
	"path/filepath"
	"strings"
	"time"

	"github.com/agentfs-go/agentfs/ctl"
	"github.com/agentfs-go/agentfs/internal/launch"
	"github.com/agentfs-go/agentfs/internal/socket"
)

const (
	agentSocketName = "agent.sock"
	// readTimeout bounds the wait for a request's header, and then for its body.
	readTimeout = 30 * time.Second
	// keepAlive is how long a connection may wait for its next request.
	keepAlive = 5 * time.Minute
	// maxOwnerBytes leaves room to name every path of a very large commit.
	maxOwnerBytes = 64 << 20
)

// audience says who may use a route.
type audience int

const (
	forOwner audience = iota
	forBoth
)

// handler answers a call. A result that is not nil, or an error, is the answer's last line.
type handler func(*Daemon, *call) (any, error)

type routing struct {
	audience audience
	handle   handler
}

// routes is filled in by init functions, and immutable afterwards.
var routes = map[string]routing{}

// route registers a handler for "METHOD /path". A path that ends in a slash takes one more
// element, which the handler finds in call.name.
func route(who audience, pattern string, handle handler) { routes[pattern] = routing{who, handle} }

// socketOptions says what a socket's callers may do.
type socketOptions struct {
	NoModel    bool // tools that would call a model are unavailable
	AutoCommit bool // each tool's edits land at once
	owner      bool
	usual      bool // the agent socket that status names
}

type connKey struct{}

// endpoint is a socket that is being served.
type endpoint struct {
	*socket.Listener
	server *http.Server
}

func (d *Daemon) listen(path string, options socketOptions) (*endpoint, error) {
	listener, err := socket.Listen(path)
	if err != nil {
		return nil, err
	}
	server := &http.Server{
		Handler:           http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { d.serve(w, r, options) }),
		ReadHeaderTimeout: readTimeout,
		IdleTimeout:       keepAlive,
		ConnContext: func(ctx context.Context, conn net.Conn) context.Context {
			return context.WithValue(ctx, connKey{}, conn)
		},
	}
	go func() {
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			log.Printf("cannot serve %s: %v", path, err)
		}
	}()
	return &endpoint{listener, server}, nil
}

func (e *endpoint) close() {
	e.Unlink()
	e.server.Close()
}

// openAgentSocket opens a further agent socket in the state folder.
func (d *Daemon) openAgentSocket(options socketOptions) (path string, closeSocket func(), err error) {
	d.mu.Lock()
	d.sockets++
	name := fmt.Sprintf("agent-%d.sock", d.sockets)
	d.mu.Unlock()
	path = filepath.Join(d.place.RunDir(), name)
	opened, err := d.listen(path, options)
	if err != nil {
		return "", nil, err
	}
	return path, opened.close, nil
}

func (d *Daemon) serve(w http.ResponseWriter, r *http.Request, options socketOptions) {
	conn := r.Context().Value(connKey{}).(*socket.Conn)
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	c := &call{ctx: ctx, pid: conn.Peer.PID, socketOptions: options, request: r, w: w, conn: conn}
	handle, err := c.find()
	if err == nil {
		err = c.readBody(d.maxBody(c))
	}
	if err == nil && c.owner {
		err = d.giveWay(r.Header.Get(launch.HeaderBuild))
	}
	if err == nil {
		c.leave, err = d.admit()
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

	d.refreshRules()
	if c.owner {
		if err := d.heedHeaders(c); err != nil {
			c.finish(nil, err)
			return
		}
	}
	c.finish(handle(d, c))
}

// find checks the peer, and returns the handler of the request's route.
func (c *call) find() (handler, error) {
	switch peer := c.conn.Peer; {
	case !peer.SameUser:
		return nil, &ctl.Error{Code: ctl.CodeDenied, Message: "this socket serves only the user who runs the daemon"}
	case c.owner && !peer.SameNamespace:
		return nil, &ctl.Error{Code: ctl.CodeDenied, Message: "the owner socket does not serve a sandbox or another user namespace", Hint: "use the agent socket, or a terminal outside"}
	}
	key := c.request.Method + " " + c.request.URL.Path
	found, ok := routes[key]
	if !ok {
		last := strings.LastIndexByte(key, '/') + 1
		found, ok = routes[key[:last]]
		c.name = key[last:]
	}
	switch {
	case !ok:
		return nil, &ctl.Error{Code: ctl.CodeNotFound, Message: fmt.Sprintf("there is no route %.200q", key), Hint: "GET /v1/tools lists the tools, and POST /v1/tools/NAME calls one"}
	case found.audience == forOwner && !c.owner:
		return nil, errOwnerOnly(key)
	}
	return found.handle, nil
}

func errOwnerOnly(what string) error {
	return &ctl.Error{Code: ctl.CodeDenied, Message: what + " is for the workspace's owner", Hint: "the agent socket offers tools, status, diff, checkpoints and restore"}
}

func (d *Daemon) maxBody(c *call) int64 {
	if c.owner && c.name == "" {
		return maxOwnerBytes
	}
	return d.toolLimits().RequestBytes
}

func (c *call) readBody(limit int64) (err error) {
	if c.request.ContentLength <= limit {
		_ = c.conn.SetReadDeadline(time.Now().Add(readTimeout))
		if c.body, err = io.ReadAll(io.LimitReader(c.request.Body, limit+1)); err != nil {
			return invalid("cannot read the request: "+err.Error(), "")
		}
		_ = c.conn.SetReadDeadline(time.Time{})
	}
	if max(c.request.ContentLength, int64(len(c.body))) > limit {
		c.w.Header().Set("Connection", "close")
		return &ctl.Error{Code: ctl.CodeTooLarge, Message: fmt.Sprintf("the request is larger than %d bytes", limit), Hint: "split it into several"}
	}
	return nil
}

// heedHeaders takes the model key, the policy flags and the like from an owner's command.
func (d *Daemon) heedHeaders(c *call) error {
	header := c.request.Header
	d.setModelKey(header.Get(launch.HeaderModelKey))
	if alias, err := url.PathUnescape(header.Get(launch.HeaderAlias)); err == nil && alias != "" {
		d.workspace.addAlias(alias)
	}
	c.AutoCommit = header.Get(ctl.HeaderAutoCommit) != ""
	if flags := header.Get(launch.HeaderFlags); flags != "" {
		return d.setFlags(c, flags)
	}
	return nil
}
