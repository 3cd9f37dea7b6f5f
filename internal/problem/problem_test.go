package problem

import (
	"errors"
	"fmt"
	"io/fs"
	"testing"
)

func TestTheOutermostCodeHolds(t *testing.T) {
	busy := Busy.New("wait", "in use")
	for _, c := range []struct {
		err  error
		want Code
	}{
		{busy, Busy},
		{fmt.Errorf("in a root: %w", busy), Busy},
		{errors.Join(fs.ErrClosed, busy), Busy},
		{New(busy, "another hint", "reworded"), Busy},
		{&Error{Code: Denied, Cause: busy}, Denied},
		{Usage("", "wrong"), Invalid},
		{New(fs.ErrNotExist, "", "gone"), Failed},
		{fs.ErrClosed, Failed},
	} {
		if got := CodeOf(c.err); got != c.want {
			t.Errorf("%v has the code %s, want %s", c.err, got, c.want)
		}
	}
}
