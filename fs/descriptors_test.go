package fs_test

import (
	"context"
	"errors"
	"os"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/agentfs-go/agentfs/internal/testkit"
	"github.com/agentfs-go/agentfs/overlay"
)

func (r *rig) descriptor(name string, flags int) int {
	r.Helper()
	fd, err := unix.Open(r.path(name), flags|unix.O_CLOEXEC, 0)
	r.must(err)
	r.Cleanup(func() { unix.Close(fd) })
	return fd
}

func (r *rig) discardAll() {
	r.Helper()
	_, err := r.o.Discard(context.Background(), overlay.DiscardOptions{})
	r.must(err)
}

func (r *rig) restoreTo(label string) {
	r.Helper()
	_, err := r.o.Restore(context.Background(), label)
	r.must(err)
}

func (r *rig) saveAs(label string) {
	r.Helper()
	_, err := r.o.Checkpoint(label, false)
	r.must(err)
}

func writeTo(fd int, text string) error {
	_, err := unix.Write(fd, []byte(text))
	return err
}

// changesGive tries each kind of change through a descriptor.
func (r *rig) changesGive(fd int, want error) {
	r.Helper()
	for what, err := range map[string]error{
		"write":     writeTo(fd, "X"),
		"ftruncate": unix.Ftruncate(fd, 1),
		"fallocate": unix.Fallocate(fd, 0, 0, 100),
		"fchmod":    unix.Fchmod(fd, 0o600),
		"futimes":   unix.Futimes(fd, make([]unix.Timeval, 2)),
		"fsetxattr": unix.Fsetxattr(fd, "user.a", []byte("b"), 0),
	} {
		if !errors.Is(err, want) {
			r.Errorf("%s: got %v, want %v", what, err, want)
		}
	}
}

func TestDescriptorsAcrossAVerbThatRewritesTheirFile(t *testing.T) {
	for name, c := range map[string]struct {
		before, verb func(r *rig)
		old, now     string
	}{
		"sync": {
			func(r *rig) { r.agent("echo 4 >> f") },
			func(r *rig) {
				r.owner("sed -i '1i 0' f")
				_, err := r.o.Sync(context.Background())
				r.must(err)
			},
			"1\n2\n3\n4\n", "0\n1\n2\n3\n4\n",
		},
		"discard": {func(r *rig) { r.agent("echo agent > f") }, (*rig).discardAll, "agent\n", "1\n2\n3\n"},
		"discard of a hard link": {
			func(r *rig) { r.agent("echo agent > f; ln f g") }, (*rig).discardAll, "agent\n", "1\n2\n3\n",
		},
		"discard of a move": {func(r *rig) { r.agent("mv other f") }, (*rig).discardAll, "other\n", "1\n2\n3\n"},
		"restore over an untouched file": {
			func(r *rig) {
				r.agent("echo agent > f")
				r.saveAs("edited")
				r.discardAll()
			},
			func(r *rig) { r.restoreTo("edited") },
			"1\n2\n3\n", "agent\n",
		},
		"two verbs": {
			func(r *rig) {
				r.agent("echo first > f")
				r.saveAs("first")
				r.agent("echo second > f")
			},
			func(r *rig) {
				r.discardAll()
				r.restoreTo("first")
			},
			"second\n", "first\n",
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, "seq 3 > f; echo other > other")
			c.before(r)
			appender, writer := r.descriptor("f", os.O_WRONLY|os.O_APPEND), r.descriptor("f", os.O_RDWR)
			c.verb(r)
			r.changesGive(writer, unix.ESTALE)
			for range 20 {
				r.must(writeTo(appender, "more\n"))
				c.now += "more\n"
				got, err := os.ReadFile(r.path("f"))
				r.must(err)
				r.want("the file by name", string(got), c.now)
			}
			buffer := make([]byte, 1000)
			n, err := unix.Pread(writer, buffer, 0)
			r.must(err)
			r.want("the old descriptor", string(buffer[:n]), c.old)
			r.changesGive(r.descriptor("f", os.O_RDWR), nil)
		})
	}
}

func TestNoWriterOutlivesANameThatAVerbRemoves(t *testing.T) {
	r := newRig(t, "mkdir dir; echo kept > dir/kept")
	r.agent("mkdir made; echo new > made/new; mv dir moved")
	made := r.descriptor("made/new", os.O_WRONLY|os.O_APPEND)
	moved := r.descriptor("moved/kept", os.O_WRONLY|os.O_APPEND)
	r.discardAll()
	r.agent("mkdir made; echo again > made/new")
	r.changesGive(made, unix.ESTALE)
	r.changesGive(moved, unix.ESTALE)
	r.want("the files", r.agent("cat made/new dir/kept | xargs echo -n"), "again kept")
}

func TestDescriptorsThatAVerbDoesNotConcernKeepWorking(t *testing.T) {
	r := newRig(t, "echo a > untouched; echo b > deleted")
	r.agent("echo c > temporary")
	var fds []int
	for _, name := range []string{"untouched", "deleted", "temporary"} {
		fds = append(fds, r.descriptor(name, os.O_RDWR))
	}
	r.agent("rm deleted temporary")
	r.discardAll()
	for _, fd := range fds {
		r.changesGive(fd, nil)
	}
}

func TestWriteBackToARewrittenFileFails(t *testing.T) {
	r := newRig(t, "echo owner > f")
	r.agent("echo agent > f")
	// The mapping is a child's: a page fault in this process could wait for its own server.
	const script = `python3 -c '
import mmap, os, sys, time
page = mmap.mmap(os.open("f", os.O_RDWR), 0)
page[0:1] = b"A"
page.flush()
open("ready", "w").close()
while os.path.exists("ready"): time.sleep(0.01)
page[0:1] = b"B"
try: page.flush()
except OSError: sys.stdout.write("failed")'`
	testkit.Need(t, "python3")
	said := make(chan string)
	go func() {
		out, _ := testkit.TrySh(t, r.mnt, script)
		said <- out
	}()
	testkit.Soon(t, "the mapping", func() bool { return r.changes()["ready"] != "" })
	r.discardAll()
	r.want("msync", <-said, "failed")
	r.want("the file", testkit.Read(t, r.path("f")), "owner\n")
}
