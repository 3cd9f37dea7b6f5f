package verbs

import (
	"io"
	"os"
	"path/filepath"
	"unicode/utf8"

	"github.com/agentfs-go/agentfs/ctl"
	"github.com/agentfs-go/agentfs/internal/problem"
	"github.com/agentfs-go/agentfs/internal/roots"
	"github.com/agentfs-go/agentfs/overlay"
)

// maxInlinePatch bounds a patch that is sent inside a JSON object.
const maxInlinePatch = 64 << 20

// Diff answers with one ctl.Diff, or with ?stream, that object on a line and then the raw patch.
func Diff(c *Call) (any, error) {
	if err := c.Rules.Now().Refusal(); err != nil && !c.Owner {
		return nil, err
	}
	r, options, err := c.diffOptions(ctl.DiffRequest{
		Selection: ctl.Select(c.Query.Get("root"), c.Query["path"]...),
		Ignored:   c.Flag("ignored"), Binary: c.Flag("binary"), Commits: c.Flag("commits"),
		Since: c.Query.Get("since"), Against: c.Query.Get("against"),
	})
	if err != nil {
		return nil, err
	}
	patch := spool{dir: c.Place.RunDir()}
	defer patch.close()
	result, err := r.Overlay.Diff(c.Ctx, &patch, options)
	if err != nil {
		return nil, err
	}
	diff := wireDiff(result)
	if follower := c.Roots.FollowerOf(r); follower != nil {
		if err := c.addFollower(diff, &patch, follower, options); err != nil {
			return nil, err
		}
	}
	if !c.Flag("stream") {
		return diff, inline(diff, &patch)
	}
	if c.Stream.Send(diff) == nil {
		if _, err := io.Copy(c.Stream, patch.reader()); err != nil {
			c.Stream.Abort()
		}
	}
	return nil, nil
}

// addFollower completes the diff of a linked worktree, whose history lies in another root.
func (c *Call) addFollower(diff *ctl.Diff, patch io.Writer, follower *roots.Root, options overlay.DiffOptions) error {
	if !options.Commits {
		// Only the revision is wanted.
		patch, options = io.Discard, overlay.DiffOptions{}
	}
	found, err := follower.Overlay.Diff(c.Ctx, patch, options)
	if err != nil {
		return err
	}
	diff.Revision = roots.JoinRevisions(diff.Revision, found.Revision)
	if options.Commits {
		diff.Files = append(diff.Files, wireDiff(found).Files...)
	}
	return nil
}

func inline(diff *ctl.Diff, patch *spool) error {
	if patch.size > maxInlinePatch {
		return problem.TooLarge.New("choose some paths, or ask for it as plain text", "the patch is too large for JSON")
	}
	text, err := io.ReadAll(patch.reader())
	diff.Patch = string(text)
	if !utf8.Valid(text) {
		diff.PatchBase64 = text
	}
	return err
}

// Export writes both sides of the changed files to a folder.
func Export(c *Call, request ctl.ExportRequest) (any, error) {
	r, options, err := c.diffOptions(request.DiffRequest)
	if err != nil {
		return nil, err
	}
	if err := c.Roots.CheckOutside("the folder", request.Dir); err != nil {
		return nil, err
	}
	if entries, err := os.ReadDir(request.Dir); err != nil || len(entries) > 0 || !filepath.IsAbs(request.Dir) {
		return nil, problem.Usage("", "%s is not the absolute path of an empty folder", request.Dir)
	}
	return nil, r.Overlay.Export(c.Ctx, request.Dir, options)
}

func (c *Call) diffOptions(request ctl.DiffRequest) (*roots.Root, overlay.DiffOptions, error) {
	r, paths, err := c.Roots.Resolve(request.Selection, c.Owner)
	options := overlay.DiffOptions{
		Paths: paths, Ignored: request.Ignored, Binary: request.Binary, Agent: !c.Owner, Against: request.Against,
		Commits: request.Commits, Narrow: c.Narrow,
	}
	switch {
	case err != nil:
	case request.Commits && !c.Owner:
		err = OwnerOnly("a diff of the commits")
	case request.Against != "" && !c.Owner:
		err = OwnerOnly("a diff against another overlay")
	case request.Against != "":
		err = c.Place.Named(request.Against).MustExist()
	case request.Since != "":
		options.Since, err = c.History.NameIn(r, request.Since, c.Owner)
	}
	return r, options, err
}

func wireDiff(d *overlay.DiffResult) *ctl.Diff {
	files := convert(d.Files, func(f overlay.DiffFile) ctl.DiffFile {
		return ctl.DiffFile{
			Name: ctl.NameOf(f.Path), From: f.From, Stamp: f.Stamp,
			Added: f.Added, Removed: f.Removed, Binary: f.Binary,
		}
	})
	return &ctl.Diff{Revision: d.Revision, Omitted: wireNotes(d.Omitted), Files: files}
}
