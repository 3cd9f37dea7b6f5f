package main

import (
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/agentfs-go/agentfs/ctl"
)

// rootFlag gives a verb --root.
func (a *app) rootFlag(cmd *cobra.Command) {
	cmd.Flags().StringVar(&a.root, "root", "", "work on the root with this `SLUG`, not on the workspace")
	_ = cmd.RegisterFlagCompletionFunc("root", a.completeRoots)
}

// selection returns the root and the paths that the user chose. Paths are relative to the current
// folder if that is in the workspace, and with --root to the top of that root, unless they start with ../ .
func (a *app) selection(typed []string) (ctl.Selection, error) {
	at, err := a.position()
	if err != nil {
		return ctl.Selection{}, err
	}
	paths := make([]string, len(typed))
	for i, path := range typed {
		switch {
		case path == "":
			// Most likely an unset shell variable, which must not come to mean everything.
			return ctl.Selection{}, usage("an empty string is not a path", "use . for the current folder")
		case a.root != "" && strings.HasPrefix(path, "../"):
			paths[i] = filepath.Join(at.Workspace, at.Here, path)
		case a.root != "":
			paths[i] = filepath.Clean(path)
		default:
			paths[i] = at.Path(path)
		}
	}
	return ctl.Select(a.root, paths...), nil
}

// refuseEmpty fails if one of these flags was given an empty value, which would silently turn it off.
func refuseEmpty(cmd *cobra.Command, names ...string) error {
	for _, name := range names {
		if flag := cmd.Flags().Lookup(name); flag != nil && flag.Changed && flag.Value.String() == "" {
			return usage("--"+name+" was given an empty value", "is a shell variable unset?")
		}
	}
	return nil
}
