package policy

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"

	"github.com/agentfs-go/agentfs/policy/internal/match"
)

// maxPatternBytes is PATH_MAX: no longer pattern is meant seriously.
const maxPatternBytes = 4096

// patterns is one list of a policy, with the origin of each entry.
type patterns struct {
	all      origins
	namesGit origins // those that reach into .git
}

type origins struct {
	list    match.List
	reasons []Reason
}

func (o *origins) add(p match.Pattern, why Reason) {
	o.list.Add(p)
	o.reasons = append(o.reasons, why)
}

func (o *origins) covering(path string, dir bool, from int) *Reason {
	if index := o.list.Covering(path, dir, from); index >= 0 {
		return &o.reasons[index]
	}
	return nil
}

// add appends the pattern that why holds.
func (ps *patterns) add(why Reason) error {
	text, problem, fix := normalize(why.Pattern)
	p, err := match.Compile(composed(text))
	if problem == "" && err != nil {
		problem, fix = err.Error(), "patterns are written as in .gitignore; a backslash makes the next character literal"
	}
	if problem != "" {
		return &Error{File: why.File, Line: why.Line, Message: fmt.Sprintf("pattern %.80q cannot work: %s", why.Pattern, problem), Fix: fix}
	}
	ps.all.add(p, why)
	if p.Names(".git") {
		ps.namesGit.add(p, why)
	}
	return nil
}

// composed returns the one spelling, Unicode's NFC, in which patterns and paths are compared.
func composed(text string) string {
	for i := range len(text) {
		if text[i] >= utf8.RuneSelf {
			return norm.NFC.String(text)
		}
	}
	return text
}

// normalize rewrites "./a", "a//" and "." to what they plainly mean. Git lets
// them match nothing, like the forms refused here, and in a policy a pattern
// that silently matches nothing leaves a file unprotected.
func normalize(pattern string) (text, problem, fix string) {
	body, negated := strings.CutPrefix(pattern, "!")
	if problem, fix = mistake(body); problem != "" {
		return "", problem, fix
	}
	if !strings.HasSuffix(body, `\ `) {
		body = strings.TrimRight(body, " ")
	}
	parts := strings.Split(body, "/")
	if slices.Contains(parts, "..") {
		return "", `it holds ".."`, "write the path from the top of the workspace"
	}
	first, last := parts[0], parts[len(parts)-1]
	text = strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" || part == "." }), "/")
	if text == "" {
		text = "*"
	} else if last == "" || last == "." {
		text += "/"
	}
	if first == "" || first == "." {
		text = "/" + text
	}
	if negated {
		text = "!" + text
	}
	return text, "", ""
}

// mistake spots the habits of shells and of Windows.
func mistake(body string) (problem, fix string) {
	switch {
	case strings.TrimSpace(body) == "":
		return "it is empty", `remove it, or write "*" for everything`
	case len(body) > maxPatternBytes:
		return fmt.Sprintf("it is longer than %d bytes", maxPatternBytes), "give each pattern a string of its own"
	case strings.ContainsFunc(body, func(r rune) bool { return r < ' ' }):
		return "it holds a control character", "give each pattern a string of its own, and separate folders with /"
	case body[0] == ' ':
		return "it starts with a space", "remove the space, or put a backslash before it"
	case strings.HasPrefix(body, "~/"):
		return `it starts with "~/"`, "write the path from the top of the workspace"
	}
	for i := 0; i < len(body); i++ {
		switch body[i] {
		case '\\':
			if i++; i == len(body) || !strings.ContainsRune(` !#*?[]{}\~-^`, rune(body[i])) {
				return "it has a backslash that escapes nothing", "separate folders with /"
			}
		case '{':
			if inside, _, closed := strings.Cut(body[i:], "}"); closed && strings.Contains(inside, ",") {
				return "braces are not expanded", `list each choice as a pattern of its own, or write \{ for a real brace`
			}
		}
	}
	return "", ""
}

// gitOffset returns where the first component named .git starts, or -1.
func gitOffset(path string) int {
	for from := 0; ; {
		at := strings.Index(path[from:], ".git")
		if at < 0 {
			return -1
		}
		at += from
		from = at + len(".git")
		if (at == 0 || path[at-1] == '/') && (from == len(path) || path[from] == '/') {
			return at
		}
	}
}
