package daemon

import (
	"testing"

	"github.com/agentfs-go/agentfs/internal/apirecord"
)

func TestRoutesAreAsRecorded(t *testing.T) {
	var lines []string
	for pattern, routing := range routes {
		if lines = append(lines, "owner "+pattern); routing.audience == forBoth {
			lines = append(lines, "agent "+pattern)
		}
	}
	apirecord.Check(t, "testdata/routes.txt", lines)
}
