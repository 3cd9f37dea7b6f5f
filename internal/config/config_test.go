package config

import (
	"errors"
	"os"
	"reflect"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/agentfs-go/agentfs/internal/layout"
	"github.com/agentfs-go/agentfs/internal/testkit"
	"github.com/agentfs-go/agentfs/policy"
)

// home makes a scratch HOME that holds this config.
func home(t *testing.T, text string) string {
	t.Helper()
	dir := testkit.Dir(t)
	t.Setenv("HOME", dir)
	t.Setenv("XDG_CONFIG_HOME", "relative/is/ignored")
	testkit.Put(t, dir, map[string]string{".config/agentfs/config.toml": text, "src/app/": ""})
	return dir
}

func load(t *testing.T, workspace string) *Config {
	t.Helper()
	c, err := Load(layout.UsualConfig(), workspace)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func TestWorkspaceTableAddsAndReplaces(t *testing.T) {
	dir := home(t, "\ufeff"+strings.ReplaceAll(`blacklist = ["*.pem"]
[limits]
overlay_size = "2 GiB"
write_size = 4096
[tools]
disable = ["grep"]
strict_paths = true
[[root]]
path = "~/notes"
allow = ["read"]
[profile.claude]
env = ["MINE"]

[[workspace]]
path = "~/link/"
reveal = [".env"]
limits.overlay_size = "1.5kB"
[workspace.tools]
disable = ["glob"]
strict_paths = false
[[workspace.rule]]
paths = ["docs/"]
allow = ["read"]
[workspace.profile.claude]
env = ["HERE"]
`, "\n", "\r\n"))
	if err := os.Symlink("src/app", dir+"/link"); err != nil {
		t.Fatal(err)
	}
	app, other := load(t, dir+"/src/app"), load(t, dir+"/src/other")
	for _, c := range []struct{ got, want any }{
		{app.Limits, Limits{OverlaySize: 1500, WriteSize: 4096}},
		{other.Limits, Limits{OverlaySize: 2 << 30, WriteSize: 4096}},
		{app.Tools, Tools{Disable: []string{"grep", "glob"}}},
		{other.Tools, Tools{Disable: []string{"grep"}, StrictPaths: true}},
		{app.Profiles["claude"].Env, []string{"MINE", "HERE"}},
		{policy.New(app.Policy).Hidden("a.pem", false), true},
		{policy.New(app.Policy).Secret(".env"), false},
		{policy.New(other.Policy).Secret(".env"), true},
		{policy.New(other.Policy).HasRules(), false},
		{policy.New(app.Policy).Why("docs/a", false, policy.Write).String(), `rule "docs/" (` + app.Path + `:22)`},
		{app.Roots[0].Path + " " + app.Roots[0].Slug, dir + "/notes notes"},
		{policy.New(app.Roots[0].Ceiling).Why("a", false, policy.Write).String(), `root "notes" (` + app.Path + `:9)`},
		{len(load(t, dir+"/notes").Roots), 0},
	} {
		if !reflect.DeepEqual(c.got, c.want) {
			t.Errorf("got %+v, want %+v", c.got, c.want)
		}
	}
}

func TestFaultsNameTheirLine(t *testing.T) {
	for text, want := range map[string]string{
		"[limits]\noverlay = 1":                                 `:2: unknown key "limits.overlay"`,
		"[limits]\noverlay_size = '1,5 GB'":                     `:2: "1,5 GB" is not a size`,
		"[limits]\nwrite_size = -1":                             ":2: write_size is negative",
		"[limits]\ncall_seconds = '5'":                          `:2: "limits.call_seconds" takes a whole number`,
		"[tools]\nstrict_paths = 'yes'":                         `:2: "tools.strict_paths" takes true or false`,
		"[model]\nprovider = 'acme'":                            `:2: unknown provider "acme"`,
		"[model]\nbase_url = 'localhost:1/v1'":                  ":2: base_url is not",
		"[model]\napi_key_env = 'sk-pasted'":                    ":2: api_key_env is not",
		"[sandbox]\nnet = 'off'":                                `:2: unknown network "off"`,
		"[sandbox]\nallow_host = ['a.com',\n'https://b.com/']":  `:3: "https://b.com/" is not a host`,
		"[sandbox]\nenv = ['A=b']":                              ":2: env takes the names",
		"[sandbox]\nhide = ['notes']":                           `:2: "notes" is not an absolute path`,
		"[sandbox]\nhide = ['~/*.pem']":                         `:2: "~/*.pem" is a pattern`,
		"[profile.claude]\nkeep = ['~/.claude.json']":           `:2: "~/.claude.json" cannot be kept`,
		"[profile.x]\nkeep = ['~/.x/settings.json']":            "cannot be kept",
		"[profile.x]\ndatabases = ['~/*/a.db']":                 "is a pattern",
		"[profile.x]\nsettings = ['a.json']":                    "is not an absolute path",
		"[root]\npath = '/a'":                                   `:1: "root" takes a list of tables`,
		"[[root]]\nslug = 'a'":                                  ":1: this table has no path",
		"[[root]]\npath = '$UNSET_VARIABLE/a'":                  `:2: "$UNSET_VARIABLE/a" is not an absolute path`,
		"[[root]]\npath = '/a b'":                               `:2: "a b" cannot be a slug`,
		"[[root]]\npath = '/a/home'":                            `:2: the slug "home" is taken`,
		"[[root]]\npath = '/a'\nallow = ['all']":                `:3: unknown right "all"`,
		"[[root]]\npath = '/src'":                               ":2: the root /src holds the workspace",
		"[[root]]\npath = '/a/x'\n[[root]]\npath = '/b/x'":      `:4: two roots have the slug "x"`,
		"[[root]]\npath = '/a/x'\n[[root]]\npath = '/a'":        ":4: the roots /a/x and /a overlap",
		"[[workspace]]\npath = '/other'\nblacklist = ['../up']": `:3: pattern "../up" cannot work`,
	} {
		_, err := parse("config.toml", []byte(text), "/src/app")
		fault, ok := errors.AsType[*policy.Error](err)
		if !ok || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "sk-pasted") {
			t.Errorf("%q: got %v, want %s", text, err, want)
		} else if fault.Hint() == "" {
			t.Errorf("%q: no hint", text)
		}
	}
}

func TestBuiltInProfilesPassTheOwnersChecks(t *testing.T) {
	text := strings.ReplaceAll(string(builtInProfiles), "\n[", "\n[profile.")
	if _, err := parse("profiles.toml", []byte(text), "/ws"); err != nil {
		t.Fatal(err)
	}
	home(t, "[profile.codex]\nenv = ['MINE']\n[profile.own]\nkeep = ['~/.own/token']")
	all, err := load(t, "/ws").AllProfiles()
	if env := all["codex"].Env; err != nil || len(all["own"].Keep) != 1 || !slices.Contains(env, "MINE") || !slices.Contains(env, "OPENAI_API_KEY") {
		t.Errorf("%v, %v", all, err)
	}
}

func TestExpand(t *testing.T) {
	t.Setenv("HOME", "/h")
	t.Setenv("SET", "/s")
	t.Setenv("EMPTY", "")
	for path, want := range map[string]string{"~": "/h", "~/a": "/h/a", "~x/a": "~x/a", "$SET/a": "/s/a", "${SET:-~}/a": "/s/a", "${EMPTY:-~/d}/a": "/h/d/a"} {
		if got := Expand(path); got != want {
			t.Errorf("Expand(%q) = %q, want %q", path, got, want)
		}
	}
}

func TestUnreadablePolicyFileIsAnError(t *testing.T) {
	if s, err := WorkspacePolicy(testkit.Dir(t)); err != nil || policy.New(s).HasRules() {
		t.Fatalf("a missing file: %v", err)
	}
	for kind, create := range map[string]func(string) error{
		"FIFO":          func(path string) error { return syscall.Mkfifo(path, 0o644) },
		"folder":        func(path string) error { return os.Mkdir(path, 0o755) },
		"dangling link": func(path string) error { return os.Symlink("gone", path) },
		"huge file":     func(path string) error { return errors.Join(os.WriteFile(path, nil, 0o644), os.Truncate(path, 1<<36)) },
	} {
		dir := testkit.Dir(t)
		if err := create(dir + "/.agentfs.toml"); err != nil {
			t.Fatal(err)
		}
		if _, err := WorkspacePolicy(dir); err == nil || !strings.HasPrefix(err.Error(), ".agentfs.toml: ") {
			t.Errorf("%s: %v", kind, err)
		}
	}
}
