package daemon

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"sync"
	"syscall"
	"time"

	"github.com/agentfs-go/agentfs/ctl"
	"github.com/agentfs-go/agentfs/internal/problem"
	"github.com/agentfs-go/agentfs/internal/sandbox"
	"github.com/agentfs-go/agentfs/internal/sandbox/keeper"
	"github.com/agentfs-go/agentfs/internal/socket"
	"github.com/agentfs-go/agentfs/internal/toolcall"
)

const agentSocketName = "agent.sock"

// socketOptions says what a socket's callers may do.
type socketOptions struct {
	tools toolcall.Options
	owner bool
	usual bool           // the agent socket that status names
	exec  *keeper.Client // set if the socket runs commands, and is not the owner's
}

type connKey struct{}

// endpoint is a socket that is being served.
type endpoint struct {
	*socket.Listener
	server *http.Server
	served chan struct{} // closed once it accepts no more
	busy   sync.Map      // has the connections whose request is yet to be answered
}

func (d *daemon) listen(path string, options socketOptions) (*endpoint, error) {
	listener, err := socket.Listen(path)
	if err != nil {
		return nil, err
	}
	e := &endpoint{Listener: listener, served: make(chan struct{})}
	e.server = &http.Server{
		Handler:           http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { d.serve(w, r, options) }),
		ReadHeaderTimeout: readTimeout,
		IdleTimeout:       keepAlive,
		ConnState:         e.track,
		ConnContext: func(ctx context.Context, conn net.Conn) context.Context {
			return context.WithValue(ctx, connKey{}, conn)
		},
	}
	go func() {
		defer close(e.served)
		if err := e.server.Serve(listener); !errors.Is(err, http.ErrServerClosed) && !errors.Is(err, net.ErrClosed) {
			log.Printf("cannot serve %s: %v", path, err)
		}
	}()
	return e, nil
}

func (e *endpoint) track(conn net.Conn, state http.ConnState) {
	if state == http.StateNew || state == http.StateActive {
		e.busy.Store(conn, true)
	} else {
		e.busy.Delete(conn)
	}
}

func (e *endpoint) isBusy() bool {
	for range e.busy.Range {
		return true
	}
	return false
}

// answerTheRest takes no more callers, and gives those that it has taken a moment to hear that the daemon is stopping.
// A caller whose request was read and not answered could not tell whether it ran. Server.Shutdown leaves such callers.
func (e *endpoint) answerTheRest() {
	const patience = time.Second
	e.Close()
	<-e.served
	for deadline := time.Now().Add(patience); e.isBusy() && time.Now().Before(deadline); {
		time.Sleep(time.Millisecond)
	}
}

func (e *endpoint) close() {
	e.Unlink()
	e.server.Close()
}

// listenAsUsual opens the owner socket and the usual agent socket. unlink takes their names away.
func (d *daemon) listenAsUsual() (unlink func(), err error) {
	left, _ := fs.Glob(os.DirFS(d.Place.RunDir()), "agent-*.sock") // by a daemon that was killed
	for _, name := range left {
		_ = os.Remove(filepath.Join(d.Place.RunDir(), name))
	}
	shortDir, removeLink := socket.Shorten(d.Place.RunDir(), d.Place.ID())
	d.AgentSocket = filepath.Join(shortDir, agentSocketName)
	d.OwnerSocket = filepath.Join(shortDir, filepath.Base(d.Place.Socket()))
	agent, err := d.listen(filepath.Join(d.Place.RunDir(), agentSocketName), socketOptions{usual: true})
	if err != nil {
		return nil, err
	}
	owner, err := d.listen(d.Place.Socket(), socketOptions{owner: true})
	if err != nil {
		return nil, err
	}
	d.usual = []*endpoint{owner, agent}
	return func() {
		owner.Unlink()
		agent.Unlink()
		removeLink()
	}, nil
}

// listenForRun opens a further agent socket in the state folder.
func (d *daemon) listenForRun(offline bool) (path string, closeSocket func(), err error) {
	return d.listenInState(socketOptions{tools: toolcall.Options{NoModel: offline}})
}

func (d *daemon) listenInState(options socketOptions) (path string, closeSocket func(), err error) {
	// A client may outlive its daemon. Were the sockets counted, the next daemon would give its name to one with other rights.
	path = filepath.Join(d.Place.RunDir(), fmt.Sprintf("agent-%d.sock", rand.Uint32()))
	opened, err := d.listen(path, options)
	if err != nil {
		return "", nil, err
	}
	return path, opened.close, nil
}

// listenAt opens a further agent socket where the owner has asked for it.
func (d *daemon) listenAt(path string, options socketOptions) (*endpoint, error) {
	if !filepath.IsAbs(path) {
		return nil, problem.Usage("", "the socket's path is not absolute")
	}
	if err := d.Roots.CheckOutside("the socket", path); err != nil {
		return nil, err
	}
	opened, err := d.listen(path, options)
	if errors.Is(err, syscall.EADDRINUSE) {
		const fix = "choose another path"
		return nil, problem.Busy.New(fix, "%s exists, and is not a socket that nobody listens on", path)
	}
	if err != nil {
		return nil, problem.Usage("choose a short path in a folder that you can write to", "cannot %v", err)
	}
	return opened, nil
}

// serveAgent holds the overlay in use, and an agent socket open, for as long as the call lasts.
func serveAgent(c *call, request sandbox.ServeRequest) (any, error) {
	if request.Exec && request.AutoCommit {
		return nil, sandbox.ErrExecLands
	}
	narrow, err := narrowing(c, request.ServeRequest)
	if err != nil {
		return nil, err
	}
	d, user := c.daemon, cmp.Or(request.As, "serve")
	defer d.Users.Hold(user)()
	warnings, err := c.Begin()
	if err != nil {
		return nil, err
	}
	serving := ctl.Serving{AgentSocket: cmp.Or(request.Socket, d.AgentSocket), Warnings: warnings}
	options := socketOptions{tools: toolcall.Options{AutoCommit: request.AutoCommit, Narrow: narrow}}
	if request.Exec {
		if options.exec, warnings, err = d.keeper.Admit(&c.Call, request.Caller); err != nil {
			return nil, err
		}
		defer d.keeper.Dismiss(options.exec)
		user += " --exec"
		serving.Warnings = append(serving.Warnings, warnings...)
	}
	switch {
	case request.Socket != "":
		opened, err := d.listenAt(request.Socket, options)
		if err != nil {
			return nil, err
		}
		defer opened.close()
	case request.Exec || narrow != nil:
		path, closeSocket, err := d.listenInState(options)
		if err != nil {
			return nil, err
		}
		defer closeSocket()
		serving.AgentSocket = filepath.Join(filepath.Dir(d.AgentSocket), filepath.Base(path)) // the short way there
	case request.AutoCommit:
		d.autoCommits.Add(1)
		defer d.autoCommits.Add(-1)
	}
	if request.AutoCommit {
		user += " --auto-commit"
	}
	c.Record(ctl.Event{Kind: ctl.EventCommand, Op: user, Detail: request.Socket})
	_ = c.Send(serving) // a client that has gone ends Ctx
	<-c.Ctx.Done()
	return nil, nil
}
