package review

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/agentfs-go/agentfs/ctl"
	"github.com/agentfs-go/agentfs/overlay"
	"github.com/agentfs-go/agentfs/policy"
)

const (
	// A comment quotes up to maxQuoted lines of up to maxQuotedBytes each.
	maxQuoted, maxQuotedBytes = 40, 400
	// maxCandidates is how many new files are read in search of one that has gone.
	maxCandidates = 100
)

// A reader is the owner, or a client of the agent's with its own further rules, which may be nil.
type reader struct {
	owner  bool
	narrow *policy.Policy
}

// may says what a reader may have of a file: its name, and its lines.
func (who reader) may(sides overlay.Sides) (see, read bool) {
	if who.owner {
		return true, true
	}
	see, read = !sides.Hidden, sides.Readable
	for _, path := range []string{sides.Path, sides.Source} {
		if path != "" && path != "." {
			allow, _ := who.narrow.Rights(path, false)
			see, read = see && !who.narrow.Hidden(path, sides.View.Type == "dir"), read && allow&policy.Read != 0
		}
	}
	return see, read
}

// place says where some comments are now. The agent gets none on a hidden file, and no lines that it may not read.
func (l *Ledger) place(ctx context.Context, r *record, comments []*comment, who reader) ([]ctl.Comment, error) {
	paths := map[string][]string{}
	for _, c := range comments {
		paths[c.Root] = append(paths[c.Root], c.Raw())
	}
	finders := map[string]*finder{}
	for slug := range paths {
		f := &finder{ctx: ctx, root: l.roots.Root(slug), sides: map[string]overlay.Sides{}, trackers: map[string]*tracker{}}
		if err := f.read(paths[slug]...); err != nil {
			return nil, err
		}
		finders[slug] = f
	}
	placed := []ctl.Comment{}
	for _, c := range comments {
		f := finders[c.Root]
		now, err := f.follow(c, r.Versions[c.Version])
		if err != nil {
			return nil, err
		}
		if now.Raw() != c.Raw() && now.Raw() != c.Moved.Raw() {
			c.Moved, r.dirty = now.Name, true
		}
		// The lines may be those of its first path.
		seesFirst, readsFirst := who.may(f.sides[c.Raw()])
		seesLast, readsLast := who.may(f.sides[now.Raw()])
		if !seesFirst || !seesLast || f.root == nil && !who.owner {
			continue
		}
		if len(now.Lines) > 0 && (!readsFirst || !readsLast) {
			now = c.public()
			now.Lines, now.Withheld = []string{}, true
		}
		placed = append(placed, now)
	}
	return placed, nil
}

// A finder follows comments in one root, and reads each file once.
type finder struct {
	ctx      context.Context
	root     *overlay.Overlay // nil if the overlay no longer has it
	sides    map[string]overlay.Sides
	trackers map[string]*tracker
	status   *overlay.Status
}

func (f *finder) read(paths ...string) error {
	paths = slices.Compact(slices.Sorted(slices.Values(paths)))
	paths = slices.DeleteFunc(paths, func(path string) bool { return f.sides[path].Path != "" })
	if f.root == nil || len(paths) == 0 {
		return nil
	}
	all, err := f.root.Sides(f.ctx, paths...)
	for _, sides := range all {
		f.sides[sides.Path] = sides
	}
	return err
}

// follow takes the fingerprint that the comment was made on, or nil.
func (f *finder) follow(c *comment, then fingerprint) (ctl.Comment, error) {
	now := c.public()
	if c.Closed || c.Rejected {
		return now, nil
	}
	path, err := f.pathOf(c, then)
	if err != nil {
		return now, err
	}
	now.Name = ctl.NameOf(path)
	side := c.sideIn(f.sides[now.Raw()])
	switch {
	case side.Type == "":
		now.Lost = true
	case c.Line == 0 || then == nil:
	case !side.IsText():
		now.Lost = true
	default:
		key := fmt.Sprint(c.Version, c.Old, now.Raw())
		if f.trackers[key] == nil {
			f.trackers[key] = newTracker(then, fingerprintOf(side.Content))
		}
		lines, found := f.trackers[key].follow(stretch{c.Line, c.EndLine})
		now.Line, now.EndLine, now.Lost = lines.first, lines.last, !found
		if found {
			now.Lines = quote(side.Content, lines)
		}
	}
	return now, nil
}

// pathOf returns where a comment's file is now, starting from its first path, and then from its last.
func (f *finder) pathOf(c *comment, then fingerprint) (string, error) {
	isThere := func(path string) bool { return c.sideIn(f.sides[path]).Type != "" }
	for _, path := range []string{c.Raw(), c.Moved.Raw()} {
		if path == "" || f.root == nil {
			break
		}
		if err := f.read(path); err != nil || isThere(path) {
			return path, err
		}
		if moved, err := f.movedTo(path, then); err != nil || moved != path {
			return moved, err
		}
	}
	return c.Raw(), nil
}

// movedTo returns the new path of a file that has gone: by a rename of it or its folder, or else by its content. If
// there is none, it returns the old one.
func (f *finder) movedTo(path string, then fingerprint) (moved string, err error) {
	if f.status == nil {
		if f.status, err = f.root.Status(f.ctx); err != nil {
			return path, err
		}
	}
	var candidates []string
	for _, c := range f.status.Changes {
		if c.From != "" && (path == c.From || strings.HasPrefix(path, c.From+"/")) {
			moved = c.Path + path[len(c.From):]
			if err := f.read(moved); err != nil || f.sides[moved].View.Type != "" {
				return moved, err
			}
		}
		isNew := c.Kind == ctl.Added || c.Kind == ctl.Renamed
		if isNew && c.Type == "file" && !c.Ignored && len(candidates) < maxCandidates {
			candidates = append(candidates, c.Path)
		}
	}
	if err := f.read(candidates...); err != nil {
		return path, err
	}
	candidates = slices.DeleteFunc(candidates, func(candidate string) bool {
		sides := f.sides[candidate]
		return !sides.Readable || !fingerprintOf(sides.View.Content).resembles(then)
	})
	if len(candidates) == 1 {
		return candidates[0], nil
	}
	return path, nil
}

// quote returns some lines of a text.
func quote(text []byte, wanted stretch) []string {
	var lines []string
	number := 0
	for line := range bytes.Lines(bytes.TrimPrefix(text, []byte("\ufeff"))) {
		number++
		if number >= wanted.first && number <= wanted.last {
			lines = append(lines, string(line))
		}
	}
	return shorten(lines)
}

// shorten cuts lines to the limits, and says so.
func shorten(lines []string) []string {
	short := []string{}
	for _, line := range lines[:min(len(lines), maxQuoted)] {
		if line = strings.TrimRight(line, "\r\n"); len(line) > maxQuotedBytes {
			line = line[:maxQuotedBytes] + "..."
		}
		short = append(short, strings.ToValidUTF8(line, "\ufffd"))
	}
	if more := len(lines) - len(short); more > 0 {
		short = append(short, fmt.Sprintf("... and %d more lines", more))
	}
	return short
}
