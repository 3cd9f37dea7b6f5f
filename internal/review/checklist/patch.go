package checklist

import (
	"context"
	"strings"

	"github.com/agentfs-go/agentfs/ctl"
	"github.com/agentfs-go/agentfs/internal/review"
)

// Patch is one file's diff.
type Patch struct {
	Notes []string // what the header says beyond names, and what is left out
	Hunks []review.Hunk
	// Divisible is set if some hunks can land without the others.
	Divisible bool
}

func (p *Patch) hunkCount() int {
	if p == nil || !p.Divisible {
		return 0
	}
	return len(p.Hunks)
}

// Head keeps the start of what is written to it.
type Head struct {
	strings.Builder
	Limit int
	// Cut says that there was more.
	Cut bool
}

func (h *Head) Write(data []byte) (int, error) {
	room := min(len(data), h.Limit-h.Len())
	h.Cut = h.Cut || room < len(data)
	h.Builder.Write(data[:room])
	return len(data), nil
}

// PatchRequest asks for one change's diff.
type PatchRequest struct {
	Root   string
	Change ctl.Change
	// Since is a checkpoint to compare with, in place of the base.
	Since string
	// Limit bounds the bytes that are kept.
	Limit int
}

// FetchPatch returns a change's diff as it is now, and the stamp that goes with it.
func FetchPatch(ctx context.Context, client *ctl.Client, r PatchRequest) (*Patch, string, error) {
	change := r.Change
	if change.Type == "dir" {
		return &Patch{Notes: []string{"A folder."}}, change.Stamp, nil
	}
	text := Head{Limit: r.Limit}
	request := ctl.DiffRequest{Selection: ctl.Select(r.Root, change.Raw()), Ignored: true, Since: r.Since}
	diff, err := client.Diff(ctx, request, &text)
	if err != nil {
		return nil, "", err
	}
	p, stamp := ParsePatch(text.String(), change), ""
	for _, note := range diff.Omitted {
		p.Notes, stamp = append(p.Notes, "Not shown: "+note.Why), change.Stamp
	}
	for _, file := range diff.Files {
		if file.Raw() == change.Raw() {
			stamp = file.Stamp
		}
	}
	if text.Cut {
		p.Notes = append(p.Notes, "Only the start is shown. `agentfs diff` has all of it.")
	}
	p.Divisible = p.Divisible && !text.Cut && r.Since == ""
	return p, stamp, nil
}

// ParsePatch reads the diff of a change.
func ParsePatch(text string, change ctl.Change) *Patch {
	hunks, headers := review.ParseHunks(text)
	p, files := &Patch{Hunks: hunks}, 0
	for _, line := range headers {
		switch word, _, _ := strings.Cut(line, " "); word {
		case "diff":
			files++
		case "index", "---", "+++", "rename", "similarity":
		default:
			if line != "new file mode 100644" {
				p.Notes = append(p.Notes, line)
			}
		}
	}
	p.Divisible = files == 1 && len(hunks) > 1 && change.Type == "file"
	return p
}
