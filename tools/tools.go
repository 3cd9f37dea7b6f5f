// Package tools is a set of file tools for agents: read, write, edit, patch,
// list, glob, grep, and observe PDFs and images. They take and give JSON, and
// work alike over any afero.Fs: an overlay, a confined real folder ([Dir]), or memory.
//
// # What an Fs may offer
//
// The tools hand the Fs relative, slash-separated names, and "." for its top.
// They follow symbolic links themselves if it is an afero.Lstater and an
// afero.LinkReader. They also look for these methods:
//
//	// Transact runs an edit, all or nothing, while other writers wait.
//	Transact(func(afero.Fs) error) error
//	// Rights says what policy allows.
//	Rights(name string) (read, write, remove bool)
//	// DeniedBy names the rule that withholds "read", "write" or "delete".
//	DeniedBy(name, right string) string
//	// Peek is Open, but does not count as the agent having seen the file, or tried to.
//	Peek(name string) (afero.File, error)
//	// Version changes whenever what Peek reads does, or is zero. An [Index] needs it.
//	Version(name string) uint64
//	// Ready is asked before each call. If it fails, the tool answers "unavailable" with that error.
//	Ready() error
//
// Without Transact, edits within one process still exclude each other and a
// failed one is undone. Other processes do not wait, and a crash can leave a
// patch of several files half applied.
//
// The tools changes, checkpoint and restore are offered over an overlay only, and feedback by its daemon.
//
// # PDFs
//
// A PDF is read in a child process, which is the running program started
// again. This package takes the child over during initialisation, before main
// runs, so a program has nothing to set up.
//
// The build tag agentfs_nopdf leaves the engine out, and with it the two tools that read PDFs.
package tools

import (
	"context"
	"encoding/json"
	"slices"
	"strings"

	"github.com/spf13/afero"

	"github.com/agentfs-go/agentfs/tools/internal/fileview"
	"github.com/agentfs-go/agentfs/tools/internal/near"
	"github.com/agentfs-go/agentfs/tools/internal/pdf"
	"github.com/agentfs-go/agentfs/tools/internal/text"
	"github.com/agentfs-go/agentfs/tools/internal/toolerr"
)

// Set is the tools over one workspace. It is safe for concurrent use, holds
// nothing open, and is cheap enough to make for each call.
type Set struct {
	view    *fileview.View
	options Options
}

// New returns the tools over workspace.
func New(workspace afero.Fs, options Options) *Set {
	v := &fileview.View{Strict: options.StrictPaths, Roots: []*fileview.Root{{Paths: options.Paths, Fs: workspace}}}
	for _, root := range options.Roots {
		v.Roots = append(v.Roots, &fileview.Root{Slug: root.Slug, Paths: root.Paths, Fs: root.Fs})
	}
	options.Limits = options.Limits.withDefaults()
	return &Set{view: v, options: options}
}

// Tool describes one tool to a model or a client.
type Tool struct {
	Name        string          `json:"name"`
	Description string          `json:"description"`
	InputSchema json.RawMessage `json:"input_schema"` // a JSON Schema of its arguments
	ReadOnly    bool            `json:"read_only"`
	Annotations Annotations     `json:"annotations"`
}

// Annotations are the hints that the Model Context Protocol defines, besides [Tool.ReadOnly].
type Annotations struct {
	Title       string `json:"title"`
	Destructive bool   `json:"destructive"` // it may replace or remove something
	Idempotent  bool   `json:"idempotent"`  // a second, equal call changes nothing more
	OpenWorld   bool   `json:"open_world"`  // it may call a model
}

// Names returns the name of every tool, whether or not a given Set offers it.
func Names() []string {
	var names []string
	for _, d := range declarations() {
		names = append(names, d.name)
	}
	return names
}

// List describes the tools that the set offers, always in the same order.
func (s *Set) List() []Tool {
	list := []Tool{}
	for _, d := range declarations() {
		if s.offers(d) == nil {
			list = append(list, d.describe())
		}
	}
	return list
}

func (s *Set) offers(d declaration) error {
	if slices.Contains(s.options.Disable, d.name) {
		return toolerr.Unavailable.New("the owner has disabled %s", d.name)
	}
	if _, ok := s.view.Roots[0].Fs.(versioned); d.traits&needsHistory != 0 && !ok {
		return toolerr.Unavailable.New("%s is offered over an overlay only", d.name)
	}
	if _, ok := s.view.Roots[0].Fs.(reviewed); d.traits&needsReview != 0 && !ok {
		return toolerr.Unavailable.New("%s is offered by an overlay's daemon only", d.name)
	}
	if d.traits&needsPDF != 0 && !pdf.Linked {
		return toolerr.Unavailable.New("%s needs the PDF engine, and this program was built with -tags agentfs_nopdf", d.name)
	}
	return nil
}

func (s *Set) ready() error {
	workspace, ok := s.view.Roots[0].Fs.(interface{ Ready() error })
	if !ok {
		return nil
	}
	if err := workspace.Ready(); err != nil {
		return toolerr.Unavailable.New("%v", err).Hintf("%s", toolerr.From(err).Hint)
	}
	return nil
}

// Call runs a tool with a JSON object of arguments. Every failure, a panic
// included, is reported in the result. Cancelling ctx ends a read, search or
// model call; an edit is then made whole or not at all.
func (s *Set) Call(ctx context.Context, name string, arguments json.RawMessage) (result Result) {
	c := &call{Options: &s.options, view: s.view}
	defer func() {
		if cause := recover(); cause != nil {
			result = c.result(nil, toolerr.Internal.New("%s failed: %v", name, cause))
		}
	}()
	all := declarations()
	i := slices.IndexFunc(all, func(d declaration) bool { return d.name == name })
	if i < 0 {
		return c.result(nil, unknownTool(name))
	}
	d := all[i]
	if err := s.offers(d); err != nil {
		return c.result(nil, err)
	}
	if err := s.ready(); err != nil {
		return c.result(nil, err)
	}
	if err := within("the request", len(arguments), c.Limits.RequestBytes); err != nil {
		return c.result(nil, err.Hintf("split the work into several calls"))
	}
	timeout := c.Limits.Timeout
	if d.traits&slow != 0 {
		timeout = c.Limits.ObserveTimeout
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	if err := ctx.Err(); err != nil {
		return c.result(nil, err)
	}
	return c.result(d.run(ctx, c, arguments))
}

func unknownTool(name string) error {
	hint := "the tools are " + strings.Join(Names(), ", ")
	if similar := near.Names(name, Names()); similar != nil {
		hint = "did you mean " + similar[0] + "? " + hint
	}
	return toolerr.Invalid.New("there is no tool %q", text.Clip(name, 80)).Hintf("%s", hint)
}
