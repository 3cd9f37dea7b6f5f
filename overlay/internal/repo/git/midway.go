package git

import (
	"os"
	"path/filepath"
	"strings"
	"time"
)

// operations are the names that a git directory holds while a command waits to be continued.
var operations = [][2]string{
	{"rebase-merge", "a rebase"}, {"rebase-apply", "a rebase or an am"}, {"MERGE_HEAD", "a merge"},
	{"CHERRY_PICK_HEAD", "a cherry-pick"}, {"REVERT_HEAD", "a revert"}, {"sequencer", "a cherry-pick or a revert"}, {"BISECT_LOG", "a bisection"},
}

// Midway names what a git directory is in the middle of, going by the names that it has, or returns the empty string.
func Midway(has func(name string) bool) string {
	for _, operation := range operations {
		if has(operation[0]) {
			return operation[1]
		}
	}
	// A reftable holds CHERRY_PICK_HEAD and REVERT_HEAD itself.
	if has("reftable") && has("MERGE_MSG") {
		return "a cherry-pick or a revert"
	}
	return ""
}

// Unfinished lists the names by which a command that waits to be continued steers later ones.
func Unfinished() []string {
	names := []string{"MERGE_MSG", "MERGE_MODE", "MERGE_AUTOSTASH", "SQUASH_MSG", "BISECT_START"}
	for _, operation := range operations {
		names = append(names, operation[0])
	}
	return names
}

func (r Repo) has(name string) bool {
	_, err := os.Lstat(r.Dir + "/" + name)
	return err == nil
}

// indexLocked reports whether the index is locked for longer than an editor's `git status` would.
func (r Repo) indexLocked() bool {
	for wait := 10 * time.Millisecond; r.has("index.lock"); wait *= 2 {
		if wait > lockPatience {
			return true
		}
		time.Sleep(wait)
	}
	return false
}

// busy says, for each branch that must not move under a work tree, why. It leaves out this work tree's HEAD.
func (r Repo) busy() map[string]string {
	busy := map[string]string{}
	dirs := []string{r.Common}
	entries, _ := os.ReadDir(r.Common + "/worktrees")
	for _, entry := range entries {
		dirs = append(dirs, filepath.Join(r.Common, "worktrees", entry.Name()))
	}
	for _, dir := range dirs {
		if other := At(dir); dir != r.Dir && (dir != r.Common || !other.bare()) {
			busy[other.Head().Branch] = "it is checked out in another worktree"
		}
		for _, name := range []string{"rebase-merge", "rebase-apply"} {
			branch, _ := ReadReal(filepath.Join(dir, name, "head-name"))
			busy[strings.TrimSpace(string(branch))] = "the owner is rebasing it"
		}
	}
	delete(busy, "")
	return busy
}

func (r Repo) bare() bool {
	bare, _ := r.Git().run("config", "--type=bool", "core.bare")
	return bare == "true"
}
