package main

import (
	"github.com/spf13/cobra"

	"github.com/agentfs-go/agentfs/internal/tooltext"
)

func init() { register("edit", groupTools, editCommand) }

func editCommand(a *app) *cobra.Command {
	var all, unique, dryRun bool
	var encoding string
	var first, last int
	cmd := &cobra.Command{
		Use:   "edit PATH OLD NEW",
		Short: "Replace text in a file of the overlay",
		Long: `Replace the first occurrence of the text OLD with NEW, in a file of the overlay.
OLD is plain text, and may span lines. This is the update_file tool.`,
		Example: `  agentfs edit config.py 'DEBUG = True' 'DEBUG = False'
  agentfs edit --all Makefile -- -O2 -O3`,
		Args: cobra.ExactArgs(3),
		RunE: func(cmd *cobra.Command, args []string) error {
			at, err := a.position()
			if err != nil {
				return err
			}
			return a.callAndPrint(cmd, "update_file", tooltext.Arguments{
				"file_path": at.Path(args[0]), "old_string": args[1], "new_string": args[2], "replace_all": all,
				"unique": unique, "dry_run": dryRun, "start_line": unlessZero(first), "end_line": unlessZero(last),
				"encoding": unlessZero(encoding),
			})
		},
	}
	cmd.SetFlagErrorFunc(dashesMayBeText)
	flags := cmd.Flags()
	flags.BoolVarP(&all, "all", "a", false, "replace every occurrence")
	flags.BoolVar(&unique, "unique", false, "fail if OLD occurs more than once")
	flags.IntVar(&first, "start-line", 0, "look from line `N` on")
	flags.IntVar(&last, "end-line", 0, "look up to line `N`")
	flags.BoolVar(&dryRun, "dry-run", false, "show the edit, and change nothing")
	encodingFlag(cmd, &encoding)
	a.jsonFlag(cmd)
	return cmd
}
