// Package toolcall runs the agent's tools on an open overlay, under the owner's config, and lands
// their edits where that is asked for.
package toolcall

import (
	"bytes"
	"cmp"
	"encoding/json"
	"math"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/agentfs-go/agentfs/internal/config"
	"github.com/agentfs-go/agentfs/internal/problem"
	"github.com/agentfs-go/agentfs/internal/roots"
	"github.com/agentfs-go/agentfs/internal/verbs"
	"github.com/agentfs-go/agentfs/tools"
)

// maxToolBytes bounds a tool call's body, unless the owner sets another limit.
const maxToolBytes = 16 << 20

// maxOwnersPatch is as much as `agentfs patch` reads.
const maxOwnersPatch = 256 << 20

// Tools is what the tool calls of one overlay share. The zero value is ready, and safe for concurrent use.
type Tools struct {
	modelKey atomic.Pointer[modelKey]
	index    tools.Index
	landing  sync.Mutex // held from an edit to its automatic commit; taken before any lock of the roots
}

// Options say what one caller's tools may do.
type Options struct {
	NoModel    bool // tools that would call a model are unavailable
	AutoCommit bool // each tool's edits land at once
	// OwnersPatch raises the default limits, which are made for a model, to fit whatever `agentfs diff` prints.
	OwnersPatch bool
	Narrow      *Narrow
}

// modelKey is the model's key as an owner's command last had it. It is for the model that the
// config then named, so it lapses if api_key_env comes to name another variable.
type modelKey struct{ variable, value string }

// SetModelKey keeps, in memory only, the value of the variable that api_key_env names.
func (t *Tools) SetModelKey(variable, value string) { t.modelKey.Store(&modelKey{variable, value}) }

// Limits returns the tools' limits under the owner's config.
func (o Options) Limits(limits config.Limits) tools.Limits {
	if o.OwnersPatch {
		limits.PatchSize = cmp.Or(limits.PatchSize, maxOwnersPatch)
		limits.EditSize = cmp.Or(limits.EditSize, maxOwnersPatch)
	}
	seconds := func(n int) time.Duration { return time.Duration(min(n, math.MaxInt32)) * time.Second }
	// A raised write_size or patch_size would be of no use if the request could not carry it.
	request := cmp.Or(limits.RequestSize, max(maxToolBytes, 2*limits.WriteSize, 2*limits.PatchSize))
	return tools.Limits{
		RequestBytes:   int64(request),
		WriteBytes:     int64(limits.WriteSize),
		EditBytes:      int64(limits.EditSize),
		PatchBytes:     int64(limits.PatchSize),
		PatternBytes:   int64(limits.PatternSize),
		SearchBytes:    int64(limits.SearchSize),
		DocumentBytes:  int64(limits.DocumentSize),
		Timeout:        seconds(limits.CallSeconds),
		ObserveTimeout: seconds(limits.ObserveSeconds),
	}
}

func (t *Tools) set(c *verbs.Call, allowed Options) *tools.Set {
	cfg, workspace := c.Rules.Now().Config, c.Roots.Workspace()
	options := tools.Options{
		Paths: workspace.Paths(), Limits: allowed.Limits(cfg.Limits),
		Disable: cfg.Tools.Disable, StrictPaths: cfg.Tools.StrictPaths,
		NoNetwork: allowed.NoModel, CacheDir: filepath.Join(c.Place.State, "cache", "pdf"), Index: &t.index,
		Model: tools.Model{
			Provider: cfg.Model.Provider, BaseURL: cfg.Model.BaseURL,
			VisionModel: cfg.Model.VisionModel, ImageModel: cfg.Model.ImageModel,
		},
	}
	if key := t.modelKey.Load(); key != nil && key.variable == cfg.Model.APIKeyEnv {
		options.Model.APIKey = key.value
	}
	for _, r := range c.Roots.OfKind(roots.Extra) {
		options.Roots = append(options.Roots, tools.Root{Slug: r.Slug, Paths: r.Paths(), Fs: filesOf(c, r)})
	}
	// The owner's MCP server speaks for an agent too.
	asAgent := *c
	asAgent.Owner = false
	return tools.New(agentView{filesOf(c, workspace), &asAgent}, options)
}

// List describes the tools that are not disabled. It is never nil.
func (t *Tools) List(c *verbs.Call, allowed Options) []tools.Tool {
	return slices.DeleteFunc(t.set(c, allowed).List(), allowed.Narrow.withholds)
}

// Call runs a tool and returns its result. A tool that ran is no error, whatever its "success".
func (t *Tools) Call(c *verbs.Call, allowed Options, name string, arguments []byte) (json.RawMessage, error) {
	if !slices.Contains(tools.Names(), name) {
		fix := "the tools are " + strings.Join(tools.Names(), ", ")
		return nil, problem.NotFound.New(fix, "there is no tool %.100q", name)
	}
	if len(bytes.TrimSpace(arguments)) == 0 {
		arguments = []byte("{}")
	}
	if !json.Valid(arguments) {
		const fix = `send one object, such as {"file_path": "README.md"}`
		return nil, problem.Usage(fix, "the arguments are not JSON: %v", json.Unmarshal(arguments, new(struct{})))
	}
	set, lands := t.set(c, allowed), allowed.AutoCommit && name != "restore"
	if allowed.Narrow != nil {
		list := set.List()
		at := slices.IndexFunc(list, func(tool tools.Tool) bool { return tool.Name == name })
		if at >= 0 && allowed.Narrow.withholds(list[at]) {
			result := denial("a client with --read-only or --policy has no " + name)
			if allowed.Narrow.ReadOnly {
				result = readOnlyResult("use " + name)
			}
			c.Record(toolEvent(name, arguments, result))
			return result.JSON, nil
		}
		defer allowed.Narrow.takeTurn(at >= 0 && !list[at].ReadOnly)()
	}
	// An edit that slipped in before the last one had landed would make that commit stale.
	// A tool that waits for a model takes its turn only afterwards.
	inTurn := lands && slices.ContainsFunc(set.List(), func(tool tools.Tool) bool {
		return tool.Name == name && !tool.ReadOnly && !tool.Annotations.OpenWorld
	})
	if inTurn {
		t.landing.Lock()
		defer t.landing.Unlock()
	}
	result := set.Call(c.Ctx, name, arguments)
	c.Record(toolEvent(name, arguments, result))
	if len(result.Changed) == 0 || !lands {
		return result.JSON, nil
	}
	if !inTurn {
		t.landing.Lock()
		defer t.landing.Unlock()
	}
	return autoCommit(c, result)
}
