package display

import (
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"github.com/agentfs-go/agentfs/ctl"
)

// Patch prints a git patch with its control characters spelt out.
func (p *Page) Patch(patch string) {
	inHeader := true
	for line := range strings.Lines(patch) {
		color := ""
		switch {
		case strings.HasPrefix(line, "@@"):
			inHeader, color = false, cyan
		case inHeader || strings.HasPrefix(line, "diff ") || strings.HasPrefix(line, "commit "):
			inHeader, color = true, bold
		case line[0] == '+':
			color = green
		case line[0] == '-':
			color = red
		}
		p.Line("%s", p.paint(color, EscapeText(strings.TrimSuffix(line, "\n"))))
	}
}

// Stat prints the changed lines of each file as a bar, and their sum.
func (p *Page) Stat(files []ctl.DiffFile) {
	const maxBar, maxNameWidth = 40, 60
	if len(files) == 0 {
		return
	}
	names := make([]string, len(files))
	width, most, added, removed := 0, 0, 0, 0
	for i, file := range files {
		names[i] = Escape(file.Raw())
		if file.From != "" {
			names[i] = Escape(moved(file.From, file.Raw()))
		}
		width = max(width, min(utf8.RuneCountInString(names[i]), maxNameWidth))
		most = max(most, file.Added+file.Removed)
		added, removed = added+file.Added, removed+file.Removed
	}
	bar := func(sign string, lines int) string {
		if most > maxBar {
			lines = (lines*maxBar + most - 1) / most
		}
		return strings.Repeat(sign, lines)
	}
	for i, file := range files {
		size := fmt.Sprintf("%*d %s%s", len(fmt.Sprint(most)), file.Added+file.Removed,
			p.paint(green, bar("+", file.Added)), p.paint(red, bar("-", file.Removed)))
		if file.Binary {
			size = "Bin"
		}
		p.Line(" %-*s | %s", width, names[i], strings.TrimSuffix(size, " "))
	}
	p.Line(" %s changed, %s(+), %s(-)", Count(len(files), "file"), Count(added, "insertion"), Count(removed, "deletion"))
}

// moved writes a rename as git does, with the folders that both ends share said once: a/{b => c}/d.
func moved(from, to string) string {
	a, b := strings.SplitAfter(from, "/"), strings.SplitAfter(to, "/")
	var head, tail string
	for len(a) > 1 && len(b) > 1 && a[0] == b[0] {
		head, a, b = head+a[0], a[1:], b[1:]
	}
	for len(a) > 1 && len(b) > 1 && a[len(a)-1] == b[len(b)-1] {
		tail, a, b = a[len(a)-1]+tail, a[:len(a)-1], b[:len(b)-1]
	}
	middle := strings.TrimSuffix(strings.Join(a, ""), "/") + " => " + strings.TrimSuffix(strings.Join(b, ""), "/")
	if tail != "" {
		return head + "{" + middle + "}/" + tail
	} else if head != "" {
		return head + "{" + middle + "}"
	}
	return middle
}

// Omitted names what a patch leaves out.
func Omitted(w io.Writer, notes []ctl.Note) {
	for i, note := range notes {
		if i == 2*maxListed {
			fmt.Fprintf(w, "agentfs: left out %d more\n", len(notes)-i)
			break
		}
		fmt.Fprintf(w, "agentfs: left out %s: %s\n", Escape(note.Raw()), Escape(note.Why))
	}
}

// SensitiveIn names the files of a patch that a commit would hold back as sensitive.
func SensitiveIn(w io.Writer, diff *ctl.Diff, status *ctl.Status) {
	inPatch := map[string]bool{}
	for _, file := range diff.Files {
		inPatch[file.Raw()] = true
	}
	var names []string
	for _, change := range status.Changes {
		if change.Sensitive && inPatch[change.Raw()] {
			names = append(names, change.Raw())
		}
	}
	if names != nil {
		Warn(w, "the patch has sensitive files, which can run code or widen access: "+Some(names))
	}
}

// CarriedIn names what the agent's git holds that a patch of the changes does not show.
func CarriedIn(w io.Writer, status *ctl.Status) {
	var names []string
	for _, repository := range status.Git {
		for _, carried := range repository.Carried {
			names = append(names, carried.Raw())
		}
	}
	if names != nil {
		Warn(w, "the agent's git holds more than this patch, as `agentfs diff --commits` shows: "+Some(names))
	}
}
