package main

import (
	"strings"
	"testing"

	"github.com/agentfs-go/agentfs/internal/testkit"
)

// sqlite is a script that runs statements and, like Codex, exits with the write-ahead log still in place.
const sqlite = `#!/usr/bin/env python3
import os, sqlite3, sys
db = sqlite3.connect(os.path.expanduser("~/.codex/state.sqlite"), isolation_level=None)
db.execute("pragma journal_mode=wal").fetchall()
for statement in sys.argv[1:]:
    for row in db.execute(statement):
        print(*row, flush=True)
os._exit(0)
`

func TestRunKeepsADatabaseAndItsLogTogether(t *testing.T) {
	testkit.Need(t, "python3")
	const (
		fold  = ` 'pragma wal_checkpoint(truncate)' > /dev/null`
		grow  = `./sql 'create table more(x)' 'insert into t values (zeroblob(50000))' 'create index i on t(x)'`
		check = `./sql 'pragma integrity_check' 'select x from t'`
	)
	for name, c := range map[string]struct {
		inside, outside string
		needsProfile    bool
	}{
		"the agent writes only the log": {`./sql 'insert into t values (3)'`, grow + fold, true},
		"the agent leaves no log":       {`./sql 'insert into t values (3)'` + fold + "; rm ~/.codex/*-wal", grow, false},
	} {
		for _, profile := range []string{"codex", "none"} {
			b := newRunBox(t, map[string]string{"ws/sql": sqlite, "home/.codex/": ""})
			b.Sh(b.Workspace, `chmod +x sql; ./sql 'create table t(x)' 'insert into t values (1)'`+fold+`; ./sql 'insert into t values (2)'`)
			if strings.Contains(c.inside, "rm") {
				b.Sh(b.Workspace, "./sql"+fold+"; rm ~/.codex/*-wal")
			}
			before := testkit.ExactTree(t, b.Home)
			b.Config("[sandbox]\nreveal = ['~/.codex']\n")
			b.prints(c.inside, "", "--profile", profile)
			testkit.SameTree(t, b.Home, testkit.ExactTree(t, b.Home), before)
			b.Run("stop")
			b.Sh(b.Workspace, c.outside)
			r := b.Try(runArgs(check, []string{"--profile", profile})...)
			if whole := r.Stdout == "ok\n1\n2\n3\n"; whole != (profile == "codex" || !c.needsProfile) {
				t.Errorf("%s, with the profile %s: %.300q", name, profile, r.Stdout+r.Stderr)
			}
		}
	}
}

func TestRunCopiesADiscardedDatabaseAfresh(t *testing.T) {
	testkit.Need(t, "python3")
	b := newRunBox(t, map[string]string{"ws/sql": sqlite, "home/.codex/empty.sqlite": ""})
	b.Sh(b.Workspace, `chmod +x sql; ./sql 'create table t(x)'`)
	b.prints(`./sql 'insert into t values (1)' 'pragma wal_checkpoint(truncate)' 'insert into t values (2)' > /dev/null`, "", "--profile", "codex")
	b.Run("discard", "--root", "home", ".codex/state.sqlite")
	b.Sh(b.Workspace, `./sql 'insert into t values (3)'; echo later > ~/.codex/empty.sqlite`)
	b.prints(`./sql 'pragma integrity_check' 'select x from t'; cat ~/.codex/empty.sqlite`, "ok\n3", "--profile", "codex")
	b.Run("discard", "--root", "home")
	b.prints(`./sql 'insert into t values (4)'`, "", "--profile", "codex")
	b.Sh(b.Workspace, `./sql 'insert into t values (zeroblob(50000))' 'create index i on t(x)' 'pragma wal_checkpoint(truncate)'`)
	b.prints(`./sql 'pragma integrity_check' 'select x from t'`, "ok\n3\n4", "--profile", "codex")
}

func TestRunSaysWhenItsCopyOfSettingsIsOlder(t *testing.T) {
	b := newRunBox(t, map[string]string{"home/.codex/config.toml": "first\n"})
	codex := []string{"--profile", "codex", "-n", "other"}
	stderr := func(script string) string { return b.Exits(0, runArgs(script, codex)...).Stderr }
	if said := stderr("cd ~/.codex; echo agent >> config.toml; touch -d '1 minute ago' config.toml; test -e config.toml"); strings.Contains(said, "older copy") {
		t.Errorf("of a file that only the owner has: %s", said)
	}
	b.Sh(b.Home, "touch -d '1 hour ago' .codex/config.toml")
	if said := stderr("true"); strings.Contains(said, "older copy") {
		t.Errorf("of a copy that is newer: %s", said)
	}
	b.Sh(b.Home, "echo second > .codex/config.toml")
	_, advice, found := strings.Cut(stderr("grep agent ~/.codex/config.toml"), "older copy of ~/.codex/config.toml")
	if !found {
		t.Fatal("the owner's edit is hidden without a word")
	}
	b.Sh(b.Workspace, strings.Split(advice, "`")[1])
	b.Sh(b.Home, "echo third > .codex/config.toml")
	if said := stderr("grep third ~/.codex/config.toml"); strings.Contains(said, "older copy") {
		t.Errorf("of a copy that was discarded: %s", said)
	}
}

func TestRunKeepsLoginsThatAPatternMatches(t *testing.T) {
	const dir = "home/.config/anthropic/credentials/"
	b := newRunBox(t, map[string]string{dir + "work.json": "[1]", dir + "settings.json": "[1]"})
	b.guards("cat $D/" + dir + "work.json")
	b.prints("cd $D/"+dir+"; for f in work settings new; do printf [2] > $f.json; done", "", "--profile", "claude")
	if got := b.Sh(b.Dir+"/"+dir, "grep . *"); got != "settings.json:[1]\nwork.json:[2]" {
		t.Errorf("the host has %q", got)
	}
}

func TestRunShowsALoginInAFolderThatTheAgentMade(t *testing.T) {
	const login = ".local/share/opencode/auth.json"
	b := newRunBox(t, nil)
	opencode := []string{"--profile", "opencode"}
	b.prints("mkdir -p ~/.local/share/opencode; printf [1] > ~/"+login, "", opencode...)
	b.prints("cat ~/"+login+"; printf [2] > ~/"+login, "[1]", opencode...)
	if got := testkit.Read(t, b.Home, login); got != "[2]" {
		t.Errorf("kept %q", got)
	}
	testkit.Put(t, b.Home, map[string]string{login: "[3]", ".local/share/opencode/mcp-auth.json": "[4]"})
	b.prints("cat ~/.local/share/opencode/*auth.json", "[3][4]", opencode...)
	b.guards("cat ~/" + login)
}

func TestRunHidesTokensBesideTheLogins(t *testing.T) {
	const database = ".local/share/opencode/opencode.db"
	b := newRunBox(t, map[string]string{"home/.claude/ide/1.lock": "token", "home/" + database: "token", "home/" + database + "-wal": "token"})
	b.guards("cat ~/.claude/ide/1.lock", "--profile", "claude")
	b.prints("cat ~/"+database+"*", "tokentoken", "--profile", "opencode")
	b.guards("grep -rq token ~/.local/share/opencode", "--profile", "claude")
}

func TestRunNamesTheProfileThatWasMissed(t *testing.T) {
	b := newRunBox(t, nil)
	b.says(1, runArgs("echo {} > ~/.claude.json", nil), "pass --profile claude")
	if r := b.Exits(1, runArgs("mkdir ~/.ssh", nil)...); strings.Contains(r.Stderr, "pass --profile") {
		t.Error(r.Stderr)
	}
}

func TestRunRefusesEmptyChoices(t *testing.T) {
	b := newRunBox(t, nil)
	for _, flag := range []string{"--net", "--profile"} {
		b.says(2, runArgs("true", []string{flag, ""}), flag+" was given an empty value")
	}
}

// An MCP client may start its servers so.
func TestRunServesACommandThatHasLostItsVariables(t *testing.T) {
	b := newRunBox(t, map[string]string{"ws/sub/a": "old\n"})
	const bare = `env -i HOME=$HOME PATH=$PATH agentfs `
	b.prints("cd sub; "+bare+"-n other edit a old new > /dev/null; "+bare+"-C .. mcp < /dev/null; cat a", "new", "-n", "other")
	b.says(1, runArgs(bare+"commit", nil), "only the workspace's owner")
}
