package main

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

func eachCommand(cmd *cobra.Command, visit func(*cobra.Command)) {
	visit(cmd)
	for _, sub := range cmd.Commands() {
		if sub.IsAvailableCommand() && cmd.Name() != "completion" {
			eachCommand(sub, visit)
		}
	}
}

func TestEveryCommandHasAnExample(t *testing.T) {
	eachCommand(rootCommand(new(app), ""), func(cmd *cobra.Command) {
		if !strings.Contains(cmd.Example, " "+cmd.Name()) || cmd.Short == "" {
			t.Errorf("%s lacks a summary, or an example of itself", cmd.CommandPath())
		}
	})
}

func TestTheManualNamesEveryCommandAndFlag(t *testing.T) {
	manual, err := os.ReadFile("../../docs/commands.md")
	if err != nil {
		t.Fatal(err)
	}
	eachCommand(rootCommand(new(app), ""), func(cmd *cobra.Command) {
		if !strings.Contains(string(manual), "`"+strings.TrimPrefix(cmd.CommandPath(), "agentfs ")) {
			t.Errorf("docs/commands.md does not name %s", cmd.CommandPath())
		}
		// The tools' verbs and the sandbox's have pages of their own.
		if cmd.GroupID == groupTools || slices.Contains([]string{"mcp", "run", "start", "exec", "try", "doctor"}, cmd.Name()) {
			return
		}
		cmd.LocalFlags().VisitAll(func(flag *pflag.Flag) {
			if !strings.Contains(string(manual), "--"+flag.Name) {
				t.Errorf("docs/commands.md does not name %s --%s", cmd.CommandPath(), flag.Name)
			}
		})
	})
}
