package jail

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/agentfs-go/agentfs/internal/testkit"
)

// The test binary also plays the caller of a jail, and the programs that try its guards.
func TestMain(m *testing.M) {
	switch filepath.Base(os.Args[0]) {
	case "jail":
		text, _ := os.ReadFile(os.Getenv("SPEC"))
		spec := decodeSpec(string(text))
		spec.Command, spec.Env = os.Args[1:], os.Environ()
		status := StatusNoJail
		j, err := Namespaces.Start(Net(os.Getenv("NET")))
		if err == nil {
			status, err = j.Run(context.Background(), spec)
		}
		if err != nil {
			fmt.Fprintln(os.Stderr, err)
		}
		os.Exit(status)
	case "try":
		if err := try(os.Args[1], os.Args[len(os.Args)-1]); err != nil {
			fmt.Println(err)
			os.Exit(1)
		}
		os.Exit(0)
	}
	os.Exit(m.Run())
}

func try(act, target string) error {
	switch act {
	case "unix", "tcp":
		_, err := net.DialTimeout(act, target, 5*time.Second)
		return err
	case "own-socket":
		if _, err := net.Listen("unix", target); err != nil {
			return err
		}
		return try("unix", target)
	case "fifo":
		_, err := unix.Open(target, unix.O_WRONLY|unix.O_NONBLOCK, 0)
		return err
	case "type":
		key := []byte(target)
		if _, _, errno := unix.Syscall(unix.SYS_IOCTL, 0, unix.TIOCSTI|1<<32, uintptr(unsafe.Pointer(&key[0]))); errno != 0 {
			return errno
		}
		return nil
	case "keyring":
		_, err := unix.KeyctlGetKeyringID(unix.KEY_SPEC_THREAD_KEYRING, true)
		return err
	case "io_uring":
		var params [120]byte // struct io_uring_params
		if _, _, errno := unix.Syscall(unix.SYS_IO_URING_SETUP, 1, uintptr(unsafe.Pointer(&params)), 0); errno != 0 {
			return errno
		}
		return nil
	case "userfaultfd":
		const userModeOnly = 1
		if _, _, errno := unix.Syscall(unix.SYS_USERFAULTFD, userModeOnly, 0, 0); errno != 0 {
			return errno
		}
		return nil
	case "bpf":
		// No kernel takes a null attribute.
		_, _, errno := unix.Syscall(unix.SYS_BPF, unix.BPF_OBJ_GET, 0, 8)
		return errno
	case "vsock", "vsock-of-no-type":
		kind := unix.SOCK_STREAM
		if act != "vsock" {
			kind = 0xf // past SOCK_MAX, which the kernel checks before it looks for the family
		}
		_, err := unix.Socket(unix.AF_VSOCK, kind, 0)
		return err
	case "poll-then-read":
		for !ready(0, unix.POLLIN, -1) {
			continue
		}
		_, err := io.CopyN(os.Stdout, os.Stdin, 6)
		return err
	}
	return fmt.Errorf("unknown act %s", act)
}

// site is a scratch host: under /var/tmp, since a jail has its own /tmp.
// view stands for a mounted overlay, which the jail shows at ws.
type site struct {
	t   *testing.T
	dir string
	net Net
	Spec
}

func newSite(t *testing.T, files map[string]string) *site {
	t.Helper()
	testkit.Slow(t)
	if err := Probe(t.Context()); err != nil {
		testkit.Skip(t, "no jail can be built here: "+err.Error())
	}
	t.Setenv("TMPDIR", "/var/tmp")
	dir := testkit.Dir(t)
	testkit.Put(t, dir, map[string]string{"ws/real": "real", "state/view/shown": "shown", "home/": "", "bin/": ""})
	testkit.Put(t, dir, files)
	self, _ := os.Executable()
	for _, err := range []error{os.Symlink(self, dir+"/bin/jail"), os.Symlink(self, dir+"/bin/try")} {
		if err != nil {
			t.Fatal(err)
		}
	}
	return &site{t, dir, NetHost, Spec{
		Dirs: []string{dir + "/ws"}, Hide: []string{dir + "/state"},
		Binds: []Bind{{dir + "/state/view", dir + "/ws", View}, {self, self, ReadOnly}},
	}}
}

// command returns a script for bash, in which $D is the site and `jail CMD` runs CMD in the site's jail.
func (s *site) command(script string) *exec.Cmd {
	testkit.Put(s.t, s.dir, map[string]string{"spec": s.encode()})
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	s.t.Cleanup(cancel)
	// Whoever runs the tests may ignore some signals, as nohup does, and the jail would pass that on.
	cmd := exec.CommandContext(ctx, "env", "--default-signal", "bash", "-ec", script)
	cmd.Dir, cmd.WaitDelay = s.dir+"/ws", time.Second
	cmd.Env = append(testkit.Env(s.dir+"/home"), "D="+s.dir, "NET="+string(s.net), "SPEC="+s.dir+"/spec", "PATH="+s.dir+"/bin:"+os.Getenv("PATH"), "GORACE=atexit_sleep_ms=0")
	return cmd
}

func (s *site) outside(script string) (output string, status int) {
	var out bytes.Buffer
	cmd := s.command(script)
	cmd.Stdout, cmd.Stderr = &out, &out
	_ = cmd.Run()
	return strings.TrimSpace(out.String()), cmd.ProcessState.ExitCode()
}

func jailed(script string) string {
	return "jail bash -ec '" + strings.ReplaceAll(script, "'", `'\''`) + "'"
}

// prints fails the test unless a script on the host succeeds with this output.
func (s *site) prints(script, want string) {
	s.t.Helper()
	if got, status := s.outside(script); got != want || status != 0 {
		s.t.Errorf("%s\nexited %d with %q, want %q", script, status, got, want)
	}
}

// guards shows that a script fails in the jail, and then that it works outside.
func (s *site) guards(script string) {
	s.t.Helper()
	if out, status := s.outside(jailed("echo started; " + script)); status == 0 || !strings.HasPrefix(out, "started") {
		s.t.Errorf("in the jail, %s\nexited %d: %s", script, status, out)
	}
	if out, status := s.outside(script); status != 0 {
		s.t.Errorf("even with no jail, %s\nexited %d: %s", script, status, out)
	}
}

func (s *site) listen(network, address string) string {
	s.t.Helper()
	listener, err := net.Listen(network, address)
	if err != nil {
		s.t.Fatal(err)
	}
	s.t.Cleanup(func() { listener.Close() })
	return listener.Addr().String()
}
