package header

import (
	"net/url"
	"strings"
	"testing"

	"github.com/agentfs-go/agentfs/internal/layout"
)

func TestAnyPathSurvivesAHeader(t *testing.T) {
	const odd = "/my 100%/größe\r\n\xff+ "
	sent := Caller(layout.Position{Spelling: odd})[Alias][0]
	if got, err := url.PathUnescape(sent); got != odd || strings.ContainsAny(sent, " \r\n") {
		t.Errorf("it was sent as %q, and read as %q: %v", sent, got, err)
	}
}
