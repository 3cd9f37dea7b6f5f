package users

import (
	"slices"
	"testing"
)

func TestAUserStaysUntilItsLastHoldIsReleased(t *testing.T) {
	released := 0
	count := &Count{Released: func() { released++ }}
	first, second := count.Hold(Run), count.Hold(Run)
	count.Hold(Mount)
	first()
	first()
	if got := count.List(); !slices.Equal(got, []string{Mount, Run}) {
		t.Errorf("after one hold was released twice, the users are %v", got)
	}
	second()
	if count.Has(Run) || released != 2 {
		t.Errorf("the users are %v, after %d releases", count.List(), released)
	}
}
