package toolcall

import (
	"cmp"
	"encoding/json"
	"strings"

	"github.com/agentfs-go/agentfs/ctl"
	"github.com/agentfs-go/agentfs/tools"
)

const maxLoggedPath = 4096

// toolEvent describes a call by the first path that it was about, and its outcome. No other
// argument is fit for the log: they hold contents and passwords.
func toolEvent(tool string, arguments []byte, result tools.Result) ctl.Event {
	var named struct {
		File   firstPath `json:"file_path"`
		PDF    firstPath `json:"pdf_path"`
		Images firstPath `json:"image_paths"`
		Output firstPath `json:"output_path"`
		Path   firstPath `json:"path"`
		DryRun bool      `json:"dry_run"`
	}
	_ = json.Unmarshal(arguments, &named) // a field of another type stays empty
	path := string(cmp.Or(named.File, named.PDF, named.Images, named.Output, named.Path))
	event := ctl.Event{Kind: ctl.EventTool, Op: tool, Path: path[:min(len(path), maxLoggedPath)], Detail: result.Code}
	if len(result.Changed) > 0 {
		event.Path = result.Changed[0]
	}
	switch {
	case named.DryRun:
		event.Detail = strings.TrimSuffix("dry run, "+result.Code, ", ")
	case len(result.Changed) > 0 && !result.Success:
		event.Detail += " in another file"
	}
	return event
}

// firstPath is a path, or the first of a list.
type firstPath string

func (p *firstPath) UnmarshalJSON(data []byte) error {
	var paths []string
	if json.Unmarshal(data, (*string)(p)) != nil && json.Unmarshal(data, &paths) == nil && len(paths) > 0 {
		*p = firstPath(paths[0])
	}
	return nil
}
