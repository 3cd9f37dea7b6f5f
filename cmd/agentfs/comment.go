package main

import (
	"errors"
	"os"
	"regexp"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/agentfs-go/agentfs/ctl"
	"github.com/agentfs-go/agentfs/internal/display"
)

func init() { register("comment", groupReview, commentCommand) }

func commentCommand(a *app) *cobra.Command {
	var request ctl.CommentRequest
	cmd := &cobra.Command{
		Use:   "comment PATH[:LINE[-LINE]] TEXT",
		Short: "Tell the agent what to change",
		Long: `Comment on a file of the overlay, or on some of its lines. The comment follows them as the
file changes. The agent gets it from the tool feedback, or from agentfs feedback.
A TEXT of - is read from stdin.`,
		Example: `  agentfs comment cart/total.go:7 "Round to cents here"
  agentfs comment cart/total.go:4-9 "Split this up"
  agentfs comment . "Add a test"
  agentfs comment --reply 3 "Yes, that one too"`,
		Args:              cobra.RangeArgs(1, 2),
		ValidArgsFunction: a.completeChanges,
		RunE: a.withOwner(func(cmd *cobra.Command, client *ctl.Client, args []string) (err error) {
			if (request.ReplyTo != 0) != (len(args) == 1) {
				return usage("give a place and a text, or --reply ID and a text", "usage: "+cmd.UseLine())
			}
			if request.Text, err = textArgument(args[len(args)-1]); err != nil {
				return err
			}
			var made *ctl.Comment
			if request.ReplyTo != 0 {
				made, err = client.Comment(cmd.Context(), request)
			} else {
				made, err = a.commentOn(cmd, client, request, args[0])
			}
			if err != nil {
				return err
			}
			return a.show(made, func(page *display.Page) { page.Comments([]ctl.Comment{*made}) })
		}),
	}
	cmd.SetFlagErrorFunc(dashesMayBeText)
	cmd.Flags().IntVar(&request.ReplyTo, "reply", 0, "add to the comment with this `ID`")
	cmd.Flags().BoolVar(&request.Old, "old", false, "count the lines in the version before the agent's change")
	a.jsonFlag(cmd)
	a.rootFlag(cmd)
	return cmd
}

func textArgument(text string) (string, error) {
	if text != "-" {
		return text, nil
	}
	data, err := readInput(os.Stdin)
	return string(data), err
}

// commentOn takes a place as a path and lines. If there is no such path, the colon may be part of a name.
func (a *app) commentOn(cmd *cobra.Command, client *ctl.Client, request ctl.CommentRequest, place string) (*ctl.Comment, error) {
	send := func(request ctl.CommentRequest, path string) (*ctl.Comment, error) {
		chosen, err := a.selection([]string{path})
		if err != nil {
			return nil, err
		}
		request.Root, request.Name = chosen.Root, ctl.NameOf(chosen.RawPaths()[0])
		return client.Comment(cmd.Context(), request)
	}
	parts := regexp.MustCompile(`(?s)^(.+):(\d{1,9})(?:-(\d{1,9}))?$`).FindStringSubmatch(place)
	if parts == nil {
		return send(request, place)
	}
	onLines := request
	onLines.Line, _ = strconv.Atoi(parts[2])
	onLines.EndLine, _ = strconv.Atoi(parts[3]) // it may be absent
	if onLines.Line == 0 || onLines.EndLine == 0 && parts[3] != "" {
		return nil, usage("there is no line 0", "lines count from 1")
	}
	made, err := send(onLines, parts[1])
	if refusal, ok := errors.AsType[*ctl.Error](err); ok && refusal.Code == ctl.CodeNotFound {
		if made, whole := send(request, place); whole == nil {
			return made, nil
		}
	}
	return made, err
}
