package daemon

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/agentfs-go/agentfs/ctl"
	"github.com/agentfs-go/agentfs/tools"
)

func init() {
	route(forBoth, "GET /v1/tools", func(d *Daemon, c *call) (any, error) {
		return map[string][]tools.Tool{"tools": list(d.toolset(c).List())}, nil
	})
	route(forBoth, "POST /v1/tools/", (*Daemon).callTool)
}

// maxToolBytes bounds a tool call's body, unless the owner sets another limit.
const maxToolBytes = 16 << 20

func (d *Daemon) toolLimits() tools.Limits {
	limits := d.config().Limits
	seconds := func(n int) time.Duration { return time.Duration(min(n, math.MaxInt32)) * time.Second }
	// A raised write_size or patch_size would be of no use if the request could not carry it.
	request := cmp.Or(limits.RequestSize, max(maxToolBytes, 2*limits.WriteSize, 2*limits.PatchSize))
	return tools.Limits{
		RequestBytes: int64(request), WriteBytes: int64(limits.WriteSize), EditBytes: int64(limits.EditSize),
		PatchBytes: int64(limits.PatchSize), PatternBytes: int64(limits.PatternSize), SearchBytes: int64(limits.SearchSize),
		DocumentBytes: int64(limits.DocumentSize), Timeout: seconds(limits.CallSeconds), ObserveTimeout: seconds(limits.ObserveSeconds),
	}
}

func (d *Daemon) toolset(c *call) *tools.Set {
	cfg := d.config()
	options := tools.Options{
		Paths: d.workspace.places(), Limits: d.toolLimits(), Disable: cfg.Tools.Disable, StrictPaths: cfg.Tools.StrictPaths,
		Model:     tools.Model{Provider: cfg.Model.Provider, BaseURL: cfg.Model.BaseURL, VisionModel: cfg.Model.VisionModel, ImageModel: cfg.Model.ImageModel},
		NoNetwork: c.NoModel, CacheDir: filepath.Join(d.place.State, "cache", "pdf"),
	}
	if key := d.modelKey.Load(); key != nil && key.variable == cfg.Model.APIKeyEnv {
		options.Model.APIKey = key.value
	}
	for _, r := range d.allRoots() {
		if r.Kind == rootExtra {
			options.Roots = append(options.Roots, tools.Root{Slug: r.Slug, Paths: r.places(), Fs: r.files(c.pid)})
		}
	}
	return tools.New(agentView{d.workspace.files(c.pid), d, c}, options)
}

// modelKey is the model's key as an owner's command last had it. It is for the model that the
// config then named, so it lapses if api_key_env comes to name another variable.
type modelKey struct{ variable, value string }

func (d *Daemon) setModelKey(value string) {
	if value != "" {
		d.modelKey.Store(&modelKey{d.config().Model.APIKeyEnv, value})
	}
}

func (d *Daemon) callTool(c *call) (any, error) {
	if !slices.Contains(tools.Names(), c.name) {
		return nil, &ctl.Error{Code: ctl.CodeNotFound, Message: fmt.Sprintf("there is no tool %.100q", c.name), Hint: "the tools are " + strings.Join(tools.Names(), ", ")}
	}
	if len(bytes.TrimSpace(c.body)) == 0 {
		c.body = []byte("{}")
	}
	if !json.Valid(c.body) {
		return nil, invalid("the arguments are not JSON: "+json.Unmarshal(c.body, new(struct{})).Error(), `send one object, such as {"file_path": "README.md"}`)
	}
	set, lands := d.toolset(c), c.name != "restore" && d.autoCommitting(c)
	// An edit that slipped in before the last one had landed would make that commit stale.
	// A tool that waits for a model takes its turn only afterwards.
	inTurn := lands && slices.ContainsFunc(set.List(), func(t tools.Tool) bool {
		return t.Name == c.name && !t.ReadOnly && !t.Annotations.OpenWorld
	})
	if inTurn {
		d.landing.Lock()
		defer d.landing.Unlock()
	}
	result := set.Call(c.ctx, c.name, c.body)
	d.record(c, toolEvent(c.name, c.body, result))
	if len(result.Changed) == 0 || !lands {
		return result.JSON, nil
	}
	if !inTurn {
		d.landing.Lock()
		defer d.landing.Unlock()
	}
	return d.autoCommit(c, result)
}

// toolEvent describes a call by the first path that it was about, and its outcome. No other
// argument is fit for the log: they hold contents and passwords.
func toolEvent(tool string, arguments []byte, result tools.Result) ctl.Event {
	const maxPath = 4096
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
	event := ctl.Event{Kind: ctl.EventTool, Op: tool, Path: path[:min(len(path), maxPath)], Detail: result.Code}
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
