// Package slips finds the patterns of a policy that are valid, but look like a slip of the pen.
//
// A pattern that matches something is taken as meant. One that matches nothing may be for files yet to come, so it
// is named only if its spelling shows a habit from elsewhere, or if a small correction would match.
package slips

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/agentfs-go/agentfs/policy"
)

// budget bounds the walk of a huge folder, and then the matching.
const budget = 3 * time.Second

// entry is a file or folder below the top.
type entry struct {
	path string
	dir  bool
}

// Find returns a warning for each suspect pattern of the sources, which rule the real folder top.
func Find(ctx context.Context, top string, sources []*policy.Source) (warnings []string) {
	var patterns []policy.Reason
	for _, source := range sources {
		if source != nil {
			patterns = append(patterns, source.Patterns()...)
		}
	}
	if len(patterns) == 0 {
		return nil
	}
	entries, whole := list(ctx, top)
	deadline := time.Now().Add(budget)
	for i, written := range patterns {
		if time.Now().After(deadline) {
			entries, whole = nil, false
		}
		pattern, negated := strings.CutPrefix(written.Pattern, "!")
		if negated && written.Kind == "blacklist" {
			if why := futileException(pattern, patterns[:i]); why != "" {
				warnings = append(warnings, fmt.Sprintf("%s has no effect: %s", written, why))
				continue
			}
		}
		if firstMatch(pattern, entries, false) != "" {
			continue
		}
		why := habit(pattern)
		if why == "" && whole {
			why = nearMiss(pattern, path.Base(top), entries)
		}
		if why != "" {
			warnings = append(warnings, fmt.Sprintf("%s matches nothing, and may be a slip: %s", written, why))
		}
	}
	if !whole {
		warnings = append(warnings, top+" is too large to compare every pattern with its names")
	}
	return warnings
}

func list(ctx context.Context, top string) (entries []entry, whole bool) {
	ctx, cancel := context.WithTimeout(ctx, budget)
	defer cancel()
	err := fs.WalkDir(os.DirFS(top), ".", func(name string, found fs.DirEntry, _ error) error {
		if name == "." {
			return nil
		}
		entries = append(entries, entry{name, found.IsDir()})
		if found.IsDir() && found.Name() == ".git" {
			return fs.SkipDir
		}
		return ctx.Err()
	})
	return entries, err == nil
}

// firstMatch returns the first path that a pattern covers, or "".
func firstMatch(pattern string, entries []entry, anyCase bool) string {
	fold := func(text string) string { return text }
	if anyCase {
		fold = strings.ToLower
	}
	source, err := policy.Lists("", []string{fold(pattern)}, nil)
	if err != nil {
		return ""
	}
	alone := policy.New(source)
	for _, e := range entries {
		if alone.Hidden(fold(e.path), e.dir) {
			return e.path
		}
	}
	return ""
}

// habit names what in a pattern's spelling belongs to another language, or came along with a paste.
func habit(pattern string) string {
	for _, known := range [][2]string{
		{`[\p{Cf}\x{a0}\x{2000}-\x{200a}\x{202f}\x{fffd}]`, "it holds an invisible or damaged character; type it again"},
		{"^['\"`‘“]|['\"`’”]$", "its quotes are part of it"},
		{`[–—∗＊／…]`, "it has a typographic character in place of -, *, / or dots"},
		{`^#|\s#`, "a comment inside the string is part of the pattern"},
		{`[,;]|\s\*|/\s|\s/`, "it is one pattern, spaces and commas included; give each a string of its own"},
		{`\$[{A-Za-z_]|%\w+%|^~\w*/`, "variables and ~ are not expanded"},
		{`^\^|\$$|\||\.\+|\(\?|[^/]\.\*[^/]|^\.\*\.|/\.\*\.`, "patterns are written as in .gitignore, not as regular expressions"},
		{`^[A-Za-z]:/|^\w+://`, "patterns start at the top of the workspace"},
		{`\w\\[*?]`, "the backslash makes the wildcard literal; separate folders with /"},
		{`\[[^\]]*[^\x00-\x7f][^\]]*\]`, "brackets match one byte, so no letter beyond ASCII"},
		{`[^/*]\*\*|\*\*[^/*]`, "** crosses folders only between slashes, as in a/**/*.pem"},
	} {
		if regexp.MustCompile(known[0]).MatchString(pattern) {
			return known[1]
		}
	}
	return ""
}

// nearMiss names a path that a small correction of the pattern would match. folder is the name of the top.
func nearMiss(pattern, folder string, entries []entry) string {
	if found := firstMatch(pattern, entries, true); found != "" {
		return fmt.Sprintf("%q differs in upper and lower case", found)
	}
	name := strings.Trim(strings.TrimPrefix(pattern, "./"), "/")
	corrections := []string{strings.TrimSuffix(pattern, "/"), "**/" + name}
	if strings.HasPrefix(name, ".") && !strings.Contains(pattern, "/") {
		corrections = append(corrections, "*"+name)
	}
	if inside, fromAbove := strings.CutPrefix(name, folder+"/"); fromAbove {
		corrections = append(corrections, "/"+inside)
	}
	for _, corrected := range corrections {
		// A slash at the start says that the top is meant.
		if corrected == pattern || strings.HasPrefix(pattern, "/") && strings.HasPrefix(corrected, "**") {
			continue
		}
		if found := firstMatch(corrected, entries, false); found != "" {
			return fmt.Sprintf("%q would match %q", corrected, found)
		}
	}
	literal := strings.TrimRight(strings.TrimPrefix(name, "**/"), "/*")
	if len(literal) < 5 || strings.ContainsAny(literal, "*?[") { // short names resemble each other by chance
		return ""
	}
	for _, e := range entries {
		if oneSlipApart(literal, e.path) || oneSlipApart(literal, path.Base(e.path)) {
			return fmt.Sprintf("there is %q", e.path)
		}
	}
	return ""
}

// oneSlipApart reports whether a letter was added, dropped, mistyped or swapped with the next.
func oneSlipApart(typed, meant string) bool {
	a, b := []rune(typed), []rune(meant)
	for len(a) > 0 && len(b) > 0 && a[0] == b[0] {
		a, b = a[1:], b[1:]
	}
	for len(a) > 0 && len(b) > 0 && a[len(a)-1] == b[len(b)-1] {
		a, b = a[:len(a)-1], b[:len(b)-1]
	}
	swapped := len(a) == 2 && slices.Equal(b, []rune{a[1], a[0]})
	return max(len(a), len(b)) == 1 || swapped
}

// futileException says why "!pattern" can take nothing out of the blacklist entries before it, or returns "".
func futileException(pattern string, before []policy.Reason) string {
	var earlier []string
	for _, written := range before {
		if written.Kind == "blacklist" {
			earlier = append(earlier, written.Pattern)
		}
	}
	if len(earlier) == 0 {
		return "an exception must follow the pattern that it narrows"
	}
	source, err := policy.Lists("", earlier, nil)
	folder := path.Dir(strings.Trim(pattern, "/"))
	if err == nil && folder != "." && policy.New(source).Hidden(folder, true) {
		return fmt.Sprintf("nothing inside a hidden folder can show; hide %q in place of the folder", folder+"/*")
	}
	return ""
}
