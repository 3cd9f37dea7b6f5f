package main

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/agentfs-go/agentfs/internal/testkit"
)

func TestRunHomeLastsAndLandsOnlyByName(t *testing.T) {
	b := newRunBox(t, map[string]string{"home/.bashrc": "rc\n"})
	b.untouched(b.Home)
	b.prints("echo agent >> ~/.bashrc; touch f", "")
	b.Run("discard")
	b.Run("commit", "--ignored", "--sensitive")
	b.Exits(2, "commit", "--root", "home")
	b.Run("stop")
	b.prints("cat ~/.bashrc; ls; agentfs grep agent ~/.bashrc 2> /dev/null || true", "rc\nagent")
	b.Run("stop")
	if status := b.Run("status", "--root", "home"); !strings.Contains(status, "only if you name them") {
		t.Errorf("the status of home is:\n%s", status)
	}
	wayBack := strings.Split(b.Run("discard", "--root", "home"), "`")[1]
	b.prints("cat ~/.bashrc", "rc")
	b.Sh(b.Workspace, wayBack)
	b.prints("cat ~/.bashrc", "rc\nagent")
	b.Run("discard", "--root", "home")
	if got := b.Sh(b.Workspace, `echo other > $D/mnt/.bashrc; for HOME in $D/mnt $D/home; do agentfs run -q sh -c 'cat ~/.bashrc'; done`); got != "other\nrc" {
		t.Errorf("with another HOME, and back: %q", got)
	}
}

func TestRunHidesCredentials(t *testing.T) {
	files := map[string]string{"home/.config/agentfs/": "", "home/.npmrc": "//r/:_authToken=secret\n", "home/.yarnrc.yml": "npmAuthToken: ${T}\n"}
	hidden := strings.Fields("home/.ssh/work home/.ssh/known_hosts home/.config/gh/hosts.yml config/gh/hosts.yml home/.netrc home/other/.env " +
		"home/.codex/auth.json home/dotfiles/aws/config elsewhere/kube/config home/[diary]/day elsewhere/private")
	for _, path := range hidden {
		files[path] = "secret"
	}
	b := newRunBox(t, files)
	b.Sh(b.Home, "ln -s dotfiles/aws .aws; ln -s ../elsewhere/kube .kube; ln -s /dev/null .bash_history")
	config := "[sandbox]\nhide = ['~/[diary]', '$D/elsewhere/private']\n"
	b.Config(config)
	b.untouched(b.Home)
	b.guards("grep -Rsq secret ~ $D/elsewhere $D/config")
	b.prints("mv ~/.config ~/c 2> /dev/null || true; mv ~/dotfiles ~/d 2> /dev/null || true; grep -Rs secret ~ || cat ~/.yarnrc.yml", "npmAuthToken: ${T}")
	b.Run("discard", "--root", "home")
	b.guards("grep secret ~/.config/gh/hosts.yml", "--allow-write", b.Home+"/.config")

	b.Config(config + "reveal = ['~/.ssh/known_hosts', '~/.netrc', '~/.aws']\n")
	b.prints("cd; grep -Rls secret . | sort | xargs", "./.aws/config ./.netrc ./.ssh/known_hosts ./dotfiles/aws/config")
}

// This is how most people have it: the workspace, the state and the config all lie in home.
func TestRunWithEverythingInHome(t *testing.T) {
	b := newRunBox(t, map[string]string{"home/src/app/.agentfs.toml": "blacklist = ['private']", "home/src/app/private": "secret", "home/.config/agentfs/config.toml": "# secret"})
	b.Env = slices.DeleteFunc(b.Env, func(entry string) bool {
		return strings.HasPrefix(entry, "XDG_") || strings.HasPrefix(entry, "AGENTFS_STATE_DIR=")
	})
	b.Workspace = b.Home + "/src/app"
	b.untouched(b.Workspace)
	b.guards("grep -Rsq secret ~")
	b.guards("ls ~/.local/state/agentfs")
	b.prints("mv ~/src ~/moved 2> /dev/null || echo stays; echo new > f", "stays")
	b.want(b.during("true", func() {
		b.Run("discard", "--root", "home")
		b.Config("")
		b.Sh(b.Home, "touch src src/other; chmod 750 src; mv src/other src/renamed; echo >> .config/agentfs/config.toml")
	}, "until test -e ~/src/renamed; do sleep 0.01; done; cat ~/src/app/f; test ! -e ~/src/app/private"), "new")
	b.prints("rm -rf ~ 2> /dev/null || true; cd ~/src/app; ls -A", "")
	b.Run("fork", "other")
	b.Run("stop")
	b.prints("pwd", b.Workspace)
	b.prints("pwd", b.Workspace, "-n", "other")
}

func TestRunKeepsLogins(t *testing.T) {
	const login = ".claude/.credentials.json"
	b := newRunBox(t, map[string]string{"home/" + login: "one", "home/.claude.json": "{}", "home/.bashrc": "rc", "home/.codex/auth.json": "codex"})
	claude := []string{"--profile", "claude"}
	onHost := func(want string) {
		t.Helper()
		info, err := os.Lstat(b.Home + "/" + login)
		if got := b.Sh(b.Home, "cat "+login+" .claude.json .bashrc; ls -A .claude"); err != nil || got != want+"{}rc.credentials.json" || info.Mode() != 0o600 {
			t.Errorf("the host has %q, %v", got, info)
		}
	}
	b.guards("cat ~/" + login)
	b.guards("cat ~/.codex/auth.json", claude...)
	b.Run("checkpoint", "early")

	b.want(b.during("cd; printf [2] > t; chmod 4777 t; mv t "+login+"; echo evil > .claude.json; echo evil > .claude/settings.json", func() {
		testkit.Soon(t, "the refreshed login lands", func() bool { return testkit.Read(t, b.Home, login) == "[2]" })
		onHost("[2]")
		testkit.Soon(t, "the overlay lets go of it", func() bool { return b.Changed("--root", "home")[login] == "" })
		testkit.Put(t, b.Home, map[string]string{login: "host"})
	}, "until grep -q host "+login+"; do sleep 0.01; done; printf three > "+login, claude...), "")
	onHost("three")

	b.want(b.during("exec 3> ~/"+login+"; printf th >&3", func() {
		testkit.Soon(t, "the first half lands", func() bool { return testkit.Read(t, b.Home, login) == "th" })
	}, "printf ree >&3", claude...), "")
	onHost("three")
	b.prints("printf stale > ~/"+login+"; agentfs checkpoint stale > /dev/null; printf three > ~/"+login, "", claude...)
	b.Run("restore", "stale")
	b.prints("cat ~/"+login, "three", claude...)

	b.Run("restore", "early")
	b.prints("cat ~/"+login, "three", claude...)
	b.says(0, runArgs("ln -sf ../.bashrc ~/"+login, claude), "was not kept")
	b.prints("cat ~/"+login+"; rm -r ~/.claude", "three", claude...)
	onHost("three")
	b.prints("cat ~/"+login+"; mv ~/.bashrc ~/"+login, "three", claude...)
	onHost("rc")
	b.guards("cat ~/" + login)
}

func TestHalfALoginDoesNotReplaceAWholeOne(t *testing.T) {
	const login = ".claude/.credentials.json"
	b := newRunBox(t, map[string]string{"home/" + login: `{"a":1}`})
	for _, step := range []struct{ written, want string }{{`{"a":`, `{"a":1}`}, {`{"a":2}`, `{"a":2}`}} {
		b.Run(runArgs("printf '"+step.written+"' > ~/"+login, []string{"--profile", "claude"})...)
		if got := testkit.Read(t, b.Home, login); got != step.want {
			t.Errorf("after %s, the host has %s", step.written, got)
		}
	}
}

func TestRunTakesTheOwnersProfile(t *testing.T) {
	b := newRunBox(t, map[string]string{"ws/own-agent": "mkdir ~/.own; echo $OWN_TOKEN > ~/.own/token"})
	b.Config("[profile.own]\ncommands = ['own-agent']\nenv = ['OWN_TOKEN']\nkeep = ['~/.own/token']\n")
	b.Env = append(b.Env, "OWN_TOKEN=first")
	b.Sh(b.Workspace, "chmod +x own-agent; agentfs run ./own-agent")
	if got := testkit.Read(t, b.Home, ".own/token"); got != "first\n" {
		t.Errorf("kept %q", got)
	}
}

func TestRunBeginsWithACheckpoint(t *testing.T) {
	b := newRunBox(t, map[string]string{"ws/a": "owner\n"})
	b.untouched(b.Workspace, b.Home)
	b.prints("echo first > a; echo first > ~/h", "")
	b.prints("echo second > a; echo second > ~/h; touch extra", "")
	if got := strings.Count(b.Run("checkpoints"), "before run"); got != 2 {
		t.Errorf("two runs took %d checkpoints", got)
	}
	if diff := b.Run("diff", "--since", "before run"); !strings.Contains(diff, "-first\n+second\n") {
		t.Errorf("the last run did this:\n%s", diff)
	}
	b.Run("restore", "before run")
	b.prints("ls; cat a ~/h", "a\nfirst\nfirst")
}

func TestRunHidesWhatVariablesPointAt(t *testing.T) {
	b := newRunBox(t, map[string]string{"keys/google": "g\n", "keys/kube": "k\n", "home/kube": "h\n", "home/.claude/backups/.claude.json.backup.1": "key"})
	b.Env = append(b.Env, "GOOGLE_APPLICATION_CREDENTIALS="+b.Dir+"/keys/google", "KUBECONFIG="+b.Dir+"/keys/kube:"+b.Home+"/kube")
	b.guards("grep -sq . $D/keys/* ~/kube")
	b.prints("cat $GOOGLE_APPLICATION_CREDENTIALS $D/keys/kube ~/kube", "g\nk\nh", "--env", "GOOGLE_APPLICATION_CREDENTIALS", "--env", "KUBECONFIG")
	b.guards("grep -r key ~/.claude")
	b.prints("cat ~/.claude/backups/.claude*", "key", "--profile", "claude")
}

func TestRunGivesAShellAHistoryOfItsOwn(t *testing.T) {
	b := newRunBox(t, map[string]string{"home/.bash_history": "owner's\n"})
	b.untouched(b.Home)
	b.prints("echo ': typed' | bash --norc -i 2> /dev/null; grep typed $HISTFILE", ": typed")
	if log := b.Run("log", "--denied"); log != "" {
		t.Errorf("the shell was denied something:\n%s", log)
	}
	b.says(1, runArgs("echo x > ~/.bash_history", nil), "create ~/.bash_history")
}
