package ctl

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/agentfs-go/agentfs/internal/header"
)

// HeaderAutoCommit is a request header that, if not empty, lands what a tool call changes.
// The agent socket ignores it.
const HeaderAutoCommit = "Agentfs-Auto-Commit"

// maxStarts bounds how often one call waits for a new daemon.
const maxStarts = 5

// Client calls a daemon. Each call has a connection of its own, so a Client is safe for concurrent
// use, needs no closing, and outlives a daemon's restart.
type Client struct {
	// Socket is the path of the owner socket or of an agent socket. It may be of any length.
	Socket string
	// Header is sent with every request.
	Header http.Header
	// Start, if set, is called when no daemon took a request, which is then sent again.
	Start func(context.Context) error
	// Prepare, if set, is called before each request, and fails it with its own error.
	Prepare func(context.Context) error
	// Warn, if set, is called with what the daemon has to say besides its answer, such as that it
	// runs under another config than the caller's. Each answer repeats what still holds.
	Warn func(warning string)
}

// Call sends a request with in, if not nil, as its JSON body, and decodes the answer into out,
// if not nil. What the daemon refuses comes back as an [*Error].
func (c *Client) Call(ctx context.Context, method, route string, in, out any) error {
	stream, err := c.Open(ctx, method, route, in)
	if err != nil {
		return err
	}
	defer stream.Close()
	body, err := io.ReadAll(stream.body)
	if err != nil {
		return stream.broken(err)
	}
	if raw, ok := out.(*json.RawMessage); ok {
		*raw = bytes.TrimSpace(body)
	} else if out != nil {
		return json.Unmarshal(body, out)
	}
	return nil
}

// Open is Call for a route that answers with one JSON value a line for as long as it is held open.
// Cancelling ctx closes the stream.
func (c *Client) Open(ctx context.Context, method, route string, in any) (*Stream, error) {
	body, isRaw := in.(json.RawMessage)
	if !isRaw && in != nil {
		var err error
		if body, err = json.Marshal(in); err != nil {
			return nil, err
		}
	}
	if c.Prepare != nil {
		if err := c.Prepare(ctx); err != nil {
			return nil, err
		}
	}
	for starts := 0; ; starts++ {
		stream, err := c.sendToAnyRelease(ctx, method, route, body)
		var refusal *Error
		if c.Start == nil || starts == maxStarts || !errors.As(err, &refusal) ||
			refusal.Code != CodeNoDaemon && refusal.Code != CodeStopping {
			return stream, err
		}
		if err := c.Start(ctx); err != nil {
			return nil, err
		}
	}
}

// sendToAnyRelease gets past a daemon of the first release that is in use. That one refuses a
// command of another build, where later ones answer with a warning, but serves a caller that names none.
func (c *Client) sendToAnyRelease(ctx context.Context, method, route string, body []byte) (*Stream, error) {
	request, err := http.NewRequest(method, "http://agentfs"+route, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	maps.Copy(request.Header, c.Header)
	stream, answer, err := c.send(ctx, request)
	refusal, _ := errors.AsType[*Error](err)
	if refusal == nil || refusal.Code != CodeBusy {
		return stream, err
	}
	byFirstRelease := c.Header.Get(header.Build) != "" && answer.Get(header.Build) == ""
	flags, _ := url.ParseQuery(c.Header.Get(header.Flags))
	if !byFirstRelease || flags.Has(header.FlagConfig) { // it would ignore --config without a word
		return nil, err
	}
	whichConfig := "It keeps the config that it started under, so this command's config may not be in force"
	if c.Header.Get(header.OwnConfig) != "" {
		if servesAgent(route) {
			return nil, &Error{
				Code:    CodeBusy,
				Message: "the overlay's daemon runs an older version of agentfs, which ignores the overlay's --config",
				Hint:    "`agentfs stop` ends it and keeps the changes; then try again",
			}
		}
		whichConfig = "It ignores the overlay's --config, which is not in force until `agentfs stop`"
	}
	c.warn("the overlay's daemon runs an older version of agentfs, and answers as that one does; " +
		"it is replaced once nothing uses it. " + whichConfig)
	request.Header.Del(header.Build)
	request.Body = io.NopCloser(bytes.NewReader(body))
	stream, _, err = c.send(ctx, request)
	return stream, err
}

// servesAgent reports whether a route of the first release gives an agent the overlay.
func servesAgent(route string) bool {
	path, _, _ := strings.Cut(route, "?")
	return strings.HasPrefix(path, "/v1/tools/") || path == "/v1/mount" || path == "/v1/serve" || path == "/v1/run"
}

func (c *Client) warn(warning string) {
	if c.Warn != nil {
		c.Warn(warning)
	}
}

// send makes one exchange, and returns the answer's header even if it is a refusal. It does without
// http.Transport, whose goroutines and pool cost a short-lived command more than the request itself.
func (c *Client) send(ctx context.Context, request *http.Request) (*Stream, http.Header, error) {
	if err := ctx.Err(); err != nil {
		return nil, nil, err
	}
	conn, err := dial(c.Socket)
	if errors.Is(err, syscall.ENOENT) || errors.Is(err, syscall.ECONNREFUSED) {
		return nil, nil, &Error{Code: CodeNoDaemon, Message: "no daemon listens on " + c.Socket}
	} else if err != nil {
		return nil, nil, err
	}
	stream := &Stream{ctx: ctx, conn: conn, release: context.AfterFunc(ctx, func() { conn.Close() })}
	// A refusal can arrive before the whole body has left, so a failed write is not the end.
	unsent := request.Write(conn)
	response, err := http.ReadResponse(bufio.NewReader(conn), request)
	if err != nil {
		stream.Close()
		// A unix socket is reset only if its peer closed it with our request unread.
		if ctx.Err() == nil && (unsent != nil || errors.Is(err, syscall.ECONNRESET)) {
			return nil, nil, &Error{Code: CodeStopping, Message: "the daemon is stopping"}
		}
		return nil, nil, stream.broken(err)
	}
	for _, escaped := range response.Header.Values(header.Warning) {
		if warning, err := url.PathUnescape(escaped); err == nil {
			c.warn(warning)
		}
	}
	stream.body = bufio.NewReader(response.Body)
	if response.StatusCode == http.StatusOK {
		return stream, response.Header, nil
	}
	defer stream.Close()
	refusal := new(Error)
	if json.NewDecoder(stream.body).Decode(refusal) != nil || refusal.Message == "" {
		return nil, response.Header, fmt.Errorf("%s answered %s", c.Socket, response.Status)
	}
	return nil, response.Header, refusal
}

// Stream is an answer that is still arriving.
type Stream struct {
	ctx     context.Context
	conn    *net.UnixConn
	body    *bufio.Reader
	release func() bool
}

// Next decodes the next line into out. It returns [io.EOF] after the last one, and an [*Error]
// if the daemon failed after it began to answer.
func (s *Stream) Next(out any) error {
	line, err := s.body.ReadBytes('\n')
	if errors.Is(err, io.EOF) && len(line) == 0 {
		return io.EOF
	} else if err != nil {
		return s.broken(err)
	}
	if bytes.HasPrefix(line, []byte(`{"success":false`)) {
		failure := new(Error)
		if err := json.Unmarshal(line, failure); err != nil {
			return err
		}
		return failure
	}
	return json.Unmarshal(line, out)
}

// HangUp cancels the request's context in the daemon, and leaves the rest of the answer to be read.
func (s *Stream) HangUp() error { return s.conn.CloseWrite() }

// Close ends the request.
func (s *Stream) Close() error {
	s.release()
	return s.conn.Close()
}

func (s *Stream) broken(cause error) error {
	if err := s.ctx.Err(); err != nil {
		return err
	}
	return &Error{
		Code:    CodeFailed,
		Message: "the daemon went away before it had answered: " + cause.Error(),
		Hint:    "`agentfs status` starts it again, and finishes or takes back an interrupted commit",
	}
}

func call[T any](ctx context.Context, c *Client, method, route string, in any) (*T, error) {
	out := new(T)
	if err := c.Call(ctx, method, route, in, out); err != nil {
		return nil, err
	}
	return out, nil
}

// dial reaches a socket whose path would overflow a socket address through a descriptor.
func dial(path string) (*net.UnixConn, error) {
	if len(path) >= len(syscall.RawSockaddrUnix{}.Path) {
		dir, err := os.Open(filepath.Dir(path))
		if err != nil {
			return nil, err
		}
		defer dir.Close()
		path = fmt.Sprintf("/proc/self/fd/%d/%s", dir.Fd(), filepath.Base(path))
	}
	return net.DialUnix("unix", nil, &net.UnixAddr{Name: path})
}
