package main

import (
	"testing"

	"github.com/agentfs-go/agentfs/internal/apirecord"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

func TestCommandsAndFlagsAreAsRecorded(t *testing.T) {
	var lines []string
	var describe func(*cobra.Command)
	describe = func(cmd *cobra.Command) {
		lines = append(lines, cmd.CommandPath())
		cmd.LocalFlags().VisitAll(func(flag *pflag.Flag) {
			if lines = append(lines, cmd.CommandPath()+" --"+flag.Name+" "+flag.Value.Type()); flag.Shorthand != "" {
				lines = append(lines, cmd.CommandPath()+" -"+flag.Shorthand+" is --"+flag.Name)
			}
		})
		for _, sub := range cmd.Commands() {
			if !sub.Hidden {
				describe(sub)
			}
		}
	}
	describe(rootCommand(new(app), ""))
	apirecord.Check(t, "testdata/commands.txt", lines)
}
