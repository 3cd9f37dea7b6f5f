package main

import (
	"strings"
	"testing"

	"github.com/spf13/afero"

	"github.com/agentfs-go/agentfs/internal/dotenv"
	"github.com/agentfs-go/agentfs/internal/testkit"
	"github.com/agentfs-go/agentfs/overlay"
)

const (
	realDotenv = "# old: hush0\nPORT=80\nKEY=hush1\n"
	maskConfig = "mask = ['.env', 'linked.env']\nplain = ['PORT']\n"
)

var maskedDotenv = "PORT=80\nKEY=" + dotenv.Placeholder("KEY")

func TestMaskShowsPlaceholdersToEveryFace(t *testing.T) {
	b := newRunBox(t, map[string]string{"ws/.env": realDotenv, "ws/api/.env": realDotenv, "ws/conf/real": realDotenv})
	b.Sh(b.Workspace, "ln -s conf/real linked.env")
	b.untouched(b.Workspace)
	b.Config("reveal = ['.env']\n")
	b.want(b.during("grep -q hush1 .env", func() { b.Config("reveal = ['.env']\n" + maskConfig) },
		"while grep -q hush .env; do sleep 0.05; done; cat .env"), maskedDotenv)
	b.Config(maskConfig)
	b.guards("grep -Rq hush .")
	b.prints(`test $(stat -c %s .env) = $(cat .env | wc -c); ls -A api; cat linked.env`, ".env\n"+maskedDotenv)
	for _, args := range [][]string{{"tool", "read_file", `{"file_path": ".env"}`}, {"grep", "KEY", ".env"}, {"exec", "cat", ".env"}} {
		if got := b.Run(args...); strings.Contains(got, "hush") || !strings.Contains(got, dotenv.Placeholder("KEY")) {
			b.t.Errorf("%q gives %s", args, got)
		}
	}
	b.prints(`echo x > x; for act in 'echo x >> .env' 'rm -f .env' 'mv .env y' 'ln .env y' 'mv -f x .env' 'chmod 777 .env'; do
		if eval "$act" 2> /dev/null; then echo "$act"; fi; done; rm x`, "")
	b.says(1, []string{"edit", ".env", "80", "81"}, "mask")
	b.says(2, runArgs("true", []string{"--allow-write", "conf"}), "policy protects")
	b.prints("mv api moved; cat moved/.env; mv moved api", maskedDotenv)
}

func TestMaskedFileIsNeverStoredOrLanded(t *testing.T) {
	b := newRunBox(t, map[string]string{"ws/.env": realDotenv, "ws/api/.env": realDotenv, "ws/api/a": "a\n"})
	b.Config(maskConfig)
	b.prints("mv api moved; mkdir new; echo A=1 > new/.env; echo n > new/n; cat .env", maskedDotenv, "--frozen")
	testkit.Put(t, b.Workspace, map[string]string{".env": realDotenv + "MORE=hush2\n"})
	b.Run("sync")
	b.prints("grep -c . .env; grep -rs hush . || agentfs diff | grep hush || true", "3")
	b.Sh(b.Dir, "if grep -r hush state/ --exclude-dir=run --exclude-dir=mnt -D skip; then exit 1; fi")
	b.Run("commit", "--ignored", "--sensitive")
	b.Try("commit", "new/.env")
	if got := b.Sh(b.Workspace, "find . -type f | sort | xargs; grep -c hush .env api/.env"); got != "./.env ./api/.env ./moved/a ./new/n\n.env:3\napi/.env:2" {
		t.Errorf("the workspace has %q", got)
	}
	b.Config("")
	b.Run("commit", "new/.env")
	b.Sh(b.Workspace, "test -f new/.env")
}

func TestMaskedFileThatGitTracksStaysTheOwners(t *testing.T) {
	b := newRunBox(t, map[string]string{"ws/.env": realDotenv, "ws/a": "a\n"})
	b.Sh(b.Workspace, "git init -q; git add -A; git commit -qm start")
	b.Config(maskConfig)
	b.says(0, runArgs("echo b > a; git commit -qam agent", nil), ".env")
	b.Try("commit")
	if got := b.Sh(b.Workspace, "cat a; git show HEAD:.env; cat .env"); got != "b\n"+realDotenv+strings.TrimSpace(realDotenv) {
		t.Errorf("the owner has %q", got)
	}
}

func TestMaskHoldsForTheLibrary(t *testing.T) {
	dir := testkit.Dir(t)
	testkit.Put(t, dir, map[string]string{"ws/.env": realDotenv, "config/agentfs/config.toml": maskConfig})
	t.Setenv("XDG_CONFIG_HOME", dir+"/config")
	o, err := overlay.Open(overlay.Options{Workspace: dir + "/ws", StateDir: dir + "/state"})
	testkit.Must(t, err)
	defer o.Close()
	if got, err := afero.ReadFile(o.Fs(0), ".env"); string(got) != maskedDotenv+"\n" {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestMaskKeepsACommitsFileOutOfTheSnapshot(t *testing.T) {
	b := newRunBox(t, map[string]string{"ws/.env": realDotenv})
	b.Sh(b.Workspace, "git init -q; git add -A; git commit -qm start; echo A=hush >> .env")
	b.Config(maskConfig)
	b.prints("grep -s hush .env || true", "", "--from", "HEAD")
	b.Run("stop")
	b.Sh(b.Dir, "if grep -r hush state/; then exit 1; fi")
}

func TestMaskFollowsLinks(t *testing.T) {
	b := newRunBox(t, map[string]string{"home/keys/app": realDotenv, "elsewhere/app": realDotenv, "ws/conf/web": realDotenv, "ws/apps/web/": ""})
	b.Sh(b.Workspace, "ln -s ~/keys/app .env; ln -s $D/elsewhere/app linked.env; ln -s ../../conf/web apps/web/.env")
	b.untouched(b.Workspace, b.Home)
	b.Config(maskConfig)
	for _, path := range []string{".env", "linked.env", "apps/web/.env"} {
		b.guards("grep -q hush " + path)
	}
	b.prints("cat .env; echo x 2> /dev/null >> .env || cat apps/web/.env", maskedDotenv+"\n"+maskedDotenv)
}
