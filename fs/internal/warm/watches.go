package warm

import (
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/agentfs-go/agentfs/overlay"
)

// watches is an inotify instance with a one-shot watch on each warmed file of the view. Nobody
// reads its events: a watch that is still there is a file that has not been read. Watches on
// folders would be fewer, but would fire at every listing, and so slow each git status by a tenth.
type watches int

func (w watches) add(path string, mask uint32) overlay.Watch {
	watch, _ := unix.InotifyAddWatch(int(w), path, mask|unix.IN_ONESHOT|unix.IN_MASK_ADD)
	return overlay.Watch(max(watch, 0))
}

// end removes a watch, and reports whether it was still there.
func (w watches) end(watch overlay.Watch) bool {
	_, err := unix.InotifyRmWatch(int(w), uint32(watch))
	return err == nil
}

// left lists the watches that are still there; see proc_pid_fdinfo(5).
func (w watches) left() map[overlay.Watch]bool {
	left := map[overlay.Watch]bool{}
	info, _ := os.ReadFile("/proc/self/fdinfo/" + strconv.Itoa(int(w)))
	for line := range strings.Lines(string(info)) {
		if rest, ok := strings.CutPrefix(line, "inotify wd:"); ok {
			number, _, _ := strings.Cut(rest, " ")
			if watch, err := strconv.ParseInt(number, 16, 32); err == nil {
				left[overlay.Watch(watch)] = true
			}
		}
	}
	return left
}
