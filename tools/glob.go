package tools

import (
	"context"
	"io/fs"
	"path"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/agentfs-go/agentfs/tools/internal/fileview"
	"github.com/agentfs-go/agentfs/tools/internal/toolerr"
)

func globTool() declaration {
	return declare("glob", "Find files by name", readOnly, glob,
		"Find files whose path matches a pattern, sorted by path. *.py is this folder only, **/*.py is every folder, and *.{js,ts} is either.")
}

type globArgs struct {
	Pattern string `arg:"pattern,required" doc:"A glob, relative to path."`
	scopeArgs
	Include   []string `arg:"include_patterns" doc:"Keep only files that also match one of these globs."`
	Exclude   []string `arg:"exclude_patterns" doc:"Globs of files and folders to leave out."`
	GitIgnore bool     `arg:"respect_git_ignore" default:"true" doc:"Leave out what git would ignore."`
	Limit     int      `arg:"limit" default:"500" min:"1" doc:"The most files to return."`
}

type globResult struct {
	Files []string `json:"files" doc:"Paths from the workspace."`
	Total int      `json:"total" doc:"Files before the limit."`
	cut
}

const ignoredHint = "files that git ignores were left out: set respect_git_ignore to false to include them"

func glob(ctx context.Context, c *call, a globArgs) (*globResult, error) {
	wanted, err := c.filter(a.Include...)
	if err != nil {
		return nil, err
	}
	unwanted, err := c.filter(a.Exclude...)
	if err != nil {
		return nil, err
	}
	v, top, pattern, err := a.start(c)
	if err != nil {
		return nil, err
	}
	found := newFirsts(a.Limit, func(name string) string { return name })
	mayHold := foldersOf(pattern)
	visit := func(e fileview.Entry) bool {
		if e.Err != nil || path.Base(e.Name) == ".git" || unwanted.matches(e) {
			return false
		}
		if e.Type.IsDir() {
			return mayHold(e.Relative)
		}
		if doublestar.MatchUnvalidated(pattern, e.Relative) && wanted.admits(e) && isFile(v, e) {
			found.add(1, e.String())
		}
		return false
	}
	walk := fileview.Walk{GitIgnore: a.GitIgnore, Visitor: func() func(fileview.Entry) bool { return visit }}
	ignored, err := walk.Run(ctx, top)
	if err != nil {
		return nil, err
	}
	r := &globResult{Files: found.sorted(), Total: found.total}
	if r.cut = limited(len(r.Files), r.Total); r.Total == 0 {
		r.Rest = whyNone(pattern, ignored)
	}
	return r, nil
}

// whyNone names what may have kept a pattern from matching.
func whyNone(pattern string, ignored bool) string {
	var reasons []string
	if !strings.Contains(pattern, "/") && pattern != "**" {
		reasons = append(reasons, "this looks in one folder only: start with **/ to look in all")
	}
	if strings.Count(pattern, "[") > strings.Count(pattern, `\[`) {
		reasons = append(reasons, `[...] is a set of characters: write \[ for a bracket in a name`)
	}
	if strings.Contains(pattern, `\`) {
		reasons = append(reasons, "a backslash makes the next character literal: separate folders with /")
	}
	if ignored {
		reasons = append(reasons, ignoredHint)
	}
	return strings.Join(reasons, "; ")
}

// start returns the folder to walk, and the pattern from there.
func (a globArgs) start(c *call) (v *fileview.View, top fileview.Place, pattern string, err error) {
	if err = c.checkGlob(a.Pattern); err != nil {
		return nil, top, "", err
	}
	if a.Pattern == "" {
		return nil, top, "", toolerr.Invalid.New("pattern is empty").Hintf("** matches every file")
	}
	if strings.Contains("/"+a.Pattern+"/", "/../") {
		return nil, top, "", toolerr.Invalid.New("the pattern '%s' holds \"..\"", a.Pattern).Hintf("give the folder to start from as path")
	}
	if v, top, err = a.resolve(c.view); err == nil {
		err = top.NeedDir()
	}
	if err != nil {
		return nil, top, "", err
	}
	pattern = path.Clean(a.Pattern)
	base, rest := doublestar.SplitPattern(pattern)
	if path.IsAbs(base) {
		if top, err = v.Resolve(base); err == nil {
			err = top.NeedDir()
		}
		return v, top, rest, err
	}
	// A walk follows no link, but a folder that the pattern spells out may be one.
	spelled := top.Child(base)
	target, err := v.Reach(top, base)
	if err == nil && target.IsDir() && base != "." && (target.Root != spelled.Root || target.Name != spelled.Name) {
		return v, target, rest, nil
	}
	return v, top, pattern, err
}

// foldersOf returns a test of whether a folder can hold a match of pattern.
func foldersOf(pattern string) func(folder string) bool {
	parts := strings.Split(pattern, "/")
	return func(folder string) bool {
		i := 0
		for name := range strings.SplitSeq(folder, "/") {
			// A part that is no pattern by itself was cut inside braces.
			if strings.Contains(parts[i], "**") || !doublestar.ValidatePattern(parts[i]) {
				return true
			}
			if i == len(parts)-1 || !doublestar.MatchUnvalidated(parts[i], name) {
				return false
			}
			i++
		}
		return true
	}
}

// isFile reports whether e is a regular file, or a link to one that the view reaches.
func isFile(v *fileview.View, e fileview.Entry) bool {
	if e.Type&fs.ModeSymlink == 0 {
		return e.Type.IsRegular()
	}
	target, err := v.Follow(e.Place)
	return err == nil && target.Info != nil && target.Info.Mode().IsRegular()
}
