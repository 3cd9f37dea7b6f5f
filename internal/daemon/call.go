package daemon

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/agentfs-go/agentfs/ctl"
	"github.com/agentfs-go/agentfs/internal/display"
	"github.com/agentfs-go/agentfs/internal/problem"
	"github.com/agentfs-go/agentfs/internal/socket"
	"github.com/agentfs-go/agentfs/internal/verbs"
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
	verbs.Call
	daemon *daemon
	socket socketOptions
	route  string // its key in routes
	name   string // the last element of the path, for a route that takes one
	body   []byte

	request   *http.Request
	w         http.ResponseWriter
	conn      *socket.Conn
	leave     func()
	stopping  <-chan struct{}
	streaming atomic.Bool // the status line has gone out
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
		why := strings.TrimPrefix(err.Error(), "json: ")
		return problem.Usage("", "the body is not the JSON object that this route takes: %s", why)
	}
	return nil
}

// Send writes one line of a streamed answer at once.
func (c *call) Send(value any) error {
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
		if !c.Owner {
			_ = c.conn.SetWriteDeadline(time.Now().Add(agentWriteTimeout))
		}
	}
	n, err := c.w.Write(data)
	if err == nil {
		err = http.NewResponseController(c.w).Flush()
	}
	return n, err
}

// Abort breaks the connection.
func (c *call) Abort() { c.conn.Close() }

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
		failure := verbs.Failure(display.OnFullDisk(err, c.daemon.Place))
		result, status = failure, httpStatus(failure.Code)
	}
	if c.streaming.Load() {
		if result != nil {
			_ = c.Send(result)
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
	if _, isLine := result.(ctl.Progress); isLine { // of a stream that had no time for another
		c.w.Header().Set("Content-Type", "application/x-ndjson")
	}
	c.w.Header().Set("Content-Length", strconv.Itoa(len(body)))
	c.w.WriteHeader(status)
	_, _ = c.Write(body)
}

// httpStatus also knows the codes of the tools, with which the routes for files fail.
func httpStatus(code string) int {
	switch code {
	case ctl.CodeInvalid, ctl.CodePolicy:
		return http.StatusBadRequest
	case ctl.CodeDenied, "outside", "unavailable":
		return http.StatusForbidden
	case ctl.CodeNotFound:
		return http.StatusNotFound
	case ctl.CodeConflict, ctl.CodeBusy, "is_a_directory", "not_a_directory", "exists", "stale":
		return http.StatusConflict
	case ctl.CodeTooLarge:
		return http.StatusRequestEntityTooLarge
	case ctl.CodeStopping:
		return http.StatusServiceUnavailable
	}
	return http.StatusInternalServerError
}
