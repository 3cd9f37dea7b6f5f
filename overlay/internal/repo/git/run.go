package git

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// Installed reports whether there is a git to run.
func Installed() bool {
	_, err := exec.LookPath("git")
	return err == nil
}

// Git runs plumbing commands on one git directory.
type Git struct {
	dir, work string
	env       []string
}

// Git returns the runner for the repository.
func (r Repo) Git() Git { return Git{dir: r.Dir, work: r.Work} }

func (g Git) with(env ...string) Git {
	g.env = slices.Concat(g.env, env)
	return g
}

func (g Git) command(args ...string) *exec.Cmd {
	// No hook or monitor runs, whoever wrote it, and nothing is fetched.
	cmd := exec.Command("git", append([]string{
		"-c", "core.hooksPath=/dev/null", "-c", "core.fsmonitor=false", "-c", "protocol.allow=never",
		"-c", "core.fsync=all", "-c", "log.showSignature=false",
	}, args...)...)
	cmd.Dir, cmd.Env = cmp.Or(g.work, "/"), g.environment()
	return cmd
}

func (g Git) environment() []string {
	// The daemon's starter may have been inside a hook, with GIT_DIR and its like set.
	env := slices.DeleteFunc(os.Environ(), func(variable string) bool {
		return strings.HasPrefix(variable, "GIT_") && !slices.ContainsFunc(
			[]string{"GIT_AUTHOR_NAME=", "GIT_AUTHOR_EMAIL=", "GIT_COMMITTER_NAME=", "GIT_COMMITTER_EMAIL=", "GIT_CONFIG_GLOBAL=", "GIT_CONFIG_NOSYSTEM=", "GIT_EXEC_PATH="},
			func(kept string) bool { return strings.HasPrefix(variable, kept) })
	})
	if g.dir != "" {
		env = append(env, "GIT_DIR="+g.dir)
	}
	return slices.Concat(env, []string{"LC_ALL=C", "GIT_NO_REPLACE_OBJECTS=1", "GIT_NO_LAZY_FETCH=1", "GIT_OPTIONAL_LOCKS=0"}, g.env)
}

func (g Git) pipe(in io.Reader, out io.Writer, args ...string) error {
	var complaint bytes.Buffer
	cmd := g.command(args...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = in, out, &complaint
	err := cmd.Run()
	if line, _, _ := strings.Cut(complaint.String(), "\n"); err != nil {
		return fmt.Errorf("git %s: %s (%w)", args[0], line, err)
	}
	return nil
}

func (g Git) feed(input string, args ...string) (string, error) {
	var out strings.Builder
	err := g.pipe(strings.NewReader(input), &out, args...)
	return strings.TrimSuffix(out.String(), "\n"), err
}

func (g Git) run(args ...string) (string, error) { return g.feed("", args...) }

func fields(text, separator string) []string {
	return slices.DeleteFunc(strings.Split(text, separator), func(field string) bool { return field == "" })
}

// Head asks git where HEAD points.
func (g Git) Head() (head Head) {
	head.Branch, _ = g.run("symbolic-ref", "-q", "HEAD")
	head.Commit, _ = g.run("rev-parse", "-q", "--verify", "HEAD^{commit}")
	return head
}

// Refs returns the branches, the tags, the notes and the stash.
func (g Git) Refs() (map[string]string, error) {
	out, err := g.run("for-each-ref", "--format=%(objectname) %(refname) %(symref)", "refs/heads", "refs/tags", notes, stash)
	refs := map[string]string{}
	for _, line := range fields(out, "\n") {
		if words := fields(line, " "); len(words) == 2 {
			refs[words[1]] = words[0]
		}
	}
	return refs, err
}

const (
	notes = "refs/notes"
	stash = "refs/stash"
)

// Settings are the parts of the owner's configuration that decide what is held back.
type Settings struct {
	// Excludes is the absolute path of the owner's own ignore file.
	Excludes string
	// Obeyed are those of the folder of hooks, and of the files that the configuration includes.
	Obeyed []string
}

// Settings asks git for them, and falls back on its defaults.
func (r Repo) Settings() Settings {
	config, err := os.UserConfigDir()
	settings := Settings{Obeyed: []string{r.Common + "/hooks"}}
	if err == nil {
		settings.Excludes = filepath.Join(config, "git", "ignore")
	}
	// Not through run, whose own hooksPath would be the answer.
	cmd := exec.Command("git", "config", "-z", "--type=path", "--get-regexp", `^core\.(hookspath|excludesfile)$|^include(if\..*)?\.path$`)
	cmd.Dir, cmd.Env = "/", r.Git().environment()
	out, _ := cmd.Output()
	for _, setting := range fields(string(out), "\x00") {
		switch name, value, _ := strings.Cut(setting, "\n"); name {
		case "core.hookspath":
			settings.Obeyed[0] = relativeTo(r.Work, value)
		case "core.excludesfile":
			settings.Excludes = relativeTo(r.Work, value)
		default:
			settings.Obeyed = append(settings.Obeyed, relativeTo(r.Common, value))
		}
	}
	return settings
}

// Version is a file in a commit. The zero one stands for no file.
type Version struct {
	Blob       string
	Executable bool
}

// Differences maps each path that differs between two commits to its version in each. An empty old one has no files.
func (g Git) Differences(old, now string) (map[string][2]Version, error) {
	if now == "" || now == old {
		return nil, nil
	}
	out, err := g.run("diff-tree", "-r", "-z", "--no-renames", cmp.Or(old, objectName("tree", nil, len(now))), now)
	differences := map[string][2]Version{}
	for pair := range slices.Chunk(fields(out, "\x00"), 2) {
		words := strings.Fields(pair[0]) // both modes, both blobs, and a letter
		if len(pair) != 2 || len(words) != 5 {
			continue
		}
		var versions [2]Version
		for side := range versions {
			if blob := words[2+side]; strings.Trim(blob, "0") != "" {
				versions[side] = Version{blob, strings.HasSuffix(words[side], "755")}
			}
		}
		differences[pair[1]] = versions
	}
	return differences, err
}

// WorkTree returns the work tree, which a submodule's git directory names in its config.
func (r Repo) WorkTree() string {
	if r.Work != "" {
		return r.Work
	}
	work, _ := r.Git().run("config", "--local", "core.worktree")
	return relativeTo(r.Dir, work)
}
