package main

import (
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/agentfs-go/agentfs/internal/e2e"
	"github.com/agentfs-go/agentfs/internal/sandbox"
	"github.com/agentfs-go/agentfs/internal/testkit"
)

// runBox is a box for `run`. Scripts find its folder in $D.
type runBox struct {
	*e2e.Box
	t *testing.T
}

// newRunBox takes files relative to the box. It puts the box under /var/tmp,
// because the sandbox's own /tmp would hide it whether or not a guard works.
func newRunBox(t *testing.T, files map[string]string) runBox {
	t.Helper()
	testkit.NeedFUSE(t)
	if err := sandbox.Probe(t.Context()); err != nil {
		testkit.Skip(t, err.Error())
	}
	t.Setenv("TMPDIR", "/var/tmp")
	b := runBox{e2e.New(t, nil), t}
	b.Env = append(b.Env, "D="+b.Dir)
	testkit.Put(t, b.Dir, files)
	return b
}

func runArgs(script string, flags []string) []string {
	return append(append([]string{"run"}, flags...), "--", "bash", "-ec", script)
}

// prints fails the test unless a script succeeds in the sandbox with this output.
func (b runBox) prints(script, want string, flags ...string) {
	b.t.Helper()
	if got := strings.TrimSpace(b.Run(runArgs(script, flags)...)); got != want {
		b.t.Errorf("%s\nprinted %q, want %q", script, got, want)
	}
}

// guards shows that a script fails in the sandbox, and then that it works outside.
func (b runBox) guards(script string, flags ...string) {
	b.t.Helper()
	if r := b.Try(runArgs("echo started; "+script, flags)...); r.Code == 0 || !strings.HasPrefix(r.Stdout, "started") {
		b.t.Errorf("in the sandbox, %s\ngave %+v", script, r)
	}
	b.Sh(b.Workspace, script)
}

// says fails the test unless agentfs exits so, with these texts on stderr.
func (b runBox) says(code int, args []string, texts ...string) {
	b.t.Helper()
	stderr := b.Exits(code, args...).Stderr
	for _, text := range texts {
		if !strings.Contains(stderr, text) {
			b.t.Errorf("agentfs %q does not say %q:\n%s", args, text, stderr)
		}
	}
}

// during runs one script in the sandbox, calls meanwhile, and then runs another in the same run.
func (b runBox) during(before string, meanwhile func(), after string, flags ...string) e2e.Result {
	b.t.Helper()
	cmd := b.Command("agentfs", runArgs(before+"; echo; read -r _ || true; "+after, flags)...)
	var stderr strings.Builder
	cmd.Stderr = &stderr
	stdin, _ := cmd.StdinPipe()
	stdout, _ := cmd.StdoutPipe()
	if err := cmd.Start(); err != nil {
		b.t.Fatal(err)
	}
	if _, err := stdout.Read(make([]byte, 1)); err == nil {
		meanwhile()
	}
	stdin.Close()
	out, _ := io.ReadAll(stdout)
	_ = cmd.Wait()
	return e2e.Result{Stdout: strings.TrimSpace(string(out)), Stderr: stderr.String(), Code: cmd.ProcessState.ExitCode()}
}

func (b runBox) want(r e2e.Result, stdout string) {
	b.t.Helper()
	if r.Code != 0 || r.Stdout != stdout {
		b.t.Errorf("got %+v, want %q", r, stdout)
	}
}

// untouched fails the test if one of these folders has changed by its end.
func (b runBox) untouched(dirs ...string) {
	for _, dir := range dirs {
		before := testkit.ExactTree(b.t, dir)
		b.t.Cleanup(func() { testkit.SameTree(b.t, dir, testkit.ExactTree(b.t, dir), before) })
	}
}

func TestRunWorksOnTheOverlay(t *testing.T) {
	b := newRunBox(t, map[string]string{"ws/sub/a": "1\n", "ws/.env": "real", "ws/.agentfs.toml": "[[rule]]\npaths = ['frozen']\nallow = ['read']", "ws/frozen": ""})
	b.untouched(b.Workspace, b.Home)
	b.says(0, []string{"run", "true"}, "hidden from the agent as secrets", "no changes")
	b.says(7, runArgs("echo 2 > $D/ws/sub/a; test ! -e .env; ! agentfs tool write_file '{\"file_path\": \"frozen\", \"content\": \"x\"}'; exit 7", nil),
		"changes in the overlay: 1 modified", "agentfs diff", "agentfs commit", "agentfs discard", "1 new denial", "frozen")
	b.says(0, []string{"run", "true"}, "resuming the overlay default, with earlier changes: 1 modified")
	b.prints("cat sub/a; id -u; agentfs tool write_file '{\"file_path\": \"t\", \"content\": \"tool\"}' > /dev/null; cat t", fmt.Sprintf("2\n%d\ntool", os.Geteuid()))
	b.prints("cat sub/a", "1", "-n", "other")
	if got := b.Sh(b.Workspace+"/sub", "agentfs run -q pwd 2>&1"); got != b.Workspace+"/sub" {
		t.Errorf("started in %s", got)
	}
	if log := b.Run("log"); !strings.Contains(log, "bash -ec ...") {
		t.Errorf("the run is not in the log:\n%s", log)
	}
}

func TestRunRefusesWrongUsage(t *testing.T) {
	testkit.Need(t, "git")
	b := newRunBox(t, map[string]string{"ws/file": "", "ws/src/a": ""})
	b.Sh(b.Workspace, "git init -q; git add src; ln -s ../home link")
	for flags, want := range map[string]string{
		"--net off": `no network "off"`, "--net host --allow-host a.test": "leave out one", "--allow-host http://a.test": "is not a host",
		"--profile nobody": "claude, cline, codex", "--env a-b": "not the name of a variable", "--env-file gone": "cannot read gone",
		"--allow-write gone": "not a folder", "--allow-write /": "cannot be written through", "--allow-write .": "cannot be written through",
		"--allow-write ../config/agentfs": "agentfs's own folder", "--native ../mnt": "not inside the workspace", "--native .git/objects": "must stay in the view",
		"--native file": "not a folder", "--native a --native a/b": "overlaps", "--native ~/.ssh/x": "is hidden", "-C ..": "holds your home", "-C ../home": "holds your home",
		"--native src": "git tracks files", "--allow-write link": "leaves the workspace", "--allow-write=": "is empty", "--native \xff": "not UTF-8",
	} {
		b.says(2, runArgs("echo ran >&2", strings.Fields(flags)), want)
	}
	b.says(2, []string{"run"}, "needs a command")
	b.says(127, []string{"run", "no-such-command"}, "no-such-command: command not found", "hint: install it")
	b.says(127, []string{"run", "ls -l"}, "hint: give each word on its own")
	b.says(126, []string{"run", "./file"}, "permission denied")
	b.Mount("--read-only")
	b.says(125, []string{"run", "true"}, "mounted read-only")
	testkit.Put(t, b.Workspace, map[string]string{".agentfs.toml": "blaklist = []"})
	b.says(2, []string{"run", "true"}, "blaklist")
}

func TestRunKeepsTheOwnersPowersOutside(t *testing.T) {
	testkit.Need(t, "curl")
	b := newRunBox(t, map[string]string{"ws/a": "1", "cache/agentfs/f": ""})
	b.Config("# the owner's\n")
	b.Mount()
	b.prints("echo 2 > a; cat a", "2")
	for _, flags := range [][]string{nil, {"--allow-write", b.Dir}} {
		b.guards("curl -sSf --unix-socket "+b.Status().Socket+" http://x/v1/info", flags...)
		b.guards("ls $D/state/*", flags...)
		b.guards("cat $D/mnt/a", flags...)
		b.guards("cat $D/cache/agentfs/f", flags...)
		b.guards("cat $D/config/agentfs/config.toml", flags...)
		b.guards("mv $D/config $D/moved; mv $D/moved $D/config", flags...)
	}
	b.prints(`for route in commit discard run; do curl -s -o /dev/null -w '%{http_code} ' --unix-socket $AGENTFS_SOCKET -d {} http://x/v1/$route; done`, "403 403 403")
	b.guards("agentfs commit --dry-run")
	b.guards("env -u AGENTFS_SOCKET agentfs commit")
}

func TestRunCannotReachSocketsThroughAView(t *testing.T) {
	testkit.Need(t, "curl")
	b := newRunBox(t, nil)
	for _, dir := range []string{b.Home, b.Workspace, b.Dir + "/run"} {
		listener, err := net.Listen("unix", dir+"/service")
		if err != nil {
			t.Fatal(err)
		}
		defer listener.Close()
		go func() { _ = http.Serve(listener, http.NotFoundHandler()) }()
		b.guards("curl -sS --unix-socket " + dir + "/service http://x/")
	}
}

func TestRunMasksOtherMountsOfWhatIsHidden(t *testing.T) {
	testkit.Need(t, "unshare")
	b := newRunBox(t, map[string]string{"ws/app/.env": "secret", "home/.ssh/key": "secret", "whole/": "", "part/": "", "home/alias/": ""})
	const find = "grep -rls secret $D/whole $D/part ~/alias | wc -l"
	got := b.Sh(b.Workspace, "unshare -Urm bash -ec 'mount --bind $D $D/whole; mount --bind app $D/part; mount --bind . ~/alias; "+
		find+"; agentfs run bash -c \""+find+"\"; agentfs stop > /dev/null'")
	if got != "4\n0" {
		t.Errorf("files found outside, and in the sandbox: %q", got)
	}
}

func TestRunsShareAnOverlay(t *testing.T) {
	b := newRunBox(t, map[string]string{"ws/a": "1\n"})
	b.want(b.during("echo first > f; cat a > /dev/null", func() {
		b.prints("cat f; echo second > s; echo home > ~/h", "first")
		b.says(1, []string{"stop"}, "is using the overlay")
		b.Run("commit")
		testkit.Put(t, b.Workspace, map[string]string{"a": "owner\n"})
	}, "until grep -q owner a; do sleep 0.01; done; cat f s ~/h"), "first\nsecond\nhome")
}

func TestRunEndsWithItsDaemon(t *testing.T) {
	b := newRunBox(t, nil)
	b.untouched(b.Workspace)
	r := b.during("echo kept > f", func() { _ = syscall.Kill(b.Status().PID, syscall.SIGKILL) }, "sleep 50")
	if r.Code != 125 || !strings.Contains(r.Stderr, "daemon has stopped") {
		t.Errorf("%+v", r)
	}
	b.prints("cat f", "kept")
}

func TestRunScrubsVariables(t *testing.T) {
	b := newRunBox(t, map[string]string{"ws/.env": "FROM_FILE=f\n"})
	b.Config("[sandbox]\nenv = ['STANDING_*']\n[model]\napi_key_env = 'MODEL'\n")
	b.Env = append(b.Env, "A_TOKEN=a", "ANTHROPIC_API_KEY=c", "STANDING_TOKEN=s", "MODEL=m", "PLAIN=p")
	const show = "echo $A_TOKEN $ANTHROPIC_API_KEY $STANDING_TOKEN $MODEL $PLAIN $FROM_FILE $SET"
	b.prints(show, "a s p f v", "--env", "A_TOKEN", "--env-file", ".env", "--env", "SET=v")
	b.prints(show, "s p")
	b.prints(show, "c s p", "--profile", "claude")
	b.prints("grep -ls A_TOKEN= /proc/[0-9]*/environ || true; echo ${XDG_CACHE_HOME-unset}; touch $XDG_RUNTIME_DIR/f", "unset")
}

func TestRunAllowWriteAndNative(t *testing.T) {
	b := newRunBox(t, map[string]string{"beside/": "", "home/notes/": "", "ws/out/": "", "ws/app/.env": "real", "ws/build/old": "owner's"})
	b.prints("for d in $D/beside ~/notes out; do echo x > $d/f; done", "", "--allow-write", "../beside", "--allow-write=~/notes", "--allow-write", "out")
	b.Sh(b.Dir, "cat beside/f home/notes/f ws/out/f")
	b.says(2, runArgs("true", []string{"--allow-write", "app"}), "would expose app/.env")

	b.untouched(b.Workspace, b.Home)
	native := []string{"--native", "build", "--native", "deep/er/cache", "--native", "~/.cache/x"}
	b.prints("ls build; for d in build deep/er/cache ~/.cache/x; do echo kept > $d/f; stat -fc %T $d | grep fuse || true; done", "", native...)
	b.want(b.during("true", func() { b.prints("cat build/f", "kept") }, "cat build/f deep/er/cache/f ~/.cache/x/f", native...), "kept\nkept\nkept")
	b.prints("ls build", "", append(native, "-n", "other")...)
	b.prints("ls build; test ! -e deep", "old")
	if changed := b.Changed(); len(changed) > 0 {
		t.Errorf("changes: %v", changed)
	}
}

func TestRunShowsFurtherRoots(t *testing.T) {
	b := newRunBox(t, map[string]string{"home/notes/n": "n\n", "home/notes/x.pem": "", "ref/r": "r\n"})
	b.Config("blacklist = ['*.pem']\n[[root]]\npath = '~/notes'\n[[root]]\npath = '" + b.Dir + "/ref'\nallow = ['read']\n")
	b.untouched(b.Home)
	b.prints("echo more >> ~/notes/n; ls ~/notes; cat $D/ref/r", "n\nr")
	b.guards("echo x >> $D/ref/r")
	if changed := b.Changed("--root", "notes"); !maps.Equal(changed, map[string]string{"n": "modified"}) {
		t.Errorf("changes: %v", changed)
	}
}

func TestRunCommitsInALinkedWorktree(t *testing.T) {
	testkit.Need(t, "git")
	b := newRunBox(t, map[string]string{"main/a": "1\n", "home/.gitconfig": "[commit]\ngpgSign = true\n"})
	b.Sh(b.Dir+"/main", "git init -q; git add -A; git commit --no-gpg-sign -qm start; git worktree add -qb topic ../ws")
	before := testkit.ExactTree(t, b.Dir+"/main")
	b.prints("echo 2 > a; git commit -qam agent; echo evil > $D/main/.git/hooks/post-commit; git log --format=%s", "agent\nstart")
	testkit.SameTree(t, "the main repository", testkit.ExactTree(t, b.Dir+"/main"), before)
	b.Run("commit")
	if got := b.Sh(b.Workspace, "git log --format=%s; git status --porcelain; git fsck --no-dangling; test ! -e ../main/.git/hooks/post-commit"); got != "agent\nstart" {
		t.Errorf("after commit: %s", got)
	}
}

func TestRunNetwork(t *testing.T) {
	testkit.Need(t, "curl")
	b := newRunBox(t, map[string]string{"ws/a.png": "x"})
	var requests atomic.Int32
	serve := func() string {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			requests.Add(1)
			fmt.Fprint(w, "served")
		}))
		t.Cleanup(server.Close)
		return server.Listener.Addr().String()
	}
	listed, other := serve(), serve()
	allow := []string{"--allow-host", listed}
	b.prints("curl -sSf "+other, "served")
	b.prints("curl -sSf "+listed+"; curl -sSf --proxytunnel "+listed, "servedserved", allow...)
	b.guards("curl -sSf "+other, "--net", "none")
	b.guards("curl -sSf "+other, allow...)
	b.prints("curl -sSf --noproxy '*' "+listed+"; curl -sSf --noproxy '' "+listed, "servedserved", allow...)
	b.guards("curl -sS --noproxy '' "+other, allow...)

	b.Config("[model]\nprovider = 'openai'\nbase_url = 'http://" + listed + "'\nimage_model = 'i'\n")
	const draw = `agentfs tool generate_image '{"prompt": "p", "output_path": "o.png"}' || true`
	before := requests.Load()
	for _, flags := range [][]string{allow, {"--net", "none"}} {
		if out := b.Run(runArgs(draw, flags)...); !strings.Contains(out, `"unavailable"`) || requests.Load() != before {
			t.Errorf("under %v the model was called: %s", flags, out)
		}
	}
	if b.Run(runArgs(draw, nil)...); requests.Load() == before {
		t.Error("even with the host's network, the model is not called")
	}
}

func TestRunInAFolderOfARepository(t *testing.T) {
	testkit.Need(t, "git")
	b := newRunBox(t, map[string]string{"home/repo/app/a": "1\n"})
	b.Sh(b.Home+"/repo", "git init -q; git add -A; git commit -qm start")
	b.untouched(b.Home)
	app := []string{"-C", b.Home + "/repo/app"}
	b.says(0, runArgs("echo 2 > a", app), "not its git commits")
	b.prints("git log --format=%s; git diff --name-only", "start\napp/a", app...)
}

func TestRunTellsNpmNothingOfPnpmInAProjectOfNpms(t *testing.T) {
	b := newRunBox(t, map[string]string{"bin/pnpm": ""})
	b.Sh(b.Dir, "chmod +x bin/pnpm")
	b.Env = append(b.Env, "PATH="+b.Dir+"/bin:/usr/bin:/bin")
	const show = "echo ${pnpm_config_store_dir#~} ${npm_config_store_dir#~}"
	b.prints(show, "/.local/share/pnpm/store /.local/share/pnpm/store")
	testkit.Put(t, b.Workspace, map[string]string{"package-lock.json": "{}"})
	b.prints(show, "/.local/share/pnpm/store")
}
