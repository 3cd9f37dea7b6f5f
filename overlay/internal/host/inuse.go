package host

import (
	"os"
	"path/filepath"
	"strconv"

	"golang.org/x/sys/unix"
)

// InUse reports whether another process has a regular file open or locked.
// Of another user's processes, and of those in other containers, only the locks are seen.
func (r *Root) InUse(path string) bool {
	file, st, err := r.OpenFile(path)
	if err != nil {
		return false
	}
	defer file.Close()
	lock := unix.Flock_t{Type: unix.F_WRLCK}
	if unix.FcntlFlock(uintptr(file), unix.F_OFD_GETLK, &lock) == nil && lock.Type != unix.F_UNLCK {
		return true
	}
	own := filepath.Join("/proc", strconv.Itoa(os.Getpid()), "fd")
	descriptors, _ := filepath.Glob("/proc/[0-9]*/fd/*")
	for _, descriptor := range descriptors {
		if target, _ := os.Readlink(descriptor); target == r.Abs(path) && filepath.Dir(descriptor) != own {
			// In a sandbox the view has the same path, so the filesystem decides. A stat would ask the view's daemon.
			var x unix.Statx_t
			err := unix.Statx(unix.AT_FDCWD, descriptor, unix.AT_STATX_DONT_SYNC, 0, &x)
			if err == nil && uint32(unix.Mkdev(x.Dev_major, x.Dev_minor)) == uint32(st.Mount) {
				return true
			}
		}
	}
	return false
}
