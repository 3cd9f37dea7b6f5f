package overlay_test

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/agentfs-go/agentfs/overlay"
	"golang.org/x/sys/unix"
)

// The kernel forgets a deleted file in its own time, which may be after the next write.
func TestAWriteWaitsForTheRoomOfADeletedFile(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newSite(t)
		o := s.open("default")
		o.SetMaxBytes(1000)
		const top = 1
		nodes, kernel, write := o.Nodes(), overlay.Caller{}, overlay.Write{Data: make([]byte, 900)}
		big, err := nodes.Create(kernel, top, "big", overlay.NewFile{Mode: unix.S_IFREG | 0o644})
		s.must(err)
		next, err := nodes.Create(kernel, top, "next", overlay.NewFile{Mode: unix.S_IFREG | 0o644})
		s.must(errors.Join(err, nodes.Write(kernel, big.Node, write), nodes.Remove(kernel, top, "big", false)))
		if err := nodes.Write(kernel, next.Node, write); !errors.Is(err, unix.ENOSPC) {
			t.Errorf("while the deleted file is open: %v", err)
		}
		time.AfterFunc(10*time.Millisecond, func() { nodes.Forget(kernel, big.Node, 1) })
		s.must(nodes.Write(kernel, next.Node, write))
	})
}
