package main

import (
	"os"

	"github.com/spf13/cobra"

	"github.com/agentfs-go/agentfs/internal/tooltext"
)

func init() { register("patch", groupTools, patchCommand) }

func patchCommand(a *app) *cobra.Command {
	var target, encoding string
	var threshold float64
	var dryRun bool
	cmd := &cobra.Command{
		Use:   "patch [FILE]",
		Short: "Apply a patch to the overlay, all or nothing",
		Long: `Apply a unified, git or V4A patch from FILE or stdin to the overlay, all or nothing.
Its paths start at the top of the workspace. This is the apply_patch tool.`,
		Example: `  git diff main topic | agentfs patch
  agentfs patch --fuzzy-threshold 0.8 fix.patch`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			at, err := a.position()
			if err != nil {
				return err
			}
			input := os.Stdin
			if len(args) > 0 && args[0] != "-" {
				if input, err = os.Open(args[0]); err != nil {
					return err
				}
				defer input.Close()
			}
			patch, err := readInput(input)
			if err != nil {
				return err
			}
			arguments := tooltext.Arguments{"patch": string(patch), "fuzzy_threshold": threshold, "dry_run": dryRun}
			arguments["encoding"] = unlessZero(encoding)
			if target != "" {
				arguments["file_path"] = at.Path(target)
			}
			return a.callAndPrint(cmd, "apply_patch", arguments)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&target, "file", "", "the `PATH` to change, for a diff without headers")
	flags.Float64Var(&threshold, "fuzzy-threshold", 0.5, "0 is exact; above 0, white space may differ; from 0.8, outer context too")
	flags.BoolVar(&dryRun, "dry-run", false, "show the result, and change nothing")
	encodingFlag(cmd, &encoding)
	a.jsonFlag(cmd)
	return cmd
}
