package tools

import (
	"context"
	"fmt"
	"path"
	"strings"

	"github.com/agentfs-go/agentfs/tools/internal/fileview"
)

func listDirTool() declaration {
	return declare("list_dir", "List a folder", readOnly, listDir,
		"List what a folder holds, sorted by path, with types and sizes. It shows ignored files too, and never enters .git or a link.")
}

type listArgs struct {
	scopeArgs
	Pattern   string   `arg:"pattern" doc:"List only what matches this glob. One with a slash implies recursive."`
	Ignore    []string `arg:"ignore_patterns" doc:"Globs of files and folders to leave out."`
	Type      string   `arg:"type_filter" default:"all" enum:"files,directories,all" doc:"Which kind of entry to list."`
	Recursive bool     `arg:"recursive" doc:"List the folders below too."`
	MaxDepth  int      `arg:"max_depth" min:"1" doc:"How many levels to list; 1 is the folder's own entries. Implies recursive."`
	Limit     int      `arg:"limit" default:"500" min:"1" doc:"The most entries to return."`
}

type listResult struct {
	Entries []listEntry `json:"entries" doc:"Each has name, path, type (file, dir, symlink or other) and size."`
	Total   int         `json:"total" doc:"Entries before the limit."`
	cut
}

type listEntry struct {
	Name string `json:"name"`
	Path string `json:"path"`
	Type string `json:"type"`
	Size int64  `json:"size"`
}

func listDir(ctx context.Context, c *call, a listArgs) (*listResult, error) {
	wanted, err := c.filter(a.Pattern)
	if err != nil {
		return nil, err
	}
	unwanted, err := c.filter(a.Ignore...)
	if err != nil {
		return nil, err
	}
	_, top, err := a.resolve(c.view)
	if err == nil {
		err = top.NeedDir()
	}
	if err != nil {
		return nil, err
	}
	if a.MaxDepth == 0 && !a.Recursive && !strings.Contains(strings.TrimSuffix(a.Pattern, "/"), "/") {
		a.MaxDepth = 1
	}
	found := newFirsts(a.Limit, func(e fileview.Entry) string { return e.Name })
	visit := func(e fileview.Entry) bool {
		if e.Err != nil || unwanted.matches(e) {
			return false
		}
		if (a.Type == "all" || e.Type.IsDir() == (a.Type == "directories")) && wanted.admits(e) {
			found.add(1, e)
		}
		return a.MaxDepth == 0 || strings.Count(e.Relative, "/")+1 < a.MaxDepth
	}
	walk := fileview.Walk{Visitor: func() func(fileview.Entry) bool { return visit }}
	if _, err := walk.Run(ctx, top); err != nil {
		return nil, err
	}
	r := &listResult{Entries: []listEntry{}, Total: found.total}
	for _, e := range found.sorted() {
		entry := listEntry{Name: path.Base(e.Name), Path: e.String(), Type: typeName(e.Type)}
		if !e.Type.IsDir() && e.Refresh() == nil && e.Info != nil {
			entry.Size = e.Info.Size()
		}
		r.Entries = append(r.Entries, entry)
	}
	r.cut = limited(len(r.Entries), r.Total)
	return r, nil
}

func limited(shown, total int) cut {
	if shown == total {
		return cut{}
	}
	return cut{true, fmt.Sprintf("these are the first %d of %d: for the rest, raise limit, or narrow path or pattern", shown, total)}
}
