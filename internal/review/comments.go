package review

import (
	"cmp"
	"context"
	"path/filepath"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/agentfs-go/agentfs/ctl"
	"github.com/agentfs-go/agentfs/internal/problem"
	"github.com/agentfs-go/agentfs/overlay"
)

// The limits keep the ledger small enough to write whole, and an answer small enough for a model to read.
const (
	maxText    = 16 << 10
	maxOpen    = 1000
	maxReplies = 100
	// endedKept is how many comments are kept once they have ended.
	endedKept = 200
)

// Who wrote a reply.
const (
	byOwner = "owner"
	byAgent = "agent"
)

// A comment is stored as it was made. Its Lines are empty if the agent could not read them.
type comment struct {
	ctl.Comment
	// Version is the key of the fingerprint in which its lines count. Without one, it stays where it is.
	Version string `json:"version,omitempty"`
	// Moved is where its file was last found, if that is elsewhere. Once a rename has landed, nothing else tells of it.
	Moved ctl.Name `json:"moved,omitzero"`
	// Rejects is the key of the rejection that it stands for, and Lapsed says that this has ended.
	Rejects string `json:"rejects,omitempty"`
	Lapsed  bool   `json:"lapsed,omitempty"`
}

func (c *comment) forAgent() bool { return !c.Closed && !c.Lapsed }

func (c *comment) isNews() bool { return c.forAgent() && c.New }

// forOwner leaves out a rejection, which the owner sees as a verdict, until somebody has replied to it.
func (c *comment) forOwner() bool { return !c.Closed && (!c.Rejected || len(c.Replies) > 0) }

// isSound checks what a damaged file or a foreign archive could make following go wrong on.
func (r *record) isSound(c *comment) bool {
	version, followed := r.Versions[c.Version]
	inText := !followed || len(version)%hashSize == 0 && c.EndLine <= version.lines()
	wholeOrLines := c.Line == 0 && c.EndLine == 0 || c.Line > 0 && c.Line <= c.EndLine
	isPath := func(path string) bool { return filepath.IsLocal(path) && !strings.Contains(path, "\x00") }
	return inText && wholeOrLines && isPath(c.Raw()) && isPath(cmp.Or(c.Moved.Raw(), "."))
}

func (r *record) add(c *comment) {
	r.LastID++
	c.ID, c.Time, c.New = r.LastID, time.Now(), true
	r.Comments, r.dirty = append(r.Comments, c), true
}

func (r *record) find(id int) (*comment, error) {
	at := slices.IndexFunc(r.Comments, func(c *comment) bool { return c.ID == id })
	if at < 0 {
		return nil, problem.NotFound.New("`agentfs comments` lists them", "there is no comment %d", id)
	}
	return r.Comments[at], nil
}

func (r *record) chosen(wanted func(*comment) bool) []*comment {
	return slices.DeleteFunc(slices.Clone(r.Comments), func(c *comment) bool { return !wanted(c) })
}

// tidy forgets the oldest comments that have ended, and the fingerprints that no open one needs.
func (r *record) tidy() {
	// A rejection that still stands stays even if it is closed, or it would be made again.
	hasEnded := func(c *comment) bool { return !c.forOwner() && (c.Lapsed || !c.Rejected) }
	surplus := len(r.chosen(hasEnded)) - endedKept
	needed := map[string]fingerprint{}
	r.Comments = slices.DeleteFunc(r.Comments, func(c *comment) bool {
		if version, ok := r.Versions[c.Version]; ok && !c.Closed {
			needed[c.Version] = version
		}
		if !hasEnded(c) {
			return false
		}
		surplus--
		return surplus >= 0
	})
	r.Versions = needed
}

func cleanText(text string) (string, error) {
	text = strings.TrimSpace(strings.ReplaceAll(strings.TrimPrefix(text, "\ufeff"), "\r\n", "\n"))
	switch {
	case text == "":
		return "", problem.Usage("say what should change", "the text is empty")
	case len(text) > maxText:
		return "", problem.TooLarge.New("put the rest in a file, and name that", "the text is longer than %d KiB", maxText>>10)
	case !utf8.ValidString(text):
		return "", problem.Usage("", "the text is not UTF-8")
	}
	return text, nil
}

// Comment adds one of the owner's. The request's path is clean, and its root exists.
func (l *Ledger) Comment(ctx context.Context, request ctl.CommentRequest) (made ctl.Comment, err error) {
	c := &comment{Comment: ctl.Comment{
		Name: request.Name, Root: request.Root, Old: request.Old,
		Line: request.Line, EndLine: cmp.Or(request.EndLine, request.Line),
	}}
	if c.Text, err = cleanText(request.Text); err != nil {
		return made, err
	}
	all, err := l.roots.Root(request.Root).Sides(ctx, request.Raw())
	if err != nil {
		return made, err
	}
	sides := all[0]
	if stamp, _, _ := strings.Cut(sides.Stamp, "-"); request.Stamp != "" && request.Stamp != stamp && c.Line > 0 {
		return made, problem.Conflict.New("look at it again, and then comment", "%q has changed since it was shown", c.Raw())
	}
	version, err := c.anchor(sides)
	if err != nil {
		return made, err
	}
	err = l.with(func(r *record) error {
		if len(r.chosen((*comment).forOwner)) >= maxOpen {
			return problem.TooLarge.New("`agentfs comments --close ID` ends one", "there are already %d open comments", maxOpen)
		}
		if err := l.takePart(ctx, r); err != nil {
			return err
		}
		if c.Version != "" {
			r.Versions[c.Version] = version
		}
		r.add(c)
		made = c.public()
		return nil
	})
	return made, err
}

// anchor checks a new comment's lines against its file, and returns the fingerprint by which to follow them.
func (c *comment) anchor(sides overlay.Sides) (fingerprint, error) {
	if sides.Hidden || sides.View.Type == "" && sides.Base.Type == "" {
		const fix = "`agentfs status` lists the changed files. What policy hides takes no comments"
		return nil, problem.NotFound.New(fix, "there is no %q in the overlay", c.Raw())
	}
	c.Old = c.Old || sides.View.Type == ""
	side := c.sideIn(sides)
	version := fingerprintOf(side.Content)
	switch whole := c.Line == 0 && c.EndLine == 0; {
	case whole:
	case c.Line < 1 || c.EndLine < c.Line:
		return nil, problem.Usage("lines count from 1, and the first comes first", "there are no lines %d-%d", c.Line, c.EndLine)
	case !side.IsText():
		return nil, problem.Usage("comment on the whole file", "%q has no lines: it is no text file of up to 8 MiB", c.Raw())
	case c.EndLine > version.lines():
		return nil, problem.Usage("lines count in the agent's version", "%q ends at line %d", c.Raw(), version.lines())
	}
	// Even to follow a line would tell the agent whether it had guessed that line.
	c.Withheld = !sides.Readable && c.Line > 0
	if sides.Readable && side.IsText() {
		c.Lines = quote(side.Content, stretch{c.Line, c.EndLine})
		c.Version = version.key()
	}
	return version, nil
}

func (c *comment) sideIn(sides overlay.Sides) overlay.Side {
	if c.Old {
		return sides.Base
	}
	return sides.View
}

// Reply adds to a comment. The owner's reply is news to the agent.
func (l *Ledger) Reply(id int, text string, owner bool) (replied ctl.Comment, err error) {
	if text, err = cleanText(text); err != nil {
		return replied, err
	}
	err = l.with(func(r *record) error {
		c, err := r.find(id)
		switch {
		case err != nil:
			return err
		case c.Closed:
			return problem.Usage("it needs no reply", "comment %d is closed", id)
		case len(c.Replies) >= maxReplies:
			return problem.TooLarge.New("", "comment %d already has %d replies", id, maxReplies)
		}
		reply := ctl.Reply{By: byAgent, Text: text, Time: time.Now()}
		if owner {
			reply.By, c.New = byOwner, true
			if c.Lapsed {
				c.Lapsed, c.Rejected, c.Rejects = false, false, "" // it goes on as a plain comment
			}
		}
		c.Replies, r.dirty = append(c.Replies, reply), true
		replied = c.public()
		return nil
	})
	return replied, err
}

// Close ends comments, all or none.
func (l *Ledger) Close(ids []int) error {
	return l.with(func(r *record) error {
		for _, id := range ids {
			c, err := r.find(id)
			if err != nil {
				return err
			}
			c.Closed, c.New, r.dirty = true, false, true
		}
		return nil
	})
}

// Comments lists the open comments for the owner. With all, it adds the closed ones and the rejections.
func (l *Ledger) Comments(ctx context.Context, all bool) (comments []ctl.Comment, err error) {
	err = l.with(func(r *record) error {
		if all {
			if err := l.lapseAll(ctx, r); err != nil {
				return err
			}
		}
		wanted := func(c *comment) bool { return c.forOwner() || all && (c.Closed || !c.Lapsed) }
		comments, err = l.place(ctx, r, r.chosen(wanted), reader{owner: true})
		return err
	})
	return comments, err
}

// public returns a copy whose lists are never null.
func (c *comment) public() ctl.Comment {
	public := c.Comment
	public.Lines, public.Replies = append([]string{}, c.Lines...), append([]ctl.Reply{}, c.Replies...)
	return public
}
