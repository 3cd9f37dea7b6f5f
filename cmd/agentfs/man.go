package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

func init() { register("man", "", manCommand) }

// manCommand writes roff itself: cobra's own generator would add a Markdown parser to every start.
func manCommand(*app) *cobra.Command {
	return &cobra.Command{
		Use:     "man DIR",
		Short:   "Write the manual pages into a folder",
		Example: "  agentfs man ~/.local/share/man/man1",
		Args:    cobra.ExactArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			if err := os.MkdirAll(args[0], 0o777); err != nil {
				return err
			}
			return writeManual(args[0], rootCommand(new(app), ""))
		},
	}
}

func pageName(cmd *cobra.Command) string { return strings.ReplaceAll(cmd.CommandPath(), " ", "-") }

func writeManual(dir string, cmd *cobra.Command) error {
	var page strings.Builder
	fmt.Fprintf(&page, ".TH %s 1 \"\" \"agentfs %s\"\n.ad l\n.nh\n", strings.ToUpper(pageName(cmd)), describeVersion())
	fmt.Fprintf(&page, ".SH NAME\n%s \\- %s\n.SH SYNOPSIS\n%s\n", pageName(cmd), roff(cmd.Short), roff(cmd.UseLine()))
	if cmd.Long != "" {
		fmt.Fprintf(&page, ".SH DESCRIPTION\n%s\n", strings.ReplaceAll(roff(strings.TrimSpace(cmd.Long)), "\n\n", "\n.PP\n"))
	}
	if cmd.HasAvailableSubCommands() {
		page.WriteString(".SH COMMANDS\n")
	}
	for _, sub := range cmd.Commands() {
		if sub.IsAvailableCommand() {
			fmt.Fprintf(&page, ".TP\n.BR %s (1)\n%s\n", pageName(sub), roff(sub.Short))
			if err := writeManual(dir, sub); err != nil {
				return err
			}
		}
	}
	page.WriteString(".SH OPTIONS\n")
	for _, flags := range []*pflag.FlagSet{cmd.LocalFlags(), cmd.InheritedFlags()} {
		flags.VisitAll(func(flag *pflag.Flag) {
			value, text := pflag.UnquoteUsage(flag)
			name := strings.TrimSpace("--" + flag.Name + " " + value)
			if flag.Shorthand != "" {
				name = "-" + flag.Shorthand + ", " + name
			}
			if !flag.Hidden {
				fmt.Fprintf(&page, ".TP\n.B %s\n%s\n", roff(name), roff(text))
			}
		})
	}
	if cmd.Example != "" {
		fmt.Fprintf(&page, ".SH EXAMPLES\n.nf\n%s\n.fi\n", roff(cmd.Example))
	}
	if cmd.HasParent() {
		fmt.Fprintf(&page, ".SH SEE ALSO\n.BR %s (1)\n", pageName(cmd.Parent()))
	}
	return os.WriteFile(filepath.Join(dir, pageName(cmd)+".1"), []byte(page.String()), 0o666)
}

// roff keeps text from being read as requests, and its ASCII from being typeset as something else.
func roff(text string) string {
	return strings.NewReplacer(`\`, `\e`, "-", `\-`, "'", `\(aq`, "`", `\(ga`, "~", `\(ti`, "\n.", "\n\\&.").Replace("\n" + text)[1:]
}
