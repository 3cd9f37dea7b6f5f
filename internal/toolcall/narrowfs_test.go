package toolcall

import (
	"testing"

	"github.com/agentfs-go/agentfs/internal/testkit"
	"github.com/agentfs-go/agentfs/internal/verbs"
	"github.com/agentfs-go/agentfs/policy"
)

type versionedFiles struct{ files }

func (versionedFiles) Version(string) uint64 { return 7 }

// Grep's index goes by these versions, and all clients share it.
func TestAClientLearnsTheVersionsOfWhatItMayRead(t *testing.T) {
	hidden, err := policy.Lists("", []string{"private"}, nil)
	testkit.Must(t, err)
	call := &verbs.Call{Narrow: policy.New(hidden)}
	view := agentView{narrowFs{versionedFiles{}, call, ""}, call}
	if open, private := view.Version("open"), view.Version("private"); open != 7 || private != 0 {
		t.Errorf("the versions are %d and %d, want 7 and 0", open, private)
	}
}
