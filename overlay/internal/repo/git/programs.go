package git

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
)

// Git's settings can name programs, and a program can be a script of the work tree, which the agent may have written.
// These are all that git-config(1) has, and what keeps each from running:
//
//	core.hooksPath, core.fsmonitor                    off for every command
//	hook.NAME.command                                 each is disabled by name, since it ignores core.hooksPath
//	filter.NAME.clean, smudge, process                off, since any write of an index may hash a file again;
//	                                                  for a branch they run, in the owner's work tree
//	gpg.program and its like                          run for a branch only, in the owner's work tree
//	diff.external, diff.NAME.command, textconv        plumbing runs them only when asked to
//	merge.NAME.driver                                 merge-file knows no drivers, and a rebase reads no config
//	credential.helper, core.sshCommand, askPass,
//	gitProxy, alternateRefsCommand, remote.NAME.*     no protocol is allowed, so nothing is fetched
//	pagers, editors, tools, aliases, trailers,
//	gc.recentObjectsHook, uploadpack, sendemail       belong to commands that are never run
//
// A branch lands no files, so the owner's work tree then holds nothing new of the agent's.

// A setting is a name and a value of git's configuration.
type setting struct{ name, value string }

var always = []setting{
	{"core.hooksPath", "/dev/null"}, {"core.fsmonitor", "false"}, {"log.showSignature", "false"},
	{"protocol.allow", "never"}, {"core.fsync", "all"},
}

// passive are the commands that write no ref and no index, and so call no hook and no filter.
var passive = []string{
	"cat-file", "check-attr", "check-ref-format", "config", "diff-index", "diff-tree", "for-each-ref", "index-pack",
	"log", "ls-files", "ls-tree", "merge-base", "pack-objects", "rev-list", "rev-parse", "unpack-objects", "var",
}

// disarmed returns a runner for one command. The configuration is read anew, since the agent's may just have landed.
func (g Git) disarmed(args []string) (Git, error) {
	readsHead := args[0] == "symbolic-ref" && args[1] == "-q"
	if readsHead || slices.Contains(passive, args[0]) {
		return g, nil
	}
	configured, err := g.run("config", "-z", "--list")
	for _, line := range fields(configured, "\x00") {
		name, value, _ := strings.Cut(line, "\n")
		dot := strings.LastIndexByte(name, '.')
		switch section, key := name[:dot+1], name[dot+1:]; {
		case strings.HasPrefix(section, "hook.") && section != "hook.":
			g = g.set(section+"enabled", "false")
		case !strings.HasPrefix(section, "filter."):
		case g.filtersIn == "":
			g = g.set(section+"clean", "").set(section+"smudge", "").set(section+"process", "")
			g = g.set(section+"required", "false")
		case key == "clean" || key == "process":
			g = g.set(name, inOwnersTree(value)).with("AGENTFS_WORK_TREE=" + g.filtersIn)
		}
	}
	return g, err
}

// inOwnersTree makes a filter find the owner's scripts. LFS names none, and looks at the file by its path.
func inOwnersTree(filter string) string {
	if slices.Contains([]string{"", "git-lfs clean -- %f", "git-lfs filter-process"}, filter) {
		return filter
	}
	return `export GIT_WORK_TREE="$AGENTFS_WORK_TREE"; cd "$GIT_WORK_TREE" || exit; ` + filter
}

// settingsEnv passes settings in the one form that takes any name.
func settingsEnv(settings []setting) []string {
	env := []string{fmt.Sprint("GIT_CONFIG_COUNT=", len(settings))}
	for i, one := range settings {
		env = append(env, fmt.Sprintf("GIT_CONFIG_KEY_%d=%s", i, one.name))
		env = append(env, fmt.Sprintf("GIT_CONFIG_VALUE_%d=%s", i, one.value))
	}
	return env
}

// distrusted has the real paths given to Distrust. Like PATH, it is the whole process's.
var distrusted sync.Map

// Distrust puts the folders of PATH that lie in a workspace last, so that no file that lands there passes for git.
func Distrust(workspace string) { distrusted.Store(workspace, true) }

func isDistrusted(dir string) bool {
	if resolved, err := filepath.EvalSymlinks(dir); err == nil {
		dir = resolved
	}
	for ; dir != "/"; dir = filepath.Dir(dir) {
		if _, found := distrusted.Load(dir); found {
			return true
		}
	}
	return false
}

// searchPath is PATH without its relative folders, which would lie in a work tree.
func searchPath() []string {
	var first, last []string
	for _, dir := range filepath.SplitList(os.Getenv("PATH")) {
		switch {
		case !filepath.IsAbs(dir):
		case isDistrusted(filepath.Clean(dir)):
			last = append(last, dir)
		default:
			first = append(first, dir)
		}
	}
	return append(first, last...)
}

func findGit(dirs []string) (string, error) {
	for _, dir := range dirs {
		if path, err := exec.LookPath(filepath.Join(dir, "git")); err == nil {
			return path, nil
		}
	}
	return "", &exec.Error{Name: "git", Err: exec.ErrNotFound}
}

// Installed reports whether there is a git to run.
func Installed() bool {
	_, err := findGit(searchPath())
	return err == nil
}
