package main

import (
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/agentfs-go/agentfs/ctl"
	"github.com/agentfs-go/agentfs/internal/config"
	"github.com/agentfs-go/agentfs/internal/display"
	"github.com/agentfs-go/agentfs/internal/overlays"
	"github.com/agentfs-go/agentfs/internal/rules"
)

// offer completes from the words that fit, leaving out any that a shell would misread.
func offer(words []string, typed string) ([]string, cobra.ShellCompDirective) {
	var fitting []string
	for _, word := range words {
		if strings.HasPrefix(word, typed) && display.Escape(word) == word {
			fitting = append(fitting, word)
		}
	}
	return fitting, cobra.ShellCompDirectiveNoFileComp
}

// existing returns a client, or nil where asking would make an overlay.
func (a *app) existing() *ctl.Client {
	if at, err := a.position(); err != nil || !at.Exists() && agentSocket() == "" {
		return nil
	}
	// What is on the line so far must not take effect.
	a.flags, a.base = rules.Flags{}, baseFlags{}
	client, _ := a.client()
	return client
}

func (a *app) statusToComplete(cmd *cobra.Command) *ctl.Status {
	if client := a.existing(); client != nil {
		if status, err := client.Status(cmd.Context(), ctl.StatusRequest{Root: a.root}); err == nil {
			return status
		}
	}
	return new(ctl.Status)
}

func (a *app) completeOverlays(_ *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
	var names []string
	if place, err := a.ownerPlace(); err == nil {
		names, _ = overlays.Names(place)
	}
	return offer(names, typed)
}

func (a *app) completeCheckpoints(cmd *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
	var words []string
	if client := a.existing(); client != nil {
		if list, err := client.Checkpoints(cmd.Context()); err == nil {
			for _, checkpoint := range list.Checkpoints {
				if checkpoint.Automatic || checkpoint.Label == "" {
					words = append(words, strconv.Itoa(checkpoint.ID))
				} else {
					words = append(words, checkpoint.Label)
				}
			}
		}
	}
	return offer(words, typed)
}

func (a *app) completeChanges(cmd *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
	var paths []string
	here := a.page().Here
	for _, change := range a.statusToComplete(cmd).Changes {
		path := change.Raw()
		if change.IgnoredUnder != "" {
			path = change.IgnoredUnder
		}
		if path, err := filepath.Rel(here, path); err == nil && (paths == nil || paths[len(paths)-1] != path) {
			paths = append(paths, path)
		}
	}
	return offer(paths, typed)
}

func (a *app) completeRoots(cmd *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
	var slugs []string
	for _, root := range a.statusToComplete(cmd).Roots {
		slugs = append(slugs, root.Slug)
	}
	return offer(slugs, typed)
}

func (a *app) completeProfiles(_ *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
	var profiles map[string]config.Profile
	if place, err := a.ownerPlace(); err == nil {
		if cfg, err := rules.Config(place, a.flags); err == nil {
			profiles, _ = cfg.AllProfiles()
		}
	}
	return offer(append(slices.Sorted(maps.Keys(profiles)), "none"), typed)
}

// completeFlag offers the few values that a flag can have.
func completeFlag(cmd *cobra.Command, name string, values ...string) {
	_ = cmd.RegisterFlagCompletionFunc(name, cobra.FixedCompletions(values, cobra.ShellCompDirectiveNoFileComp))
}

// preferFlag gives a verb --prefer.
func preferFlag(cmd *cobra.Command, into *string) {
	cmd.Flags().StringVar(into, "prefer", "", "settle conflicts for this `SIDE`: overlay or workspace")
	completeFlag(cmd, "prefer", "overlay", "workspace")
}
