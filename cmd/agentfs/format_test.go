package main

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/agentfs-go/agentfs/internal/e2e"
	"github.com/agentfs-go/agentfs/internal/testkit"
)

// format1-snapshots.tar.gz is a workspace with the state that agentfs stored for it: checksums, a snapshot, a review,
// a started command, a branch's rounds and a copy. It must never be made again: every later version has to open it.
// In a git repository at /srv/shop whose files each held `seq 9`, with deps/ ignored, it was made by:
//
//	agentfs --blacklist private run -- sh -c 'echo ten >> landed'; agentfs commit
//	agentfs run -- sed -i s/2/two/ edited; agentfs comment edited:2 'In words?'; agentfs feedback --reply 1 Yes
//	agentfs start -n frozen --net none -- sh -c 'echo ten >> history; git commit -qm first history; echo printed; exit 7'
//	agentfs -n frozen commit history --branch pr -m first; agentfs -n frozen checkpoint sent
//	agentfs -n frozen exec -- sh -c 'echo eleven >> history; git commit -qm second history'
//	echo later >> deps/lib
//	agentfs -n copy run --copy -- sh -c 'echo ten >> copied'
//	agentfs stop; agentfs -n frozen stop
//	agentfs -n copy start --copy -- sh -c 'echo left > left; sleep 20'; (kill -9 that overlay's daemon)
func TestStateWithSnapshotsStillOpens(t *testing.T) {
	testkit.Need(t, "git", "tar")
	archive, err := filepath.Abs("../../overlay/testdata/format1-snapshots.tar.gz")
	testkit.Must(t, err)
	b := e2e.New(t, nil)
	b.Env = append(b.Env, "ARCHIVE="+archive)
	b.Sh(b.Dir, `tar --no-same-owner -xpzf "$ARCHIVE"; rmdir ws; mv shop ws`)
	prints := func(script, want string) {
		t.Helper()
		if got := strings.Join(strings.Fields(b.Sh(b.Workspace, script)), " "); got != want {
			t.Errorf("%s\nprints %q, want %q", script, got, want)
		}
	}
	b.Run("adopt", "/srv/shop")
	prints("agentfs doctor | grep -c -i damage || true", "0")

	prints("agentfs comments", "#1 edited:2 | two owner: In words? agent: Yes")
	b.Exits(1, "tool", "read_file", `{"file_path": "private"}`)
	prints("agentfs undo > /dev/null; tail -n 1 landed", "9")
	prints("sed -i s/8/eight/ edited; agentfs commit > /dev/null; cat edited; tail -n 1 landed",
		"1 two 3 4 5 6 7 eight 9 ten")

	b.Exits(7, "-n", "frozen", "wait")
	prints("agentfs -n frozen output; agentfs -n frozen checkpoints | grep -c ' sent$'", "printed 1")
	if got := b.Run("-n", "frozen", "tool", "read_file", `{"file_path": "deps/lib"}`); strings.Contains(got, "later") {
		t.Errorf("the frozen view shows a later edit: %s", got)
	}
	prints("agentfs -n frozen diff --since sent | tail -n 1", "+eleven")
	prints("agentfs -n frozen commit --branch pr > /dev/null; git show pr:history | tail -n 2; git fsck --no-dangling",
		"ten eleven")

	prints("agentfs -n copy commit > /dev/null; tail -n 1 copied; cat left", "ten left")
	prints("git status --porcelain", "M copied M edited M landed ?? left")
}
