package fs_test

import (
	"os"
	"strings"
	"testing"

	"github.com/spf13/afero"

	"github.com/agentfs-go/agentfs/internal/testkit"
	"github.com/agentfs-go/agentfs/overlay"
)

// survey prints what the kernel may have cached: listings, attributes, contents, link targets, and names that are absent.
const survey = `find . -name .git -prune -o -printf '%p %y %m %s %n %T@ %i %l\n' -type f -exec cat {} + 2>&1 | sort
for name in new d/new n/deep/f; do test -e $name && echo $name; done; true`

// cache runs a script in the view twice: a read makes the kernel ask for the file's attributes once more.
func (r *rig) cache(script string) { r.agent(script + "\n" + script) }

// follows has the kernel cache the whole view, runs the owner's script, and waits for the view to show the workspace.
func (r *rig) follows(script string) {
	r.Helper()
	r.cache(survey)
	r.owner(script)
	want := testkit.Sh(r, r.ws, survey)
	testkit.Soon(r, "the view shows "+script, func() bool { return r.agent(survey) == want })
}

// shows waits for a script in the view to print a text.
func (r *rig) shows(script, want string) {
	r.Helper()
	testkit.Soon(r, script+" prints "+want, func() bool {
		got, _ := testkit.TrySh(r, r.mnt, script)
		return got == want
	})
}

func (r *rig) followsEveryEdit() {
	r.owner("mkdir -p d/sub; echo 1 > f; echo 1 > d/g; echo 1 > d/sub/h; ln -s f link")
	for _, script := range []string{
		"echo longer >> f", "echo 2 > f", "echo 3 > f", "touch -r f d/g; chmod 600 d/g",
		"touch -r f ../time; echo 4 > f; touch -r ../time f",
		"echo new > new; echo new > d/new", "rm new d/new", "echo 5 > tmp; mv tmp f", "ln -sfn d/g link",
		"mkdir -p n/deep; echo 1 > n/deep/f", "mv d e", "echo 2 > e/sub/h", "mv n d; mv e n; mv d e", "echo 3 > n/sub/h; echo 2 > e/deep/f",
		// ext4 gives a freed inode number to the next file.
		"rm f; echo other > o", "rm -r n; mkdir -p n/sub; echo 4 > n/sub/h", "echo 5 > n/sub/h",
		"rm -r n; echo file > n", "rm n; ln -s e n", "rm n; mkdir n; mkfifo n/pipe",
	} {
		r.follows(script)
	}
}

func TestTheViewFollowsTheOwner(t *testing.T) { newRig(t, "").followsEveryEdit() }

func TestTheViewFollowsTheOwnerWithoutWatches(t *testing.T) {
	if !private(t) {
		return
	}
	// These limits are the namespace's own.
	for _, limit := range [][2]string{{"max_inotify_watches", "1"}, {"max_inotify_instances", "0"}} {
		if err := os.WriteFile("/proc/sys/user/"+limit[0], []byte(limit[1]), 0); err != nil {
			testkit.Skip(t, err.Error())
		}
		r := newRig(t, "")
		r.followsEveryEdit()
		r.stop()
		if len(r.events) != 1 || !strings.Contains(r.events[0].Reason, "slower") {
			t.Errorf("with %s at %s, the log has %v", limit[0], limit[1], r.events)
		}
		newRig(t, "").joinsAndParts()
	}
}

// The workspace here is another overlay's mount, which like a network share changes with no event.
func TestAWorkspaceOnASharedFilesystemIsFollowed(t *testing.T) {
	lower := newRig(t, "echo 1 > f")
	r := newRig(t, "", func(r *rig) { r.options.Workspace = lower.mnt })
	r.cache("cat *")
	lower.owner("echo 2 > f; echo 3 > g")
	r.shows("echo $(cat *)", "2 3")
}

func TestTheViewFollowsBranchSwitches(t *testing.T) {
	testkit.Need(t, "git")
	r := newRig(t, `git init -q; mkdir -p a/b c; for i in {1..9}; do echo one > a/b/$i; echo one > c/$i; done; git add .; git commit -qm one
		git checkout -qb two; git rm -rq a c; mkdir -p a/b; echo file > c; for i in {5..14}; do echo two > a/b/$i; done; git add .; git commit -qm two`)
	for _, last := range []string{"main", "two"} {
		r.follows(`(while [ ! -e ../stop ]; do cat ../mnt/a/b/* ../mnt/c/* || true; done &> /dev/null) &
			for i in {1..10}; do git checkout -q main; git checkout -q two; done; git checkout -q ` + last + `
			touch ../stop; wait; rm ../stop`)
		r.follows("echo edit >> a/b/5")
		r.follows("git checkout -q .")
		r.shows("git status --porcelain --branch", "## "+last)
	}
}

func TestWhatTheAgentMovedOrChmoddedStillFollows(t *testing.T) {
	r := newRig(t, "mkdir a b d; echo 1 | tee a/moved a/mode a/written d/f")
	r.agent("mv a/moved b; chmod +x a/mode; echo agent > a/written; mv d e")
	r.cache("cat a/* b/* e/*")
	r.owner("echo 2 | tee a/moved a/mode a/written d/f d/new")
	r.shows("echo $(cat b/moved a/mode a/written e/f e/new)", "2 2 agent 2 2")
}

// The watch on a folder ends when the kernel forgets it.
func TestAMovedFileFollowsOnceItsOldFolderIsForgotten(t *testing.T) {
	r := newRig(t, "mkdir a; echo 1 > a/f")
	r.agent("mv a/f moved")
	r.cache("cat moved")
	r.agent("rmdir a")
	r.owner("echo 2 > a/f")
	r.shows("cat moved", "2")
}

func TestWhatTheAgentMovedGoesAndReturnsWithItsOrigin(t *testing.T) {
	r := newRig(t, "mkdir -p a/sub to; echo 1 | tee near a/far a/sub/f")
	r.agent("mv near to-near; mv a/far a/sub to; rmdir a")
	for look, gone := range map[string]string{"echo to* to/* to/sub/*": "to to/sub to/sub/*", "echo $(cat to-near to/far to/sub/f 2>/dev/null)": ""} {
		whole := r.agent(look)
		r.cache(look)
		r.owner("mkdir ../away; mv a near ../away")
		r.shows(look, gone)
		r.cache(look)
		r.owner("mv ../away/* .; rmdir ../away")
		r.shows(look, whole)
	}
}

func TestAFolderThatTheOwnerRemovedGoesWithTheAgentsLastFile(t *testing.T) {
	r := newRig(t, "mkdir -p a/b; touch a/b/old")
	r.agent("touch a/b/new")
	r.owner("rm -r a")
	r.shows("find . -type f", "./a/b/new")
	r.cache("find .")
	r.agent("rm a/b/new")
	r.shows("find .", ".")
}

// An edit is reported only to the folder of the name that it was made through.
func TestAnEditThroughAnotherNameShows(t *testing.T) {
	r := newRig(t, "mkdir seen unseen; echo 1 > seen/f; ln seen/f unseen/f; ln seen/f ../outside")
	r.cache("cat seen/f")
	r.owner("echo 2 > unseen/f")
	r.shows("cat seen/f", "2")
	r.cache("cat seen/f")
	r.owner("echo 3 > ../outside")
	r.shows("cat seen/f", "3")
}

// The owner's index vouches for the real file by its number, its size, and its times in whole seconds.
func TestGitSeesAnEditInTheSecondOfTheOwners(t *testing.T) {
	r := newRepository(t, "git init -q")
	r.owner("echo 1 > f; git add f; git commit -qm one")
	r.shows("cat f", "1")
	r.agent("echo 2 > f")
	// An index of a later second is one that git trusts.
	r.owner("touch -d '2 seconds' .git/index")
	r.restart()
	r.want("git status", r.agent("git status --porcelain"), "M f")
}

func TestAReusedInodeNumberIsAnotherFile(t *testing.T) {
	r := newRig(t, "echo old > old; ln old twin")
	r.agent("echo agent >> old; cat twin")
	r.owner("rm old twin; for i in {1..20}; do echo $i > new$i; ln new$i link$i; done")
	r.shows("echo $(cat old new{1..20})", "old agent "+r.owner("echo {1..20}"))
	r.want("the numbers", r.agent("stat -c %i old new* | sort | uniq -d"), "")
}

func TestAReaderOfAReplacedFileGetsNoMix(t *testing.T) {
	r := newRig(t, "head -c 3M /dev/zero | tr '\\0' a > f")
	file, err := os.Open(r.path("f"))
	r.must(err)
	defer file.Close()
	piece := make([]byte, 4096)
	_, err = file.Read(piece)
	r.must(err)
	r.owner("tr a b < f > tmp; mv tmp f")
	if _, err := file.ReadAt(piece, 2<<20); err == nil {
		r.want("the old file", strings.Trim(string(piece), "a"), "")
	} else {
		r.wantIn("the error", err.Error(), "stale")
	}
	r.shows("tail -c 1 f", "b")
}

// No event tells of a write to mapped memory, so this is the case in which the kernel's cache is sure to be stale.
func TestToolsAndStatusNeverUseTheCaches(t *testing.T) {
	r := newRig(t, "echo old > read; echo old > both")
	r.cache("cat read; echo agent > both")
	r.onPurpose(func() {
		for _, name := range []string{"read", "both"} {
			copy(r.mapped(r.ws+"/"+name, 4), "new")
		}
	})
	text, err := afero.ReadFile(r.o.Fs(0), "read")
	r.must(err)
	r.want("the tool's read", string(text), "new\n")
	r.wantIn("the conflicts", r.conflicts(overlay.CommitOptions{}), "both")
}
