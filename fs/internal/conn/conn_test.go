package conn

import (
	"encoding/binary"
	"testing"
	"unsafe"

	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"

	"github.com/agentfs-go/agentfs/internal/testkit"
)

// gated answers a STATFS when it is let through.
type gated struct {
	fuse.RawFileSystem
	gate chan struct{}
}

func (g gated) StatFs(<-chan struct{}, *fuse.InHeader, *fuse.StatfsOut) fuse.Status {
	<-g.gate
	<-g.gate
	return fuse.OK
}

func TestAWorkerMayLeaveWhileItsReliefIsBeingRecruited(t *testing.T) {
	const opStatfs = 17
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_SEQPACKET|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		t.Fatal(err)
	}
	defer unix.Close(pair[1])
	send := func(opcode uint32, size uintptr) {
		request := make([]byte, size)
		binary.NativeEndian.PutUint32(request, uint32(size))
		binary.NativeEndian.PutUint32(request[4:], opcode)
		if _, err := unix.Write(pair[1], request); err != nil {
			t.Fatalf("the connection has ended: %v", err)
		}
	}
	send(opInit, unsafe.Sizeof(fuse.InitIn{}))
	files := gated{fuse.NewDefaultRawFileSystem(), make(chan struct{})}
	c, err := Serve(pair[0], fuse.NewProtocolServer(files, &fuse.MountOptions{}))
	if err != nil {
		t.Fatal(err)
	}
	defer c.Cut()

	// The test plays the watcher, which loses its core just after it has claimed the reading.
	c.watching.Store(true)
	send(opStatfs, unsafe.Sizeof(fuse.InHeader{}))
	files.gate <- struct{}{}
	before := c.workers.Load()
	c.reading.Store(true)
	files.gate <- struct{}{}
	testkit.Soon(t, "the worker has left", func() bool { return c.workers.Load() < before })
	if c.workers.Load() == 0 {
		t.Fatal("the worker took itself for the last, and ended the connection")
	}
	c.reading.Store(false)
	c.recruit()
	close(files.gate)
	send(opStatfs, unsafe.Sizeof(fuse.InHeader{}))
	testkit.Soon(t, "the next request is taken", func() bool { return c.Requests()["STATFS"] == 2 })
}
