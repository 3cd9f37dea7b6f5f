package socket

import (
	"errors"
	"net"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/agentfs-go/agentfs/internal/testkit"
)

func TestListenReplacesOnlyASocketThatNobodyListensOn(t *testing.T) {
	dir := testkit.Dir(t)
	testkit.Put(t, dir, map[string]string{"file": "kept"})
	first, err := Listen(dir + "/socket")
	testkit.Must(t, err)
	for _, taken := range []string{"/socket", "/file"} {
		if _, err := Listen(dir + taken); !errors.Is(err, syscall.EADDRINUSE) {
			t.Errorf("%s: %v", taken, err)
		}
	}
	first.Close()
	second, err := Listen(dir + "/socket")
	testkit.Must(t, err)
	second.Close()
}

func TestALongPathIsPrivateReachableAndKnowsItsPeer(t *testing.T) {
	_, dir := testkit.Place(t, nil)
	long := dir + "/" + strings.Repeat("x", maxPath)
	testkit.Must(t, os.Mkdir(long, 0o700))
	listener, err := Listen(long + "/socket")
	testkit.Must(t, err)
	defer listener.Close()
	if info, err := os.Stat(long + "/socket"); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("the socket is %v: %v", info, err)
	}
	short, remove := Shorten(long, "id")
	defer remove()
	client, err := net.Dial("unix", short+"/socket")
	testkit.Must(t, err)
	defer client.Close()
	conn, err := listener.Accept()
	testkit.Must(t, err)
	defer conn.Close()
	if got := conn.(*Conn).Peer; got != (Peer{PID: os.Getpid(), SameUser: true, SameNamespace: true}) {
		t.Errorf("the peer is %+v", got)
	}
}
