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
		return linkedGitDir(workspace)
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

// linkedGitDir returns where a .git that is a symbolic link leads, if that is a git directory with no other work tree.
func linkedGitDir(workspace string) string {
	dir, err := filepath.EvalSymlinks(workspace + "/.git")
	if err != nil || Holds(workspace, dir) || Head(dir+"/HEAD") == "" || !exists(dir+"/objects") {
		return ""
	}
	named := followPointer(dir, "config", "\tworktree = ")
	inAnother := filepath.Base(dir) == ".git" && hasFiles(filepath.Dir(dir))
	if inAnother || named != "" && named != workspace {
		return ""
	}
	return dir
}

// hasFiles reports whether a folder holds more than its .git.
func hasFiles(dir string) bool {
	entries, _ := os.ReadDir(dir)
	return len(entries) > 1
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
