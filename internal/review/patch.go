package review

import (
	"context"
	"strings"

	"github.com/agentfs-go/agentfs/ctl"
)

// maxPatchBytes bounds what is shown of one file's diff.
const maxPatchBytes = 2 << 20

// patch is one file's diff.
type patch struct {
	notes []string // what the header says beyond names, and what is left out
	hunks []hunk
	// divisible is set if some hunks can land without the others.
	divisible bool
}

type hunk struct {
	header string
	lines  []string // each begins with its sign
}

func (p *patch) hunkCount() int {
	if p == nil || !p.divisible {
		return 0
	}
	return len(p.hunks)
}

// edits returns what a hunk removes and adds, which stays the same when other hunks land.
func (h hunk) edits() string {
	var edits strings.Builder
	for _, line := range h.lines {
		if line[0] != ' ' {
			edits.WriteString(line + "\n")
		}
	}
	return edits.String()
}

// head keeps the start of what is written to it.
type head struct {
	strings.Builder
	cut bool
}

func (h *head) Write(data []byte) (int, error) {
	room := min(len(data), maxPatchBytes-h.Len())
	h.cut = h.cut || room < len(data)
	h.Builder.Write(data[:room])
	return len(data), nil
}

// fetchPatch returns a change's diff as it is now, and the stamp that goes with it.
func fetchPatch(ctx context.Context, client *ctl.Client, root string, change ctl.Change) (*patch, string, error) {
	if change.Type == "dir" {
		return &patch{notes: []string{"A folder."}}, change.Stamp, nil
	}
	var text head
	diff, err := client.Diff(ctx, ctl.DiffRequest{Selection: ctl.Select(root, change.Raw()), Ignored: true}, &text)
	if err != nil {
		return nil, "", err
	}
	p, stamp := parsePatch(text.String()), ""
	for _, note := range diff.Omitted {
		p.notes, stamp = append(p.notes, "Not shown: "+note.Why), change.Stamp
	}
	for _, file := range diff.Files {
		if file.Raw() == change.Raw() {
			stamp = file.Stamp
		}
	}
	if text.cut {
		p.notes = append(p.notes, "Only the start is shown. `agentfs diff` has all of it.")
	}
	p.divisible = p.divisible && !text.cut && change.Type == "file"
	return p, stamp, nil
}

func parsePatch(text string) *patch {
	p, files, inHeader := new(patch), 0, true
	for line := range strings.Lines(text) {
		line = strings.TrimSuffix(line, "\n")
		word, _, _ := strings.Cut(line, " ")
		switch {
		case line == "":
		case strings.HasPrefix(line, "diff "):
			files, inHeader = files+1, true
		case word == "@@":
			p.hunks, inHeader = append(p.hunks, hunk{header: line}), false
		case !inHeader:
			last := &p.hunks[len(p.hunks)-1]
			last.lines = append(last.lines, line)
		case word != "index" && word != "---" && word != "+++" && word != "rename" && word != "similarity" && line != "new file mode 100644":
			p.notes = append(p.notes, line)
		}
	}
	p.divisible = files == 1 && len(p.hunks) > 1
	return p
}
