package web

import (
	"bytes"
	"encoding/base64"
	"net/http"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/agentfs-go/agentfs/ctl"
	"github.com/agentfs-go/agentfs/internal/display"
	"github.com/agentfs-go/agentfs/internal/problem"
	"github.com/agentfs-go/agentfs/internal/review"
	"github.com/agentfs-go/agentfs/internal/review/checklist"
)

// maxLog bounds what is shown of the agent's commits.
const maxLog = 8 << 20

// A file is one file's diff.
type file struct {
	Name string `json:"name"`
	// Stale says that it is no longer the change that was asked for. Nothing of it is shown then.
	Stale     bool     `json:"stale"`
	Notes     []string `json:"notes"`
	Hunks     []hunk   `json:"hunks"`
	Divisible bool     `json:"divisible"`
	// Length counts the lines of the new side, if more of them can be had.
	Length int `json:"length"`
	// Pictures are data URLs of the two sides, either of which may be empty.
	Pictures []string `json:"pictures,omitempty"`
}

type hunk struct {
	Header string `json:"header"`
	Old    int    `json:"old"`
	New    int    `json:"new"`
	// Signs has a character for each of the Lines.
	Signs string `json:"signs"`
	Lines []line `json:"lines"`
}

func showFiles(c *call, request struct{ Rows []row }) ([]file, error) {
	paths := convert(request.Rows, func(r row) string { return string(r.Path) })
	diffs, err := c.client.FileDiffs(c.ctx, c.diffRequest(paths...))
	if err != nil {
		return nil, err
	}
	return convert(request.Rows, func(r row) file {
		path := string(r.Path)
		shown := file{Notes: []string{}, Hunks: []hunk{}}
		found := slices.IndexFunc(diffs.Files, func(f ctl.FileDiff) bool {
			return f.Raw() == path && (c.Since != 0 || f.Stamp == r.Stamp)
		})
		omitted := slices.IndexFunc(diffs.Omitted, func(note ctl.Note) bool { return note.Raw() == path })
		switch {
		case found >= 0:
			return fileOf(diffs.Files[found], c.Since == 0)
		case omitted >= 0:
			shown.Notes = []string{"Not shown: " + display.Escape(diffs.Omitted[omitted].Why) + "."}
		default:
			shown.Stale = true
		}
		return shown
	}), nil
}

func fileOf(diff ctl.FileDiff, againstBase bool) file {
	patch := checklist.ParsePatch(string(diff.Patch), ctl.Change{Type: diff.After.Type})
	shown := file{Notes: convert(patch.Notes, display.Escape), Hunks: []hunk{}, Divisible: patch.Divisible && againstBase}
	if diff.Before.Type == "symlink" || diff.After.Type == "symlink" {
		shown.Notes = append(shown.Notes, "A symbolic link. Its line is where it leads.")
	}
	if before, after := picture(diff.Before), picture(diff.After); diff.Binary && before+after != "" {
		shown.Pictures = []string{before, after}
		shown.Notes = slices.DeleteFunc(shown.Notes, func(note string) bool { return strings.HasPrefix(note, "Binary files") })
	}
	if len(patch.Hunks) == 0 {
		return shown
	}
	before, after := newText(diff.Raw(), diff.Before.Content), newText(diff.Raw(), diff.After.Content)
	// If one side alone ends its lines with CR, that is the change.
	hideCR := endsAllWithCR(diff.Before.Content) && endsAllWithCR(diff.After.Content)
	before.hideCR, after.hideCR = hideCR, hideCR
	shown.Length = len(after.starts) - 1
	shown.Hunks = convert(patch.Hunks, func(h review.Hunk) hunk { return hunkOf(h, before, after) })
	return shown
}

// picture returns a side as a data URL, if its bytes are those of a raster image. SVG is a text like any other.
func picture(side ctl.Side) string {
	kind := http.DetectContentType(side.Content)
	rasters := []string{"image/png", "image/jpeg", "image/gif", "image/webp", "image/bmp", "image/x-icon"}
	if side.Type != "file" || !slices.Contains(rasters, kind) {
		return ""
	}
	return "data:" + kind + ";base64," + base64.StdEncoding.EncodeToString(side.Content)
}

// showContext returns every line of a file's new side.
func showContext(c *call, r row) ([]line, error) {
	diffs, err := c.client.FileDiffs(c.ctx, c.diffRequest(string(r.Path)))
	if err != nil {
		return nil, err
	}
	for _, diff := range diffs.Files {
		if diff.Raw() == string(r.Path) && (c.Since != 0 || diff.Stamp == r.Stamp) {
			return linesOf(diff.Raw(), diff.After.Content), nil
		}
	}
	return nil, problem.Conflict.New("refresh the page's list", "%q has changed since it was shown", r.Path)
}

// A conflict is the three sides of one, each beside the base.
type conflict struct {
	Stamp string `json:"stamp"`
	Sides []side `json:"sides"`
	// Marked is the text with markers, if the owner can merge it in a text field. CRLF says how its lines end.
	Marked *string `json:"marked"`
	CRLF   bool    `json:"crlf"`
}

type side struct {
	Note    string `json:"note"`
	Picture string `json:"picture"`
	Lines   []line `json:"lines"`
	// Changed are the numbers of the lines that the base lacks.
	Changed []int `json:"changed"`
}

func showSides(c *call, r row) (*conflict, error) {
	path := string(r.Path)
	sides, err := c.client.Sides(c.ctx, c.Root, path)
	if err != nil {
		return nil, err
	}
	shown := &conflict{Stamp: sides.Stamp, CRLF: endsAllWithCR(sides.Marked)}
	shown.Sides = convert([]ctl.Side{sides.Workspace, sides.Base, sides.Overlay}, func(one ctl.Side) side {
		return sideOf(path, one, sides.Base)
	})
	// A text field keeps neither other bytes than UTF-8, nor mixed line ends.
	keepsBytes := utf8.Valid(sides.Marked) && (shown.CRLF || !bytes.Contains(sides.Marked, []byte("\r")))
	if sides.Marked != nil && sides.Readable && keepsBytes {
		shown.Marked = new(string(sides.Marked))
	}
	return shown, nil
}

func sideOf(path string, one, base ctl.Side) side {
	shown := side{Picture: picture(one), Lines: []line{}, Changed: []int{}}
	switch {
	case shown.Picture != "":
	case one.Type == "":
		shown.Note = "No file"
	case one.Type == "symlink":
		shown.Note = "A symbolic link to " + display.Escape(string(one.Content))
	case one.Type != "file":
		shown.Note = map[string]string{"dir": "A folder", "other": "A special file"}[one.Type]
	case one.Content == nil:
		shown.Note = "Too large to show, or not kept"
	case bytes.IndexByte(one.Content, 0) >= 0:
		shown.Note = "A binary file of " + display.Bytes(int64(len(one.Content)))
	default:
		shown.Lines, shown.Changed = linesOf(path, one.Content), changedLines(base.Content, one.Content)
	}
	return shown
}

// A commit is one of the agent's.
type commit struct {
	ID      string `json:"id"`
	Message string `json:"message"`
	Byline  string `json:"byline"`
	Files   []file `json:"files"`
}

func showCommits(c *call, _ struct{}) ([]commit, error) {
	log := checklist.Head{Limit: maxLog}
	if _, err := c.client.Diff(c.ctx, ctl.DiffRequest{Selection: ctl.Select(c.Root), Commits: true}, &log); err != nil {
		return nil, err
	}
	commits := convert(splitAt(log.String(), "commit "), commitOf)
	if log.Cut {
		commits = append(commits, commit{Message: "Only the start is shown. `agentfs diff --commits` has all.", Files: []file{}})
	}
	return commits, nil
}

// splitAt returns the parts of a text that each begin with a line that has a prefix. Git indents messages and gives each
// line of a hunk a sign, so neither can pass for one.
func splitAt(text, prefix string) []string {
	return convert(strings.Split("\n"+text, "\n"+prefix)[1:], func(part string) string { return prefix + part })
}

func commitOf(text string) commit {
	head, _, _ := strings.Cut(text, "\ndiff ")
	fields, message, _ := strings.Cut(head, "\n\n")
	first, fields, _ := strings.Cut(fields, "\n")
	return commit{
		ID:      display.Escape(strings.TrimPrefix(first, "commit ")),
		Byline:  display.Escape(strings.Join(strings.Fields(fields), " ")),
		Message: display.EscapeText(strings.TrimSpace(strings.ReplaceAll(message, "\n    ", "\n"))),
		Files:   convert(splitAt(text, "diff "), fileOfPatch),
	}
}

// fileOfPatch is fileOf where there is only the patch. Each hunk is coloured by itself.
func fileOfPatch(text string) file {
	name, _, _ := strings.Cut(text, "\n")
	if _, after, found := strings.Cut(name, " b/"); found {
		name = after
	}
	patch := checklist.ParsePatch(text, ctl.Change{})
	hunks := convert(patch.Hunks, func(h review.Hunk) hunk {
		alone := h
		alone.Old, alone.New = 1, 1
		shown := hunkOf(alone, newText(name, sideOfHunk(h, '-')), newText(name, sideOfHunk(h, '+')))
		shown.Old, shown.New = h.Old, h.New
		return shown
	})
	return file{Name: display.Escape(name), Notes: convert(patch.Notes, display.EscapeText), Hunks: hunks}
}

func sideOfHunk(h review.Hunk, sign byte) (text []byte) {
	for _, one := range h.Lines {
		if one[0] == sign || one[0] == ' ' {
			text = append(append(text, one[1:]...), '\n')
		}
	}
	return text
}
