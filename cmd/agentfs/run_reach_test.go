package main

import (
	"net"
	"os"
	"strings"
	"testing"

	"github.com/agentfs-go/agentfs/internal/testkit"
)

func TestAgentsSeeOnlyTheirOwnFilesOfThisProject(t *testing.T) {
	b := newRunBox(t, map[string]string{
		"home/.codex/shell_snapshots/1.sh": "hush", "home/.codex/history.jsonl": "hush", "home/.codex/config.toml": "# codex",
		"home/.codex/sessions/2026/01/other.jsonl": `{"payload":{"cwd":"/other"}} hush`, "home/.claude/projects/-other/t.jsonl": "hush",
		"home/.claude/CLAUDE.md": "claude", "home/.pi/agent/auth.json": "pi", "home/.local/share/amp/secrets.json": "hush",
	})
	own := ".claude/projects/" + strings.NewReplacer("/", "-", "_", "-", ".", "-").Replace(b.Workspace)
	testkit.Put(t, b.Home, map[string]string{
		own + "/t.jsonl": "mine", ".codex/sessions/2026/01/own.jsonl": `{"payload":{"cwd":"` + b.Workspace + `"}}`,
	})
	const files = "cd; find . -type f | sort | xargs"
	b.prints(files, "")
	b.prints(files, "./.codex/config.toml ./.codex/sessions/2026/01/own.jsonl", "--profile", "codex")
	b.prints(files, "./.claude/CLAUDE.md ./"+own+"/t.jsonl", "--profile", "claude")
	b.Sh(b.Workspace, `cd ~; mkdir .cursor; cd .cursor; for d in chats/$(printf %s $D/ws | md5sum | cut -c-32) chats/other; do mkdir -p $d; echo $d > $d/t; done`)
	b.prints("cat ~/.cursor/chats/*/t | wc -c", "39", "--profile", "cursor")
	b.prints(files, "./.pi/agent/auth.json", "--profile", "pi")
	b.prints("cat ~/.claude/projects/*r/*", "hush", "--allow-read", b.Home+"/.claude/projects/-other")
	b.want(b.during("true", func() { testkit.Put(t, b.Home, map[string]string{".codex/sessions/2026/02/late.jsonl": "hush"}) },
		"cd ~/.codex; echo new >> history.jsonl; echo new > shell_snapshots/2.sh; grep -r hush ~ || cat history.jsonl", "--profile", "codex"), "new")
	b.guards("grep -rq hush ~", "--profile", "codex")

	b.prints("mkdir ~/"+own+"/memory; echo note > ~/"+own+"/memory/m", "", "--profile", "claude")
	b.Run("commit", "--root", "home", "--sensitive", own+"/memory")
	b.Sh(b.Home, "grep note "+own+"/memory/m")
}

func TestSettingsAreShownWithoutTheirSecrets(t *testing.T) {
	b := newRunBox(t, map[string]string{
		"home/.npmrc": "ignore-scripts=true\n//r/:_authToken=hush\n", "home/.bash_profile": "export SHOWN=1 A_TOKEN=hush\n. ~/.keys\n",
		"home/.keys": "export B_KEY=hush\n", "home/tmp/a": "[http]\nextraheader = AUTHORIZATION: basic hush\n[a]\nb = c\n",
		"runner/b": "[url \"https://x:hush@h/\"]\ninsteadOf = h:\n", "ws/.git/git-crypt/keys/default": "hush",
		"ws/.gitattributes": "*.sec filter=git-crypt\n", "ws/a.sec": "plain",
	})
	b.Sh(b.Workspace, "git init -q; git config include.path ~/tmp/a; git config includeIf.gitdir:/none/.path $D/runner/b")
	b.untouched(b.Home)
	b.says(0, runArgs("true", nil), "~/.npmrc", "~/.keys", "/runner/b", "--allow-read", "blank and read-only: a.sec")
	for _, path := range []string{"~/.npmrc", "~/.bash_profile", "~/.keys", "~/tmp/a", "$D/runner/b", ".git/git-crypt"} {
		b.guards("grep -rsq hush " + path)
	}
	const script = `cat ~/.npmrc; git config a.b; bash -lc 'echo $SHOWN $A_TOKEN $B_KEY'`
	b.prints(script, "ignore-scripts=true\nc\n1")
	if got := b.Run("exec", "bash", "-c", script); strings.TrimSpace(got) != "ignore-scripts=true\nc\n1" {
		t.Errorf("the kept sandbox has %q", got)
	}
	b.Run("stop")
	b.prints("grep -c hush ~/.npmrc", "1", "--allow-read", b.Home+"/.npmrc")
}

func TestStartupFilesAreFollowed(t *testing.T) {
	b := newRunBox(t, map[string]string{
		"home/.bash_profile": "for f in ~/.sh.d/*.sh; do . \"$f\"; done\n. ${NO_SUCH:-$HOME/.more}/keys\nexport C_KEY=\"$(cat ~/key)\" SHOWN=1\n",
		"home/.sh.d/a.sh":    "export A_TOKEN=hush\n", "home/.more/keys": "export B_TOKEN=hush\n", "home/key": "hush",
	})
	b.untouched(b.Home)
	for _, name := range []string{"A_TOKEN", "B_TOKEN", "C_KEY"} {
		b.guards("bash -lc 'test $" + name + " = hush'")
	}
	b.guards("cat ~/key")
	b.prints("bash -lc 'echo $SHOWN' 2>&1", "1")
}

func TestWhatIsDroppedIsNamedOnce(t *testing.T) {
	b := newRunBox(t, map[string]string{"home/.ssh/key": ""})
	b.Env = append(b.Env, "AUTH_ENABLED=false", "A_TOKEN=hush", "INDEX=https://u:hush@r/x", "AWS_SECRET_ACCESS_KEY=aws")
	b.Config("[[secret]]\nname = 'S'\nhosts = ['h.test']\ncommand = 'touch $D/ran; echo x'\n")
	if said := b.Run("run", "--explain", "touch", "f"); strings.Contains(said, "hush") || !strings.Contains(said, "A_TOKEN") {
		t.Errorf("--explain says:\n%s", said)
	}
	b.Sh(b.Dir, "test ! -e ran; test ! -e state")
	b.Config("")
	b.says(0, runArgs("true", nil), "A_TOKEN", "INDEX", "~/.ssh", "--env")
	b.Env = append(b.Env, "B_TOKEN=hush")
	if said := b.Exits(0, "exec", "true").Stderr; strings.Contains(said, "A_TOKEN") || !strings.Contains(said, "B_TOKEN") {
		t.Errorf("the second time, it says:\n%s", said)
	}
	const script = "echo $AUTH_ENABLED $INDEX $A_TOKEN $AWS_SECRET_ACCESS_KEY"
	b.prints(script, "false https://r/x", "--profile", "claude")
	b.Env = append(b.Env, "CLAUDE_CODE_USE_BEDROCK=1")
	b.prints(script, "false https://r/x")
	b.prints(script, "false https://r/x aws", "--profile", "claude")
}

func TestLinkedDotFoldersAreRoots(t *testing.T) {
	b := newRunBox(t, map[string]string{
		"disk/cache/huggingface/token": "hush", "disk/claude/.credentials.json": "[1]", "disk/claude/CLAUDE.md": "c", "ws/a": "1\n",
	})
	b.Sh(b.Workspace, "ln -s $D/disk/cache ~/.cache; ln -s $D/disk/claude ~/.claude; git init -q; git add a; git commit -qm start;"+
		"mv .git $D/disk/git; ln -s $D/disk/git .git")
	b.prints("echo x > ~/.cache/x; echo x > ~/.claude/x; echo 2 > a; git commit -qam agent", "")
	b.Sh(b.Workspace, "test ! -e ~/.cache/x; test ! -e ~/.claude/x; test $(git log --format=%s) = start")
	b.guards("cat ~/.cache/huggingface/token")
	b.guards("cat ~/.claude/CLAUDE.md")
	b.prints("cat ~/.cache/x ~/.claude/CLAUDE.md; printf [2] > ~/.claude/.credentials.json", "x\nc", "--profile", "claude")
	b.Run("commit")
	if got := b.Sh(b.Workspace, "cat ~/.claude/.credentials.json; git log --format=%s; git status -s"); got != "[2]agent\nstart" {
		t.Errorf("the host has %q", got)
	}
	b.says(2, []string{"commit", "--root", "home", ".claude/x"}, "--sensitive")
	b.says(2, []string{"commit", "--root", "home", "--sensitive", ".claude/x", ".cache/x"}, "different roots")
	b.Run("commit", "--root", "home", "--sensitive", ".claude/x")
	b.Sh(b.Workspace, "test -f $D/disk/claude/x; test -L ~/.claude; test ! -e ~/.cache/x")
	b.Run("remove", "default")
}

func TestRootWorksForTheWorkspacesOwner(t *testing.T) {
	if os.Geteuid() != 0 {
		return // it is about root
	}
	b := newRunBox(t, map[string]string{"ws/a": "1\n", "ws/dump": "hush", "ws/.agentfs.toml": "[[rule]]\npaths = ['dump']\nallow = []\n"})
	b.Sh(b.Workspace, "tar --owner=1234 -cf ~/a.tar a; git init -q; git add a; git commit -qm start; chown -R 1000:1000 .")
	b.guards("cat dump")
	b.prints("echo 2 >> a; mkdir new; tar -C new -xf ~/a.tar; tar -C /tmp -xf ~/a.tar; git add a new; git commit -qm agent", "")
	b.Run("commit")
	if got := b.Sh(b.Workspace, "cat a new/a; find . ! -uid 1000 -o ! -gid 1000"); got != "1\n2\n1" {
		t.Errorf("the workspace has %q", got)
	}
}

func TestTheHostsFilesSocketsAndDevicesCanBeGiven(t *testing.T) {
	b := newRunBox(t, map[string]string{"ws/.env": "hush", "home/src/.env": "hush", "home/.ssh/key": "key"})
	b.guards("cat ~/src/.env", "--allow-read", b.Home+"/src")
	b.prints("cat ~/.ssh/key", "key", "--allow-read", b.Home+"/.ssh")
	testkit.Need(t, "curl")
	dir, err := os.MkdirTemp("/tmp", "given") //nolint:usetesting // it must be in /tmp
	testkit.Must(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	testkit.Put(t, dir, map[string]string{"file": "text"})
	b.Sh(dir, "ln -s file link")
	sockets := []string{dir + "/docker.sock", b.Home + "/db.sock", b.Dir + "/db.sock"}
	for _, path := range sockets {
		listener, err := net.Listen("unix", path)
		testkit.Must(t, err)
		t.Cleanup(func() { listener.Close() })
		serveText(listener, "served")
		b.guards("curl -s --unix-socket "+path+" http://x/", "--allow-read", dir)
		b.prints("curl -s --unix-socket "+path+" http://x/", "served", "--allow-socket", path)
	}
	b.says(0, runArgs("curl -s --unix-socket "+sockets[0]+" http://x/", []string{"--allow-socket", dir}), "the whole host")
	b.guards("cat " + dir + "/file")
	b.prints("cat "+dir+"/link; ls "+dir+" | wc -l", "text2", "--allow-read", dir+"/link")
	b.guards("touch "+dir+"/file", "--allow-read", dir)
	b.guards("exec 3<> /dev/fuse; test -c /dev/fuse")
	b.prints("test -c /dev/fuse; exec 3<> /dev/fuse", "", "--device", "/dev/fuse")
	for _, flags := range [][]string{
		{"--allow-read", ".env"}, {"--allow-read", "/tmp"}, {"--allow-read", dir + "/none"}, {"--allow-read", b.Dir + "/state"},
		{"--allow-socket", b.Status().Socket}, {"--allow-socket", dir + "/file"}, {"--device", dir + "/file"},
	} {
		b.Exits(2, runArgs("true", flags)...)
	}
	b.Run("exec", "--allow-read", dir, "true")
	b.Run("stop")
	for _, verb := range []string{"exec", "try"} {
		if got := b.Run(verb, "cat", dir+"/file"); got != "text" {
			t.Errorf("%s has %q", verb, got)
		}
	}
}
