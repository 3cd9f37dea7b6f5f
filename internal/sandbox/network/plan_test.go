package network

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/agentfs-go/agentfs/internal/config"
	"github.com/agentfs-go/agentfs/internal/problem"
	"github.com/agentfs-go/agentfs/internal/testkit"
)

// choose takes flags as they are typed, and the text of a config.
func choose(t *testing.T, typed, configured string, usual Mode) (*Plan, error) {
	t.Helper()
	dir := testkit.Dir(t)
	testkit.Put(t, dir, map[string]string{"config.toml": configured})
	cfg, err := config.Load(dir+"/config.toml", dir)
	if err != nil {
		return nil, err
	}
	var flags Flags
	lists := map[string]*[]string{"--allow-host": &flags.AllowHost, "--host-port": &flags.HostPort, "--publish": &flags.Publish, "--secret": &flags.Secret}
	for words := strings.Fields(typed); len(words) > 0; words = words[2:] {
		if list := lists[words[0]]; list != nil {
			*list = append(*list, words[1])
		} else {
			flags.Net = words[1]
		}
	}
	return Choose(flags, cfg, usual, []string{"T=value"})
}

const secretTable = "[[secret]]\nname = 'T'\nhosts = ['a.test']\n"

func TestFlagsAndConfigChooseANetwork(t *testing.T) {
	for _, c := range []struct {
		typed, configured string
		usual             Mode
		want              string
	}{
		{"", "", Host, "--net host [] []"},
		{"", "", Private, "--net private [] []"},
		{"", "sandbox.net = 'host'", Private, "--net host [] []"},
		{"", "sandbox.allow_host = ['a.test']", Private, "--allow-host [a.test] []"},
		{"--net private", "sandbox.allow_host = ['a.test']", Host, "--net private [] []"},
		{"--net private --allow-host a.test", "", Host, "--allow-host [a.test] []"},
		{"--allow-host @p", "profile.p.hosts = ['a.test:1', '10.0.0.0/8']", Host, "--allow-host [a.test:1 10.0.0.0/8] []"},
		{"--host-port 5", "", Host, "--net private [127.0.0.1:5 [::1]:5] []"},
		{"--publish 8:3,4", "", Host, "--net private [] [{3 8} {4 4}]"},
		{"--publish 9:3", "sandbox.publish = ['8:3', '4']", Host, "--net private [] [{3 9} {4 4}]"},
		{"", "sandbox = {host_port = [5], publish = ['3']}", Host, "--net host [] []"},
		{"--net none", "sandbox = {host_port = [5], publish = ['3']}", Host, "--net none [] []"},
		{"", secretTable, Host, "--net private [] []"},
		{"--secret none", secretTable, Host, "--net host [] []"},
		{"--secret T@127.0.0.1:5", "", Host, "--net private [127.0.0.1:5 [::1]:5] []"},
		{"--secret T@127.0.0.1:5", "", Private, "--net private [] []"},
		{"--secret T@a.test --allow-host b.test", "", Host, "--allow-host [b.test] []"},
	} {
		plan, err := choose(t, c.typed, c.configured, c.usual)
		if err != nil {
			t.Errorf("%+v: %v", c, err)
		} else if got := fmt.Sprint(plan.Mode, " ", plan.Hosts, " ", plan.Publish); got != c.want {
			t.Errorf("%+v: got %s", c, got)
		}
	}
}

func TestWrongFlagsAreRefused(t *testing.T) {
	for typed, want := range map[string]string{
		"--net open": "no network", "--allow-host @nobody": "@claude, @codex", "--allow-host a.test,": "not a host",
		"--host-port 0": "not a port", "--host-port 65536": "not a port", "--host-port db": "not a port",
		"--net none --host-port 5": "has none", "--net host --publish 5": "mean nothing", "--publish 0.0.0.0:8:3": "127.0.0.1 alone",
		"--publish 8:3 --publish 8:4": "shares a port", "--publish 8:5 --host-port 5": "leads to the host's", "--publish :3": "not a port",
		"--secret T": "then @", "--secret T=value@a.test": "then @", "--secret T@https://a.test": "not a host",
		"--secret U@a.test": "empty or unset", "--secret T@a.test --net none": "needs a network",
	} {
		if _, err := choose(t, typed, "", Host); !errors.Is(err, problem.ErrUsage) || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", typed, err, want)
		}
	}
}

func TestWrongConfigsAreRefused(t *testing.T) {
	for configured, want := range map[string]string{
		"sandbox.host_port = [70000]": "not a port", "sandbox.publish = ['a:3']": "not a port", "profile.p.hosts = ['@p']": "not a host",
		"[[secret]]\nname = 'a-b'": "not that of a variable", "[[secret]]\nname = 'T'": "no hosts",
		secretTable + "env = 'A'\nfile = '/a'": "more than one source", secretTable + "file = 'a'": "not an absolute path",
		secretTable + secretTable: "an earlier secret", "sandbox.net = 'none'\n" + secretTable: "needs a network",
	} {
		if _, err := choose(t, "", configured, Host); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", configured, err, want)
		}
	}
}

func TestABuiltInProfileNamesHostsOrIsRefused(t *testing.T) {
	withHosts := map[string]bool{"claude": true, "codex": true, "gemini": true, "opencode": true, "aider": true}
	profiles, err := new(config.Config).AllProfiles()
	testkit.Must(t, err)
	for name := range profiles {
		plan, err := choose(t, "--allow-host @"+name, "", Host)
		isRefused := err != nil && strings.Contains(err.Error(), "not a profile with hosts")
		if withHosts[name] && (err != nil || plan.Mode != Listed) || !withHosts[name] && !isRefused {
			t.Errorf("@%s: %v", name, err)
		}
	}
}

func TestWhatCannotWorkIsSaid(t *testing.T) {
	for typed, want := range map[string]string{
		"--allow-host 127.0.0.1": "listed with no port", "--allow-host localhost:5": "--host-port",
		"--secret T@a.test:1 --allow-host a.test:2": "--allow-host a.test:1 opens it", "--secret T@127.0.0.1:5 --net private": "--host-port opens it",
		"--secret T@a.test --net host": "so it is private", "--secret T@b.a.test --allow-host *.a.test:443": "", "--secret T@a.test": "",
	} {
		plan, err := choose(t, typed, "", Host)
		testkit.Must(t, err)
		if got := strings.Join(plan.Warnings, "\n"); !strings.Contains(got, want) || (got == "") != (want == "") {
			t.Errorf("%s: warned %q, want %q", typed, got, want)
		}
	}
}
