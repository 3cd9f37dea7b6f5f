package web

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"

	"github.com/agentfs-go/agentfs/ctl"
	"github.com/agentfs-go/agentfs/internal/display"
	"github.com/agentfs-go/agentfs/internal/problem"
	"github.com/agentfs-go/agentfs/internal/review/checklist"
)

// report returns what a command would have printed.
func (c *call) report(write func(*display.Page)) string {
	var text strings.Builder
	page := display.NewPage(&text)
	page.Flags, page.Root = " -n "+c.Overlay, c.Root
	write(page)
	_ = page.Close() // a builder takes all
	return strings.TrimSpace(text.String())
}

type decideRequest struct {
	Rows   []row
	Finish bool
}

// decide returns how many of the rows have changed since they were shown.
func decide(c *call, request decideRequest) (stale int, err error) {
	verdicts := convert(request.Rows, func(r row) ctl.Verdict {
		v := ctl.Verdict{Name: ctl.NameOf(string(r.Path)), Stamp: r.Stamp, Group: r.Kind != checklist.File}
		if r.Verdict == checklist.Mixed {
			v.Hunks = convert(r.Hunks, func(v checklist.Verdict) string { return string(v) })
		} else {
			v.Verdict = string(r.Verdict)
		}
		return v
	})
	decided, err := c.client.Decide(c.ctx, ctl.DecideRequest{Root: c.Root, Verdicts: verdicts, Finish: request.Finish})
	if err != nil {
		return 0, err
	}
	return len(decided.Stale), nil
}

type commentRequest struct {
	Path                   []byte
	Stamp, Text            string
	Line, EndLine, ReplyTo int
	Old                    bool
}

func comment(c *call, r commentRequest) (any, error) {
	_, err := c.client.Comment(c.ctx, ctl.CommentRequest{
		Name: ctl.NameOf(string(r.Path)), Root: c.Root, Stamp: r.Stamp, Text: r.Text,
		Line: r.Line, EndLine: r.EndLine, Old: r.Old, ReplyTo: r.ReplyTo,
	})
	return nil, err
}

func closeComment(c *call, request struct{ ID int }) (any, error) {
	return nil, c.client.CloseComments(c.ctx, request.ID)
}

type settleRequest struct {
	Path           []byte
	Prefer, Expect string
	Text           *string
	// CRLF says how the text's lines are to end, since a browser gives them all as LF.
	CRLF bool
}

func settle(c *call, r settleRequest) (string, error) {
	request := ctl.SettleRequest{Name: ctl.NameOf(string(r.Path)), Root: c.Root, Prefer: r.Prefer, Expect: r.Expect}
	if r.Text != nil && r.CRLF {
		*r.Text = strings.ReplaceAll(*r.Text, "\n", "\r\n")
	}
	if r.Text != nil {
		request.Text = append([]byte{}, *r.Text...)
	}
	result, err := c.client.Settle(c.ctx, request)
	if err != nil {
		return "", err
	}
	return c.report(func(page *display.Page) { page.Settled(result) }), nil
}

// A summary is a plan as the owner confirms it.
type summary struct {
	// Seal is the same for two plans only if they land and drop the same.
	Seal     string   `json:"seal"`
	Ready    bool     `json:"ready"`
	Failure  *failure `json:"failure"`
	Landing  []string `json:"landing"`
	Dropping []string `json:"dropping"`
	Staying  int      `json:"staying"`
	Notes    []string `json:"notes"`
}

type planRequest struct {
	checklist.Options
	Seal string
}

func (c *call) plan(options checklist.Options) (*checklist.Plan, string, error) {
	list, err := checklist.Load(c.ctx, c.client, c.Root)
	if err != nil {
		return nil, "", err
	}
	plan := list.Plan(c.ctx, c.client, options)
	sealed := []any{options, plan.GitLands}
	for _, e := range list.Entries {
		if e.Verdict() != checklist.Undecided {
			sealed = append(sealed, e.Stored())
		}
	}
	hash := sha256.New()
	err = json.NewEncoder(hash).Encode(sealed)
	return plan, fmt.Sprintf("%x", hash.Sum(nil)), err
}

func showPlan(c *call, request planRequest) (*summary, error) {
	plan, seal, err := c.plan(request.Options)
	if err != nil {
		return nil, err
	}
	var notes []string
	if plan.GitStays && plan.Commit != nil {
		notes = append(notes, "The agent's git commits stay in the overlay: this takes files only.")
	} else if plan.GitLands {
		notes = append(notes, "The agent's work in git goes along.")
	}
	if plan.Preview != nil {
		notes = append(notes, plan.Preview.Notes...)
		notes = append(notes, convert(plan.Preview.Merged, func(path string) string { return "Merges with your edits: " + path })...)
	}
	return &summary{
		Seal: seal, Ready: plan.Ready(), Failure: failureOf(plan.Err), Staying: plan.Staying, Notes: convert(notes, display.Escape),
		Landing: describeAll(plan.Landing, checklist.Accepted), Dropping: describeAll(plan.Dropping, checklist.Discarded),
	}, nil
}

func describeAll(entries []*checklist.Entry, v checklist.Verdict) []string {
	return convert(entries, func(e *checklist.Entry) string {
		line := display.Escape(e.Name)
		if e.Kind == checklist.Folder {
			line += "/ (" + display.Count(len(e.Changes), "ignored change") + ")"
		} else if e.Verdict() == checklist.Mixed {
			line += fmt.Sprintf(" (%d of %d hunks)", len(e.HunksWith(v)), len(e.Hunks))
		}
		if e.Class() == display.Sensitive {
			line += " (sensitive)"
		}
		return line
	})
}

// land carries out the plan that the owner has confirmed, if it is still the plan.
func land(c *call, request planRequest) (string, error) {
	c.ctx = context.WithoutCancel(c.ctx) // a tab that closes must not stop it between the commit and the discard
	plan, seal, err := c.plan(request.Options)
	switch {
	case err != nil:
		return "", err
	case seal != request.Seal:
		return "", problem.Conflict.New("look at the changes again", "nothing was changed: what you decided on is no longer as it was shown")
	case plan.Err != nil:
		return "", plan.Err
	}
	var done []string
	if plan.Commit != nil {
		result, err := c.client.Commit(c.ctx, *plan.Commit, nil)
		if err != nil {
			return "", err
		}
		done = append(done, c.report(func(page *display.Page) { page.Committed(*plan.Commit, result) }))
	}
	dropped, err := plan.Discard(c.ctx, c.client)
	if dropped != nil {
		done = append(done, c.report(func(page *display.Page) { page.Discarded(dropped) }))
	} else if err != nil {
		done = append(done, display.EscapeText(err.Error()))
	}
	if _, err := c.client.Decide(c.ctx, ctl.DecideRequest{Root: c.Root, Finish: true}); err != nil {
		done = append(done, "The round is still open: "+display.EscapeText(err.Error()))
	}
	return strings.Join(done, "\n"), nil
}

func discardAll(c *call, request struct{ Revision string }) (string, error) {
	result, err := c.client.Discard(c.ctx, ctl.DiscardRequest{Selection: ctl.Select(c.Root), Expect: request.Revision})
	if err != nil {
		return "", err
	}
	return c.report(func(page *display.Page) { page.Discarded(result) }), nil
}

func undo(c *call, request struct{ Prefer string }) (string, error) {
	result, err := c.client.Undo(c.ctx, ctl.UndoRequest{Root: c.Root, Prefer: request.Prefer})
	if err != nil {
		return "", err
	}
	return c.report(func(page *display.Page) { page.Undone(result) }), nil
}

func listCheckpoints(c *call, _ struct{}) ([]ctl.Checkpoint, error) {
	list, err := c.client.Checkpoints(c.ctx)
	if err != nil {
		return nil, err
	}
	return convert(list.Checkpoints, func(point ctl.Checkpoint) ctl.Checkpoint {
		point.Label = display.Escape(point.Label)
		return point
	}), nil
}

func checkpoint(c *call, request struct{ Label string }) (*ctl.Checkpoint, error) {
	return c.client.Checkpoint(c.ctx, request.Label)
}

func restore(c *call, request struct{ ID int }) (string, error) {
	restored, err := c.client.Restore(c.ctx, strconv.Itoa(request.ID))
	if err != nil {
		return "", err
	}
	return c.report(func(page *display.Page) { page.Restored(strconv.Itoa(request.ID), restored) }), nil
}
