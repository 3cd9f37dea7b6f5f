package review

import (
	"context"
	"fmt"
	"slices"

	"github.com/agentfs-go/agentfs/overlay"
)

// rejection is the key of a verdict's rejection of one hunk or, with no id, of the whole.
func (v *verdict) rejection(hunkID string) string {
	return fmt.Sprintf("%q %q %s %s", v.Root, v.Raw(), v.After, hunkID)
}

// noteRejections makes a comment of each rejection in a verdict that has none yet.
func (r *record) noteRejections(ctx context.Context, root *overlay.Overlay, v *verdict, hunks []Hunk) error {
	note := func(hunkID, text string) *comment {
		c := &comment{Rejects: v.rejection(hunkID)}
		c.Name, c.Root, c.Text, c.Rejected = v.Name, v.Root, text, true
		if !slices.ContainsFunc(r.Comments, func(old *comment) bool { return old.Rejects == c.Rejects && !old.Lapsed }) {
			r.add(c)
		}
		return c
	}
	if v.Group || !v.has(Rejected) {
		return nil
	}
	if v.Whole == Rejected {
		note("", "The owner rejected your change to this file.")
		return nil
	}
	sides, err := root.Sides(ctx, v.Raw())
	if err != nil {
		return err
	}
	for i, h := range hunks {
		if v.Hunks[i].Verdict != Rejected {
			continue
		}
		c := note(h.ID(), "The owner rejected this hunk.")
		c.Line, c.EndLine = h.Span()
		c.Withheld = !sides[0].Readable
		if !c.Withheld {
			c.Lines = shorten(h.Lines)
		}
	}
	return nil
}

// lapseRejections ends the comments whose rejection no longer stands. One that the agent has fetched stays for its reply.
func (r *record) lapseRejections() {
	standing := map[string]bool{}
	for _, v := range r.Verdicts {
		standing[v.rejection("")] = v.Whole == Rejected
		for _, h := range v.Hunks {
			standing[v.rejection(h.ID)] = h.Verdict == Rejected
		}
	}
	r.Comments = slices.DeleteFunc(r.Comments, func(c *comment) bool {
		c.Lapsed = c.Lapsed || c.Rejected && !standing[c.Rejects]
		return c.Lapsed && c.New && len(c.Replies) == 0
	})
}
