package copies

import (
	"context"
	"crypto/sha256"
	"errors"
	"io"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/agentfs-go/agentfs/ctl"
	"github.com/agentfs-go/agentfs/internal/problem"
)

// Compare runs a tool on two folders of copies, before and after. Edits to the files in the second are taken into the
// overlay. The result is nil if there were none, and may come with an error that names other edits.
func (s Source) Compare(ctx context.Context, request ctl.DiffRequest, tool string) (*ctl.Result, error) {
	dir, err := s.scratch("diff-")
	if err != nil {
		return nil, err
	}
	var before map[string]copied
	if err = s.Client.Export(ctx, ctl.ExportRequest{DiffRequest: request, Dir: dir}); err == nil {
		before, err = survey(dir)
	}
	if err != nil {
		return nil, errors.Join(err, os.RemoveAll(dir))
	}
	var failed error
	// Status 1 is how diff and its kin say that the sides differ.
	err = shell(tool, filepath.Join(dir, "a"), filepath.Join(dir, "b")).Run()
	if exit, ok := errors.AsType[*exec.ExitError](err); err != nil && (!ok || exit.ExitCode() != 1) {
		const fix = "--tool takes a command that compares two folders, such as 'diff -ru'"
		failed = problem.Failed.New(fix, "%s failed: %v", tool, err)
	}
	after, err := survey(dir)
	if err != nil {
		return nil, kept(err, dir)
	}
	edits, left := differences(before, after)
	var result *ctl.Result
	if len(edits) > 0 {
		// A Ctrl-C that was meant for the tool must not lose the edits.
		result, err = s.Client.TouchUp(context.WithoutCancel(ctx), ctl.TouchUpRequest{Root: s.Root, Files: edits})
		if err != nil {
			return nil, kept(err, dir)
		}
		left = append(left, result.Conflicts...)
	}
	if len(left) > 0 {
		refusal := &ctl.Error{Code: ctl.CodeFailed, Message: "some of your edits were not taken into the overlay", Conflicts: left}
		return result, kept(refusal, dir)
	}
	return result, errors.Join(failed, os.RemoveAll(dir))
}

// copied is what a path of the two folders holds. Only a regular file has a sum.
type copied struct {
	sum [sha256.Size]byte
	// content is kept for a file of the second folder that is small enough to be taken back.
	content []byte
}

func survey(dir string) (map[string]copied, error) {
	found := map[string]copied{}
	err := filepath.WalkDir(dir, func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		relative := strings.TrimPrefix(name, dir+"/")
		var one copied
		if entry.Type().IsRegular() {
			one.sum, err = sumOf(name)
		}
		if strings.HasPrefix(relative, "b/") {
			one.content, _ = readBack(name) // without it, an edit is named as not taken
		}
		found[relative] = one
		return err
	})
	return found, err
}

func sumOf(name string) (sum [sha256.Size]byte, err error) {
	file, err := os.Open(name)
	if err != nil {
		return sum, err
	}
	defer file.Close()
	hash := sha256.New()
	_, err = io.Copy(hash, file)
	return [sha256.Size]byte(hash.Sum(nil)), err
}

// differences returns the edits that can be offered to the daemon, and says why the others cannot.
func differences(before, after map[string]copied) (edits []ctl.TouchUp, left []ctl.Note) {
	all := maps.Clone(before)
	maps.Copy(all, after)
	for _, relative := range slices.Sorted(maps.Keys(all)) {
		was, existed := before[relative]
		now, exists := after[relative]
		side, inside, _ := strings.Cut(relative, "/")
		name, why := ctl.NameOf(inside), ""
		_, isBackup := before[strings.TrimSuffix(relative, "~")]
		unchanged := existed && exists && was.sum == now.sum
		switch {
		case unchanged, !existed && isBackup:
		case side != "b":
			why = "it is on the side before the changes"
		case !existed:
			why = "a new file is not taken"
		case !exists:
			why = "a deletion is not taken; `agentfs discard` drops a change"
		case was.content == nil || now.content == nil:
			why = "only regular files of up to 8 MiB are taken"
		default:
			edits = append(edits, ctl.TouchUp{Name: name, Was: was.content, Now: now.content})
		}
		if why != "" {
			left = append(left, ctl.Note{Name: name, Why: why})
		}
	}
	return edits, left
}
