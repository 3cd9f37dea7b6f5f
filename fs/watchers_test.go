package fs_test

import (
	"encoding/binary"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/spf13/afero"
	"golang.org/x/sys/unix"

	"github.com/agentfs-go/agentfs/internal/testkit"
	"github.com/agentfs-go/agentfs/overlay"
	"github.com/agentfs-go/agentfs/policy"
)

var eventNames = map[uint32]string{
	unix.IN_CREATE: "create", unix.IN_DELETE: "delete", unix.IN_MODIFY: "modify", unix.IN_CLOSE_WRITE: "close",
	unix.IN_ATTRIB: "attrib", unix.IN_DELETE_SELF: "gone",
}

// An ear is a watcher in the view. It notes each event with what the path holds as that arrives.
type ear struct {
	*rig
	mu    sync.Mutex
	heard []string
	stop  func()
}

// marks numbers the folders that mark the end of some events.
var marks atomic.Int64

func (r *rig) listen(paths ...string) *ear {
	r.Helper()
	fd, err := unix.InotifyInit1(unix.IN_CLOEXEC | unix.IN_NONBLOCK)
	r.must(err)
	var mask uint32
	for bit := range eventNames {
		mask |= bit
	}
	watched := map[int]string{}
	for _, path := range append(paths, ".") {
		watch, err := unix.InotifyAddWatch(fd, r.path(path), mask)
		r.must(err)
		watched[watch] = path
	}
	e, events, done := &ear{rig: r}, os.NewFile(uintptr(fd), "inotify"), make(chan struct{})
	go func() {
		defer close(done)
		buffer := make([]byte, 1<<20)
		for n, err := events.Read(buffer); err == nil; n, err = events.Read(buffer) {
			for rest := buffer[:n]; len(rest) > 0; {
				size := unix.SizeofInotifyEvent + binary.NativeEndian.Uint32(rest[12:])
				name := strings.TrimRight(string(rest[unix.SizeofInotifyEvent:size]), "\x00")
				path := strings.Trim(strings.TrimPrefix(watched[int(binary.NativeEndian.Uint32(rest))]+"/"+name, "./"), "/")
				e.note(eventNames[binary.NativeEndian.Uint32(rest[4:])&^unix.IN_ISDIR], path)
				rest = rest[size:]
			}
		}
	}()
	e.stop = func() {
		events.Close()
		<-done
	}
	r.Cleanup(e.stop)
	return e
}

func (e *ear) note(event, path string) {
	line := event + " " + path
	if event == "modify" {
		if fd, err := unix.Open(e.path(path), unix.O_RDONLY, 0); err == nil {
			text := make([]byte, 64)
			n, _ := unix.Read(fd, text)
			line += "=" + strings.TrimSpace(string(text[:max(n, 0)]))
			unix.Close(fd)
		}
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	if event != "" {
		e.heard = append(e.heard, line)
	}
}

func (e *ear) has(event string) bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	return slices.Contains(e.heard, event)
}

// hears waits for some events, and returns all since the last call. A file of the owner's marks their end.
func (e *ear) hears(events ...string) string {
	e.Helper()
	for _, event := range events {
		testkit.Soon(e, event, func() bool { return e.has(event) })
	}
	mark := fmt.Sprint("mark", marks.Add(1))
	if e.o.Frozen() == nil {
		e.owner("mkdir " + mark)
	} else {
		e.must(e.o.Fs(0).Mkdir(mark, 0o755))
	}
	testkit.Soon(e, mark, func() bool { return e.has("create " + mark) })
	e.mu.Lock()
	defer e.mu.Unlock()
	all := slices.DeleteFunc(e.heard, func(event string) bool { return strings.Contains(event, " mark") })
	e.heard = nil
	return strings.Join(all, ", ")
}

func TestWatchersHearTheOwner(t *testing.T) {
	r := newRig(t, "mkdir d tree; echo 1 | tee d/edited d/saved d/old d/mode tree/leaf > d/script; chmod +x d/script")
	r.agent("ls -lR")
	e := r.listen("d", "d/saved", "tree")
	r.owner("echo 2 > d/edited; echo 2 > d/new; rm d/old; ln -s x d/link; mkdir d/sub; chmod 600 d/mode; echo 2 > d/script")
	heard := e.hears("modify d/edited=2", "close d/edited", "create d/new", "close d/new", "delete d/old", "create d/link",
		"create d/sub", "attrib d/mode", "modify d/script=2")
	if strings.Contains(heard, "modify d/mode") || strings.Contains(heard, "close d/script") {
		t.Errorf("it heard %s", heard)
	}
	// A watcher of the file itself learns that it has to look again.
	r.owner("echo 2 > ../saved; mv ../saved d/saved")
	if heard := e.hears("gone d/saved", "create d/saved", "modify d/saved=2"); strings.Contains(heard, "delete") {
		t.Errorf("it heard %s", heard)
	}
	r.owner("mv tree ../tree")
	e.hears("delete tree/leaf", "delete tree", "gone tree")
	r.want("the changes", fmt.Sprint(r.changes()), "map[]")
	r.want("the log", fmt.Sprint(r.events), "[]")
}

func TestWatchersHearOfNothingThatTheViewDoesNotShow(t *testing.T) {
	const edits = "echo 2 | tee a.key .env own deleted > shown; rm old.key"
	r := newRig(t, "echo 1 | tee old.key own deleted > shown", withPolicy("blacklist = ['*.key']"))
	r.agent("echo agent > own; rm deleted")
	e := r.listen()
	r.owner(edits)
	for event := range strings.SplitSeq(e.hears("modify shown=2"), ", ") {
		r.wantIn("an event", event, " shown")
	}

	open := newRig(t, "echo 1 | tee old.key own deleted > shown")
	e = open.listen()
	open.owner(edits)
	e.hears("create a.key", "delete old.key", "modify own=2", "modify deleted=2")
}

func TestWatchersHearNothingOfAMaskedFileWithNoStandIn(t *testing.T) {
	const edits = "echo 2 | tee new.token > edited.token; rm old.token"
	masked := func(r *rig) {
		source, err := policy.Mask("a test", []string{"*.token"}, nil)
		r.must(err)
		r.options.Policy = policy.New(source)
	}
	r := newRig(t, "touch old.token edited.token", masked)
	e := r.listen()
	r.owner(edits)
	r.want("the events", e.hears(), "")

	open := newRig(t, "touch old.token edited.token")
	e = open.listen()
	open.owner(edits)
	e.hears("create new.token", "modify edited.token=2", "delete old.token")
}

func TestWatchersHearAShownFileGoWhateverItsName(t *testing.T) {
	testkit.Need(t, "git")
	r := newRig(t, "echo 1 | tee .env > out; git init -q; git add .env", withPolicy("blacklist = ['out/']"))
	r.agent("cat .env out; echo own > id_rsa")
	e := r.listen()
	r.owner("rm .env out")
	r.must(r.o.Fs(0).Remove("id_rsa"))
	e.hears("delete .env", "delete out", "delete id_rsa")
}

func TestWatchersHearAFolderComeBackThatTheAgentHasWorkedIn(t *testing.T) {
	r := newRig(t, "mkdir d")
	r.agent("touch d/temporary; rm d/temporary")
	e := r.listen()
	r.owner("chmod 700 d")
	e.hears("attrib d")
	r.owner("rmdir d")
	e.hears("delete d")
	r.owner("mkdir d")
	e.hears("create d")
}

func TestAWatcherOfOneFileOutlastsTheKernelsCaches(t *testing.T) {
	if !private(t) {
		return
	}
	r := newRig(t, "mkdir d; echo 1 > d/f")
	e := r.listen("d/f")
	r.forgetAll()
	r.owner("echo 2 > d/f")
	e.hears("modify d/f=2")
}

func TestWatchersHearToolsAndVerbs(t *testing.T) {
	r := newRig(t, "seq 9 > merged; echo 1 | tee f gone > kept")
	e, files := r.listen(), r.o.Fs(0)
	r.saveAs("start")
	r.must(afero.WriteFile(files, "f", []byte("2"), 0o644))
	r.must(afero.WriteFile(files, "new", []byte("2"), 0o644))
	r.must(files.Remove("gone"))
	e.hears("modify f=2", "create new", "delete gone")
	r.saveAs("edited")
	r.restoreTo("start")
	e.hears("modify f=1", "delete new", "create gone")
	r.restoreTo("edited")
	e.hears("modify f=2", "create new", "delete gone")
	_, err := r.o.Discard(t.Context(), overlay.DiscardOptions{Paths: []string{"f", "gone"}})
	r.must(err)
	if heard := e.hears("modify f=1", "create gone"); strings.Contains(heard, "new") || strings.Contains(heard, "kept") {
		t.Errorf("it heard %s", heard)
	}

	r.agent("sed -i s/9/A/ merged")
	r.owner("sed -i s/1/O/ merged")
	e.hears()
	_, err = r.o.Sync(t.Context())
	r.must(err)
	e.hears("modify merged=O\n2\n3\n4\n5\n6\n7\n8\nA")

	// What lands as it is, is no change of the view.
	r.agent("cat merged new; mkdir made; echo 1 > made/f")
	e.hears()
	r.commit(overlay.CommitOptions{})
	if heard := e.hears(); regexp.MustCompile("create|modify|delete").MatchString(heard) {
		t.Errorf("after a commit it heard %s", heard)
	}
}

func TestWatchersOfAFrozenViewHearOnlyItsSync(t *testing.T) {
	r := newRig(t, "mkdir d; echo 1 | tee d/f d/old > .env")
	_, err := r.o.Freeze(t.Context(), overlay.FreezeOptions{})
	r.must(err)
	e := r.listen("d")
	r.owner("echo 2 | tee top d/f > d/new; rm d/old")
	r.want("before the sync", e.hears(), "")
	_, err = r.o.Sync(t.Context())
	r.must(err)
	e.hears("modify d/f=2", "create d/new", "delete d/old", "create top")
}

func TestAnnouncingShowsNobodyAWrongAnswer(t *testing.T) {
	r := newRig(t, "")
	e := r.listen()
	// settled is the name that is known to be there, if positive, or to be gone.
	var settled, wrong atomic.Int64
	stop, stopped := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(stopped)
		for {
			select {
			case <-stop:
				return
			default:
			}
			name := settled.Load()
			err := unix.Stat(r.path(fmt.Sprint(max(name, -name))), new(unix.Stat_t))
			if name != 0 && settled.Load() == name && (err == nil) != (name > 0) {
				wrong.Add(1)
			}
		}
	}()
	for name := int64(1); name <= 50; name++ {
		for _, exists := range []bool{true, false} {
			settled.Store(0)
			event, files := fmt.Sprint("delete ", name), r.o.Fs(0)
			if exists {
				event = fmt.Sprint("close ", name)
				r.must(afero.WriteFile(files, fmt.Sprint(name), nil, 0o644))
				settled.Store(name)
			} else {
				r.must(files.Remove(fmt.Sprint(name)))
				settled.Store(-name)
			}
			testkit.Soon(t, event, func() bool { return e.has(event) })
		}
	}
	close(stop)
	<-stopped
	r.want("the wrong answers", fmt.Sprint(wrong.Load()), "0")
}

func TestAnnouncingCountsAsNoRead(t *testing.T) {
	r := newRig(t, "seq 9 > f")
	r.agent("cat f")
	fd, err := unix.InotifyInit1(unix.IN_CLOEXEC)
	r.must(err)
	defer unix.Close(fd)
	_, err = unix.InotifyAddWatch(fd, r.mnt, unix.IN_CLOSE_WRITE)
	r.must(err)
	r.owner("echo 10 >> f")
	_, err = unix.Read(fd, make([]byte, 4096))
	r.must(err)
	r.agent("echo anew > f")
	r.wantIn("the conflict", r.conflicts(overlay.CommitOptions{}), "without having read")
}

func TestAnnouncingCountsAsNoReadOfAWarmedFile(t *testing.T) {
	// The deep folder is warmed in a later batch than the files above it.
	r := newRig(t, "seq 9 | tee read > unread; mkdir -p d{0..39} d0/deep; echo x > d0/deep/last", warmed)
	r.awaitWarm(3)
	r.agent("cat read")
	fd, err := unix.InotifyInit1(unix.IN_CLOEXEC)
	r.must(err)
	defer unix.Close(fd)
	_, err = unix.InotifyAddWatch(fd, r.mnt+"/d0", unix.IN_CREATE)
	r.must(err)
	r.owner("sed -i s/1/O/ read unread; touch d0/mark")
	_, err = unix.Read(fd, make([]byte, 4096))
	r.must(err)
	r.agent("echo anew | tee read > unread")
	conflicts := r.conflicts(overlay.CommitOptions{})
	if !strings.HasPrefix(conflicts, "read: ") || strings.Contains(conflicts, "unread: ") {
		t.Errorf("the conflicts are %s", conflicts)
	}
}

func TestWatchersHearTheEndOfALargeSwitch(t *testing.T) {
	testkit.Slow(t)
	r := newRig(t, "mkdir d{0..9}; for d in d?; do (cd $d; touch {0..999}); done")
	r.agent("ls -lR")
	e := r.listen("d9")
	r.owner("rm d?/*; for d in d?; do (cd $d; touch new{0..999}); done; echo last > d9/last")
	r.shows("echo $(ls d? | grep -c new) $(cat d9/last)", "10000 last")
	if heard := e.hears("modify d9/last=last"); strings.Count(heard, "delete") < 1000 || strings.Count(heard, "create") < 1001 {
		t.Errorf("it heard %d deletions and %d new files", strings.Count(heard, "delete"), strings.Count(heard, "create"))
	}
}

func TestAFileWithSeveralNamesIsCachedAndStillFollowed(t *testing.T) {
	r := newRig(t, "mkdir ../store; for i in {1..200}; do echo 1 > ../store/$i; ln ../store/$i $i; done")
	r.cache("cat *")
	if again := r.requests("sleep 0.1; cat *"); again > 10 {
		t.Errorf("reading them again sent %d requests", again)
	}
	e := r.listen()
	r.owner("echo 2 > ../store/7")
	e.hears("modify 7=2")
}

// pnpm keeps equal files once, so one file can have names in several folders of the workspace.
func TestAFileWithNamesInSeveralFoldersIsCachedAndStillFollowed(t *testing.T) {
	r := newRig(t, "mkdir a b ../store; for i in {1..100}; do echo 1 > ../store/$i; ln ../store/$i a/$i; ln ../store/$i b/$i; done")
	r.cache("cat a/* b/*")
	if again := r.requests("sleep 0.1; cat a/* b/*"); again > 10 {
		t.Errorf("reading them again sent %d requests", again)
	}
	r.owner("echo 2 > ../store/1; echo 2 > b/2; echo 3 > new; mv new b/3; rm b/4")
	r.shows("cat {a,b}/{1,2,3} a/4; ls b/4 2>/dev/null || echo gone", "2\n2\n1\n2\n2\n3\n1\ngone")
	r.owner("rm a/5; mv a/6 a/moved")
	r.shows("cat b/5 b/6 a/moved", "1\n1\n1")
	r.owner("echo 2 > ../store/5; echo 2 > ../store/6")
	r.shows("cat b/5 b/6 a/moved", "2\n2\n2")
}

func TestAllOverlaysTogetherLeaveHalfOfTheWatches(t *testing.T) {
	if !private(t) {
		return
	}
	const limit = 2000
	if err := os.WriteFile("/proc/sys/user/max_inotify_watches", fmt.Append(nil, limit), 0); err != nil {
		testkit.Skip(t, err.Error())
	}
	var last *rig
	for range 4 {
		last = newRig(t, "mkdir d{1..600}; echo 1 > d600/f")
		last.cache("ls -lR")
	}
	last.owner("echo 2 > d600/f; mkdir ../editor; cd ../editor; mkdir $(seq 1000)")
	last.shows("cat d600/f", "2")
	fd, err := unix.InotifyInit1(unix.IN_CLOEXEC)
	last.must(err)
	defer unix.Close(fd)
	for i := 1; i <= limit/2; i++ {
		_, err := unix.InotifyAddWatch(fd, fmt.Sprint(last.ws, "/../editor/", i), unix.IN_MODIFY)
		last.must(err)
	}
}
