package slips

import (
	"strings"
	"testing"

	"github.com/agentfs-go/agentfs/internal/testkit"
	"github.com/agentfs-go/agentfs/policy"
)

func TestFind(t *testing.T) {
	top := testkit.Dir(t) + "/shop"
	testkit.Put(t, top, map[string]string{"secrets/a.pem": "", "app/conf/prod.yml": "", "dump": "", "a,b": ""})
	for patterns, want := range map[string]string{
		"secrets/": "", "*.key": "", "later/": "", "a,b": "", "my notes/": "", ".env.*": "", "/conf": "",
		"secrets/*\n!secrets/a.pem": "", "**/*.p12": "",
		"Secrets/":                  "upper and lower case",
		"sercets/":                  `there is "secrets"`,
		"secret/**":                 `there is "secrets"`,
		"shop/secrets/":             `"/secrets" would match`,
		"dump/":                     `"dump" would match`,
		".pem":                      `"*.pem" would match`,
		"conf/prod.yml":             `"**/conf/prod.yml" would match`,
		"*.pem, *.key":              "one pattern",
		"*.pem *.key":               "one pattern",
		"'secrets/'":                "quotes",
		"secrets/\u00a0":            "invisible",
		"^secrets/.*$":              "regular expressions",
		"$HOME/secrets":             "not expanded",
		"C:/work/secrets":           "top of the workspace",
		`secrets\*`:                 "backslash",
		"donn[eé]es":                "one byte",
		"secrets/ # private":        "comment",
		"secrets/\n!secrets/a.pem":  "inside a hidden folder",
		"!secrets/a.pem\nsecrets/*": "must follow",
	} {
		source, err := policy.Lists("test", strings.Split(patterns, "\n"), nil)
		if err != nil {
			t.Fatal(err)
		}
		got := strings.Join(Find(t.Context(), top, []*policy.Source{source, nil}), "\n")
		if !strings.Contains(got, want) || want == "" && got != "" {
			t.Errorf("%q: got %q, want %q", patterns, got, want)
		}
	}
}
