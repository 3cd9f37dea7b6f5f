// Package pdf reads and renders PDFs with PDFium, compiled to WebAssembly.
//
// PDFium runs in a child process, so that a damaged file can cost only that
// process, its memory goes back to the system, and it can be killed when it
// takes too long. The child is this same program: see the init function.
package pdf

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"syscall"
	"time"

	"github.com/agentfs-go/agentfs/tools/internal/picture"
	"github.com/agentfs-go/agentfs/tools/internal/toolerr"
)

const (
	childName = "agentfs-pdf"

	openTimeout = 3 * time.Minute // with an empty cache, it includes compiling PDFium
	pageTimeout = time.Minute
)

// children bounds how many run at once.
var children = make(chan struct{}, 4)

// request is one message to the child. The first has Size, and is followed by the file.
type request struct {
	Size     int64
	Password string
	Fonts    bool

	Page      int
	DPI, Edge int // if set, render the page; else give its text
}

// reply answers a request.
type reply struct {
	Error *toolerr.Error
	Info  Info
	Page  Page
}

// Info describes a document.
type Info struct {
	XFA      bool // it is a form whose fields are not on its pages
	Pages    int
	Metadata map[string]string
}

// Page is a page's text or its image.
type Page struct {
	Text    string
	Garbled bool // its fonts do not say which characters they draw
	// Annotations are its form fields and comments, a line for each.
	Annotations []string

	Image picture.Image
	// MissingFonts hold text beyond the Latin alphabet, are not embedded, and have no stand-in that draws it.
	MissingFonts []string
}

// Document is an open PDF. It is for one goroutine.
type Document struct {
	Info

	ctx      context.Context
	cacheDir string
	child    *exec.Cmd
	requests *os.File
	replies  *os.File
	decoder  *json.Decoder
}

// Options says how to open a document.
type Options struct {
	Password string
	CacheDir string // keeps compiled code, if it is not empty
	Fonts    bool   // the system's fonts stand in for those that are not embedded
}

// Open starts a child on the size bytes of file.
func Open(ctx context.Context, file io.Reader, size int64, o Options) (*Document, error) {
	select {
	case children <- struct{}{}:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	d := &Document{ctx: ctx, cacheDir: o.CacheDir}
	if err := d.start(); err != nil {
		d.Close()
		return nil, toolerr.Unavailable.New("cannot start the PDF reader: %v", err)
	}
	r, err := d.ask(request{Size: size, Password: o.Password, Fonts: o.Fonts}, file, openTimeout)
	if err != nil {
		d.Close()
		return nil, err
	}
	d.Info = r.Info
	return d, nil
}

// start gives the child pipes of its own, since a program's other packages may print while they initialise.
func (d *Document) start() error {
	theirRequests, requests, err := os.Pipe()
	if err != nil {
		return err
	}
	defer theirRequests.Close()
	d.requests = requests
	replies, theirReplies, err := os.Pipe()
	if err != nil {
		return err
	}
	defer theirReplies.Close()
	d.replies, d.decoder = replies, json.NewDecoder(replies)
	child := exec.CommandContext(d.ctx, "/proc/self/exe")
	child.Args, child.Dir, child.ExtraFiles = []string{childName, d.cacheDir}, "/", []*os.File{theirRequests, theirReplies}
	if err = child.Start(); err == nil {
		d.child = child
	}
	return err
}

// Close ends the child.
func (d *Document) Close() {
	d.requests.Close()
	d.replies.Close()
	if d.child != nil {
		_ = d.child.Process.Kill() // it has nothing to save
		_ = d.child.Wait()
		// A bad PDF makes PDFium trap, not crash. A crash points to the cached
		// code, whose checksum leaves out the table of functions.
		if status, ok := d.child.ProcessState.Sys().(syscall.WaitStatus); ok && status != 0 && status.Signal() != syscall.SIGKILL {
			dropCache(d.cacheDir)
		}
	}
	<-children
}

// dropCache removes the compiled code, so that the next child makes it anew.
func dropCache(dir string) {
	if dir == "" {
		return
	}
	entries, _ := fs.Glob(os.DirFS(dir), "wazero-*/*")
	for _, entry := range entries {
		_ = os.Remove(dir + "/" + entry) // another process may have been first
	}
}

// Text returns the text of a page, counted from 1.
func (d *Document) Text(page int) (Page, error) {
	r, err := d.ask(request{Page: page}, nil, pageTimeout)
	return r.Page, err
}

// Render draws a page at dpi, or smaller if its longer side would pass edge pixels.
func (d *Document) Render(page, dpi, edge int) (Page, error) {
	r, err := d.ask(request{Page: page, DPI: dpi, Edge: edge}, nil, pageTimeout)
	return r.Page, err
}

func (d *Document) ask(q request, file io.Reader, timeout time.Duration) (r reply, err error) {
	deadline := time.Now().Add(timeout)
	err = errors.Join(d.requests.SetWriteDeadline(deadline), d.replies.SetReadDeadline(deadline))
	if err == nil {
		err = json.NewEncoder(d.requests).Encode(q)
	}
	if err == nil && file != nil {
		if _, err = io.CopyN(d.requests, file, q.Size); errors.Is(err, io.EOF) {
			return r, toolerr.Stale.New("the file shrank while it was read").Hintf("try again")
		}
	}
	if err == nil {
		err = d.decoder.Decode(&r)
	}
	const hint = "try once more; if it fails again the PDF is damaged or too complex, and other page_numbers may work"
	switch {
	case d.ctx.Err() != nil:
		return r, d.ctx.Err()
	case errors.Is(err, os.ErrDeadlineExceeded):
		return r, toolerr.TooLarge.New("the PDF reader was stopped after %v", timeout).Hintf(hint)
	case err != nil:
		return r, toolerr.Invalid.New("the PDF reader gave up (%v)", err).Hintf(hint)
	case r.Error != nil:
		return r, r.Error
	}
	return r, nil
}
