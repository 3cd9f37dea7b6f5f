package display

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/term"
)

// Select Graphic Rendition parameters, as git uses them.
const (
	bold   = "1"
	faint  = "2"
	red    = "31"
	green  = "32"
	yellow = "33"
	cyan   = "36"
)

// IsTerminal reports whether a person is at the other end of a file.
func IsTerminal(file *os.File) bool { return term.IsTerminal(int(file.Fd())) }

// Page is a command's output for people. Close it when done.
type Page struct {
	// Color turns colours on.
	Color bool
	// Here is the folder, from the top of the root, that paths are shown relative to.
	Here string
	// Flags is what a suggested command needs to mean the same overlay, such as " -n other".
	Flags string
	// Root is the slug of the root that the page is about, if that is not the workspace.
	Root string

	out   *bufio.Writer
	pipe  io.Closer // to the pager, if any
	pager *exec.Cmd
}

// NewPage returns a page without colours.
func NewPage(w io.Writer) *Page { return &Page{Here: ".", out: bufio.NewWriter(w)} }

// Stdout returns a page that has colours if stdout is a terminal that wants them.
func Stdout() *Page {
	p := NewPage(os.Stdout)
	p.Color = IsTerminal(os.Stdout) && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"
	return p
}

// Paginate sends a terminal's page through the user's pager. Call it before writing.
func (p *Page) Paginate() {
	command, chosen := os.LookupEnv("AGENTFS_PAGER")
	if !chosen {
		command, chosen = os.LookupEnv("PAGER")
	}
	if !chosen && cmp.Or(os.Getenv("TERM"), "dumb") != "dumb" {
		command, _ = exec.LookPath("less")
	}
	if command == "" || command == "cat" || !IsTerminal(os.Stdout) {
		return
	}
	// A pager that cannot be found must not swallow the output.
	pager := exec.Command("/bin/sh", "-c", command+"\n[ $? != 127 ] || cat")
	pager.Stdout, pager.Stderr = os.Stdout, os.Stderr
	pager.Env = append([]string{"LESS=FRX"}, os.Environ()...)
	pipe, err := pager.StdinPipe()
	if err == nil && pager.Start() == nil {
		// Ctrl-C belongs to the pager, which would be left holding the terminal if we went first.
		signal.Ignore(os.Interrupt)
		p.pipe, p.pager = pipe, pager
		p.out.Reset(pipe)
	}
}

// Flush writes out what has been printed so far.
func (p *Page) Flush() error { return p.out.Flush() }

// Close ends the page, and waits for the user to leave the pager.
func (p *Page) Close() error {
	err := p.Flush()
	if p.pager == nil {
		return err
	}
	// Leaving the pager early is no failure.
	p.pipe.Close()
	_ = p.pager.Wait()
	return nil
}

// Line prints a line. The caller escapes what needs it.
func (p *Page) Line(format string, args ...any) { fmt.Fprintf(p.out, format+"\n", args...) }

// Command returns a command line to suggest.
func (p *Page) Command(words string) string {
	verb, _, _ := strings.Cut(words, " ")
	if p.Root != "" && slices.Contains([]string{"commit", "diff", "discard", "policy", "settle", "sync"}, verb) {
		words += " --root " + Escape(p.Root)
	}
	return "`agentfs" + p.Flags + " " + words + "`"
}

func (p *Page) paint(color, text string) string {
	if !p.Color || color == "" || text == "" {
		return text
	}
	return "\x1b[" + color + "m" + text + "\x1b[m"
}

// path shows a path from the top of the root as seen from Here.
func (p *Page) path(path string) string {
	if relative, err := filepath.Rel(p.Here, path); err == nil {
		path = relative
	}
	return Escape(path)
}
