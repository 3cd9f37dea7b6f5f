package main

import (
	"cmp"
	"errors"
	"fmt"
	"runtime/debug"
	"strings"

	"github.com/spf13/cobra"

	"github.com/agentfs-go/agentfs/ctl"
	"github.com/agentfs-go/agentfs/internal/display"
	"github.com/agentfs-go/agentfs/internal/problem"
	"github.com/agentfs-go/agentfs/internal/sandbox"
)

// version is set by the linker in a release.
var version string

// The headings under which the help lists the verbs.
const (
	groupWork    = "Give an agent the overlay:"
	groupReview  = "Review and land its changes:"
	groupHistory = "Checkpoints and overlays:"
	groupTools   = "Tools:"
	groupPolicy  = "Policy and upkeep:"
)

type verb struct {
	group string // empty for a hidden verb
	build func(*app) *cobra.Command
}

var verbs = map[string]verb{}

// register adds a verb. Each verb's file calls it from init. The command is built only when it
// is needed, so that a verb costs the others no time.
func register(name, group string, build func(*app) *cobra.Command) { verbs[name] = verb{group, build} }

// rootCommand returns the command tree: with that one verb if only names one, else whole.
func rootCommand(a *app, only string) *cobra.Command {
	root := &cobra.Command{
		Use:   "agentfs",
		Short: "Let an agent work on a copy-on-write overlay of your files",
		Long: `agentfs lets an agent work on a copy-on-write overlay of a workspace. Your files stay
as they are until you have reviewed its changes and committed them.

Exit status: 0 done, 1 failed, 2 wrong usage or policy file, 3 conflict.`,
		Example: `  agentfs run -- claude    # the agent works on the overlay
  agentfs diff             # see what it did
  agentfs commit           # land it; or: agentfs discard`,
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	flags := root.PersistentFlags()
	flags.StringVarP(&a.dir, "workspace", "C", "", "the workspace `DIR` (default: the nearest folder upward with an overlay, .agentfs.toml or .git)")
	flags.StringVarP(&a.name, "name", "n", "", "the overlay's `NAME` (default: $AGENTFS_NAME, else \"default\")")
	flags.StringArrayVar(&a.flags.Blacklist, "blacklist", nil, "hide what matches `PATTERN`; stays with the overlay ('' clears)")
	flags.StringArrayVar(&a.flags.Reveal, "reveal", nil, "show the secrets that match `PATTERN`; stays with the overlay ('' clears)")
	flags.Var(optionalText{&a.flags.Config}, "config", "read the owner's config from `FILE`; stays with the overlay ('' clears)")
	a.base.add(flags)
	if v, ok := verbs[only]; ok {
		root.AddCommand(v.build(a))
		return root
	}

	root.Version = describeVersion()
	root.SetVersionTemplate("agentfs {{.Version}}\n")
	_ = root.RegisterFlagCompletionFunc("name", a.completeOverlays)
	_ = root.MarkPersistentFlagDirname("workspace")
	for _, group := range []string{groupWork, groupReview, groupHistory, groupTools, groupPolicy} {
		root.AddGroup(&cobra.Group{ID: group, Title: group})
	}
	for _, v := range verbs {
		cmd := v.build(a)
		cmd.GroupID, cmd.Hidden = v.group, v.group == ""
		root.AddCommand(cmd)
	}
	root.InitDefaultCompletionCmd()
	if completion, _, err := root.Find([]string{"completion"}); err == nil {
		completion.Example = "  source <(agentfs completion bash)"
	}
	return root
}

// optionalText is the value of a flag for which an empty text is not the same as none.
type optionalText struct{ text **string }

func (o optionalText) Type() string { return "string" }

func (o optionalText) Set(text string) error {
	*o.text = &text
	return nil
}

func (o optionalText) String() string {
	if *o.text == nil {
		return ""
	}
	return **o.text
}

func describeVersion() string {
	if info, ok := debug.ReadBuildInfo(); ok && version == "" {
		return info.Main.Version
	}
	return version
}

// namedVerb returns the first word after any -C and -n.
func namedVerb(args []string) string {
	for len(args) > 2 && (args[0] == "-C" || args[0] == "-n") {
		args = args[2:]
	}
	if len(args) == 0 {
		return ""
	}
	return args[0]
}

func execute(args []string) error {
	a := new(app)
	root := rootCommand(a, namedVerb(args))
	root.SetArgs(args)
	// Whatever fails before a verb has begun is cobra's complaint about the command line.
	begun, cleanUp := false, func() {}
	root.PersistentPreRunE = func(cmd *cobra.Command, _ []string) error {
		err := cmp.Or(cmd.ValidateFlagGroups(), a.base.check(cmd), refuseEmpty(cmd, "from", "onto", "workspace", "name", "root", "expect", "branch", "since", "against", "tool", "socket", "net", "profile"))
		if begun = err == nil; begun {
			sandbox.RecoverVariables(cmd.Context())
			cleanUp = a.noticeMissing(cmd)
		}
		return err
	}
	cmd, err := root.ExecuteC()
	cleanUp()
	if a.found != nil {
		err = display.OnFullDisk(err, a.found.Place)
	}
	ours, _ := errors.AsType[*problem.Error](err)
	if err != nil && !begun && ours == nil {
		message, guesses, _ := strings.Cut(err.Error(), "\n\nDid you mean this?")
		hint := fmt.Sprintf("see `%s --help`", cmd.CommandPath())
		if guesses != "" {
			hint = "did you mean " + strings.Join(strings.Fields(guesses), " or ") + "?"
		} else if cmd.HasParent() {
			hint = "usage: " + cmd.UseLine() + "\n" + hint
		}
		return usage(message, hint)
	}
	if daemons, ok := errors.AsType[*ctl.Error](err); ok && a.found != nil {
		daemons.Hint = display.ForOverlay(daemons.Hint, a.nameFlag())
	} else if ours != nil && a.found != nil {
		ours.Fix = display.ForOverlay(ours.Fix, a.nameFlag())
	}
	if err != nil && a.json && err.Error() != "" {
		_ = printJSON(display.AsError(err))
	}
	return err
}
