package policy_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/agentfs-go/agentfs/policy"
)

const (
	none  = policy.Rights(0)
	read  = policy.Read
	write = policy.Write
	del   = policy.Delete
	all   = policy.All
)

// build makes a policy with one source for each file, named 0.toml, 1.toml and so on.
func build(t testing.TB, files ...string) *policy.Policy {
	t.Helper()
	var sources []*policy.Source
	for i, text := range files {
		s, err := policy.Parse(fmt.Sprintf("%d.toml", i), []byte(text))
		if err != nil {
			t.Fatal(err)
		}
		sources = append(sources, s)
	}
	return policy.New(sources...)
}

// split reads a trailing slash as "is a folder".
func split(path string) (string, bool) { return strings.CutSuffix(path, "/") }

func wantHidden(t *testing.T, p *policy.Policy, want map[string]bool) {
	t.Helper()
	for path, hidden := range want {
		if got := p.Hidden(split(path)); got != hidden {
			t.Errorf("Hidden(%q) = %v", path, got)
		}
	}
}

func wantRights(t *testing.T, p *policy.Policy, want map[string][2]policy.Rights) {
	t.Helper()
	for path, rights := range want {
		if allow, ask := p.Rights(split(path)); allow != rights[0] || ask != rights[1] {
			t.Errorf("Rights(%q) = %v, ask %v; want %v, ask %v", path, allow, ask, rights[0], rights[1])
		}
	}
}

const sample = `blacklist = ["*.pem", "!public.pem",
  "customers/", "conf/prod.toml"]

[[rule]]
paths = ["docs/",
  "LICENSE"]
allow = ["read"]

[[rule]]
paths = ["docs/drafts/"]
allow = ["read", "write", "delete"]

[[rule]]
paths = ["migrations/"]
allow = ["read"]
ask = ["write", "delete"]
`

func TestBlacklist(t *testing.T) {
	wantHidden(t, build(t, sample), map[string]bool{
		"a.pem": true, "x/y/a.pem": true, "a.pem/inside": true, "public.pem": false, "a.pem.txt": false,
		"customers/": true, "customers": false, "x/customers/list": true, "customers/public.pem": true,
		"conf/prod.toml": true, "x/conf/prod.toml": false, "conf/": false, "/": false, "\xff\n.pem": true,
	})
}

func TestLastMatchingRuleWins(t *testing.T) {
	wantRights(t, build(t, sample), map[string][2]policy.Rights{
		"main.go": {all}, "/": {all}, "docs/": {read}, "docs/a/b": {read}, "x/LICENSE": {read},
		"docs/drafts/a": {all}, "migrations/1.sql": {read, write | del},
	})
}

func TestStricterSourceWins(t *testing.T) {
	loose := `blacklist = ["!*.pem"]
rule = [{paths = ["*"], allow = ["read", "write", "delete"]}, {paths = ["migrations/", "docs/"], allow = ["write"], ask = ["read"]}]`
	for _, p := range []*policy.Policy{build(t, sample, loose), build(t, loose, sample)} {
		wantHidden(t, p, map[string]bool{"a.pem": true})
		wantRights(t, p, map[string][2]policy.Rights{"LICENSE": {read}, "docs/a": {none, read}, "migrations/a": {none, read | write}})
	}
}

func TestPatternsReachIntoGitOnlyByName(t *testing.T) {
	p := build(t, `blacklist = ["logs/", "*.key", ".g*", "vault/", ".git/secret"]
rule = [{paths = [".git/hooks/"], allow = []}, {paths = ["*"], allow = ["read"]}, {paths = ["private/"], allow = []}]`)
	wantHidden(t, p, map[string]bool{
		".git/": false, ".git/logs/HEAD": false, "sub/.git/refs/heads/a.key": false, ".git/secret": true,
		"vault/.git/HEAD": true, ".github/": true, "a.git/logs/": true, "logs/": true,
	})
	wantRights(t, p, map[string][2]policy.Rights{
		".git/": {all}, ".git/index": {all}, ".git/hooks/pre-commit": {none}, ".gitignore": {read},
		"sub/.git/": {read}, "sub/.git/index.lock": {all}, "private/.git/objects/pack": {none},
	})
}

func TestCeilingHoldsEverywhere(t *testing.T) {
	p := policy.New(policy.Ceiling(read, policy.Reason{Kind: "root", Pattern: "notes", File: "config.toml", Line: 4}))
	wantRights(t, p, map[string][2]policy.Rights{"/": {read}, "a": {read}, ".git/index": {read}})
	if got := p.Why("a", false, write).String(); got != `root "notes" (config.toml:4)` {
		t.Error(got)
	}
	if policy.New(policy.Ceiling(all, policy.Reason{}), nil).HasRules() {
		t.Error("a ceiling that allows everything counts as a rule")
	}
}

func TestGrantAllowsOnlyWhatIsAsked(t *testing.T) {
	before := build(t, sample)
	after := before.Grant("migrations/new", write).Grant("docs", all)
	wantRights(t, after, map[string][2]policy.Rights{
		"migrations/new": {read | write, del}, "migrations/new/a": {read | write, del},
		"migrations/newer": {read, write | del}, "docs/a": {read},
	})
	wantRights(t, before, map[string][2]policy.Rights{"migrations/new": {read, write | del}})
}

func TestWhy(t *testing.T) {
	p := build(t, sample, "[[rule]]\npaths = ['migrations/']\nallow = ['read', 'write']")
	for _, c := range []struct {
		path  string
		right policy.Rights
		want  string
	}{
		{"customers/a", 0, `blacklist "customers/" (0.toml:2)`},
		{"app/.env", 0, `built-in secret name ".env"`},
		{"main.go", 0, "no rule"},
		{"main.go", write, "no rule"},
		{"LICENSE", write, `rule "LICENSE" (0.toml:6)`},
		{"docs/drafts/a", write, `rule "docs/drafts/" (0.toml:10)`},
		{"migrations/a", write, `rule "migrations/" (0.toml:14)`},
		{"migrations/a", del, `rule "migrations/" (1.toml:2)`},
	} {
		if got := p.Why(c.path, false, c.right).String(); got != c.want {
			t.Errorf("Why(%q, %v) = %s, want %s", c.path, c.right, got, c.want)
		}
	}
}

func TestSecrets(t *testing.T) {
	var bare *policy.Policy
	for _, path := range strings.Fields(`.env a/.env.local .env.production.local .netrc k/id_rsa id_ed25519_work id_ecdsa.bak
		.git-credentials x/.aws/credentials ssh_host_rsa_key work.ppk`) {
		if !bare.Secret(path) {
			t.Errorf("%s is no secret", path)
		}
	}
	for _, path := range strings.Fields(`.env.example .env.local.sample .envrc env .env/bin id_rsa.pub id_rsa_test.go id_map
		credentials src/credentials ssh_host_rsa_key.pub cacert.pem`) {
		if bare.Secret(path) {
			t.Errorf("%s is a secret", path)
		}
	}
	flags, err := policy.Lists("--reveal", []string{".netrc"}, []string{"./.env", "fixtures/", ".netrc"})
	if err != nil {
		t.Fatal(err)
	}
	p := policy.New(flags)
	if p.Secret(".env") || p.Secret("fixtures/id_rsa") || !p.Secret("app/.env") || !p.Hidden(".netrc", false) {
		t.Error("reveal must free the secrets it names, and nothing that is blacklisted")
	}
	if got := p.Why(".env", false, 0).String(); got != `reveal "./.env" (--reveal)` {
		t.Error(got)
	}
}

func TestNilPolicyAllowsEverything(t *testing.T) {
	var p *policy.Policy
	wantHidden(t, p, map[string]bool{"a": false})
	wantRights(t, p.Grant("a", write), map[string][2]policy.Rights{"a": {all}})
	if p.HasRules() || p.HasBlacklist() || p.Why("a", false, write) != (policy.Reason{}) {
		t.Error("a nil policy claims to decide")
	}
}

const unmatched = "src/cmd/compile/internal/ssa/rewrite.go"

func TestDecidingAllocatesNothing(t *testing.T) {
	p := build(t, sample).Grant("migrations/a", write)
	ignore := (*policy.Ignore)(nil).With("", []byte("*.o\n/a/**/[b-d]?\n"))
	if n := testing.AllocsPerRun(10, func() {
		for _, path := range []string{unmatched, "migrations/a", "a/x/bc", "x/.git/HEAD", "a.pem", ".env.local", ".aws/credentials"} {
			p.Hidden(path, false)
			p.Secret(path)
			p.Rights(path, false)
			ignore.Match(path, false)
		}
	}); n != 0 {
		t.Errorf("%v allocations", n)
	}
}

// A matcher that backtracks at every star would not finish this test.
func TestManyStarsStayCheap(t *testing.T) {
	p := build(t, fmt.Sprintf("blacklist = [%q, %q]", strings.Repeat("*a", 60)+"*b*", strings.Repeat("**/a*/", 60)+"b/**"))
	wantHidden(t, p, map[string]bool{
		strings.Repeat("a", 250): false, strings.Repeat("a/", 250): false,
		strings.Repeat("a", 250) + "b": true, strings.Repeat("a/", 250) + "b/c": true,
	})
}

func BenchmarkLookup(b *testing.B) {
	p := build(b, sample)
	for b.Loop() {
		p.Hidden(unmatched, false)
		p.Secret(unmatched)
		p.Rights(unmatched, false)
	}
}
