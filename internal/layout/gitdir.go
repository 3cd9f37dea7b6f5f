package layout

import (
	"io"
	"os"
	"path/filepath"
	"strings"
)

// OutsideGitDir returns the git directory of a linked worktree or a submodule, or "".
//
// In a stranger's archive, .git may point anywhere. So the directory must point
// back at the workspace, as git makes it do.
func OutsideGitDir(workspace string) string {
	dir := followPointer(workspace, ".git", "gitdir: ")
	if dir == "" {
		return ""
	}
	if common := followPointer(dir, "commondir", ""); common != "" {
		if followPointer(dir, "gitdir", "") == workspace+"/.git" && filepath.Dir(dir) == common+"/worktrees" {
			return common
		}
	} else if followPointer(dir, "config", "\tworktree = ") == workspace {
		return dir
	}
	return ""
}

// followPointer returns the real path that a file in dir gives after a prefix, or "".
func followPointer(dir, name, prefix string) string {
	for line := range strings.Lines(Head(filepath.Join(dir, name))) {
		if path, ok := strings.CutPrefix(strings.TrimRight(line, "\r\n"), prefix); ok {
			if !filepath.IsAbs(path) {
				path = filepath.Join(dir, path)
			}
			path, _ = filepath.EvalSymlinks(path)
			return path
		}
	}
	return ""
}

// Head returns the start of a regular file, or "".
func Head(path string) string {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return ""
	}
	file, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer file.Close()
	text, _ := io.ReadAll(io.LimitReader(file, 64<<10))
	return string(text)
}
