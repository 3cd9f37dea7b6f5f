package tools

import (
	"bytes"
	"context"
	"io"
	"slices"
	"strings"

	"github.com/agentfs-go/agentfs/tools/internal/fileview"
	"github.com/agentfs-go/agentfs/tools/internal/text"
	"github.com/agentfs-go/agentfs/tools/internal/toolerr"
)

func writeFileTool() declaration {
	return declare("write_file", "Write a file", destructive, writeFile,
		"Create a file, replace one whole, or append to one. Parent folders are made. "+
			"To change part of a file, use update_file or apply_patch.")
}

type writeArgs struct {
	Path       string `arg:"file_path,required" doc:"The file, relative to the workspace."`
	Content    string `arg:"content,required" doc:"The text to write. Appended text takes the file's encoding and line endings."`
	Overwrite  bool   `arg:"overwrite" default:"true" doc:"Whether a file that exists may be replaced."`
	Mode       string `arg:"mode" default:"overwrite" enum:"overwrite,append" doc:"Replace the content, or add to its end."`
	Executable bool   `arg:"executable" doc:"Make the file executable, as chmod +x does."`
	encodingArgs
	editArgs
}

type writeResult struct {
	Path    string `json:"path" doc:"The file that was written."`
	Written int    `json:"bytes_written" doc:"How many bytes were written."`
	Created bool   `json:"created" doc:"The file is new."`
	Note    string `json:"note,omitempty" doc:"Something to check, such as a change of encoding."`
	edited
}

func writeFile(ctx context.Context, c *call, a writeArgs) (*writeResult, error) {
	if err := within("content", len(a.Content), c.Limits.WriteBytes); err != nil {
		return nil, err.Hintf("nothing was written: write the first part, then add the others with mode=append")
	}
	if a.Mode == "append" && a.Expected == "" && !a.Executable {
		if p, err := destination(c.view, a.Path); err == nil && p.Info != nil {
			return appendTo(c, p, a)
		}
	}
	var r writeResult
	var before, after []byte
	known := true
	err := c.edit(ctx, a.DryRun, func(e *fileview.Edit) ([]string, error) {
		p, err := destination(e.View, a.Path)
		if err != nil {
			return nil, err
		}
		r.Path, r.Created = p.String(), p.Info == nil
		switch {
		case r.Created:
		case a.Mode == "overwrite" && !a.Overwrite:
			return nil, toolerr.Exists.New("%q exists", p).Hintf("set overwrite to replace it, or edit it with update_file")
		case a.Mode == "append" || a.Expected != "":
			if before, err = p.ReadFile(c.Limits.EditBytes); err != nil {
				return nil, err
			}
		default:
			before, known = glimpse(p, c.Limits.EditBytes)
		}
		if err := a.check(p, before); err != nil {
			return nil, err
		}
		if a.Mode == "append" {
			after, r.Note, err = a.continuation(p, before)
			r.Written, after = len(after), slices.Concat(before, after)
		} else {
			after, r.Note, err = a.replacement(p, before, a.Content)
			r.Written = len(after)
		}
		if err == nil {
			err = a.store(e, p, after)
		}
		if err == nil && a.Executable && !a.DryRun {
			err = setMode(e, p, executable)
		}
		return []string{r.Path}, err
	})
	if err != nil {
		return nil, err
	}
	if !known {
		before = after
	}
	r.edited = a.report(r.Path, a.stated, before, after)
	return &r, nil
}

// glimpse returns a file's content for the sake of a diff, if it may be read and is small enough.
func glimpse(p fileview.Place, limit int64) (content []byte, ok bool) {
	content, err := p.PeekFile(limit)
	return content, err == nil
}

// appendTo adds to a file of any size, which other writers may be adding to as well.
func appendTo(c *call, p fileview.Place, a writeArgs) (*writeResult, error) {
	before, whole := glimpse(p, c.Limits.WriteBytes)
	if !whole {
		if file, err := p.Peek(); err == nil {
			enough := int64(text.HeadSize)
			if text.Count([]byte(a.Content)) != (text.Census{}) {
				enough = c.Limits.EditBytes // any byte may show that the file is not UTF-8
			}
			before, _ = io.ReadAll(io.LimitReader(file, enough)) // without it, the text goes in as it is
			if !a.stated.Of(before).Converts() && bytes.IndexByte(before, '\n') >= 0 {
				before = text.WholeLines(before)
			}
			file.Close()
		}
	}
	added, note, err := a.continuation(p, before)
	if err != nil {
		return nil, err
	}
	r := &writeResult{Path: p.String(), Written: len(added), Note: note, edited: edited{DryRun: a.DryRun}}
	if whole {
		r.edited = a.report(r.Path, a.stated, before, slices.Concat(before, added))
	}
	if a.DryRun {
		return r, mayWrite(p)
	}
	if err := c.view.Append(p, bytes.NewReader(added)); err != nil {
		return nil, err
	}
	c.changed = append(c.changed, r.Path)
	return r, nil
}

// continuation returns the bytes that add the content to a file that starts with head, and a note if they do not fit it.
func (a writeArgs) continuation(p fileview.Place, head []byte) (added []byte, note string, err error) {
	charset, content := a.stated.Of(head), a.Content
	start := charset.Decode(head)
	if last := strings.LastIndexByte(start, '\n'); last > 0 && start[last-1] == '\r' && !charset.IsBinary(head) {
		content = strings.ReplaceAll(strings.ReplaceAll(content, "\r\n", "\n"), "\n", "\r\n")
	}
	if len(head) == 0 {
		added, err = charset.File(content)
		return added, "", err
	}
	if added, err = charset.Encode(content); err != nil {
		return nil, "", err
	}
	if charset.IsBinary(head) && a.Encoding == "" {
		return added, "the file is binary, or UTF-16 with no byte order mark, and the text was added as UTF-8", nil
	}
	note, err = a.mixing(p, head, slices.Concat(head, added), false)
	return added, note, err
}
