package daemon

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"unicode/utf8"

	"github.com/agentfs-go/agentfs/ctl"
	"github.com/agentfs-go/agentfs/internal/layout"
	"github.com/agentfs-go/agentfs/overlay"
)

// maxInlinePatch bounds a patch that is sent inside a JSON object.
const maxInlinePatch = 64 << 20

func init() {
	route(forOwner, "GET /v1/info", func(d *Daemon, c *call) (any, error) { return d.info(c.owner), nil })
	route(forBoth, "GET /v1/status", (*Daemon).status)
	route(forBoth, "GET /v1/diff", (*Daemon).diff)
	route(forOwner, "POST /v1/export", takes((*Daemon).export))
}

// status returns a root's changes. An agent is not told of those whose names are now hidden.
func (r *root) status(ctx context.Context, owner bool) (*overlay.Status, error) {
	status, err := r.overlay.Status(ctx)
	if rules := r.policy.Load(); err == nil && !owner && rules.HasBlacklist() {
		status.Changes = slices.DeleteFunc(slices.Clone(status.Changes), func(c overlay.Change) bool {
			dir := c.Type == "dir"
			return rules.Hidden(c.Path, dir) || c.From != "" && rules.Hidden(c.From, dir)
		})
	}
	return status, err
}

func (d *Daemon) status(c *call) (any, error) {
	chosen, err := d.rootFor(c, c.query().Get("root"))
	if err != nil {
		return nil, err
	}
	status, err := d.describe(c.ctx, chosen, c.owner)
	if err == nil && c.owner {
		d.addDenials(status, c.flag("seen"))
	}
	return status, err
}

// describe returns the status of a root, and with the workspace's, that of the other roots that can land.
func (d *Daemon) describe(ctx context.Context, chosen *root, owner bool) (*ctl.Status, error) {
	found, err := chosen.status(ctx, owner)
	if err != nil {
		return nil, err
	}
	status := &ctl.Status{
		Info: d.info(owner), Revision: found.Revision, Changes: wireChanges(found.Changes),
		Git: wireRepositories(found.Git), Roots: []ctl.Root{}, Waiting: len(d.settings.get().Waiting),
	}
	if chosen != d.workspace {
		status.Root = chosen.Path
		return status, nil
	}
	for _, r := range d.allRoots() {
		if r.Kind != rootExtra && r.Kind != rootFollower {
			continue
		}
		if found, err = r.status(ctx, owner); err != nil {
			return nil, fmt.Errorf("in %s: %w", r.Path, err)
		}
		git := wireRepositories(found.Git)
		status.Roots = append(status.Roots, ctl.Root{Slug: r.Slug, Path: r.Path, Revision: found.Revision, Changes: wireChanges(found.Changes), Git: git})
		if r.Kind == rootFollower {
			status.Git, status.Revision = append(status.Git, git...), joinRevisions(status.Revision, found.Revision)
		}
	}
	return status, nil
}

func (d *Daemon) diffOptions(c *call, request ctl.DiffRequest) (*root, overlay.DiffOptions, error) {
	r, paths, err := d.resolve(c, request.Selection)
	options := overlay.DiffOptions{Paths: paths, Ignored: request.Ignored, Binary: request.Binary, Agent: !c.owner, Against: request.Against}
	switch {
	case err != nil:
	case request.Against != "" && !c.owner:
		err = errOwnerOnly("a diff against another overlay")
	case request.Against != "":
		err = mustExist(d.place.Named(request.Against))
	case request.Since != "":
		options.Since, err = d.checkpointIn(r, request.Since)
	}
	return r, options, err
}

func mustExist(place layout.Place) error {
	if err := layout.CheckName(place.Name); err != nil || place.Exists() {
		return err
	}
	return &ctl.Error{Code: ctl.CodeNotFound, Message: fmt.Sprintf("%s has no overlay %s", place.Workspace, place.Name), Hint: "`agentfs list` names its overlays"}
}

// diff answers with one object, or with ?stream, that object on a line and then the raw patch.
func (d *Daemon) diff(c *call) (any, error) {
	query := c.query()
	r, options, err := d.diffOptions(c, ctl.DiffRequest{
		Selection: ctl.Select(query.Get("root"), query["path"]...), Ignored: c.flag("ignored"), Binary: c.flag("binary"),
		Since: query.Get("since"), Against: query.Get("against"),
	})
	if err != nil {
		return nil, err
	}
	patch := spool{dir: d.place.RunDir()}
	defer patch.close()
	result, err := r.overlay.Diff(c.ctx, &patch, options)
	if err != nil {
		return nil, err
	}
	diff := wireDiff(result)
	if follower := d.followerOf(r); follower != nil {
		found, err := follower.overlay.Status(c.ctx)
		if err != nil {
			return nil, err
		}
		diff.Revision = joinRevisions(diff.Revision, found.Revision)
	}
	if c.flag("stream") {
		if c.send(diff) == nil {
			if _, err := io.Copy(c, patch.reader()); err != nil {
				c.conn.Close() // a cut patch must not pass for a whole one
			}
		}
		return nil, nil
	}
	if patch.size > maxInlinePatch {
		return nil, &ctl.Error{Code: ctl.CodeTooLarge, Message: "the patch is too large for JSON", Hint: "choose some paths, or ask for it as plain text"}
	}
	text, err := io.ReadAll(patch.reader())
	if diff.Patch = string(text); !utf8.Valid(text) {
		diff.PatchBase64 = text
	}
	return diff, err
}

func (d *Daemon) export(c *call, request ctl.ExportRequest) (any, error) {
	r, options, err := d.diffOptions(c, request.DiffRequest)
	if err != nil {
		return nil, err
	}
	if err := d.checkOutside("the folder", request.Dir); err != nil {
		return nil, err
	}
	if entries, err := os.ReadDir(request.Dir); err != nil || len(entries) > 0 || !filepath.IsAbs(request.Dir) {
		return nil, invalid(request.Dir+" is not the absolute path of an empty folder", "")
	}
	return nil, r.overlay.Export(c.ctx, request.Dir, options)
}
