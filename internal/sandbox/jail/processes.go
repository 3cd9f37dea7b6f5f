package jail

import (
	"bytes"
	"os"
	"strconv"
	"time"

	"golang.org/x/sys/unix"
)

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
