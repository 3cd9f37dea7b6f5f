package overlay_test

import (
	"errors"
	"io"
	"io/fs"
	"testing"

	"github.com/agentfs-go/agentfs/internal/testkit"
	"github.com/agentfs-go/agentfs/overlay"
	"github.com/agentfs-go/agentfs/overlay/internal/fault"
)

func TestHistoryLandsAgainAfterAnInterruptedUndo(t *testing.T) {
	testkit.Need(t, "git")
	s := &site{t, testkit.Dir(t), testkit.Dir(t)}
	tip := testkit.Sh(t, s.ws, "git init -q; git commit -qm start --allow-empty; git commit-tree -p HEAD -m agent HEAD^{tree}")
	s.with("default", func(o *overlay.Overlay) {
		s.put(o, ".git/refs/heads/x", tip+"\n")
		_, err := o.Commit(t.Context(), overlay.CommitOptions{})
		s.must(err)
		fault.Once("commit: git", func() error { return io.ErrUnexpectedEOF })
		_, err = o.Undo(t.Context(), "")
		s.must(err)
	})
	s.with("default", func(o *overlay.Overlay) {
		testkit.Sh(t, s.ws, "test ! -e .git/refs/heads/x")
		if _, err := o.Undo(t.Context(), ""); !errors.Is(err, fs.ErrNotExist) {
			t.Errorf("with nothing to undo: %v", err)
		}
		_, err := o.Commit(t.Context(), overlay.CommitOptions{})
		s.must(err)
	})
	if got := testkit.Sh(t, s.ws, "git rev-parse x"); got != tip {
		t.Errorf("the branch is at %s, want %s", got, tip)
	}
}
