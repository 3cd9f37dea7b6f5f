package main

import (
	"slices"

	"github.com/spf13/cobra"

	"github.com/agentfs-go/agentfs/ctl"
	"github.com/agentfs-go/agentfs/internal/display"
	"github.com/agentfs-go/agentfs/internal/sandbox"
	"github.com/agentfs-go/agentfs/internal/sandbox/jail"
)

// sandboxFlags adds the flags that every verb with a sandbox takes.
func (a *app) sandboxFlags(cmd *cobra.Command, options *sandbox.Options) {
	flags := cmd.Flags()
	flags.SetInterspersed(false)
	networkFlags(cmd, options)
	flags.StringArrayVar(&options.Env, "env", nil,
		"pass the variable `NAME` although it looks like a credential, or set NAME=value")
	flags.StringArrayVar(&options.EnvFiles, "env-file", nil, "set the variables in `FILE`, which is read on the host")
	flags.StringVar(&options.Profile, "profile", "", "the agent's profile `NAME`, or none (default: chosen from CMD)")
	flags.StringArrayVar(&options.AllowWrite, "allow-write", nil, "let writes in `DIR` go straight to the host")
	flags.StringArrayVar(&options.Native, "native", nil,
		"serve the build folder `DIR` from a private real directory: fast, and never reviewed or committed")
	flags.StringArrayVar(&options.AllowRead, "allow-read", nil, "show `PATH`, which is hidden or lies in the host's /tmp or /run")
	flags.StringArrayVar(&options.AllowSocket, "allow-socket", nil, "let the command connect to the host's Unix socket at `PATH`")
	flags.StringArrayVar(&options.Device, "device", nil, "give the command the device at `PATH`, such as /dev/kvm or /dev/dri")
	copyFlags(cmd, options)
	_ = cmd.RegisterFlagCompletionFunc("profile", a.completeProfiles)
	_ = cmd.MarkFlagDirname("allow-write")
	_ = cmd.MarkFlagDirname("native")
}

func needsCommand(cmd *cobra.Command, args []string) error {
	if len(args) == 0 {
		return usage(cmd.Name()+" needs a command", "for example: agentfs "+cmd.Name()+" -- bash")
	}
	return nil
}

// sandboxError gives whatever kept a command from running an exit status that commands do not use, unless it is
// wrong usage.
func sandboxError(err error) error {
	if slices.Contains([]string{ctl.CodeInvalid, ctl.CodePolicy}, display.AsError(err).Code) {
		return err
	}
	return exitError{jail.StatusNoJail, err}
}
