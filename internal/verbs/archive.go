package verbs

import (
	"archive/tar"
	"cmp"
	"compress/gzip"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/agentfs-go/agentfs/ctl"
	"github.com/agentfs-go/agentfs/internal/layout"
	"github.com/agentfs-go/agentfs/internal/problem"
	"github.com/agentfs-go/agentfs/internal/roots"
)

// Archive writes the workspace's root to a file, whole or not at all.
func Archive(c *Call, request ctl.ArchiveRequest) (*ctl.Result, error) {
	const fix = "name a file in a folder that you can write, outside any view"
	info, err := os.Lstat(request.File)
	special := err == nil && !info.Mode().IsRegular()
	inView := slices.ContainsFunc(layout.AllMounts(), func(dir string) bool { return layout.Holds(dir, request.File) })
	if !filepath.IsAbs(request.File) || special || inView {
		return nil, problem.Usage(fix, "an archive cannot be written to %s", request.File)
	}
	if err == nil && info.Size() > 0 && !isArchive(request.File) {
		return nil, problem.Usage("name another file, or remove that one", "%s exists, and is no archive of agentfs", request.File)
	}
	file, err := os.CreateTemp(filepath.Dir(request.File), ".agentfs-export-")
	if err != nil {
		return nil, problem.Usage(fix, "cannot write %s: %v", request.File, err)
	}
	defer func() { _ = os.Remove(file.Name()) }()
	review, err := c.Review.Export(c.Ctx)
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	result, err := c.Roots.Workspace().Overlay.ArchiveWith(c.Ctx, file, review)
	if err = cmp.Or(err, file.Sync(), file.Close()); err != nil {
		return nil, err
	}
	for _, r := range c.Roots.OfKind(roots.Extra, roots.Follower) {
		status, err := r.Status(c.Ctx, true)
		if err != nil || len(status.Changes)+len(status.Git) > 0 {
			result.Notes = append(result.Notes, fmt.Sprintf("the agent's work in %s is left out", r.Path))
		}
	}
	if err := os.Rename(file.Name(), request.File); err != nil {
		return nil, err
	}
	c.Record(ctl.Event{Kind: ctl.EventCommand, Op: "export", Detail: request.File})
	return wireResult(result), nil
}

// isArchive reports whether a file starts as docs/moving.md says.
func isArchive(path string) bool {
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	unzipped, err := gzip.NewReader(file)
	if err != nil {
		return false
	}
	first, err := tar.NewReader(unzipped).Next()
	return err == nil && first.Name == "agentfs.json"
}
