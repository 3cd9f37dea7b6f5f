package main

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/agentfs-go/agentfs/ctl"
	"github.com/agentfs-go/agentfs/internal/display"
	"github.com/agentfs-go/agentfs/internal/layout"
	"github.com/agentfs-go/agentfs/internal/overlays"
	"github.com/agentfs-go/agentfs/internal/problem"
)

func init() { register("hook", groupPolicy, hookCommand) }

// hookInputMax is far more than Claude Code sends.
const hookInputMax = 1 << 20

// hookInput is what Claude Code gives its worktree hooks on stdin.
type hookInput struct {
	Cwd  string `json:"cwd"`
	Name string `json:"name"`
	Path string `json:"worktree_path"`
}

func hookCommand(a *app) *cobra.Command {
	hooks := map[string]func(context.Context, hookInput) error{
		"worktree-create": a.createWorktree, "worktree-remove": a.removeWorktree,
	}
	return &cobra.Command{
		Use:   "hook worktree-create|worktree-remove",
		Short: "Give Claude Code frozen overlays for its worktrees",
		Long: `Answer Claude Code's WorktreeCreate or WorktreeRemove hook, whose JSON is on stdin.

worktree-create mounts a frozen overlay with the worktree's name, and prints where.
worktree-remove unmounts it, and removes it unless it holds work for you to review.`,
		Example:   `  "WorktreeCreate": [{"hooks": [{"type": "command", "command": "agentfs hook worktree-create"}]}]`,
		Args:      cobra.MatchAll(cobra.ExactArgs(1), cobra.OnlyValidArgs),
		ValidArgs: []string{"worktree-create", "worktree-remove"},
		RunE: func(cmd *cobra.Command, args []string) error {
			var input hookInput
			if err := json.NewDecoder(io.LimitReader(os.Stdin, hookInputMax)).Decode(&input); err != nil {
				return usage("stdin is not a hook's JSON: "+err.Error(), "this is for Claude Code to run; by hand, use `agentfs --frozen mount`")
			}
			return hooks[args[0]](cmd.Context(), input)
		},
	}
}

func (a *app) createWorktree(ctx context.Context, input hookInput) error {
	if input.Name == "" || input.Cwd == "" {
		return usage(`the hook's JSON needs "name" and "cwd"`, "use this command for WorktreeCreate only")
	}
	if a.dir == "" {
		if err := os.Chdir(input.Cwd); err != nil {
			return usage(err.Error(), `"cwd" must be a folder of the workspace`)
		}
	}
	a.name, a.base.frozen = layout.NameFrom(input.Name), !a.base.live
	client, err := a.owner()
	if err != nil {
		return err
	}
	mounted, err := client.Mount(ctx, ctl.MountRequest{})
	if err != nil {
		return err
	}
	return a.announce(mounted, mounted.Mountpoint, mounted.Warnings)
}

func (a *app) removeWorktree(ctx context.Context, input hookInput) error {
	if input.Path == "" {
		return usage(`the hook's JSON needs "worktree_path"`, "use this command for WorktreeRemove only")
	}
	places, err := a.storedPlaces(true)
	for _, workspace := range places {
		names, _ := overlays.Names(workspace) // another workspace's fault is not this one's
		for _, name := range names {
			if place := workspace.Named(name); place.MountDir("") == filepath.Clean(input.Path) {
				return retire(ctx, place)
			}
		}
	}
	return cmp.Or(err, problem.NotFound.New("`agentfs list --all` lists the overlays", "no overlay is mounted at %.200q", input.Path))
}

func retire(ctx context.Context, place layout.Place) error {
	if err := overlays.Stop(ctx, place); err != nil {
		return err
	}
	err := overlays.Remove(ctx, place, []string{place.Name}, false)
	if problem.CodeOf(err) == problem.Busy {
		display.Warn(os.Stderr, fmt.Sprintf("%v, so it stays: see `agentfs -C %s -n %s review`", err, layout.Quote(place.Workspace), place.Name))
		return nil
	}
	return err
}
