package display

import (
	"strings"
	"testing"
	"time"

	"github.com/agentfs-go/agentfs/ctl"
)

func TestFreezingShowsProgressOnlyOnceItIsDue(t *testing.T) {
	for due, want := range map[time.Duration]string{time.Hour: "", -time.Second: "Freezing: 25% (1/4)\n"} {
		var out strings.Builder
		show, finish := freezeProgress(&out, false, time.Now().Add(due))
		show(1, 4)
		show(2, 4)
		if finish(); out.String() != want {
			t.Errorf("due in %v, it printed %q", due, out.String())
		}
	}
}

func TestOnlyALiveOverlayGoesAstray(t *testing.T) {
	status := &ctl.Status{Git: []ctl.Repository{{OwnerMoved: true, Refs: []string{"refs/heads/main"}}}}
	if got := Astray(status); !strings.Contains(got, "takes your changes for its own") || !strings.Contains(got, "sync --rebase") {
		t.Errorf("it says %q", got)
	}
	if status.Frozen = new(ctl.Frozen); Astray(status) != "" {
		t.Error("it says so of a frozen one")
	}
}
