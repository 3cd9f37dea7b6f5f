package tools

import (
	"io/fs"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/agentfs-go/agentfs/tools/internal/fileview"
	"github.com/agentfs-go/agentfs/tools/internal/text"
	"github.com/agentfs-go/agentfs/tools/internal/toolerr"
)

// maxResults bounds a list in a result, whatever the caller asks for.
const maxResults = 200_000

// scopeArgs say where a search looks.
type scopeArgs struct {
	Path        string `arg:"path" default:"." doc:"Where to look, relative to the workspace or to sandbox_root."`
	SandboxRoot string `arg:"sandbox_root" doc:"A folder that this call may not leave."`
}

// resolve returns the view that the call is confined to, and the place to look.
func (a scopeArgs) resolve(whole *fileview.View) (*fileview.View, fileview.Place, error) {
	if a.SandboxRoot == "" {
		p, err := whole.Resolve(a.Path)
		return whole, p, err
	}
	fence, err := whole.Resolve(a.SandboxRoot)
	if err == nil {
		err = fence.NeedDir()
	}
	if err != nil {
		return nil, fence, err
	}
	narrow := whole.Narrow(fence)
	p, err := narrow.Resolve(a.Path)
	if err == nil && p.Info == nil {
		// Results name paths from the workspace, and callers hand those back.
		if q, err := whole.Resolve(a.Path); err == nil && q.Info != nil && q.Within(fence) {
			p = q
		}
	}
	return narrow, p, err
}

// maxBraces bounds the ways in which a glob can be read, which braces multiply.
const maxBraces = 1024

func (c *call) checkGlob(pattern string) error {
	if err := within("the pattern", len(pattern), c.Limits.PatternBytes); err != nil {
		return err.Hintf("use a shorter pattern")
	}
	if !doublestar.ValidatePattern(pattern) {
		return toolerr.Invalid.New("invalid pattern '%s': a bracket or brace is not closed", text.Clip(pattern, 200)).
			Hintf(`put a backslash before [ or { to match the character itself`)
	}
	ways := 1
	for _, group := range strings.Split(pattern, "{")[1:] {
		if ways *= strings.Count(group, ",") + 1; ways > maxBraces {
			return toolerr.TooLarge.New("the pattern '%s' has too many alternatives", text.Clip(pattern, 200)).Hintf("use fewer braces")
		}
	}
	return nil
}

// filter is a list of globs. One without a slash matches the base name at any
// depth, and one that ends in a slash matches folders only.
type filter []string

func (c *call) filter(patterns ...string) (filter, error) {
	var f filter
	for _, pattern := range patterns {
		if err := c.checkGlob(pattern); err != nil {
			return nil, err
		}
		if pattern != "" {
			f = append(f, pattern)
		}
	}
	if err := within("the list of patterns", len(strings.Join(f, "")), 8*c.Limits.PatternBytes); err != nil {
		return nil, err.Hintf("use fewer patterns")
	}
	return f, nil
}

func (f filter) matches(e fileview.Entry) bool {
	return slices.ContainsFunc(f, func(pattern string) bool {
		pattern, foldersOnly := strings.CutSuffix(pattern, "/")
		if foldersOnly && !e.Type.IsDir() {
			return false
		}
		if !strings.Contains(pattern, "/") {
			return doublestar.MatchUnvalidated(pattern, path.Base(e.Name))
		}
		pattern = strings.TrimPrefix(strings.TrimPrefix(pattern, "./"), "/")
		return doublestar.MatchUnvalidated(pattern, e.Relative) || e.Relative != e.Name && doublestar.MatchUnvalidated(pattern, e.Name)
	})
}

// admits is matches for a list that, when empty, admits everything.
func (f filter) admits(e fileview.Entry) bool { return len(f) == 0 || f.matches(e) }

// firsts keeps the items that come first by path, of any number that workers add in any order.
type firsts[T any] struct {
	limit int
	path  func(T) string

	mutex  sync.Mutex // guards the rest
	items  []T
	total  int
	cutoff string // if set, no later path can be among the first
}

func newFirsts[T any](limit int, path func(T) string) *firsts[T] {
	return &firsts[T]{limit: min(limit, maxResults), path: path, items: []T{}}
}

// wants reports whether an item with this path could still be kept.
func (f *firsts[T]) wants(path string) bool {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	return f.cutoff == "" || path < f.cutoff
}

// add counts n items, and keeps those given. Items of one path stay in order.
func (f *firsts[T]) add(n int, items ...T) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	f.total += n
	if f.items = append(f.items, items...); len(f.items) > f.limit+f.limit/2 {
		f.cutoff = f.path(f.sorted()[f.limit-1])
	}
}

// sorted returns the first items. The workers must have finished, or the mutex be held.
func (f *firsts[T]) sorted() []T {
	slices.SortStableFunc(f.items, func(a, b T) int { return strings.Compare(f.path(a), f.path(b)) })
	f.items = f.items[:min(len(f.items), f.limit)]
	return f.items
}

func typeName(mode fs.FileMode) string {
	switch {
	case mode.IsRegular():
		return "file"
	case mode.IsDir():
		return "dir"
	case mode&fs.ModeSymlink != 0:
		return "symlink"
	}
	return "other"
}
