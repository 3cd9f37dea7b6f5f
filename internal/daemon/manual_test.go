package daemon

import (
	"os"
	"strings"
	"testing"
)

func TestTheManualListsEveryRoute(t *testing.T) {
	page, err := os.ReadFile("../../docs/socket.md")
	if err != nil {
		t.Fatal(err)
	}
	both, owner, _ := strings.Cut(string(page), "## Routes of the owner socket")
	for pattern, routing := range routes {
		section := both
		if routing.audience != forBoth {
			section = owner
		}
		if strings.HasSuffix(pattern, filesPrefix) {
			pattern += "PATH"
		} else if strings.HasSuffix(pattern, "/") {
			pattern += "NAME"
		}
		if !strings.Contains(section, "`"+pattern+"`") {
			t.Errorf("docs/socket.md does not list %s for its socket", pattern)
		}
	}
}
