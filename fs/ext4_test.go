package fs_test

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/agentfs-go/agentfs/internal/testkit"
	"github.com/agentfs-go/agentfs/overlay"
)

// mapped maps the start of a file for writing, until the test ends.
func (r *rig) mapped(path string, size int) []byte {
	r.Helper()
	fd := r.open(path, unix.O_RDWR)
	memory, err := unix.Mmap(fd, 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	r.must(err)
	r.Cleanup(func() { r.must(unix.Munmap(memory)) })
	return memory
}

func (r *rig) open(path string, flags int) int {
	r.Helper()
	fd, err := unix.Open(path, flags|unix.O_CLOEXEC, 0o644)
	r.must(err)
	r.Cleanup(func() { unix.Close(fd) })
	return fd
}

// python runs a program with the modules that the cases use. Its function t prints a call's result or errno.
func python(program string) string {
	return `python3 -IS - <<'END'
import ctypes, errno, fcntl, mmap, os, socket
libc = ctypes.CDLL(None, use_errno=True)
def c(result):
    if result < 0: raise OSError(ctypes.get_errno(), '')
def t(call, *args):
    try: print(call(*args))
    except OSError as e: print(errno.errorcode[e.errno])
def rename(a, b, flags): c(libc.renameat2(-100, a, -100, b, flags))
def fallocate(fd, mode, at, size): c(libc.fallocate(fd, mode, ctypes.c_long(at), ctypes.c_long(size)))
` + program + "\nEND"
}

// Each script runs in a plain folder and in the view of its twin, and must print and leave the same.
func TestAsInAPlainFolder(t *testing.T) {
	testkit.Need(t, "python3")
	start := `mkdir -p d/sub e empty ro; echo f > f; echo g > d/g; echo h > d/sub/h; echo l > one; ln one e/two; ln -s f link; mkfifo pipe
		echo ro > ro/f; chmod 444 ro/f; chmod 555 ro; truncate -s 8M sparse; echo data >> sparse; truncate -s 16M sparse
		` + python(`os.setxattr('f', 'user.old', b'1'); os.setxattr('d', 'user.old', b'2')`)
	for name, script := range map[string]string{
		"renames": python(`
for a, b, flags in [(b'f', b'one', 1), (b'f', b'x', 1), (b'x', b'd', 2), (b'x', b'no', 2), (b'x/sub', b'e', 2), (b'x', b'x/sub/in', 0),
        (b'e', b'x', 0), (b'e', b'd', 0), (b'd', b'e', 0), (b'e', b'empty', 0), (b'one', b'x/sub/two', 0), (b'link', b'pipe', 2), (b'd', b'one', 3)]:
    t(rename, a, b, flags)`),
		"hard links": `echo more >> one; cat e/two; stat -c %h one; ln e/two three; ln f d/f; stat -c %h one f; test one -ef three; chmod 600 three
			rm one; stat -c '%h %a' e/two; echo last >> three; cat e/two; ln -P link link2; stat -c %h link; rm three d/f link2`,
		"attributes": python(`
for path in 'f', 'd', 'link', 'pipe':
    print(sorted(os.listxattr(path))); t(os.setxattr, path, 'user.new', b'\0\xff'); t(os.setxattr, path, 'user.new', b'', os.XATTR_CREATE)
    t(os.setxattr, path, 'user.no', b'', os.XATTR_REPLACE); t(os.getxattr, path, 'user.old'); t(os.getxattr, path, 'user.no')
open('f', 'a').write('more'); os.rename('d', 'm')
for path in 'f', 'm':
    t(os.getxattr, path, 'user.new'); t(os.removexattr, path, 'user.old'); t(os.removexattr, path, 'user.old'); print(sorted(os.listxattr(path)))`),
		"holes": python(`
fd = os.open('sparse', os.O_RDWR)
def show():
    print(os.fstat(fd).st_size, os.fstat(fd).st_blocks < 1000)
    for at in 0, 8 << 20, 12 << 20, 99 << 20: t(os.lseek, fd, at, os.SEEK_DATA); t(os.lseek, fd, at, os.SEEK_HOLE)
show(); os.pwrite(fd, b'x' * 8192, 4 << 20); show(); t(fallocate, fd, 3, 4 << 20, 8192); show()
t(fallocate, fd, 1, 16 << 20, 4096); print(os.fstat(fd).st_size); t(fallocate, fd, 0, 16 << 20, 4096); print(os.fstat(fd).st_size)
os.ftruncate(fd, 2); os.ftruncate(fd, 9 << 20); print(os.pread(fd, 4, 8 << 20)); os.ftruncate(fd, 9)`),
		"copy_file_range": python(`
a, b = os.open('f', os.O_RDWR), os.open('d/g', os.O_RDWR)
t(os.copy_file_range, a, b, 99, 0, 5); t(os.copy_file_range, b, b, 3, 0, 9); t(os.copy_file_range, a, b, 1, 50, 0)`),
		"files without names": python(`
new = os.open('d', os.O_TMPFILE | os.O_RDWR, 0o640); os.write(new, b'tmp'); print(os.fstat(new).st_nlink, sorted(os.listdir('d')))
c(libc.linkat(-100, b'/proc/self/fd/%d' % new, -100, b'named', 0x400)); os.write(new, b'more'); print(os.fstat(new).st_nlink)
old = os.open('f', os.O_RDWR); os.unlink('f'); open('f', 'w').write('other')
os.pwrite(old, b'!', 2); os.fchmod(old, 0o600); print(os.pread(old, 9, 0), os.fstat(old).st_nlink, os.fstat(old).st_mode, os.listxattr(old))
folder = os.open('empty', os.O_RDONLY); os.rmdir('empty'); t(os.listdir, folder); print(os.fstat(folder).st_nlink)`),
		"mappings": python(`
fd = os.open('f', os.O_RDWR); shared, own = mmap.mmap(fd, 2), mmap.mmap(fd, 2, mmap.MAP_PRIVATE)
own[1:] = b'o'; shared[:1] = b's'; print(open('f').read()); os.pwrite(fd, b'w', 1); print(shared[:], own[:]); shared.flush()`),
		"locks": python(`
for lock in fcntl.flock, fcntl.lockf:
    held = open('one', 'r+'); lock(held, fcntl.LOCK_EX); held.write('x'); held.flush()
    def other():
        if os.fork() == 0:
            try: lock(open('e/two', 'r+'), fcntl.LOCK_SH | fcntl.LOCK_NB)
            except OSError: os._exit(1)
            os._exit(0)
        return os.wait()[1]
    t(other); held.close(); t(other)`),
		"pipes and sockets": `mkfifo new; for p in pipe new; do echo through > $p & cat $p; wait; done
			` + python(`
server, client = socket.socket(socket.AF_UNIX), socket.socket(socket.AF_UNIX)
server.bind('d/sock'); server.listen(); os.rename('d/sock', 'sock'); client.connect('sock'); client.send(b'hi'); print(server.accept()[0].recv(9))
t(socket.socket(socket.AF_UNIX).bind, 'sock'); os.unlink('sock')`),
		"times": `for when in 1.000000001 -86400.5 4102444800.999999999; do
			touch -h -d @$when f d link; touch -a -d @7.5 f; mv f x; mv x f; stat -c '%x %y' f; stat -c %y d link; done`,
		"names": python(`
names = [bytes([b]) + b'x' for b in range(1, 256) if b != 47] + [b'.wh.f', b'...', b'n' * 255]
for name in names: open(b'd/' + name, 'w').write('x')
os.rename('d', b'\xff\n'); print(sorted(os.listdir(b'\xff\n')) == sorted(names + [b'g', b'sub']))
t(os.mkdir, 'n' * 256); os.symlink('t' * 4095, 'long'); print(os.statvfs('.').f_namemax)`),
		"read-only files and folders": `for try in 'echo x >> ro/f' 'touch ro/new' 'rm -f ro/none; mv ro/f ro/g; mv ro/g ro/f' 'mv ro d; mv d/ro .'; do bash -ec "$try" 2>&1 || true; done
			cp ro/f copy; stat -c %a copy; (umask 777; echo made > closed); chmod 400 closed; cat closed
			chmod u+w ro ro/f; echo more >> ro/f; mkdir -m 555 ro/sub; chmod u-w ro ro/f; mv ro moved; cat moved/f; chmod 0 e; ls e 2>&1 || true; chmod 755 e`,
	} {
		t.Run(name, func(t *testing.T) {
			r, plain := newRig(t, start), testkit.Dir(t)
			r.want("the output", r.agent(script), testkit.Sh(t, plain, start+"\n"+script))
			want := testkit.Tree(t, plain)
			r.restart()
			testkit.SameTree(t, "the view", testkit.Tree(t, r.mnt), want)
			testkit.SameTree(t, "the link counts", linkCounts(t, r.mnt), linkCounts(t, plain))
			r.commit(overlay.CommitOptions{Ignored: true, Sensitive: true})
			testkit.SameTree(t, "the workspace", testkit.Tree(t, r.ws), want)
		})
	}
}

// These are the differences that docs/guarantees.md lists.
func TestWhereTheViewIsNotExt4(t *testing.T) {
	testkit.Need(t, "python3")
	r := newRig(t, "echo f > f; echo g > g; ln g ../outside")
	r.want("the calls", r.agent(python(`
fd = os.open('new', os.O_CREAT | os.O_RDWR | os.O_DIRECT)
t(fallocate, fd, 1, 0, 1 << 20); print(os.fstat(fd).st_blocks); t(os.write, fd, mmap.mmap(-1, 8192))
t(fallocate, fd, 8, 0, 4096); t(fcntl.ioctl, fd, 0x80086601, b'12345678'); t(rename, b'f', b'x', 4)
t(os.getxattr, fd, 'system.posix_acl_access'); t(os.setxattr, fd, 'user.big', b'x' * 65536)
os.utime(fd, (0, 1e10)); print(int(os.fstat(fd).st_mtime))`)),
		"None\n0\n8192\nENOTSUP\nENOTTY\nEINVAL\nENOTSUP\nENOSPC\n9223372035")
	r.want("the times", r.agent("touch -a -d @5 g; echo more >> g; cat g; stat -c '%X %W' g; ln f linked"), "g\nmore\n5 0")
	r.commit(overlay.CommitOptions{})
	r.want("the links", r.owner("echo $(stat -c %h f linked g; cat ../outside)"), "1 1 1 g")
}

func TestAListingIsRightWhileEntriesComeAndGo(t *testing.T) {
	r := newRig(t, "touch stays{1..300} agent{1..300} owner{1..300}")
	dir, err := os.Open(r.mnt)
	r.must(err)
	defer dir.Close()
	seen := map[string]int{}
	for round := 1; ; round++ {
		names, err := dir.Readdirnames(60)
		if errors.Is(err, io.EOF) {
			break
		}
		r.must(err)
		for _, name := range names {
			seen[name]++
		}
		churn := fmt.Sprintf("rm -f NAME%d?; touch NAME-%[1]d-{1..9}; ls", round)
		r.agent(strings.ReplaceAll(churn, "NAME", "agent"))
		r.owner(strings.ReplaceAll(churn, "NAME", "owner"))
	}
	for i := 1; i <= 300; i++ {
		if name := fmt.Sprint("stays", i); seen[name] == 0 {
			t.Errorf("%s was not listed", name)
		}
	}
	for name, count := range seen {
		if count > 1 {
			t.Errorf("%s was listed %d times", name, count)
		}
	}
}

func TestMountPointsAreCrossed(t *testing.T) {
	if !private(t) {
		return
	}
	r := newRig(t, "", func(r *rig) {
		r.tmpfs(r.ws+"/a", "")
		r.tmpfs(r.ws+"/b", "")
		testkit.Sh(t, r.ws, "for d in a b .; do echo $d > $d/f; ln $d/f $d/twin; done")
	})
	const numbers = "stat -c %i . f a a/f b b/f"
	const repeated = numbers + " | sort | uniq -d"
	if r.owner(repeated) == "" {
		t.Fatal("the filesystems have no number in common")
	}
	r.want("repeated numbers", r.agent(repeated), "")
	before := r.agent(numbers)
	r.want("the files", r.agent("echo more >> a/f; echo $(cat a/twin b/twin twin)"), "a more b .")
	r.restart()
	r.want("the numbers after a restart", r.agent("ls b; "+numbers), "f\ntwin\n"+before)
	r.agent("mv a/twin b/moved; echo new > b/new")
	r.cache("cat b/f")
	r.owner("echo owner > b/f")
	r.shows("cat b/f", "owner")
	view := testkit.Tree(t, r.mnt)
	r.commit(overlay.CommitOptions{})
	testkit.SameTree(t, "the workspace", testkit.Tree(t, r.ws), view)
}
