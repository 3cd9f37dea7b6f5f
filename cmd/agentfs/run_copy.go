package main

import (
	"strconv"

	"github.com/spf13/cobra"

	"github.com/agentfs-go/agentfs/internal/sandbox"
)

// copyFlags adds the flags of a sandbox that needs no FUSE. They stay with an overlay, so =false differs from neither.
func copyFlags(cmd *cobra.Command, options *sandbox.Options) {
	setter := func(option *string) func(string) error {
		return func(text string) error {
			value, err := strconv.ParseBool(text)
			*option = strconv.FormatBool(value)
			return err
		}
	}
	cmd.Flags().BoolFunc("copy", "work in a real folder and take the changes back in, which needs no FUSE", setter(&options.Copy))
	cmd.Flags().BoolFunc("unconfined", "with --copy: run even where neither user namespaces nor Landlock can confine the command",
		setter(&options.Unconfined))
}
