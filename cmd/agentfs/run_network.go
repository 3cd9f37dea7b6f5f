package main

import (
	"github.com/spf13/cobra"

	"github.com/agentfs-go/agentfs/internal/config"
	"github.com/agentfs-go/agentfs/internal/sandbox"
)

// networkFlags adds the flags that choose a sandbox's network.
func networkFlags(cmd *cobra.Command, options *sandbox.Options) {
	flags := cmd.Flags()
	flags.StringVar(&options.Net, "net", "", "the `NETWORK`: host, private (the outside, but not this machine) or none")
	flags.StringArrayVar(&options.AllowHost, "allow-host", nil,
		"no network but this `HOST`: a name, *.name, address or range, with :PORT if you like, or @PROFILE")
	flags.StringArrayVar(&options.HostPort, "host-port", nil, "open this `PORT` of the host's loopback, at the same number inside")
	flags.StringArrayVar(&options.Publish, "publish", nil, "publish a port at a fixed number of the host's loopback, as `HOST:INSIDE`")
	flags.StringArrayVar(&options.Secret, "secret", nil,
		"with `NAME@HOST[,HOST]`, let the command send the variable NAME to those hosts, and never see it; none leaves out the config's")
	completeFlag(cmd, "net", config.Networks...)
}
