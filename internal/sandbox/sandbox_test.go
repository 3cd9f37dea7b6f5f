package sandbox

import (
	"maps"
	"os"
	"strings"
	"testing"
	"testing/fstest"

	"golang.org/x/sys/unix"

	"github.com/agentfs-go/agentfs/internal/config"
	"github.com/agentfs-go/agentfs/internal/layout"
	"github.com/agentfs-go/agentfs/internal/testkit"
)

func TestWhatLooksLikeACredential(t *testing.T) {
	for want, entries := range map[bool]string{
		true: `AWS_SECRET_ACCESS_KEY AWS_ACCESS_KEY_ID GITHUB_TOKEN PGPASSWORD MYSQL_PWD DB_PASS npm_config__authToken SSH_AUTH_SOCK
			GOOGLE_APPLICATION_CREDENTIALS SENTRY_DSN stripeApiKey TOKEN2 DATABASE_URL=postgres://me:pw@db/x X=ghp_0123456789abcdefghij
			X=https://ghp_0123456789abcdefghij@github.com/x X=postgres://me:p/w@db/x JAVA_OPTS=-Ddb.token=01234567`,
		false: `PATH HOME PWD GIT_AUTHOR_NAME GIT_CONFIG_KEY_0 MAX_THINKING_TOKENS TOKENIZERS_PARALLELISM KEYMAP GOPRIVATE COMPASS
			DATABASE_URL=postgres://db:5432/x@y REMOTE=ssh://git@host:22/x LANG=sk-SK`,
	} {
		for entry := range strings.FieldsSeq(entries) {
			if name, value, _ := strings.Cut(entry, "="); isCredential(name, value) != want {
				t.Errorf("%s: got %v", entry, !want)
			}
		}
	}
}

func TestLoggedCommandHoldsNoKeyOrScript(t *testing.T) {
	got := Describe([]string{"agent", "--model", "m", "--api-key", "k1", "--token=k2", "PASSWORD=k3", "https://u:k4@h/", "-c", "echo text > f"})
	if want := "agent --model m --api-key ... ... ... ... -c ..."; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestProgramName(t *testing.T) {
	for command, want := range map[string]string{
		"/opt/bin/claude -p x": "claude", "npx -y @openai/codex@latest": "codex", "npx": "npx", "bash -c codex": "bash",
		"timeout -k 5 1h env A=/b claude -p x": "claude", "pnpm dlx opencode-ai@1": "opencode-ai", "uvx --python 3.12 --from aider-chat aider": "aider-chat",
		"python3 -m aider": "aider", "python3 aider": "python3", "npm install codex": "npm", "env cat claude": "cat", "uv": "uv",
	} {
		if got := ProgramName(strings.Fields(command)); got != want {
			t.Errorf("%s: got %s", command, got)
		}
	}
}

func readEnvFile(t *testing.T, text string) (environment, error) {
	dir, env := testkit.Dir(t), environment{}
	testkit.Put(t, dir, map[string]string{"env": text})
	return env, env.readFile(dir + "/env")
}

func TestEnvFile(t *testing.T) {
	const text = "# keys\n\nA=1\nexport B = two words # why\nC=\"a\\nb \\\" # c\" # why\nD='$A\\n'\nE=\nF=\"one\ntwo\"\nG=a#b=c\n"
	want := environment{"A": "1", "B": "two words", "C": "a\nb \" # c", "D": `$A\n`, "E": "", "F": "one\ntwo", "G": "a#b=c"}
	for _, saved := range []string{text, "\ufeff" + text, strings.ReplaceAll(text, "\n", "\r\n"), strings.ReplaceAll(text, "\n", "\r"), strings.TrimSpace(text)} {
		if got, err := readEnvFile(t, saved); err != nil || !maps.Equal(got, want) {
			t.Errorf("%q: got %q, %v", saved, got, err)
		}
	}
	for text, want := range map[string]string{
		"A=1\n\nhunter2\n": "env:3: this line", "A B=hunter2": "env:1: this line", "A=1\nB=\"hunter2\n": "env:2: the quotes",
		"A='x'hunter2": "env:1: the quotes", "\xff\xfeA\x00": "UTF-16", strings.Repeat("A=1\n", 300000): "larger than",
	} {
		if _, err := readEnvFile(t, text); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%.30q: got %v, want %s", text, err, want)
		}
	}
}

func TestOutsideGitDir(t *testing.T) {
	testkit.Need(t, "git")
	dir := testkit.Dir(t)
	testkit.Sh(t, dir, `git init -q main; git init -q lib; for r in main lib; do git -C $r commit -q --allow-empty -m start; done
		git -C main worktree add -q ../linked; git -C main -c protocol.file.allow=always submodule -q add ../lib sub
		mkdir borrowed planted; cp linked/.git borrowed; echo "gitdir: $PWD/lib" > planted/.git`)
	for workspace, want := range map[string]string{"main": "", "linked": "/main/.git", "main/sub": "/main/.git/modules/sub", "borrowed": "", "planted": ""} {
		if got := strings.TrimPrefix(layout.OutsideGitDir(dir+"/"+workspace), dir); got != want {
			t.Errorf("%s: got %q, want %q", workspace, got, want)
		}
	}
}

func TestEachFaultHasItsFix(t *testing.T) {
	for _, c := range []struct {
		errno             unix.Errno
		uid               int
		file, value, want string
	}{
		{unix.EACCES, 1000, "proc/sys/kernel/apparmor_restrict_unprivileged_userns", "1\n", "agentfs doctor --apparmor | sudo tee"},
		{unix.EPERM, 0, "proc/sys/kernel/apparmor_restrict_unprivileged_userns", "1\n", "a chroot"},
		{unix.EPERM, 1000, "proc/sys/kernel/unprivileged_userns_clone", "0\n", "unprivileged_userns_clone=1"},
		{unix.ENOSPC, 1000, "proc/sys/user/max_user_namespaces", "0\n", "user.max_user_namespaces=15000"},
		{unix.EPERM, 0, ".dockerenv", "", "start this container with: --device /dev/fuse"},
		{unix.ENOSYS, 0, "other", "", "Linux 5.12"},
	} {
		if got := fixFor(c.errno, c.uid, fstest.MapFS{c.file: {Data: []byte(c.value)}}); !strings.Contains(got, c.want) {
			t.Errorf("%v: %s", c, got)
		}
	}
	if got := AppArmorProfile("/opt/a {b}/agentfs"); !strings.Contains(got, `profile agentfs "/opt/a \{b\}/agentfs" flags=(unconfined) {`) {
		t.Error(got)
	}
}

func settled(place layout.Place, cfg *config.Config, allowWrite ...string) (*plan, error) {
	options := Options{Command: []string{"true"}, AllowWrite: allowWrite}
	p, err := newPlan(layout.Position{Place: place}, cfg, options)
	if err != nil {
		return nil, err
	}
	return p, p.settle(options)
}

func TestAPlanHidesTheConfigInForceAndAgentfssOwnFolders(t *testing.T) {
	place, dir := testkit.Place(t, map[string]string{
		"dots/own.toml": "", "home/.ssh/id_rsa": "", "agentfs/": "", "other/": "",
	})
	link := dir + "/other/config.toml"
	testkit.Must(t, os.Symlink(dir+"/dots/own.toml", link))
	for _, chosen := range []bool{true, false} {
		p, err := settled(place, &config.Config{Path: link, Chosen: chosen})
		testkit.Must(t, err)
		for path, want := range map[string]bool{
			dir + "/dots/own.toml": true, dir + "/other": !chosen, dir + "/dots": false,
			place.State: true, dir + "/agentfs": true, dir + "/home/.ssh/id_rsa": true, place.Workspace: false,
		} {
			if anyHolds(p.spec.Hide, path) != want {
				t.Errorf("with a config that is chosen (%t), %s is hidden: %t", chosen, path, !want)
			}
		}
	}
}

func TestARunCannotWriteWhereALinkToItsConfigLies(t *testing.T) {
	place, dir := testkit.Place(t, map[string]string{"dots/own.toml": "", "links/": ""})
	cfg := &config.Config{Path: dir + "/links/current", Chosen: true}
	testkit.Must(t, os.Symlink(dir+"/dots/own.toml", cfg.Path))
	if _, err := settled(place, cfg, dir+"/links"); err == nil || !strings.Contains(err.Error(), "is a link") {
		t.Errorf("got %v", err)
	}
	p, err := settled(place, cfg, dir+"/dots")
	testkit.Must(t, err)
	if p.checkGranted(new(FileOf(cfg))) != nil || p.checkGranted(new(ConfigFile)) == nil {
		t.Error("a daemon under the plan's config is not told from one under another")
	}
}
