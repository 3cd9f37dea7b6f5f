package host

import (
	"hash/maphash"
	"math"
	"sync"

	"golang.org/x/sys/unix"
)

// FileID tells files apart. Birth is part of it because filesystems reuse inode numbers.
type FileID struct {
	Ino   uint64
	Birth int64
}

// Stamp changes whenever a file does. The zero Stamp stands for no file.
type Stamp struct {
	FileID
	Mode               uint32
	Size, Mtime, Ctime int64
}

// Exists reports whether there was a file.
func (s Stamp) Exists() bool { return s.Mode != 0 }

// Type returns the S_IFMT bits.
func (s Stamp) Type() uint32 { return s.Mode & unix.S_IFMT }

// Perm returns the permission bits, with set-uid, set-gid and sticky.
func (s Stamp) Perm() uint32 { return s.Mode & 0o7777 }

// IsDir reports whether the file is a directory.
func (s Stamp) IsDir() bool { return s.Type() == unix.S_IFDIR }

// IsRegular reports whether the file is a regular one.
func (s Stamp) IsRegular() bool { return s.Type() == unix.S_IFREG }

// IsSymlink reports whether the file is a symbolic link.
func (s Stamp) IsSymlink() bool { return s.Type() == unix.S_IFLNK }

// Moved reports whether two stamps differ at most by what a rename or a link does to a file.
func (s Stamp) Moved(other Stamp) bool {
	other.Ctime = s.Ctime
	return s == other
}

var seed = maphash.MakeSeed()

// Hash condenses the stamp, for comparisons within this process.
func (s Stamp) Hash() uint64 { return maphash.Comparable(seed, s) }

// Stat is a file's metadata. Times are nanoseconds since 1970.
type Stat struct {
	Stamp
	UID, GID, Links uint32
	Rdev            uint64
	Blocks, Atime   int64
	// Mount differs between files that rename cannot move between.
	Mount uint64
	// Still marks a file of a snapshot, or a folder of one whose entries never change.
	Still bool
	// Alias, unless zero, is the number that the view shows in the place of Ino.
	Alias uint64
}

// Nanos converts a time, clamped to the years 1678 to 2262.
func Nanos(sec int64, nsec uint32) int64 {
	const most = math.MaxInt64/int64(1e9) - 1
	return max(-most, min(sec, most))*1e9 + int64(nsec)
}

// StatAt describes name in the directory fd without following a link, or fd itself if name is empty.
func StatAt(fd int, name string) (Stat, error) {
	st, _, err := statDevice(fd, name)
	return st, err
}

func statDevice(fd int, name string) (Stat, uint64, error) {
	var x unix.Statx_t
	const flags = unix.AT_SYMLINK_NOFOLLOW | unix.AT_EMPTY_PATH | unix.AT_NO_AUTOMOUNT
	err := retry(func() error {
		return unix.Statx(fd, name, flags, unix.STATX_BASIC_STATS|unix.STATX_BTIME|unix.STATX_MNT_ID, &x)
	})
	if err != nil {
		return Stat{}, 0, err
	}
	nanos := func(t unix.StatxTimestamp) int64 { return Nanos(t.Sec, t.Nsec) }
	device := unix.Mkdev(x.Dev_major, x.Dev_minor)
	return Stat{
		Stamp: Stamp{
			FileID: FileID{Ino: x.Ino, Birth: nanos(x.Btime)},
			Mode:   uint32(x.Mode), Size: int64(x.Size), Mtime: nanos(x.Mtime), Ctime: nanos(x.Ctime),
		},
		UID: x.Uid, GID: x.Gid, Links: x.Nlink, Rdev: unix.Mkdev(x.Rdev_major, x.Rdev_minor),
		Blocks: int64(x.Blocks), Atime: nanos(x.Atime), Mount: x.Mnt_id<<32 ^ device,
	}, device, nil
}

// devices keeps the inode numbers of filesystems mounted inside the workspace
// apart from the workspace's own, by marking bits 40 to 50.
type devices struct {
	own uint64 // immutable

	mu    sync.Mutex
	marks map[uint64]uint64 // mark to device
}

func (d *devices) number(device, ino uint64) uint64 {
	if device == d.own {
		return ino
	}
	const marks = 1<<11 - 1
	d.mu.Lock()
	defer d.mu.Unlock()
	// The search starts from the device number, so that marks survive a restart.
	mark := device%marks + 1
	for range marks {
		if holder, taken := d.marks[mark]; !taken || holder == device {
			break
		}
		mark = mark%marks + 1
	}
	d.marks[mark] = device
	return ino ^ mark<<40
}

// retry repeats a call that a signal interrupted, as happens on network and FUSE filesystems.
func retry(call func() error) error {
	for {
		if err := call(); err != unix.EINTR { //nolint:errorlint // a bare errno
			return err
		}
	}
}
