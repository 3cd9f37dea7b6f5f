package doctor

import (
	"testing"

	"github.com/agentfs-go/agentfs/internal/rules"
	"github.com/agentfs-go/agentfs/internal/testkit"
	"github.com/agentfs-go/agentfs/overlay"
)

func TestThePolicyThatIsCheckedIsTheOverlays(t *testing.T) {
	place, dir := testkit.Place(t, map[string]string{"agentfs/config.toml": "blaklist = []", "own.toml": ""})
	usual, own := policyFiles(place, rules.Flags{}), policyFiles(place, rules.Flags{Config: new(dir + "/own.toml")})
	if usual.Verdict != Fault || usual.Fix == "" || own.Verdict != OK {
		t.Errorf("the usual config: %+v; the chosen one: %+v", usual, own)
	}
}

func TestADamagedOverlayIsAFaultWithAFix(t *testing.T) {
	place, _ := testkit.Place(t, nil)
	for _, name := range []string{"damaged", "whole"} {
		o, err := overlay.Open(overlay.Options{Workspace: place.Workspace, Name: name})
		testkit.Must(t, err)
		testkit.Must(t, o.Close())
	}
	testkit.Put(t, place.Named("damaged").OverlayDir(), map[string]string{"journal": "this is no journal at all"})
	got := stored(t.Context(), place)
	if len(got) != 2 || got[0].Verdict != Fault || got[0].Fix == "" || got[1].Verdict != OK {
		t.Errorf("got %+v", got)
	}
}
