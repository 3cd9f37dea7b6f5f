package main

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"runtime/debug"
	"slices"
	"strconv"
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
	groupFirst   = "What most people need:"
	groupWork    = "Give an agent the overlay, and watch it:"
	groupReview  = "More for review:"
	groupHistory = "Checkpoints and overlays:"
	groupTools   = "Tools:"
	groupPolicy  = "Policy and upkeep:"
)

// firstVerbs are listed under groupFirst in place of their own group, in the order of a day's work.
var firstVerbs = []string{"run", "start", "list", "status", "diff", "ui", "commit", "discard", "undo"}

type verb struct {
	group string // empty for a hidden verb
	build func(*app) *cobra.Command
}

var verbs = map[string]verb{}

func init() { cobra.EnableCommandSorting = false }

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
	for _, group := range []string{groupFirst, groupWork, groupReview, groupHistory, groupTools, groupPolicy} {
		root.AddGroup(&cobra.Group{ID: group, Title: group})
	}
	addVerbs(root, a)
	root.InitDefaultCompletionCmd()
	if completion, _, err := root.Find([]string{"completion"}); err == nil {
		completion.Example = "  source <(agentfs completion bash)"
	}
	return root
}

// addVerbs adds every verb, in the order in which the help lists them.
func addVerbs(root *cobra.Command, a *app) {
	for _, name := range firstVerbs {
		cmd := verbs[name].build(a)
		cmd.GroupID = groupFirst
		root.AddCommand(cmd)
	}
	for _, name := range slices.Sorted(maps.Keys(verbs)) {
		if v := verbs[name]; !slices.Contains(firstVerbs, name) {
			cmd := v.build(a)
			cmd.GroupID, cmd.Hidden = v.group, v.group == ""
			root.AddCommand(cmd)
		}
	}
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
		empty := refuseEmpty(cmd, "from", "onto", "workspace", "name", "root", "expect", "branch", "since", "against",
			"tool", "socket", "net", "profile")
		err := cmp.Or(cmd.ValidateFlagGroups(), a.base.check(cmd), empty)
		begun = err == nil
		if begun {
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
		return a.wrongUsage(cmd, err)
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

// wrongUsage gives a hint to one of cobra's complaints about the command line.
func (a *app) wrongUsage(cmd *cobra.Command, complaint error) error {
	message, guesses, _ := strings.Cut(complaint.Error(), "\n\nDid you mean this?")
	if guesses != "" {
		return usage(message, "did you mean "+strings.Join(strings.Fields(guesses), " or ")+"?")
	}
	if notNumber, ok := errors.AsType[*strconv.NumError](complaint); ok && notNumber.Func != "ParseBool" {
		message = strings.Replace(message, notNumber.Error(), "it takes a number", 1)
	}
	hint := fmt.Sprintf("see `%s --help`", cmd.CommandPath())
	if !cmd.HasParent() {
		return usage(message, hint)
	}
	hint = "usage: " + cmd.UseLine() + "\n" + hint
	if !cmd.HasSubCommands() && strings.HasPrefix(message, "unknown command") {
		word := cmd.Flags().Arg(0)
		message = fmt.Sprintf("%s takes no argument, and was given %q", cmd.Name(), word)
		if a.isOverlay(word) && display.TakesName(cmd.Name()) {
			hint = fmt.Sprintf("-n chooses an overlay: `agentfs -n %s %s`", word, cmd.Name())
		}
	}
	return usage(message, hint)
}
