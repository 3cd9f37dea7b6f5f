package tree

import (
	"os"
	"runtime"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/agentfs-go/agentfs/overlay/internal/view"
	"github.com/agentfs-go/agentfs/policy"
)

// noteRefusedOpenLocked logs an open that the dropped mode bits refuse. All the
// daemon sees of one is the kernel asking for the attributes again, so it looks
// at what the process is doing, where ptrace rules let it.
func (t *Tree) noteRefusedOpenLocked(c Caller, place *view.Place) {
	if c.direct || t.droppedBitsLocked(place) == 0 {
		return
	}
	if flags, opening := openFlagsOf(c.PID); opening && flags&unix.O_PATH == 0 {
		_ = t.accessLocked(flags, func(op string, right policy.Rights) error { return t.permitLocked(c, op, place, right) })
	}
}

// openFlagsOf returns the flags of the open that a thread is blocked in, if it is in one.
func openFlagsOf(thread int) (flags int, opening bool) {
	// arm64 has no such calls. On amd64, musl opens with the first, and GNU tar with the second.
	const amd64Open, amd64Creat = "2", "85"
	call, _ := os.ReadFile("/proc/" + strconv.Itoa(thread) + "/syscall")
	fields := strings.Fields(string(call)) // the number, then the arguments
	var argument string
	switch amd64 := runtime.GOARCH == "amd64"; {
	case len(fields) < 4:
	case fields[0] == strconv.Itoa(unix.SYS_OPENAT):
		argument = fields[3]
	case fields[0] == amd64Open && amd64:
		argument = fields[2]
	case fields[0] == amd64Creat && amd64:
		return unix.O_WRONLY, true
	}
	number, err := strconv.ParseUint(argument, 0, 64)
	return int(number), err == nil
}
