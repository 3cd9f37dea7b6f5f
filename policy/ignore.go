package policy

import (
	"strings"

	"github.com/agentfs-go/agentfs/policy/internal/match"
)

const byteOrderMark = "\ufeff"

// Ignore is a chain of git ignore files. It is immutable, and nil is the empty chain.
type Ignore struct {
	earlier  *Ignore
	prefix   string // the file's folder and a slash, or ""
	patterns match.List
}

// With returns the chain with the ignore file of the folder dir ("" for the
// top) added. A file added later wins over those before it.
func (ig *Ignore) With(dir string, content []byte) *Ignore {
	next := &Ignore{earlier: ig}
	if dir != "" && dir != "." {
		next.prefix = dir + "/"
	}
	for line := range strings.Lines(strings.TrimPrefix(string(content), byteOrderMark)) {
		line = strings.TrimSuffix(strings.TrimSuffix(line, "\n"), "\r")
		if p, err := match.Compile(line); err == nil && line[0] != '#' {
			next.patterns.Add(p)
		}
	}
	if next.patterns.Len() == 0 {
		return ig
	}
	return next
}

// Match reports whether git, on reaching this path in a walk, would ignore it.
// It does not look at the path's parents: the caller prunes ignored folders.
func (ig *Ignore) Match(path string, dir bool) bool {
	for ; ig != nil; ig = ig.earlier {
		if below, ok := strings.CutPrefix(path, ig.prefix); ok {
			if index, ignored := ig.patterns.Last(below, dir); index >= 0 {
				return ignored
			}
		}
	}
	return false
}
