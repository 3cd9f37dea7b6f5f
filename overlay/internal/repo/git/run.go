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

	"golang.org/x/sys/unix"
)

// Git runs plumbing commands on one git directory.
type Git struct {
	dir, work string
	env       []string
	settings  []setting
	// filtersIn is the work tree in which the owner's clean filters run. If it is empty, they do not.
	filtersIn string
}

// Git returns the runner for the repository.
func (r Repo) Git() Git { return Git{dir: r.Dir, work: r.Work} }

func (g Git) with(env ...string) Git {
	g.env = slices.Concat(g.env, env)
	return g
}

func (g Git) set(name, value string) Git {
	g.settings = append(slices.Clip(g.settings), setting{name, value})
	return g
}

func (g Git) command(args ...string) *exec.Cmd {
	cmd := g.asConfigured(args...)
	cmd.Env = append(cmd.Env, settingsEnv(g.settings)...)
	cmd.Args = []string{"git"}
	for _, one := range always {
		if !slices.ContainsFunc(g.settings, func(own setting) bool { return own.name == one.name }) {
			cmd.Args = append(cmd.Args, "-c", one.name+"="+one.value)
		}
	}
	cmd.Args = append(cmd.Args, args...)
	return cmd
}

// inherited are the variables of git's that hold for its commands here too.
var inherited = []string{
	"GIT_AUTHOR_NAME", "GIT_AUTHOR_EMAIL", "GIT_COMMITTER_NAME", "GIT_COMMITTER_EMAIL",
	"GIT_CONFIG_GLOBAL", "GIT_CONFIG_NOSYSTEM", "GIT_EXEC_PATH",
}

// asConfigured returns a command that has none of our settings.
func (g Git) asConfigured(args ...string) *exec.Cmd {
	// The daemon's starter may have been inside a hook, with GIT_DIR and its like set.
	env := slices.DeleteFunc(os.Environ(), func(variable string) bool {
		name, _, _ := strings.Cut(variable, "=")
		return strings.HasPrefix(name, "GIT_") && !slices.Contains(inherited, name)
	})
	if g.dir != "" {
		env = append(env, "GIT_DIR="+g.dir)
	}
	dirs := searchPath()
	env = append(env, "PATH="+strings.Join(dirs, ":"), "LC_ALL=C", "GIT_ALLOW_PROTOCOL=",
		"GIT_NO_REPLACE_OBJECTS=1", "GIT_NO_LAZY_FETCH=1", "GIT_OPTIONAL_LOCKS=0")
	cmd := &exec.Cmd{Args: append([]string{"git"}, args...), Dir: cmp.Or(g.work, "/"), Env: append(env, g.env...)}
	cmd.Path, cmd.Err = findGit(dirs)
	return cmd
}

func (g Git) pipe(in io.Reader, out io.Writer, args ...string) error {
	g, err := g.disarmed(args)
	if err != nil {
		return err
	}
	var complaint bytes.Buffer
	cmd := g.command(args...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = in, out, &complaint
	if err = cmd.Run(); err == nil {
		return nil
	}
	// Git's only way to tell is in its message, which LC_ALL keeps in English.
	for _, errno := range []unix.Errno{unix.ENOSPC, unix.EDQUOT} {
		if strings.Contains(strings.ToLower(complaint.String()), errno.Error()) {
			return fmt.Errorf("git %s: %w", args[0], errno)
		}
	}
	if strings.Contains(complaint.String(), "Out of diskspace") {
		return fmt.Errorf("git %s: %w", args[0], unix.ENOSPC)
	}
	line, _, _ := strings.Cut(complaint.String(), "\n")
	return fmt.Errorf("git %s: %s (%w)", args[0], line, err)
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

// Refs returns all refs but the symbolic ones.
func (g Git) Refs() (map[string]string, error) {
	out, err := g.run("for-each-ref", "--format=%(objectname) %(refname) %(symref)")
	refs := map[string]string{}
	for _, line := range fields(out, "\n") {
		if words := fields(line, " "); len(words) == 2 {
			refs[words[1]] = words[0]
		}
	}
	return refs, err
}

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
	const names = `^core\.(hookspath|excludesfile)$|^include(if\..*)?\.path$`
	out, _ := Git{dir: r.Dir}.asConfigured("config", "-z", "--type=path", "--get-regexp", names).Output()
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

// WorkTree returns the work tree, which a submodule's git directory names in its config.
func (r Repo) WorkTree() string {
	if r.Work != "" {
		return r.Work
	}
	work, _ := r.Git().run("config", "--local", "core.worktree")
	return relativeTo(r.Dir, work)
}

// nulled returns paths as git reads them under -z.
func nulled(paths []string) string {
	if len(paths) == 0 {
		return ""
	}
	return strings.Join(paths, "\x00") + "\x00"
}
