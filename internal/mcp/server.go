// Package mcp offers a daemon's tools over the Model Context Protocol.
package mcp

import (
	"context"
	"encoding/json"
	"io"
	"slices"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/agentfs-go/agentfs/ctl"
	"github.com/agentfs-go/agentfs/internal/display"
	"github.com/agentfs-go/agentfs/internal/tooltext"
)

const (
	pathsNote    = "These tools read, search and edit the files of one workspace. Paths are relative to it. "
	overlayNote  = "Edits go to an overlay: the real folder, and programs that read it, see them once its owner has committed them."
	landingNote  = "Each edit is committed to the real folder at once."
	feedbackNote = " The owner reviews your changes, and may comment on them or reject hunks. Call the feedback tool when you " +
		"start, when you are told of a review, and before you finish. Act on each comment, then reply to it with that tool."
)

// maxResultChars is the most that a tool may ask Claude Code to pass on whole. Unasked, it shows 2 KB of any result of
// over 50,000 characters. The tools cap their own results, and say how to get the rest.
const maxResultChars = 500_000

// Serve answers one client, which writes to in and reads from out, until in or ctx ends.
func Serve(ctx context.Context, daemon *ctl.Client, version string, in io.Reader, out io.Writer) error {
	list, err := daemon.Tools(ctx)
	if err != nil {
		return err
	}
	options := &sdk.ServerOptions{
		Instructions: pathsNote + overlayNote,
		Capabilities: &sdk.ServerCapabilities{Tools: &sdk.ToolCapabilities{}},
	}
	if daemon.Header.Get(ctl.HeaderAutoCommit) != "" {
		options.Instructions = pathsNote + landingNote
	}
	if slices.ContainsFunc(list.Tools, func(tool ctl.Tool) bool { return tool.Name == "feedback" }) {
		options.Instructions += feedbackNote
	}
	server := sdk.NewServer(&sdk.Implementation{Name: "agentfs", Version: version}, options)
	edits := map[string]bool{}
	for _, tool := range list.Tools {
		hints := tool.Annotations
		if !hints.OpenWorld || tool.Name == tooltext.RunCommand { // nothing waits for a model
			edits[tool.Name] = !tool.ReadOnly
		}
		server.AddTool(&sdk.Tool{
			Meta: sdk.Meta{"anthropic/maxResultSizeChars": maxResultChars},
			Name: tool.Name, Title: hints.Title, Description: tool.Description, InputSchema: tool.InputSchema,
			Annotations: &sdk.ToolAnnotations{
				Title: hints.Title, ReadOnlyHint: tool.ReadOnly, IdempotentHint: hints.Idempotent,
				DestructiveHint: &hints.Destructive, OpenWorldHint: &hints.OpenWorld,
			},
		}, func(ctx context.Context, request *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
			return call(ctx, daemon, tool.Name, request.Params.Arguments), nil
		})
	}
	if err := server.Run(ctx, newPipe(in, out, edits)); ctx.Err() == nil {
		return err
	}
	return nil
}

// call reports every failure inside the result, where the model sees it. There
// is no structured content: some clients drop the text and images when there is.
func call(ctx context.Context, daemon *ctl.Client, name string, arguments json.RawMessage) *sdk.CallToolResult {
	if len(arguments) == 0 {
		arguments = json.RawMessage("{}")
	}
	r, err := tooltext.Parse(daemon.CallTool(ctx, name, arguments))
	if err != nil {
		failure := display.AsError(err)
		r = &tooltext.Result{Code: failure.Code, Error: failure.Message, Hint: failure.Hint}
	}
	result := &sdk.CallToolResult{IsError: !r.Success, Content: []sdk.Content{&sdk.TextContent{Text: r.Text(name)}}}
	for _, image := range r.Images {
		result.Content = append(result.Content, &sdk.ImageContent{Data: image.Data, MIMEType: image.MIMEType})
	}
	return result
}
