package toolcall

import (
	"encoding/json"
	"fmt"
	"io"
	"math"
	"os"
	"syscall"

	"github.com/spf13/afero"

	"github.com/agentfs-go/agentfs/ctl"
	"github.com/agentfs-go/agentfs/internal/verbs"
	"github.com/agentfs-go/agentfs/tools"
)

// Open opens a file for GET /v1/files.
func (t *Tools) Open(c *verbs.Call, allowed Options, path string) (afero.File, error) {
	defer allowed.Narrow.takeTurn(false)()
	file, result := t.set(c, allowed).Open(path)
	return file, outcome(c, "get_file", path, result)
}

// Put writes a file for PUT /v1/files. size is that of the body, or -1 if it is unknown.
func (t *Tools) Put(c *verbs.Call, allowed Options, path string, body io.Reader, size int64) (json.RawMessage, error) {
	if allowed.Narrow.IsReadOnly() {
		return nil, outcome(c, "put_file", path, readOnlyResult("write a file"))
	}
	var spool *os.File
	var release []func()
	defer func() {
		for _, done := range release {
			done()
		}
	}()
	// The body goes to disk first, so that nobody waits for a slow client, and one that hangs up changes nothing.
	result := t.set(c, allowed).Put(c.Ctx, path, c.Query.Get("mode"), func() (_ io.Reader, err error) {
		if spool, err = os.CreateTemp(c.Place.RunDir(), "upload"); err != nil {
			return nil, err
		}
		release = append(release, func() { spool.Close() })
		if err := os.Remove(spool.Name()); err != nil {
			return nil, err
		}
		if size, err = receive(spool, body, size, int64(c.Rules.Now().Config.Limits.OverlaySize)); err != nil {
			return nil, err
		}
		release = append(release, allowed.Narrow.takeTurn(true))
		if allowed.AutoCommit {
			t.landing.Lock()
			release = append(release, t.landing.Unlock)
		}
		return io.NewSectionReader(spool, 0, size), nil
	})
	if err := outcome(c, "put_file", path, result); err != nil || !allowed.AutoCommit {
		return result.JSON, err
	}
	return autoCommit(c, result)
}

// receive copies a body that announces this size, unless it is past a limit other than 0.
func receive(spool io.Writer, body io.Reader, size, limit int64) (_ int64, err error) {
	if limit == 0 {
		limit = math.MaxInt64 - 1
	}
	if size <= limit {
		size, err = io.Copy(spool, io.LimitReader(body, limit+1))
	}
	if size > limit {
		err = fmt.Errorf("overlay_size is %d bytes: %w", limit, syscall.EFBIG)
	}
	return size, err
}

// outcome logs a transfer, and returns its failure as the route's.
func outcome(c *verbs.Call, op, path string, result tools.Result) error {
	c.Record(ctl.Event{Kind: ctl.EventTool, Op: op, Path: path[:min(len(path), maxLoggedPath)], Detail: result.Code})
	if result.Success {
		return nil
	}
	return &ctl.Error{Code: result.Code, Message: result.Error, Hint: result.Hint}
}
