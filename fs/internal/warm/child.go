package warm

import (
	"bufio"
	"encoding/binary"
	"os"
	"strconv"
	"sync"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"

	"github.com/agentfs-go/agentfs/overlay"
)

const (
	// childName is the child's argv[0].
	childName = "agentfs-warm"
	// childWatches is the descriptor that it inherits.
	childWatches = watches(3)
	// listers is how many folders are listed at once. The kernel serves callers in turn, and git asks for single names
	// on up to twenty threads: against those, one lister would come too late to spare them anything.
	listers = 16
)

// An order is one of these letters, a path and a NUL.
const (
	listFolder = 'd'
	probeNames = 'p'
	readFile   = 'f'
	// acknowledge is answered with the watch of each file since the last, and then a zero, in 32 bits each.
	acknowledge = '.'
)

// probed are the names that git and search tools look for in every folder.
var probed = []string{".git", ".gitignore", ".ignore", ".rgignore"}

func order(orders []byte, kind byte, path string) []byte {
	return append(append(append(orders, kind), path...), 0)
}

// The child reads here, on the main thread, so that those requests carry its process id.
func init() {
	if len(os.Args) == 2 && os.Args[0] == childName {
		obey(os.Args[1])
		unix.Exit(0)
	}
}

// obey holds nothing open between orders, so that the mount is not kept busy.
func obey(mount string) {
	var answer []byte
	var listings errgroup.Group
	listings.SetLimit(listers)
	for orders := bufio.NewReader(os.Stdin); ; {
		order, err := orders.ReadString(0)
		if err != nil {
			return
		}
		switch path := mount + "/" + order[1:len(order)-1]; order[0] {
		case listFolder:
			listings.Go(func() error {
				use(path, unix.S_IFDIR, list)
				return nil
			})
		case probeNames:
			use(path, unix.S_IFDIR, func(fd int, _ int64) {
				for _, name := range probed {
					_ = unix.Fstatat(fd, name, new(unix.Stat_t), unix.AT_SYMLINK_NOFOLLOW)
				}
			})
		case readFile:
			answer = binary.NativeEndian.AppendUint32(answer, uint32(read(path)))
		case acknowledge:
			_ = listings.Wait() // none fails
			_, _ = os.Stdout.Write(binary.NativeEndian.AppendUint32(answer, 0))
			answer = answer[:0]
		}
	}
}

var buffers = sync.Pool{New: func() any { return new([32 << 10]byte) }}

func list(fd int, _ int64) {
	buffer := buffers.Get().(*[32 << 10]byte)
	defer buffers.Put(buffer)
	for n, _ := unix.Getdents(fd, buffer[:]); n > 0; n, _ = unix.Getdents(fd, buffer[:]) {
		continue
	}
}

// use opens a path for some work, if it has this type.
func use(path string, kind uint32, work func(fd int, size int64)) {
	how := unix.OpenHow{Flags: unix.O_RDONLY | unix.O_NONBLOCK | unix.O_NOCTTY, Resolve: unix.RESOLVE_NO_SYMLINKS}
	fd, err := unix.Openat2(unix.AT_FDCWD, path, &how)
	if err != nil {
		return
	}
	defer unix.Close(fd)
	var st unix.Stat_t
	if unix.Fstat(fd, &st) == nil && st.Mode&unix.S_IFMT == kind {
		work(fd, st.Size)
		// Reading makes the kernel doubt the atime, and so ask again at the next stat.
		_ = unix.Fstat(fd, &st)
	}
}

// read warms a file only under a watch. It maps the file, which is not an access to inotify.
// Others' mappings show when they close it, so that is watched for once the child has closed its own.
func read(path string) (watch overlay.Watch) {
	use(path, unix.S_IFREG, func(fd int, size int64) {
		if size > maxFileSize {
			return
		}
		if watch = childWatches.add("/proc/self/fd/"+strconv.Itoa(fd), unix.IN_ACCESS); watch == 0 {
			return
		}
		if pages, err := unix.Mmap(fd, 0, int(size), unix.PROT_READ, unix.MAP_PRIVATE); err == nil {
			_ = unix.Madvise(pages, unix.MADV_POPULATE_READ) // MAP_POPULATE would retry a failing read for ever
			_ = unix.Munmap(pages)
		}
	})
	if watch != 0 && childWatches.add(path, unix.IN_CLOSE_NOWRITE|unix.IN_DONT_FOLLOW) != watch {
		return 0
	}
	return watch
}
