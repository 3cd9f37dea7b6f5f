package git

import (
	"errors"
	"fmt"
	"strings"
)

// Errors of CheckBranch.
var (
	ErrBranchName   = errors.New("not a valid name for a branch")
	ErrBranchExists = errors.New("the branch exists already")
)

// CheckBranch returns the full name of a branch that can be made.
func (r Repo) CheckBranch(name string) (string, error) {
	ref := "refs/heads/" + name
	if _, err := r.Git().run("check-ref-format", ref); err != nil || strings.HasPrefix(name, "-") || name == "HEAD" {
		return "", ErrBranchName
	}
	refs, err := r.Git().Refs()
	// HEAD may be on a branch that has no commit yet.
	if refs[ref] != "" || clash(refs, ref) != "" || r.Head().Branch == ref {
		return "", ErrBranchExists
	}
	return ref, err
}

// Touched lists the paths that the commits up to tip change, since those of the owner's HEAD.
func (r Repo) Touched(tip string) ([]string, error) { return r.Git().touched(r.Head().Commit, tip) }

// CommitWork returns a commit on top of parent in which some paths are as in
// the scratch work tree, or parent itself if that changes nothing. It touches no ref, and not the owner's index.
func (r Repo) CommitWork(parent, work, indexFile string, paths []string, message string) (string, error) {
	g := Git{dir: r.Dir, work: work}.with("GIT_WORK_TREE="+work, "GIT_INDEX_FILE="+indexFile).with(r.scratchSettings()...)
	start, args := "--empty", []string{"commit-tree", "--no-gpg-sign"}
	if parent != "" {
		start, args = parent, append(args, "-p", parent)
	}
	if _, err := g.run("read-tree", start); err != nil {
		return "", err
	}
	before, err := g.run("write-tree")
	if err == nil && len(paths) > 0 {
		_, err = g.feed(strings.Join(paths, "\x00")+"\x00", "update-index", "--add", "--remove", "--replace", "-z", "--stdin")
	}
	if err != nil {
		return "", err
	}
	tree, err := g.run("write-tree")
	if err != nil || tree == before {
		return parent, err
	}
	if _, err := g.run("var", "GIT_COMMITTER_IDENT"); err != nil {
		g = g.with("GIT_AUTHOR_NAME=agentfs", "GIT_AUTHOR_EMAIL=agentfs@localhost", "GIT_COMMITTER_NAME=agentfs", "GIT_COMMITTER_EMAIL=agentfs@localhost")
	}
	return g.feed(strings.TrimRight(message, "\n")+"\n", append(args, tree)...)
}

// scratchSettings is the environment that fits the owner's configuration to a scratch work tree and index.
func (r Repo) scratchSettings() []string {
	// Writing a split index can delete the shared part of the owner's.
	settings := [][2]string{{"core.splitIndex", "false"}}
	filters, _ := r.Git().run("config", "-z", "--get-regexp", `^filter\..*\.(clean|process)$`)
	for _, filter := range fields(filters, "\x00") {
		// A filter may name a script of the work tree, which must be the owner's. LFS names none, and looks at the file by its path.
		if name, command, _ := strings.Cut(filter, "\n"); command != "" && !strings.HasPrefix(name, "filter.lfs.") {
			settings = append(settings, [2]string{name, `export GIT_WORK_TREE="$AGENTFS_WORK_TREE"; cd "$GIT_WORK_TREE" || exit; ` + command})
		}
	}
	env := []string{"AGENTFS_WORK_TREE=" + r.Work, fmt.Sprint("GIT_CONFIG_COUNT=", len(settings))}
	for i, setting := range settings {
		env = append(env, fmt.Sprintf("GIT_CONFIG_KEY_%d=%s", i, setting[0]), fmt.Sprintf("GIT_CONFIG_VALUE_%d=%s", i, setting[1]))
	}
	return env
}

// MergeBase returns the newest commit that two have in common, or the empty string.
func (r Repo) MergeBase(a, b string) string {
	base, _ := r.Git().run("merge-base", a, b)
	return base
}

// Has reports whether a commit is in the history of another.
func (r Repo) Has(history, commit string) bool {
	return history == commit || r.Git().isAncestor(commit, history)
}
