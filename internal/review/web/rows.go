package web

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/agentfs-go/agentfs/ctl"
	"github.com/agentfs-go/agentfs/internal/display"
	"github.com/agentfs-go/agentfs/internal/review/checklist"
)

// maxFolded is how many names of an ignored folder are listed.
const maxFolded = 200

// A sheet is all that the page knows of a root without a diff.
type sheet struct {
	// Tag is the same for two sheets only if they are. If the page knows it, the rest is left out.
	Tag      string      `json:"tag"`
	Revision string      `json:"revision"`
	Rows     []row       `json:"rows"`
	Threads  []thread    `json:"threads"`
	Rounds   []ctl.Round `json:"rounds"`
	Last     *ctl.Round  `json:"last"`
	Commits  int         `json:"commits"`
	Roots    []string    `json:"roots"`
	Notices  []string    `json:"notices"`
}

type row struct {
	Path    []byte              `json:"path"`
	Stamp   string              `json:"stamp"`
	Name    string              `json:"name"`
	Kind    checklist.Kind      `json:"kind"`
	Change  string              `json:"change,omitempty"`
	Type    string              `json:"type,omitempty"`
	From    string              `json:"from,omitempty"`
	Verdict checklist.Verdict   `json:"verdict"`
	Hunks   []checklist.Verdict `json:"hunks,omitempty"`
	// Held is why a plain commit would hold it back, in a word, and Why in a sentence.
	Held     string   `json:"held,omitempty"`
	Why      string   `json:"why,omitempty"`
	Conflict string   `json:"conflict,omitempty"`
	Lines    []string `json:"lines,omitempty"`
}

type thread struct {
	ID      int       `json:"id"`
	Path    []byte    `json:"path"`
	Name    string    `json:"name"`
	Line    int       `json:"line"`
	EndLine int       `json:"endLine"`
	Old     bool      `json:"old"`
	Lost    bool      `json:"lost"`
	New     bool      `json:"new"`
	Lines   []string  `json:"lines"`
	Said    []message `json:"said"`
}

type message struct {
	By   string    `json:"by"`
	Text string    `json:"text"`
	Time time.Time `json:"time"`
}

func listRows(c *call, request struct{ Known string }) (*sheet, error) {
	list, err := checklist.Load(c.ctx, c.client, c.Root)
	if err != nil {
		return nil, err
	}
	entries, status := list.Entries, list.Status
	if c.Since != 0 {
		diff, err := c.client.Diff(c.ctx, c.diffRequest(), io.Discard)
		if err != nil {
			return nil, err
		}
		entries = checklist.Since(entries, diff)
	}
	comments := slices.DeleteFunc(list.Comments, func(one ctl.Comment) bool { return one.Root != c.Root })
	s := &sheet{
		Revision: status.Revision, Rows: convert(entries, rowOf), Threads: convert(comments, threadOf),
		Rounds: append([]ctl.Round{}, list.Rounds...), Last: list.Last, Notices: convert(noticesOf(list), display.Escape),
		Roots: convert(status.Roots, func(r ctl.Root) string { return r.Slug }),
	}
	for _, repository := range status.Git {
		s.Commits += len(repository.Commits)
	}
	hash := sha256.New()
	if err := json.NewEncoder(hash).Encode(s); err != nil {
		return nil, err
	}
	s.Tag = fmt.Sprintf("%.12x", hash.Sum(nil))
	if s.Tag == request.Known {
		return &sheet{Tag: s.Tag}, nil
	}
	return s, nil
}

func noticesOf(list *checklist.List) (notices []string) {
	if list.Forgetful {
		notices = append(notices, "This overlay's daemon is of an earlier release, and keeps no review. `agentfs stop` ends it.")
	}
	if why := list.Status.PolicyError; why != "" {
		notices = append(notices, "A policy file is wrong, so the last good rules stay in force: "+why)
	}
	if n := list.Status.Hidden; n > 0 {
		notices = append(notices, "Policy now hides "+display.Count(n, "change")+" of the agent's, which will not land.")
	}
	if n := list.Status.Waiting; n > 0 {
		notices = append(notices, display.Count(n, "request")+" waiting for approval: see the list of overlays.")
	}
	return notices
}

func rowOf(e *checklist.Entry) row {
	r := row{
		Path: []byte(e.Stored().Raw()), Stamp: e.Stamp(), Name: display.Escape(e.Name), Kind: e.Kind,
		Verdict: e.Verdict(), Hunks: e.Hunks, Lines: e.Git,
	}
	if e.Kind == checklist.Git {
		return r
	}
	change := e.Changes[0]
	switch e.Class() {
	case display.Sensitive:
		r.Held, r.Why = "sensitive", "It can run code on your machine, or widen access. It lands only if you accept it by itself."
	case display.Blocked:
		r.Held, r.Why = "blocked", "It cannot land: "+display.Escape(change.Blocked)+"."
	case display.Ignored:
		r.Held, r.Why = "ignored", "Git ignores it. It lands only if you accept it by itself."
	}
	if e.Kind != checklist.Folder {
		r.Change, r.Type, r.From = change.Kind, change.Type, display.Escape(change.RawFrom())
		r.Conflict = display.Escape(change.ConflictWhy)
		return r
	}
	r.Lines = []string{display.Summary(e.Changes)}
	for _, one := range e.Changes[:min(len(e.Changes), maxFolded)] {
		r.Lines = append(r.Lines, strings.ToUpper(one.Kind[:1])+" "+display.Escape(one.Raw()))
	}
	if more := len(e.Changes) - maxFolded; more > 0 {
		r.Lines = append(r.Lines, fmt.Sprintf("... and %d more", more))
	}
	return r
}

func threadOf(c ctl.Comment) thread {
	said := append([]ctl.Reply{{By: "owner", Text: c.Text, Time: c.Time}}, c.Replies...)
	return thread{
		ID: c.ID, Path: []byte(c.Raw()), Name: display.Escape(c.Raw()), Line: c.Line, EndLine: c.EndLine,
		Old: c.Old, Lost: c.Lost, New: c.New, Lines: convert(c.Lines, display.EscapeText),
		Said: convert(said, func(r ctl.Reply) message { return message{r.By, display.EscapeText(r.Text), r.Time} }),
	}
}
