package overlay

import (
	"context"
	"io"

	"github.com/agentfs-go/agentfs/internal/problem"
)

// Diff serves the tool changes. After the patch, it names the files in it and the changes left out of it.
func (f files) Diff(
	ctx context.Context, w io.Writer, paths []string, since string, shown, omitted func(path, kindOrWhy string),
) (err error) {
	if since != "" {
		if since, err = f.checkpointID(since); err != nil {
			return err
		}
	}
	result, err := f.overlay.Diff(ctx, w, DiffOptions{Paths: paths, Since: since, Agent: true})
	if err != nil {
		return problem.ForTools(err)
	}
	for _, file := range result.Files {
		shown(file.Path, file.Kind)
	}
	for _, left := range result.Omitted {
		omitted(left.Path, left.Why)
	}
	return nil
}
