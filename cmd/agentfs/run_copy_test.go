package main

import (
	"os"
	"strings"
	"testing"

	"github.com/agentfs-go/agentfs/internal/e2e"
	"github.com/agentfs-go/agentfs/internal/testkit"
)

// Each machine is a script's way into a namespace of its own in which there is no /dev/fuse.
const (
	noFUSE       = "mount --bind /dev/null /dev/fuse; "
	noNamespaces = noFUSE + `echo 0 > /proc/sys/user/max_user_namespaces; set -- setpriv --bounding-set=-all --inh-caps=-all "$@"; `
	// noLandlock has seccomp answer landlock_create_ruleset with ENOSYS.
	noLandlock = noNamespaces + `set -- python3 -c '
import ctypes, os, struct, sys
code = struct.pack("HBBI" * 4, 32, 0, 0, 0, 21, 0, 1, 444, 6, 0, 0, 0x50026, 6, 0, 0, 0x7fff0000)
class Program(ctypes.Structure): _fields_ = [("length", ctypes.c_ushort), ("code", ctypes.c_char_p)]
prctl = ctypes.CDLL(None).prctl
assert prctl(38, 1, 0, 0, 0) == 0 and prctl(22, 2, ctypes.byref(Program(4, code)), 0, 0) == 0
os.execvp(sys.argv[1], sys.argv[1:])' "$@"; `
)

const copyHelpers = `
has() { grep -qF -- "$1" "$2" || { echo "no '$1' in:"; cat "$2"; false; } >&2; }
fails() { if "$@" > ../said 2>&1; then echo "this succeeded: $*" >&2; cat ../said >&2; false; fi; }
soon() { for _ in $(seq 400); do "$@" > /dev/null 2>&1 && return; sleep 0.025; done; "$@"; }
field() { agentfs status --json | python3 -c "import json, sys; print(json.load(sys.stdin)['$1'])"; }
gone() { test ! -e /proc/$1 || grep -q '^State:.Z' /proc/$1/status; }
trap 'echo "line $LINENO: $BASH_COMMAND" >&2' ERR; trap 'agentfs stop --force > /dev/null 2>&1 || true' EXIT
`

// onMachine runs a script in the workspace of a repository, and returns what it prints.
func onMachine(t *testing.T, machine, script string) (*e2e.Box, string) {
	t.Helper()
	testkit.Slow(t)
	testkit.Need(t, "unshare", "setpriv", "python3", "curl", "git")
	b := e2e.New(t, map[string]string{
		"a": "a\n", "LICENSE": "l\n", "blind": "unseen\n", ".agentfs.toml": "[[rule]]\npaths = [\"LICENSE\"]\nallow = [\"read\"]\n" +
			"[[rule]]\npaths = [\"blind\"]\nallow = [\"write\"]\n",
	})
	testkit.Put(t, b.Home, map[string]string{".ssh/id_ed25519": "private\n", ".netrc": "private\n", ".settings": "mine\n"})
	b.Sh(b.Workspace, "git init -qb main; git add -A; git commit -qm first; echo TOKEN=private > .env")
	enter := []string{"-Urm"}
	if os.Geteuid() == 0 && machine == noFUSE {
		enter = []string{"-m"}
	} else if machine == noFUSE {
		enter = []string{"-Ucm", "--keep-caps"}
		machine += `set -- setpriv --ambient-caps=-all --inh-caps=-all "$@"; `
	}
	if b.Finish(b.Command("unshare", append(enter, "true")...)).Code != 0 {
		testkit.Skip(t, "this machine has no user namespaces to take away")
	}
	args := append(enter, "sh", "-ec", machine+`exec "$@"`, "-", "bash", "-ec", copyHelpers+script)
	result := b.Finish(b.Command("unshare", args...))
	if result.Code != 0 {
		t.Fatalf("exited %d\n%s%s", result.Code, result.Stdout, result.Stderr)
	}
	return b, strings.Join(strings.Fields(result.Stdout), " ")
}

func onBothMachines(t *testing.T, script, want string) {
	t.Helper()
	for name, machine := range map[string]string{"no FUSE": noFUSE, "no namespaces": noNamespaces} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			if _, got := onMachine(t, machine, script); got != want {
				t.Errorf("got  %s\nwant %s", got, want)
			}
		})
	}
}

func TestCopyRunsReviewsCommitsAndUndoes(t *testing.T) {
	onBothMachines(t, `
		fails agentfs run -- true; has --copy ../said
		fails agentfs run --unconfined -- true; has 'only with --copy' ../said
		agentfs run --copy -- sh -ec 'echo 1 >> a; git commit -qm agent a; echo n > n; wc -c < blind; cat ~/.settings
			echo cache > ~/made; echo t > "${TMPDIR:-/tmp}/.t"; chmod u+w LICENSE; echo x > LICENSE' 2> ../said
		has 'not taken in from the copy: LICENSE: write is denied' ../said
		test ! -e ~/made; test ! -e n; cat a LICENSE
		agentfs run --copy -- sh -c 'cat LICENSE ~/made'
		agentfs try --copy -- sh -c 'cat n; echo lost > tried'
		agentfs commit > /dev/null; git log --format=%s; git status -s
		agentfs undo > /dev/null; git log --format=%s
		agentfs run --copy -- sh -c 'mkdir -p ro/d; chmod 500 ro/d ro'; agentfs remove --force default > /dev/null`,
		"0 mine a l l cache n agent first ?? .env ?? n first")
}

func TestCopyIsConfined(t *testing.T) {
	const attempts = `
		cat > ../attempts <<-END
			cat $PWD/.env > /dev/null && echo secret
			cat $HOME/.ssh/id_ed25519 > /dev/null && echo key
			cat $HOME/.netrc > /dev/null && echo netrc
			grep -q unseen $PWD/blind && echo blind
			ls $AGENTFS_STATE_DIR/*/run/default/owner.sock > /dev/null && cat $AGENTFS_STATE_DIR/*/overlays/default/journal > /dev/null && echo state
			kill -0 $(field pid) && echo signal
			echo x >> $PWD/a; echo x > $PWD/../outside
			curl -sf --unix-socket $(field socket) -d {} http://agentfs/v1/commit > /dev/null && echo commit
			python3 -c 'import socket; socket.socketpair()' && echo pair
		END
		agentfs tool write_file '{"file_path": "n", "content": "n"}' > /dev/null
		agentfs run --copy $flag -- sh -c "$(cat ../attempts)" 2> ../said
		cat a; ls n ../outside 2> /dev/null || true`
	onBothMachines(t, attempts, "pair a")
	t.Run("unconfined", func(t *testing.T) {
		t.Parallel()
		_, got := onMachine(t, noLandlock, `fails agentfs run --copy -- touch ran; has --unconfined ../said; flag=--unconfined`+
			attempts+`; has 'not confined' ../said`)
		// Even so the daemon refuses a commit while the command runs.
		if want := "secret key netrc blind state signal pair a x ../outside"; got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	})
}

// What a command leaves running could commit once no command runs, but for seccomp.
func TestCopyLeftoverCannotCommit(t *testing.T) {
	const script = `
		agentfs exec --copy $flag -- sh -c "echo n > n; (while [ ! -e go ]; do sleep 0.02; done
			curl -s --unix-socket $(field socket) -d {} http://agentfs/v1/commit; echo > tried) > /dev/null 2>&1 &"
		agentfs tool write_file '{"file_path": "go", "content": ""}' > /dev/null
		soon agentfs tool read_file '{"file_path": "tried"}'
		test -e n && echo committed || echo pending`
	for machine, want := range map[string]string{noNamespaces: "pending", noLandlock: "committed"} {
		if _, got := onMachine(t, machine, "flag=--unconfined"+script); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestCopyWithoutNamespacesSaysWhatIsWeaker(t *testing.T) {
	onMachine(t, noNamespaces, `
		agentfs run --copy -- true 2> ../said; has Landlock ../said; has modes ../said
		fails agentfs run --copy --net private -- true; has 'needs user namespaces' ../said
		fails agentfs run --copy --allow-host example.invalid -- true
		agentfs run --copy -- python3 -c 'import socket; socket.socket()'
		fails agentfs run --copy --net none -- python3 -c 'import socket; socket.socket()'; has PermissionError ../said
		agentfs run --copy -- sh -c 'setsid sleep 100 > /dev/null 2>&1 & echo $!' > ../pid; gone $(cat ../pid)`)
}

func TestCopyShowsItsWorkOrRefusesMeanwhile(t *testing.T) {
	onBothMachines(t, `
		agentfs checkpoint early > /dev/null
		agentfs -n default start --copy -- sh -c 'echo work > w; echo ready > /dev/stderr; sleep 100' > /dev/null
		soon agentfs tool read_file '{"file_path": "w"}'
		agentfs diff > ../said; has +work ../said
		agentfs fork other > /dev/null; agentfs -n other diff > ../said; has +work ../said; agentfs -n other stop > /dev/null
		for verb in commit discard sync 'restore early' 'tool write_file {"file_path":"w","content":"x"}'; do
			fails agentfs $verb; has 'running in a copy' ../said
		done
		fails agentfs remove default
		agentfs exec -- cat w
		fails agentfs exec --timeout 100ms -- sh -c 'echo late > late; sleep 100'
		agentfs kill > /dev/null; agentfs output > ../said; has ready ../said
		agentfs commit > /dev/null; cat w late
		agentfs exec -- sh -c 'echo dropped > w'; agentfs discard > /dev/null; agentfs exec -- cat w`,
		"work work late work")
}

func TestCopyLosesNothingToAKill(t *testing.T) {
	onBothMachines(t, `
		begin() { agentfs run --copy -- sh -c "echo $1 >> a; echo ready; sleep 100" > ../$1 2>&1 & run=$!; soon grep ready ../$1; }
		agentfs run --copy -- true; daemon=$(field pid)
		begin first; kill -9 $daemon $run; soon gone $daemon
		sed -i '1i owner' a
		fails agentfs remove default; has '1 change' ../said
		agentfs gc --older-than 0s > /dev/null
		begin second; kill -9 $run; soon agentfs commit; cat a`,
		"owner a first second")
}

func TestCopyIsTakenInUnderItsRunsRulesAfterAKill(t *testing.T) {
	onBothMachines(t, `
		agentfs run --copy -- true; daemon=$(field pid)
		agentfs run --copy -- sh -c 'mkdir -p ~/.ssh; echo key > ~/.ssh/authorized_keys; echo n > ~/n; echo ready; sleep 100' > ../out 2>&1 &
		soon grep ready ../out; kill -9 $daemon $!; soon gone $daemon
		agentfs status --root home 2> ../said | grep -o 'authorized_keys\| n$'; has 'not taken in from the copy: ~/.ssh' ../said`,
		"n")
}

func TestCopyKeepsEachRefreshOfALogin(t *testing.T) {
	onBothMachines(t, `
		mkdir ~/.codex; echo '{"n": 0}' > ~/.codex/auth.json
		mkfifo ../refreshes; exec 3<> ../refreshes
		agentfs run --copy --profile codex -- sh -c 'while read n; do echo "{\"n\": $n}" > ~/.codex/auth.json; done' < ../refreshes 3>&- &
		for n in 1 2 3; do echo $n >&3; soon grep $n ~/.codex/auth.json; done
		exec 3>&-; wait $!
		agentfs run --copy --profile codex -- sh -c 'cat ~/.codex/auth*'`,
		`{"n": 3}`)
}

func TestCopyNamesAndKeepsWhatItRefusesOfAProgramsCommand(t *testing.T) {
	onBothMachines(t, `
		agentfs exec --copy -- true; socket=$(field socket)
		curl -sf --unix-socket $socket -d '{"command": "chmod u+w LICENSE; echo work >> LICENSE"}' http://agentfs/v1/exec > ../said
		has 'not taken in from the copy: LICENSE' ../said
		agentfs status > ../said 2>&1; has 'not taken in from the copy: LICENSE' ../said
		agentfs stop > /dev/null; agentfs gc --older-than 0s > /dev/null
		fails agentfs remove default; has 'not taken in' ../said
		aside=$(grep -o '/.*/refused' ../said); cat $aside/*/LICENSE
		rm $aside/*/LICENSE; agentfs remove default > /dev/null`,
		"l work")
}

func TestDoctorAndExplainSayWhatConfinesACopy(t *testing.T) {
	for machine, want := range map[string]string{
		noFUSE:       `has 'usual sandbox' ../doctor; has 'a copy in a real folder' ../said`,
		noNamespaces: `has 'under Landlock' ../doctor; has 'Landlock confines' ../said`,
		noLandlock:   `has 'only with --unconfined' ../doctor; has 'not confined' ../said; test $(grep -c read-only ../said) = 0`,
	} {
		onMachine(t, machine, `agentfs doctor > ../doctor || true
			agentfs run --copy --unconfined --explain -- true > ../said; `+want)
	}
}

func TestCopyCoversFurtherRootsAndLinkedWorktrees(t *testing.T) {
	onBothMachines(t, `
		git worktree add -q ../linked; mkdir ../lib; echo lib > ../lib/f; export LIB=$(realpath ../lib)
		printf '[[root]]\nslug = "lib"\npath = "%s"\n' $LIB > $XDG_CONFIG_HOME/agentfs/config.toml
		mkdir -p ~/.tool/bin ~/large; touch ~/.tool/{1..600} ~/large/{1..600}
		printf '#!/bin/sh\necho tool\n' > ~/.tool/bin/tool; chmod +x ~/.tool/bin/tool; PATH=~/.tool/bin:$PATH
		cd ../linked
		agentfs run --copy --native out -- sh -ec 'tool; ~/.tool/bin/tool; echo o > out/o; echo 1 >> a; git commit -qam agent
			echo agent >> $LIB/f; test ! -e ~/large' 2> ../said
		has 'left out' ../said; cat $LIB/f
		agentfs commit > /dev/null; agentfs commit --root lib > /dev/null
		git log --format=%s; git status -s; cat $LIB/f`,
		"tool tool lib agent first lib agent")
}
