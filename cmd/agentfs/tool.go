package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/agentfs-go/agentfs/internal/display"
	"github.com/agentfs-go/agentfs/internal/header"
	"github.com/agentfs-go/agentfs/internal/tooltext"
)

// maxInput bounds what is read from stdin or a patch file. The daemon's own limits are lower unless the owner raised them.
const maxInput = 256 << 20

func init() { register("tool", groupTools, toolCommand) }

func toolCommand(a *app) *cobra.Command {
	var list bool
	cmd := &cobra.Command{
		Use:   "tool NAME [JSON]",
		Short: "Call one of the agent's tools, and print its result as JSON",
		Long: `Call one of the agent's tools, and print its result as JSON. The arguments are a JSON
object, which is read from stdin if it is absent or "-". Paths in it start at the top
of the workspace. The exit status is 1 if the result's "success" is false.`,
		Example: `  agentfs tool --list
  agentfs tool read_file '{"file_path": "README.md", "limit": 20}'
  agentfs tool apply_patch < arguments.json`,
		Args: cobra.MaximumNArgs(2),
		RunE: func(cmd *cobra.Command, args []string) error {
			if list != (len(args) == 0) {
				return usage("name a tool, or give --list", "`agentfs tool --list` shows the tools, and with --json their arguments")
			}
			if list {
				return listTools(cmd, a)
			}
			arguments, err := toolArguments(args[1:])
			if err != nil {
				return err
			}
			a.json = true
			_, err = a.callRaw(cmd, args[0], arguments)
			return err
		},
	}
	cmd.Flags().BoolVar(&list, "list", false, "list the tools; with --json, their schemas too")
	a.jsonFlag(cmd)
	return cmd
}

func toolArguments(args []string) (arguments []byte, err error) {
	switch {
	case len(args) > 0 && args[0] != "-":
		arguments = []byte(args[0])
	case len(args) > 0 || !display.IsTerminal(os.Stdin):
		if arguments, err = readInput(os.Stdin); err != nil {
			return nil, err
		}
	}
	if arguments = bytes.TrimSpace(bytes.TrimPrefix(arguments, []byte("\ufeff"))); len(arguments) == 0 {
		return []byte("{}"), nil
	}
	if err := json.Unmarshal(arguments, new(json.RawMessage)); err != nil {
		return nil, usage("the arguments are not JSON: "+err.Error(), `give one object in single quotes, such as '{"file_path": "README.md"}'`)
	}
	return arguments, nil
}

func readInput(file *os.File) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(file, maxInput+1))
	if len(data) > maxInput {
		return nil, fmt.Errorf("%s holds more than %s", file.Name(), display.Bytes(maxInput))
	}
	return data, err
}

func listTools(cmd *cobra.Command, a *app) error {
	client, err := a.client()
	if err != nil {
		return err
	}
	list, err := client.Tools(cmd.Context())
	if err != nil {
		return err
	}
	if a.json {
		return printJSON(list)
	}
	for _, tool := range list.Tools {
		fmt.Printf("%-24s %s\n", tool.Name, tool.Annotations.Title)
	}
	return nil
}

// call runs a tool for a shell verb. A failure of the tool is an error. With --json it prints the result.
func (a *app) call(cmd *cobra.Command, tool string, arguments tooltext.Arguments) (*tooltext.Result, error) {
	encoded, err := arguments.JSON()
	if err != nil {
		return nil, usage(err.Error(), "")
	}
	return a.callRaw(cmd, tool, encoded)
}

func (a *app) callRaw(cmd *cobra.Command, tool string, arguments json.RawMessage) (*tooltext.Result, error) {
	client, err := a.client()
	if err != nil {
		return nil, err
	}
	if cmd.Name() == "patch" && client.Header != nil { // the agent socket's client has no headers
		client.Header.Set(header.OwnersPatch, "1")
	}
	r, err := tooltext.Parse(client.CallTool(cmd.Context(), tool, arguments))
	if err != nil {
		return nil, err
	}
	if a.json {
		if err = printText(string(r.JSON)); err == nil && !r.Success {
			err = exitError{status: exitFailed}
		}
		return r, err
	}
	if !r.Success {
		return r, exitError{exitFailed, r.Err()}
	}
	return r, nil
}

// printText writes text and a last newline. On a terminal it spells out control characters.
func printText(text string) error {
	if text == "" {
		return nil
	}
	if display.IsTerminal(os.Stdout) {
		text = display.EscapeText(strings.ReplaceAll(text, "\r\n", "\n"))
	}
	_, err := fmt.Println(strings.TrimSuffix(text, "\n"))
	return err
}

// encodingFlag adds the flag for the tools' argument of that name.
func encodingFlag(cmd *cobra.Command, encoding *string) {
	cmd.Flags().StringVar(encoding, "encoding", "", "the `NAME` of the files' encoding, such as windows-1252, if it is not UTF-8")
}

// callAndPrint runs a tool, and prints its result as text or as JSON.
func (a *app) callAndPrint(cmd *cobra.Command, tool string, arguments tooltext.Arguments) error {
	r, err := a.call(cmd, tool, arguments)
	if err != nil || a.json {
		return err
	}
	return printText(r.Text(tool))
}

// dashesMayBeText is the flag error of a verb whose arguments are free text.
func dashesMayBeText(cmd *cobra.Command, err error) error {
	return usage(err.Error(), fmt.Sprintf("usage: %s\nput -- before text that starts with a dash; see `%s --help`", cmd.UseLine(), cmd.CommandPath()))
}

// unlessZero returns nil, which a tool takes for an absent argument, in place of a zero value.
func unlessZero[T comparable](value T) any {
	var zero T
	if value == zero {
		return nil
	}
	return value
}
