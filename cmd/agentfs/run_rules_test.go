package main

import (
	"os"
	"runtime"
	"strings"
	"testing"

	"github.com/agentfs-go/agentfs/ctl"
	"github.com/agentfs-go/agentfs/internal/testkit"
)

func newRuledBox(t *testing.T) runBox {
	t.Helper()
	testkit.Need(t, "python3")
	b := newRunBox(t, map[string]string{
		"ws/.agentfs.toml": "[[rule]]\npaths = ['frozen*']\nallow = ['read']\n[[rule]]\npaths = ['private']\nallow = []",
		"ws/free":          "free", "ws/private": "private", "ws/frozen": "frozen", "ws/frozen-open": "", "ws/frozen-creat": "",
	})
	b.untouched(b.Workspace)
	return b
}

// opens counts the opens that have reached the daemon.
func (b runBox) opens() (count int) {
	var reply struct{ Requests map[string]int }
	if err := (&ctl.Client{Socket: b.Status().Socket}).Call(b.t.Context(), "POST", "/v1/requests", struct{}{}, &reply); err != nil {
		b.t.Fatal(err)
	}
	return reply.Requests["OPEN"]
}

func TestRulesCostARunNoRequestForEachOpen(t *testing.T) {
	b := newRuledBox(t)
	const reads = "for i in {1..50}; do : < free; done"
	b.prints(reads+"; cat private || echo x >> frozen || chmod +w frozen || cat frozen", "frozen")
	if opens := b.opens(); opens > 5 {
		t.Errorf("%d opens reached the daemon", opens)
	}
	// The owner's own mount may be used with capabilities, which mode bits do not stop.
	b.Sh(b.Mount(), reads+"; if : >> frozen; then false; fi")
	if opens := b.opens(); (opens >= 50) != (os.Geteuid() == 0) {
		t.Errorf("%d opens reached the daemon through a mount by user %d", opens, os.Geteuid())
	}
}

func TestAnOpenThatModeBitsRefuseIsLogged(t *testing.T) {
	b := newRuledBox(t)
	script, want := "cat private || true; echo x >> frozen || true", []string{"read private:", "write frozen:"}
	if runtime.GOARCH == "amd64" {
		script += `; python3 -c 'import ctypes; call = ctypes.CDLL(None).syscall; call(2, b"frozen-open", 1); call(85, b"frozen-creat", 0o644)'`
		want = append(want, "write frozen-open:", "write frozen-creat:")
	}
	b.prints(script, "")
	log := b.Run("log", "--denied")
	for _, text := range want {
		if !strings.Contains(log, text) {
			t.Errorf("the log lacks %q:\n%s", text, log)
		}
	}
}

func TestTheOwnerCanMountDuringARun(t *testing.T) {
	b := newRuledBox(t)
	b.want(b.during("echo agent > free", func() {
		b.Sh(strings.TrimSpace(b.Run("mount")), "grep agent free; echo owner > free; if cat private || echo x >> frozen; then false; fi")
	}, "cat free"), "owner")
}

func TestTheOverlaysConfigIsMaskedInTheSandbox(t *testing.T) {
	const text = "[sandbox]\nnet = 'none'"
	b := newRunBox(t, map[string]string{"home/own.toml": text, "out/deep/own.toml": text})
	b.untouched(b.Workspace)
	for _, file := range []string{b.Home + "/own.toml", b.Dir + "/out/deep/own.toml"} {
		read := "cat " + file + " 2>/dev/null || true"
		b.prints(read, text, "--config=")
		b.Run("--config", file, "status")
		b.prints(read, "")
	}
	b.prints("tail -n +3 /proc/net/dev | wc -l", "1") // the run itself goes by that config
	b.Try(runArgs("echo > $D/out/deep/own.toml || mv $D/out/deep $D/out/aside", []string{"--allow-write", b.Dir + "/out"})...)
	if got := testkit.Read(t, b.Dir, "out/deep/own.toml"); got != text {
		t.Errorf("through --allow-write, the config became %q", got)
	}
}

func TestAClientsPolicyIsMaskedInTheSandbox(t *testing.T) {
	const text = "blacklist = ['private']"
	b := newRunBox(t, map[string]string{"home/own.toml": text, "out/deep/own.toml": text, "links/other": ""})
	b.untouched(b.Workspace)
	for _, file := range []string{b.Home + "/own.toml", b.Dir + "/out/deep/own.toml"} {
		read := "cat " + file + " 2>/dev/null || true"
		b.prints(read, text)
		b.Run("serve", "--until-eof", "--policy", file)
		b.Run("stop")
		b.prints(read, "")
	}
	b.Try(runArgs("echo > $D/out/deep/own.toml || mv $D/out/deep $D/out/aside", []string{"--allow-write", b.Dir + "/out"})...)
	if got := testkit.Read(t, b.Dir, "out/deep/own.toml"); got != text {
		t.Errorf("through --allow-write, the policy became %q", got)
	}
	b.Sh(b.Dir, "ln -s ../out/deep/own.toml links/own.toml")
	b.prints("echo ran", "ran", "--allow-write", b.Dir+"/links")
	b.Run("serve", "--until-eof", "--policy", b.Dir+"/links/own.toml")
	b.Sh(b.Workspace, "agentfs run --allow-write ../links -- true 2>&1 | grep 'is a link on the way'")
}

func TestARunGoesByTheDaemonsConfigAndNotTheCallers(t *testing.T) {
	const text = "[sandbox]\nhide = ['~/private']"
	b := newRunBox(t, map[string]string{"home/private": "private", "first/agentfs/config.toml": text})
	b.untouched(b.Workspace)
	const script = "cat ~/private 2>/dev/null || true; (echo '#' > $D/first/agentfs/config.toml) 2>/dev/null || true"
	b.Sh(b.Workspace, "XDG_CONFIG_HOME="+b.Dir+"/first agentfs checkpoint")
	b.prints(script, "", "--allow-write", b.Dir+"/first")
	if got := testkit.Read(t, b.Dir, "first/agentfs/config.toml"); got != text {
		t.Errorf("the config in force became %q", got)
	}

	b.Run("stop")
	b.prints(script, "private", "--allow-write", b.Dir+"/first")
	if got := testkit.Read(t, b.Dir, "first/agentfs/config.toml"); got != "#\n" {
		t.Errorf("a file that is no longer in force holds %q", got)
	}
}
