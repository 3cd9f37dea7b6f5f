package daemon

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/agentfs-go/agentfs/ctl"
	"github.com/agentfs-go/agentfs/internal/display"
	"github.com/agentfs-go/agentfs/internal/socket"
	"github.com/agentfs-go/agentfs/overlay"
)

const (
	// agentWriteTimeout frees what an agent's client holds by not reading. The owner's output
	// may wait in a pager for as long as it likes.
	agentWriteTimeout = time.Minute
	// partingTimeout is how long a call, and then a write, may take once the daemon is stopping.
	partingTimeout = 2 * time.Second
)

// call is one request. Its methods are for one goroutine at a time.
type call struct {
	// ctx ends when the client hangs up or the daemon stops.
	ctx context.Context
	pid int
	socketOptions
	name string // the last element of the path, for a route that takes one
	body []byte

	request   *http.Request
	w         http.ResponseWriter
	conn      *socket.Conn
	leave     func()
	stopping  <-chan struct{}
	streaming atomic.Bool // the status line has gone out
}

func invalid(message, hint string) error {
	return &ctl.Error{Code: ctl.CodeInvalid, Message: message, Hint: hint}
}

// decode reads the body, in which every field must be known: a misspelt "paths" would
// otherwise mean everything. No body is as good as an empty object.
func (c *call) decode(into any) error {
	if len(bytes.TrimSpace(c.body)) == 0 {
		return nil
	}
	decoder := json.NewDecoder(bytes.NewReader(c.body))
	decoder.DisallowUnknownFields()
	err := decoder.Decode(into)
	if _, rest := decoder.Token(); err == nil && !errors.Is(rest, io.EOF) {
		err = errors.New("more follows the first value")
	}
	if err != nil {
		return invalid("the body is not the JSON object that this route takes: "+strings.TrimPrefix(err.Error(), "json: "), "")
	}
	return nil
}

// takes adapts a handler that is given its decoded body.
func takes[T any](handle func(*Daemon, *call, T) (any, error)) handler {
	return func(d *Daemon, c *call) (any, error) {
		var request T
		if err := c.decode(&request); err != nil {
			return nil, err
		}
		return handle(d, c, request)
	}
}

func (c *call) query() url.Values { return c.request.URL.Query() }

// flag reports whether a query parameter is given and not false.
func (c *call) flag(name string) bool {
	values, given := c.query()[name]
	return given && values[0] != "false" && values[0] != "0"
}

// send writes one line of a streamed answer at once.
func (c *call) send(value any) error {
	line, err := encode(value)
	if err == nil {
		_, err = c.Write(line)
	}
	return err
}

// Write writes part of a streamed answer at once.
func (c *call) Write(data []byte) (int, error) {
	if !c.streaming.Swap(true) && c.w.Header().Get("Content-Type") == "" {
		c.w.Header().Set("Content-Type", "application/x-ndjson")
	}
	select {
	case <-c.stopping:
		_ = c.conn.SetWriteDeadline(time.Now().Add(partingTimeout))
	default:
		if !c.owner {
			_ = c.conn.SetWriteDeadline(time.Now().Add(agentWriteTimeout))
		}
	}
	n, err := c.w.Write(data)
	if err == nil {
		err = http.NewResponseController(c.w).Flush()
	}
	return n, err
}

func encode(value any) ([]byte, error) {
	if raw, ok := value.(json.RawMessage); ok {
		return append(bytes.TrimSpace(raw), '\n'), nil
	}
	var line bytes.Buffer
	encoder := json.NewEncoder(&line)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(value)
	return line.Bytes(), err
}

// finish sends a handler's outcome. A write that fails has nobody left to tell.
func (c *call) finish(result any, err error) {
	status := http.StatusOK
	if err != nil {
		failure := shape(err)
		result, status = failure, httpStatus(failure.Code)
	}
	if c.streaming.Load() {
		if result != nil {
			_ = c.send(result)
		}
		return
	}
	if result == nil {
		result = struct{}{}
	}
	body, err := encode(result)
	if err != nil {
		c.finish(nil, err)
		return
	}
	c.w.Header().Set("Content-Type", "application/json")
	c.w.Header().Set("Content-Length", strconv.Itoa(len(body)))
	c.w.WriteHeader(status)
	_, _ = c.Write(body)
}

// shape gives the engine's errors their codes.
func shape(err error) *ctl.Error {
	failure := display.AsError(err)
	var conflict *overlay.ConflictError
	switch {
	case errors.As(err, &conflict):
		failure.Code, failure.Conflicts = ctl.CodeConflict, wireNotes(conflict.Conflicts)
	case errors.Is(err, overlay.ErrUsage):
		failure.Code = ctl.CodeInvalid
	case errors.Is(err, overlay.ErrBusy):
		failure.Code = ctl.CodeBusy
	case errors.Is(err, context.Canceled):
		failure.Message = "interrupted; nothing was changed"
	}
	return failure
}

func httpStatus(code string) int {
	switch code {
	case ctl.CodeInvalid, ctl.CodePolicy:
		return http.StatusBadRequest
	case ctl.CodeDenied:
		return http.StatusForbidden
	case ctl.CodeNotFound:
		return http.StatusNotFound
	case ctl.CodeConflict, ctl.CodeBusy:
		return http.StatusConflict
	case ctl.CodeTooLarge:
		return http.StatusRequestEntityTooLarge
	case ctl.CodeStopping:
		return http.StatusServiceUnavailable
	}
	return http.StatusInternalServerError
}
