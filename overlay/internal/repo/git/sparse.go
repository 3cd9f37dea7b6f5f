package git

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/agentfs-go/agentfs/overlay/internal/fault"
)

// noteSkipped records which new entries may need a sparse checkout's mark, while the old ones still have
// theirs. An entry that is put in the index has none, and git would take its file for deleted.
func (l *Landing) noteSkipped() {
	if len(l.Index) == 0 {
		return
	}
	owner := At(l.Dir).Git()
	if sparse, _ := owner.run("config", "--bool", "core.sparseCheckout"); sparse != "true" {
		return
	}
	tagged, _ := owner.run("ls-files", "-z", "-t", "--full-name") // an index that cannot be read is not changed either
	skipped := map[string]bool{}
	for _, record := range fields(tagged, "\x00") {
		if path, ok := strings.CutPrefix(record, "S "); ok {
			skipped[path] = true
		}
	}
	for _, change := range l.Index {
		if strings.HasSuffix(change.New, " 0\n") && (change.Old == "" || skipped[change.Path]) {
			l.Skipped = append(l.Skipped, change.Path)
		}
	}
}

// markSkipped marks those of the Skipped that have their new entry, and no file.
func (l *Landing) markSkipped(repo Repo, landed map[string]bool) error {
	if len(l.Skipped) == 0 {
		return nil
	}
	work := repo.WorkTree()
	if dotGit, err := ReadReal(repo.Dir + "/gitdir"); err == nil {
		work = filepath.Dir(relativeTo(repo.Dir, string(dotGit))) // a linked worktree
	}
	var paths strings.Builder
	for _, path := range l.Skipped {
		if _, err := os.Lstat(filepath.Join(work, path)); landed[path] && errors.Is(err, fs.ErrNotExist) {
			paths.WriteString(path + "\x00")
		}
	}
	if err := fault.At("commit: mark skipped"); err != nil || paths.Len() == 0 {
		return err
	}
	_, err := repo.Git().patiently(paths.String(), "update-index", "--skip-worktree", "-z", "--stdin")
	return err
}
