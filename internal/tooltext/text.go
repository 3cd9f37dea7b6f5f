package tooltext

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/agentfs-go/agentfs/internal/display"
)

// Truncated is the last line of a text that was cut.
const Truncated = "... (truncated)"

// lines is a text under construction.
type lines struct{ strings.Builder }

// add appends text, unless it is empty, and ends its last line.
func (l *lines) add(text string) {
	if l.WriteString(text); text != "" && !strings.HasSuffix(text, "\n") {
		l.WriteByte('\n')
	}
}

func (l *lines) addf(format string, a ...any) { l.add(fmt.Sprintf(format, a...)) }

// Text renders the result of a tool. Names are escaped, so that each stays on its line. Contents are not.
func (r *Result) Text(tool string) string {
	var out lines
	if !r.Success {
		out.addf("%s: %s", r.Code, r.Error)
	}
	if r.Success || r.Files != nil {
		r.body(&out, tool)
	}
	if r.Lossy && tool != "read_file" {
		out.add("[bytes that are not UTF-8 are shown as U+FFFD]")
	}
	if r.Note != "" {
		out.add("note: " + r.Note)
	}
	if r.DryRun {
		out.add("dry run: nothing was changed")
	}
	if r.CommitError != "" {
		out.addf("the edit is in the overlay, but could not be committed: %s", r.CommitError)
	}
	if r.Hint != "" {
		out.add("hint: " + r.Hint)
	}
	if r.Truncated {
		out.add(Truncated)
	}
	return strings.TrimSuffix(out.String(), "\n")
}

func (r *Result) body(out *lines, tool string) {
	switch tool {
	case RunCommand:
		r.ran(out)
	case "read_file":
		r.read(out)
	case "write_file":
		out.addf("wrote %s to %s%s", display.Count(r.Written, "byte"), display.Escape(r.Path), r.digest())
		out.add(r.Diff)
	case "update_file":
		r.updated(out)
	case "apply_patch":
		r.patched(out)
	case "list_dir":
		for _, entry := range r.Entries {
			out.add(display.Escape(entry.Path) + map[string]string{"dir": "/"}[entry.Type])
		}
	case "glob", "generate_image":
		for _, name := range filesOf[string](r) {
			out.add(display.Escape(name))
		}
	case "grep":
		out.add(cmp.Or(r.Grep(display.Escape), "no matches"))
		out.add(r.SkippedFiles())
	case "read_pdf":
		r.pdf(out)
	case "observe_images", "observe_pdf_screenshots":
		out.add(r.Content)
		for _, image := range r.Images {
			out.add(image.String())
		}
	case "changes":
		r.changes(out)
	case "feedback":
		r.feedback(out)
	default:
		out.add(string(r.JSON))
	}
	if out.Len() == 0 {
		out.add("(nothing)")
	}
}

// filesOf decodes the field files, whose shape depends on the tool.
func filesOf[T any](r *Result) (files []T) {
	_ = json.Unmarshal(r.Files, &files) // it may be absent
	return files
}

func (r *Result) digest() string {
	if r.SHA256 == "" {
		return ""
	}
	return " (sha256 " + r.SHA256 + ")"
}

func (r *Result) read(out *lines) {
	span := "no lines"
	if r.Content != "" {
		span = fmt.Sprintf("lines %d-%d", r.StartLine, r.StartLine+strings.Count(strings.TrimSuffix(r.Content, "\n"), "\n"))
	}
	out.addf("[%s: %s of %d%s]", display.Escape(r.Path), span, r.TotalLines, r.digest())
	if r.Lossy {
		out.add("[bytes that are not UTF-8 are shown as U+FFFD]")
	}
	out.add(r.Content)
}

// pdf puts the metadata first, as a reader of text has no other way to it.
func (r *Result) pdf(out *lines) {
	var fields []string
	for _, name := range slices.Sorted(maps.Keys(r.Metadata)) {
		fields = append(fields, name+": "+display.Escape(fmt.Sprint(r.Metadata[name])))
	}
	out.addf("[%s]", strings.Join(fields, "; "))
	out.add(r.Content)
}

func (r *Result) updated(out *lines) {
	for _, file := range filesOf[Result](r) {
		if !file.Success {
			out.add(display.Escape(file.File) + " was not edited:")
		}
		out.add(file.Text("update_file"))
	}
	if r.Files != nil {
		return
	}
	out.addf("%s in %s%s", display.Count(r.Replacements, "replacement"), display.Escape(r.File), r.digest())
	if r.OtherMatches != nil {
		out.addf("left alone at lines %v", r.OtherMatches)
	}
	out.add(r.Diff)
}

func (r *Result) patched(out *lines) {
	type match struct {
		Line   int
		Match  string
		AlsoAt []int `json:"also_at"`
	}
	type file struct {
		File, Action, From string
		Matches            []match
	}
	for _, f := range filesOf[file](r) {
		out.add(f.Action + " " + moved(f.From, f.File))
		for i, m := range f.Matches {
			if m.Match != "exact" {
				out.addf("  hunk %d matched at line %d (%s)", i+1, m.Line, m.Match)
			} else if m.AlsoAt != nil {
				out.addf("  hunk %d went to line %d, and also fits at %v", i+1, m.Line, m.AlsoAt)
			}
		}
	}
	out.add(r.Diff)
}

func moved(from, to string) string {
	if from == "" {
		return display.Escape(to)
	}
	return display.Escape(from) + " -> " + display.Escape(to)
}

func (r *Result) changes(out *lines) {
	for _, change := range r.Changes {
		out.add(change.Kind + " " + moved(change.From, change.Path))
	}
	if r.Ignored > 0 {
		out.addf("not listed: %s that git ignores", display.Count(r.Ignored, "change"))
	} else if len(r.Changes)+len(r.Omitted) == 0 {
		out.add("no changes")
	}
	for _, checkpoint := range r.Checkpoints {
		out.addf("checkpoint %d %s", checkpoint.ID, display.Escape(checkpoint.Label))
	}
	for _, left := range r.Omitted {
		out.addf("not in the diff: %s (%s)", display.Escape(left.Path), left.Why)
	}
	out.add(r.Diff)
}

// Grep renders matches as grep -n does, with each file's name passed through name.
func (r *Result) Grep(name func(string) string) string {
	var out strings.Builder
	file, shown, last := "", "", 0
	for i, m := range r.Matches {
		first := m.Number - len(m.Before)
		if i > 0 && len(m.Before)+len(r.Matches[i-1].After) > 0 && (m.File != file || first > last+1) {
			out.WriteString("--\n")
		}
		if m.File != file {
			file, shown, last = m.File, name(m.File), 0
		}
		show := func(number int, mark, line string) {
			next := r.Matches[min(i+1, len(r.Matches)-1)]
			if number > last && (next.File != file || next.Number == m.Number || number < next.Number) {
				fmt.Fprint(&out, shown, mark, number, mark, line, "\n")
				last = number
			}
		}
		for n, line := range m.Before {
			show(first+n, "-", line)
		}
		show(m.Number, ":", m.Line)
		for n, line := range m.After {
			show(m.Number+1+n, "-", line)
		}
	}
	return out.String()
}

// SkippedFiles names in one line the first few files that grep did not search, if there are any.
func (r *Result) SkippedFiles() string {
	if r.TotalSkipped == 0 {
		return ""
	}
	var names []string
	for _, skipped := range r.Skipped[:min(len(r.Skipped), 5)] {
		names = append(names, display.Escape(skipped.File)+" ("+skipped.Reason+")")
	}
	if r.TotalSkipped > len(names) {
		names = append(names, "...")
	}
	return "skipped " + display.Count(r.TotalSkipped, "file") + ": " + strings.Join(names, ", ")
}

// String describes the image in a line.
func (i Image) String() string {
	name := display.Escape(i.Path)
	if i.Page > 0 {
		name += fmt.Sprint(" page ", i.Page)
	}
	return fmt.Sprintf("%s: %s, %dx%d", name, i.MIMEType, i.Width, i.Height)
}
