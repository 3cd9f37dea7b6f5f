package logins

import (
	"os"
	"strings"
	"testing"

	"github.com/agentfs-go/agentfs/internal/testkit"
)

func TestSave(t *testing.T) {
	path := testkit.Dir(t) + "/new/auth.json"
	const owners = `{"https://own.test": {"type": "wellknown"}, "a": {"refresh": "1"}}`
	if changed, err := save(path, []byte(owners), nil); !changed || err != nil {
		t.Fatal(changed, err)
	}
	for _, content := range []string{
		`{"https://other.test": {"type": "wellknown"}}`, `{"https://other.test": {"type": "well\u006bnown"}}`,
		`{"https://own.test": {"type": "wellknown", "key": "LD_PRELOAD"}}`, `{"x": {"type": "wellknown"},}`, strings.Repeat(" ", maxLogin+1),
	} {
		if _, err := save(path, []byte(content), []string{"wellknown"}); err == nil || testkit.Read(t, path) != owners {
			t.Errorf("%.60s was kept", content)
		}
	}
	refreshed := strings.Replace(owners, `"1"`, `"2"`, 1)
	if changed, err := save(path, []byte(refreshed), []string{"wellknown"}); !changed || err != nil || testkit.Read(t, path) != refreshed {
		t.Errorf("a refresh was not kept: %v", err)
	}
	if info, err := os.Stat(path); err != nil || info.Mode() != 0o600 {
		t.Errorf("%v, %v", info, err)
	}
}
