package jail

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"
	"time"

	"golang.org/x/sys/unix"
)

// Walls say what confines a jail's commands.
//
// A jail with other walls than Namespaces is bare. It mounts nothing: the source of each bind is opened where it lies,
// and the target of a View is closed. Its init is a subreaper, and its processes are that one's descendants.
type Walls string

// The walls.
const (
	Namespaces Walls = ""
	Landlock   Walls = "landlock" // with seccomp
	NoWalls    Walls = "none"
)

// bareInitName is the argv[0] of a bare jail's init.
const bareInitName = "agentfs-bare-init"

// ownWalls are those of the jail whose init this process is.
var ownWalls Walls

func init() {
	if len(os.Args) == 3 && os.Args[0] == bareInitName && Walls(os.Args[2]) != Namespaces {
		ownWalls = Walls(os.Args[2])
		runInit()
		os.Exit(0)
	}
}

// Start is [Start] for a jail with these walls.
func (w Walls) Start(network Net) (*Jail, error) {
	j := &Jail{walls: w}
	return j.start(network, j.pumps.open)
}

// StartKept is Start for a jail that is to Keep. It gets none of this process's streams.
func (w Walls) StartKept(network Net) (*Jail, error) {
	return (&Jail{walls: w}).start(network, nullStreams)
}

// Probe builds a jail with these walls, and runs nothing in it. It leaves this process's streams and signals alone.
func (w Walls) Probe(ctx context.Context) error {
	j, err := w.StartKept(NetHost)
	if err != nil {
		return err
	}
	kept, err := j.Keep(ctx, new(Spec))
	if err == nil {
		kept.abandon()
	}
	return err
}

func (p *initProcess) buildBare() (err error) {
	if err := unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0); err != nil {
		return os.NewSyscallError("prctl", err)
	}
	if p.streams, err = replaceStreams(p.control); err != nil {
		return fmt.Errorf("making a terminal: %w", err)
	}
	if ownWalls == NoWalls {
		return nil
	}
	return confineBare(p.spec, p.network)
}

// signalJail signals every process of the jail but its init, which this process is.
func signalJail(sig unix.Signal) {
	if ownWalls == Namespaces {
		_ = unix.Kill(-1, sig)
		return
	}
	for _, pid := range descendants(os.Getpid()) {
		_ = unix.Kill(pid, sig) // it may have gone
	}
}

// killDescendants does for a bare jail what the death of its init does for any other.
func killDescendants(pid int) {
	for deadline := time.Now().Add(leftoverGrace); time.Now().Before(deadline); time.Sleep(time.Millisecond) {
		left := descendants(pid)
		if len(left) == 0 {
			return
		}
		for _, pid := range left {
			_ = unix.Kill(pid, unix.SIGKILL) // it may have gone
		}
	}
}

// descendants returns the processes below one, but for those that only wait to be reaped.
func descendants(pid int) (found []int) {
	children, ended := map[int][]int{}, map[int]bool{}
	for _, child := range allProcesses() {
		stat, _ := os.ReadFile("/proc/" + strconv.Itoa(child) + "/stat")
		// The fields after the name, in proc_pid_stat(5).
		const state, parent, threads = 0, 1, 17
		if fields := bytes.Fields(stat[bytes.LastIndexByte(stat, ')')+1:]); len(fields) > threads {
			above, _ := strconv.Atoi(string(fields[parent]))
			children[above] = append(children[above], child)
			ended[child] = string(fields[state]) == "Z" && string(fields[threads]) == "1"
		}
	}
	for queue := children[pid]; len(queue) > 0; queue = queue[1:] {
		if next := queue[0]; !ended[next] {
			found, queue = append(found, next), append(queue, children[next]...)
			delete(children, next)
		}
	}
	return found
}

func allProcesses() (pids []int) {
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil {
			pids = append(pids, pid)
		}
	}
	return pids
}

// jailProcesses returns the processes of the jail whose init this is, and perhaps that.
func jailProcesses() []int {
	if ownWalls == Namespaces {
		return allProcesses()
	}
	return descendants(os.Getpid())
}

// openPeer opens the other end of a terminal's master.
func openPeer(master int, flags uintptr) (int, error) {
	peer, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(master), unix.TIOCGPTPEER, flags)
	if errno != 0 {
		return -1, errno
	}
	return int(peer), nil
}

// newTerminal is openTerminal, from a thread that Landlock has not confined: the commands may open no terminal.
func newTerminal(size *unix.Winsize) (master, terminal *os.File, err error) {
	if ownWalls == Namespaces {
		return openTerminal("/dev/pts/ptmx", size)
	}
	done := make(chan struct{})
	go func() {
		defer close(done)
		master, terminal, err = openTerminal("/dev/ptmx", size)
	}()
	<-done
	return master, terminal, err
}

var errOldLandlock = errors.New("this kernel has no Landlock, or one from before Linux 6.2")
