package announce

import (
	"bufio"
	"os"
	"strconv"

	"golang.org/x/sys/unix"
)

// childName is the child's argv[0].
const childName = "agentfs-announce"

// An order is one of these letters, the type of the file in octal, the path of a folder and a name. Each of the last
// three ends in a NUL.
const (
	remove    = 'r'
	create    = 'c'
	write     = 'w'
	closeFile = 'l'
	touch     = 't'
)

// The child works here, on the main thread, so that requests carry its process id.
func init() {
	if len(os.Args) == 2 && os.Args[0] == childName {
		obey(os.Args[1], os.Getenv(backstageVariable))
		unix.Exit(0)
	}
}

// obey answers each order with a byte that is zero if it worked. Between orders it keeps the mount free.
func obey(mount, backstage string) {
	orders := bufio.NewReader(os.Stdin)
	for {
		var fields [3]string
		for i := range fields {
			field, err := orders.ReadString(0)
			if err != nil {
				return
			}
			fields[i] = field[:len(field)-1]
		}
		kind, _ := strconv.ParseUint(fields[0][1:], 8, 32)
		answer := []byte{0}
		if perform(mount, backstage, fields[0][0], uint32(kind), fields[1], fields[2]) != nil {
			answer[0] = 1
		}
		_, _ = os.Stdout.Write(answer) // the next read ends if the server has
	}
}

func perform(mount, backstage string, verb byte, kind uint32, folder, name string) error {
	top, err := unix.Open(mount, unix.O_PATH|unix.O_DIRECTORY, 0)
	if err != nil {
		return err
	}
	defer unix.Close(top)
	// Only our own mount has this folder, and only for a process whose calls it knows to be for show.
	if err := unix.Fstatat(top, backstage, new(unix.Stat_t), unix.AT_SYMLINK_NOFOLLOW); err != nil {
		return err
	}
	dir, err := openAt(top, folder, unix.O_PATH|unix.O_DIRECTORY)
	if err != nil {
		return err
	}
	defer unix.Close(dir)
	now, omit := unix.Timespec{Nsec: unix.UTIME_NOW}, unix.Timespec{Nsec: unix.UTIME_OMIT}
	switch {
	case verb == remove && kind == unix.S_IFDIR:
		return unix.Unlinkat(dir, name, unix.AT_REMOVEDIR)
	case verb == remove:
		return unix.Unlinkat(dir, name, 0)
	case verb == create && kind == unix.S_IFDIR:
		return unix.Mkdirat(dir, name, 0)
	case verb == create && kind == unix.S_IFLNK:
		return unix.Symlinkat(name, dir, name)
	case verb == create:
		return unix.Mknodat(dir, name, kind, 0)
	case verb == write:
		// The mtime alone makes IN_MODIFY, and both times IN_ATTRIB.
		return unix.UtimesNanoAt(dir, name, []unix.Timespec{omit, now}, unix.AT_SYMLINK_NOFOLLOW)
	case verb == touch:
		return unix.UtimesNanoAt(dir, name, []unix.Timespec{now, now}, unix.AT_SYMLINK_NOFOLLOW)
	}
	file, err := openAt(dir, name, unix.O_WRONLY|unix.O_NONBLOCK|unix.O_NOCTTY)
	if err != nil {
		return err
	}
	return unix.Close(file)
}

// openAt stays within the mount.
func openAt(dir int, path string, flags uint64) (int, error) {
	const within = unix.RESOLVE_BENEATH | unix.RESOLVE_NO_SYMLINKS | unix.RESOLVE_NO_XDEV
	return unix.Openat2(dir, path, &unix.OpenHow{Flags: flags, Resolve: within})
}
