package warm

import (
	"bufio"
	"os"

	"golang.org/x/sys/unix"
)

// childName is the child's argv[0].
const childName = "agentfs-warm"

// An order is one of these letters, a path and a NUL.
const (
	listFolder  = 'd'
	readFile    = 'f'
	acknowledge = '.'
)

func order(orders []byte, kind byte, path string) []byte {
	return append(append(append(orders, kind), path...), 0)
}

// The child works here, on the main thread, so that requests carry its process id.
func init() {
	if len(os.Args) == 2 && os.Args[0] == childName {
		obey(os.Args[1])
		unix.Exit(0)
	}
}

func obey(mount string) {
	orders, buffer := bufio.NewReader(os.Stdin), make([]byte, 1<<20)
	for {
		order, err := orders.ReadString(0)
		if err != nil {
			return
		}
		if order[0] == acknowledge {
			_, _ = os.Stdout.Write([]byte{acknowledge})
			continue
		}
		// Nothing is held open between orders, so that the mount is not kept busy.
		how := unix.OpenHow{Flags: unix.O_RDONLY | unix.O_NONBLOCK | unix.O_NOCTTY, Resolve: unix.RESOLVE_NO_SYMLINKS}
		fd, err := unix.Openat2(unix.AT_FDCWD, mount+"/"+order[1:len(order)-1], &how)
		if err != nil {
			continue
		}
		var st unix.Stat_t
		if unix.Fstat(fd, &st) == nil && (st.Mode&unix.S_IFMT == unix.S_IFDIR || st.Mode&unix.S_IFMT == unix.S_IFREG && st.Size <= maxFileSize) {
			read := unix.Read
			if order[0] == listFolder {
				read = unix.Getdents
			}
			for n, _ := read(fd, buffer); n > 0; n, _ = read(fd, buffer) {
				continue
			}
			// Reading makes the kernel doubt the atime, and so ask again at the next stat.
			_ = unix.Fstat(fd, &st)
		}
		unix.Close(fd)
	}
}
