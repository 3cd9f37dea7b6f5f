package copies

import (
	"bytes"
	"context"
	"errors"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/agentfs-go/agentfs/ctl"
	"github.com/agentfs-go/agentfs/internal/problem"
)

// Merge settles a conflict with a merge tool. As under git mergetool, the command finds four files in $LOCAL (the
// owner's), $BASE, $REMOTE (the agent's) and $MERGED. One that does not mention $MERGED gets them as arguments.
func (s Source) Merge(ctx context.Context, name, tool string) (*ctl.Result, error) {
	sides, err := s.Client.Sides(ctx, s.Root, name)
	switch {
	case err != nil:
		return nil, err
	case sides.Marked == nil:
		const fix = "`agentfs status` lists the conflicts; --prefer settles those of any kind"
		return nil, problem.Usage(fix, "there is no conflict between two texts at %q", name)
	case !sides.Readable:
		const fix = "`agentfs commit --prefer overlay|workspace` settles it as it lands"
		return nil, problem.Denied.New(fix, "the agent may not read %q, so your lines cannot be merged into its file", name)
	}
	dir, err := s.scratch("merge-")
	if err != nil {
		return nil, err
	}
	files, variables, err := writeSides(dir, path.Base(name), sides)
	if err != nil {
		return nil, errors.Join(err, os.RemoveAll(dir))
	}
	merged := files[len(files)-1]
	if strings.Contains(tool, "$MERGED") || strings.Contains(tool, "${MERGED") {
		files = nil
	}
	cmd := shell(tool, files...)
	cmd.Env = append(os.Environ(), variables...)
	failed := cmd.Run()
	if failed != nil {
		failed = problem.Failed.New("", "%s failed, so nothing was settled: %v", tool, failed)
	}
	text, err := readBack(merged)
	if err == nil && bytes.Equal(text, sides.Marked) {
		if failed == nil {
			const fix = "it gets LOCAL BASE REMOTE MERGED, and must write the last; see `agentfs settle --help`"
			failed = problem.Conflict.New(fix, "%s left the merged file as it was, so nothing was settled", tool)
		}
		return nil, errors.Join(failed, os.RemoveAll(dir))
	}
	var result *ctl.Result
	if err = errors.Join(failed, err); err == nil {
		request := ctl.SettleRequest{Name: ctl.NameOf(name), Root: s.Root, Text: text, Expect: sides.Stamp}
		result, err = s.Client.Settle(ctx, request)
	}
	if err != nil {
		return nil, kept(err, merged)
	}
	return result, os.RemoveAll(dir)
}

// writeSides gives each copy the file's own name, by which a tool knows its language, in a folder that says whose it is.
func writeSides(dir, name string, sides *ctl.Sides) (files, variables []string, err error) {
	var base []byte
	if sides.Base.Type == "file" {
		base = sides.Base.Content
	}
	for _, side := range []struct {
		variable, folder string
		content          []byte
	}{
		{"LOCAL", "workspace", sides.Workspace.Content},
		{"BASE", "base", base},
		{"REMOTE", "overlay", sides.Overlay.Content},
		{"MERGED", "merged", sides.Marked},
	} {
		file := filepath.Join(dir, side.folder, name)
		err = errors.Join(err, os.Mkdir(filepath.Dir(file), 0o700), os.WriteFile(file, side.content, 0o600))
		files, variables = append(files, file), append(variables, side.variable+"="+file)
	}
	return files, variables, err
}
