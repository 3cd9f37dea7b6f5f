package near

import (
	"slices"
	"testing"
)

func TestNamesOffersTheLikelyOnesOnly(t *testing.T) {
	names := []string{"LICENSE", "server_test.go", "server.go"}
	if got := Names("sever.go", names); len(got) == 0 || got[0] != "server.go" || slices.Contains(got, "LICENSE") {
		t.Errorf("got %q", got)
	}
	if got := Names("zzz", names); got != nil {
		t.Errorf("for a name like none: %q", got)
	}
}
