package git

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// leftOut lists the paths of some changes that a sparse checkout leaves out of its work tree. An entry
// that is put in the index has no mark for that, and git would take its file for deleted.
func (r Repo) leftOut(changes []IndexChange) (paths []string, err error) {
	if sparse, _ := r.Git().run("config", "--bool", "core.sparseCheckout"); sparse != "true" {
		return nil, nil
	}
	tagged, err := r.Git().run("ls-files", "-z", "-t", "--full-name")
	skipped := map[string]bool{}
	for _, record := range fields(tagged, "\x00") {
		if path, ok := strings.CutPrefix(record, "S "); ok {
			skipped[path] = true
		}
	}
	work := r.WorkTree()
	if dotGit, err := ReadReal(r.Dir + "/gitdir"); err == nil {
		work = filepath.Dir(relativeTo(r.Dir, string(dotGit))) // a linked worktree
	}
	for _, change := range changes {
		if !strings.HasSuffix(change.New, " 0\n") || change.Old != "" && !skipped[change.Path] {
			continue
		}
		if _, err := os.Lstat(filepath.Join(work, change.Path)); errors.Is(err, fs.ErrNotExist) {
			paths = append(paths, change.Path)
		}
	}
	return paths, err
}
