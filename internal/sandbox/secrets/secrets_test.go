package secrets

import (
	"bytes"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/agentfs-go/agentfs/internal/config"
	"github.com/agentfs-go/agentfs/internal/testkit"
)

func TestAValueIsReadAsPeopleSaveIt(t *testing.T) {
	home := testkit.Dir(t)
	testkit.Put(t, home, map[string]string{
		"clean": "dummy", "windows": "\ufeffdummy \r\n\r\n", "wide": "\xff\xfed\x00u\x00", "lines": "dummy\nuser: me\n", "dotenv": "export T=dummy\n", "empty": "\n",
	})
	for source, want := range map[[2]string]string{
		{"~/clean"}: "", {"~/windows"}: "", {"", "cat clean"}: "", {"", "echo dummy; sleep 1 &"}: "",
		{"~/wide"}: "UTF-16", {"~/lines"}: "several lines", {"~/dotenv"}: "sets a variable", {"~/empty"}: "empty", {"~/gone"}: "no such file",
		{"~"}: "is a directory", {"/dev/zero"}: "more than", {"", "yes dummy"}: "more than",
		{"", "echo dummy; echo log in first >&2; exit 4"}: `exit status 4, after "log in first"`,
	} {
		set := Set{{Name: "T", source: config.Secret{Name: "T", File: source[0], Command: source[1]}}}
		err := set.Read([]string{"PATH=" + os.Getenv("PATH")}, func(name string) string { return map[string]string{"HOME": home}[name] })
		if want == "" && (err != nil || set[0].value != "dummy") {
			t.Errorf("%q: %q, %v", source, set[0].value, err)
		}
		if said := fmt.Sprint(err); want != "" && (!strings.Contains(said, want) || strings.Contains(said, "dummy")) {
			t.Errorf("%q: got %s, want %q", source, said, want)
		}
	}
}

func TestAFlagReplacesTheHostsAndKeepsTheSource(t *testing.T) {
	cfg := new(config.Config)
	cfg.Secrets = []config.Secret{
		{Name: "A", Hosts: []string{"general.test"}}, {Name: "B", Hosts: []string{"b.test"}, Command: "b"}, {Name: "A", Hosts: []string{"own.test"}},
	}
	set, err := Choose([]string{"B@one.test,two.test", "B@three.test"}, cfg)
	testkit.Must(t, err)
	if got := fmt.Sprint(len(set), set[0].Hosts, set[1].Hosts, set[1].source.Command); got != "2 [own.test] [one.test two.test three.test]b" {
		t.Error(got)
	}
}

func TestPlaceholdersAreSwappedInHeaders(t *testing.T) {
	set := Set{{Name: "T", value: "one"}, {Name: "T_2", value: "two"}, {Name: "UNUSED", value: "three"}}
	encode := func(login string) string { return base64.StdEncoding.EncodeToString([]byte(login)) }
	for sent, want := range map[string]string{
		"Bearer " + Placeholder("T"): "Bearer one", "a=" + Placeholder("T_2") + "; b=" + Placeholder("T"): "a=two; b=one",
		"Basic " + encode("me:"+Placeholder("T")): "Basic " + encode("me:one"), "basic  " + encode(Placeholder("T")+":"): "Basic " + encode("one:"),
		"Basic !" + Placeholder("T"): "Basic !one", "Basic bWU6eA": "Basic bWU6eA", Placeholder("OTHER"): Placeholder("OTHER"),
	} {
		header := http.Header{"Any": {sent}}
		used := set.swap(header)
		if got := header.Get("Any"); got != want || slices.Contains(used, "UNUSED") || (len(used) == 0) != (sent == want) {
			t.Errorf("%q became %q, with %v", sent, got, used)
		}
	}
}

func TestAValueIsBlankedWhereverTheStreamIsCut(t *testing.T) {
	const stream = "a dummy-1 dummy-1dummy-2 dummy"
	for cut := range len(stream) {
		pieces := io.MultiReader(strings.NewReader(stream[:cut]), strings.NewReader(stream[cut:]))
		found := 0
		got, err := io.ReadAll(&blanker{ReadCloser: io.NopCloser(pieces), text: []byte("dummy-1"), found: func() { found++ }})
		whole := len(got) == len(stream) && bytes.HasSuffix(got, []byte("*dummy-2 dummy"))
		if err != nil || !whole || found != 2 || bytes.Contains(got, []byte("dummy-1")) {
			t.Errorf("cut at %d: %q, %d found, %v", cut, got, found, err)
		}
	}
}

func TestTheBundleHasTheOwnersRootsAndNoKey(t *testing.T) {
	dir := testkit.Dir(t)
	block := func(kind, text string) string {
		return string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: []byte(text)}))
	}
	testkit.Put(t, dir, map[string]string{
		"SSL_CERT_FILE": block("CERTIFICATE", "a") + block("PRIVATE KEY", "key"), "NODE_EXTRA_CA_CERTS": block("CERTIFICATE", "b") + block("CERTIFICATE", "a"),
	})
	getenv := func(name string) string { return dir + "/" + name }
	first, err := NewBroker(nil, nil, getenv, nil)
	testkit.Must(t, err)
	second, err := NewBroker(nil, nil, getenv, nil)
	testkit.Must(t, err)
	own := first.Files()[authorityPath]
	if got := string(first.Files()[bundlePath]); got != string(own)+block("CERTIFICATE", "b")+block("CERTIFICATE", "a") {
		t.Error(got)
	}
	if bytes.Equal(own, second.Files()[authorityPath]) {
		t.Error("two sandboxes have one authority")
	}
}
