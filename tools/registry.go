package tools

import (
	"context"
	"reflect"

	"github.com/agentfs-go/agentfs/tools/internal/args"
)

// declarations is the one list of tools. The socket, the command line, MCP and
// the reference page all come from it.
func declarations() []declaration {
	return []declaration{
		readFileTool(), writeFileTool(), updateFileTool(), managePathTool(), fileInfoTool(),
		listDirTool(), globTool(), grepTool(), applyPatchTool(),
		readPDFTool(), observeImagesTool(), observePDFTool(), generateImageTool(),
		changesTool(), checkpointTool(), restoreTool(), feedbackTool(),
	}
}

type traits uint8

const (
	readOnly traits = 1 << iota
	destructive
	idempotent
	callsModel
	slow         // bounded by Limits.ObserveTimeout
	needsHistory // offered only over a versioned Fs
	needsReview  // offered only over a reviewed Fs
	needsPDF     // offered only if the PDF engine is linked
)

type declaration struct {
	name, title, description string
	traits                   traits
	arguments, result        reflect.Type
	run                      func(context.Context, *call, []byte) (any, error)
}

// declare makes a tool of a function. The tags of A give its schema; see package args.
func declare[A, R any](name, title string, t traits, run func(context.Context, *call, A) (*R, error), description string) declaration {
	return declaration{
		name: name, title: title, description: description, traits: t,
		arguments: reflect.TypeFor[A](), result: reflect.TypeFor[R](),
		run: func(ctx context.Context, c *call, raw []byte) (any, error) {
			var a A
			if err := args.Decode(raw, &a); err != nil {
				return nil, err
			}
			if some, ok := any(&a).(interface{ prepare() error }); ok {
				if err := some.prepare(); err != nil {
					return nil, err
				}
			}
			return run(ctx, c, a)
		},
	}
}

func (d declaration) describe() Tool {
	return Tool{
		Name: d.name, Description: d.description, InputSchema: args.Schema(d.arguments), ReadOnly: d.traits&readOnly != 0,
		Annotations: Annotations{
			Title: d.title, Destructive: d.traits&destructive != 0,
			Idempotent: d.traits&(idempotent|readOnly) != 0, OpenWorld: d.traits&callsModel != 0,
		},
	}
}
