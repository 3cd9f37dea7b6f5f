package daemon

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strconv"
	"time"

	"github.com/agentfs-go/agentfs/internal/problem"
)

// filesPrefix starts the routes whose last part is a whole path, and whose body is a file's bytes.
const filesPrefix = "/v1/files/"

func getFile(c *call) (any, error) {
	file, err := c.daemon.tools.Open(&c.Call, c.socket.tools, c.name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	c.w.Header().Set("Content-Type", "application/octet-stream")
	c.w.Header().Set("Content-Length", strconv.FormatInt(info.Size(), 10))
	_, _ = c.Write(nil) // the header, even of an empty file
	if _, err := io.CopyN(c, file, info.Size()); err != nil {
		c.Abort()
	}
	return nil, nil
}

func putFile(c *call) (any, error) {
	c.w.Header().Set("Connection", "close") // a refusal leaves the body unread
	for name := range c.Query {
		if name != "mode" { // the rest of a path with a bare "?" arrives so, and another file would be replaced
			return nil, problem.Usage(`the only one is mode; in a path, write "?" as %3F`, "there is no parameter %.100q", name)
		}
	}
	return c.daemon.tools.Put(&c.Call, c.allowedTools(), c.name, upload{c}, c.request.ContentLength)
}

// upload is a request's body, which may take any time as long as it keeps coming.
type upload struct{ *call }

func (u upload) Read(data []byte) (int, error) {
	if err := u.Ctx.Err(); err != nil {
		return 0, err
	}
	_ = u.conn.SetReadDeadline(time.Now().Add(readTimeout))
	n, err := u.request.Body.Read(data)
	if errors.Is(err, io.EOF) {
		_ = u.conn.SetReadDeadline(time.Time{})
	} else if err != nil {
		err = fmt.Errorf("the body broke off, and nothing was written: %w (%w)", err, fs.ErrInvalid)
	}
	return n, err
}
