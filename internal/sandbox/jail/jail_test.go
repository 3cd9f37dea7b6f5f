package jail

import (
	"fmt"
	"os"
	"os/exec"
	"reflect"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/agentfs-go/agentfs/internal/mounttable"
	"github.com/agentfs-go/agentfs/internal/testkit"
)

func TestCommandSeesTheViewAsItself(t *testing.T) {
	s := newSite(t, map[string]string{"beside": "readable"})
	s.prints(jailed("pwd; id -u; ls; cat ../beside; mkdir d; echo new > n; mv n d/n"), fmt.Sprintf("%s/ws\n%d\nshown\nreadable", s.dir, os.Geteuid()))
	s.prints("ls; cat ../state/view/d/n", "real\nnew")
	s.prints(`jail printf '%s|' $'\xff' '' 'a b' | od -An -tx1`, "ff 7c 7c 61 20 62 7c")
	s.prints(jailed(`for d in /tmp /dev/shm /run/user/$UID; do echo x > $d/${D##*/}; done; echo > /dev/null; head -c1 /dev/urandom | wc -c`), "1")
	s.prints(`for d in /tmp /dev/shm /run/user/$UID; do test ! -e $d/${D##*/}; done`, "")
}

func TestNoPrivileges(t *testing.T) {
	none := "\t0000000000000000\n"
	newSite(t, nil).prints(jailed(`grep -E '^(Cap|NoNewPrivs|Seccomp:)' /proc/self/status`),
		"CapInh:"+none+"CapPrm:"+none+"CapEff:"+none+"CapBnd:"+none+"CapAmb:"+none+"NoNewPrivs:\t1\nSeccomp:\t2")
}

func TestRiskyCallsAreRefused(t *testing.T) {
	s := newSite(t, nil)
	for _, call := range []string{"io_uring", "userfaultfd"} {
		if out, status := s.outside("try " + call); status != 0 {
			t.Logf("this kernel has no %s to refuse: %s", call, out)
		} else {
			s.guards("try " + call)
		}
	}
}

// A kernel may lack these, or keep them from a user. So the calls are malformed:
// the kernel's answer to that differs from the filter's, which comes first.
func TestBPFAndVsockAreRefused(t *testing.T) {
	s := newSite(t, nil)
	for call, refusal := range map[string]unix.Errno{"bpf": unix.EPERM, "vsock-of-no-type": unix.EAFNOSUPPORT} {
		s.prints(jailed("! try "+call), refusal.Error())
		if out, _ := s.outside("try " + call); out != refusal.Error() {
			continue
		} else if call != "bpf" || os.Geteuid() == 0 {
			t.Errorf("even with no jail, %s gives: %s", call, out)
		} else {
			t.Log("this kernel refuses a user's bpf before it reads the call, as those before Linux 5.19 do")
		}
	}
	s.prints(jailed("! try vsock"), unix.EAFNOSUPPORT.Error())
}

func TestExitStatus(t *testing.T) {
	s := newSite(t, map[string]string{"state/view/plain": "exit 9", "state/view/orphan": "#!/no/such/shell\n"})
	s.prints("chmod +x ../state/view/{plain,orphan}", "")
	for script, want := range map[string]int{
		jailed("exit 7"): 7, jailed("kill -TERM $$"): 143, jailed("kill 1; sleep 0.1"): 0, "jail ./plain": 9, "jail ./shown": 126, "jail /": 126,
		"PATH=$PATH:. jail shown": 126, "jail no-such-command": 127, "jail ./orphan": 127, "jail ''": 127,
	} {
		if out, status := s.outside(script); status != want {
			t.Errorf("%s exited %d, want %d: %s", script, status, want, out)
		}
	}
}

func TestNothingRunsInAJailThatCannotBeBuilt(t *testing.T) {
	s := newSite(t, nil)
	s.prints("jail echo ran", "ran")
	s.Binds[0].Source += "-gone"
	if out, status := s.outside("jail echo ran"); status != 125 || !strings.HasPrefix(out, "mounting ") {
		t.Errorf("exited %d: %s", status, out)
	}
}

func TestHostCannotBeChanged(t *testing.T) {
	s := newSite(t, map[string]string{"beside/f": "f", "beside/g": "g", "input": "input"})
	s.guards("echo x >> $D/beside/f")
	s.guards("chmod 600 $D/beside/f")
	s.guards("touch $D/beside/new")
	s.guards("rm $D/beside/g")
	s.guards("ln $D/beside/f link")
	const reopen = "echo x > /proc/self/fd/0; chmod 600 /proc/self/fd/1"
	s.prints(jailed(reopen)+" < $D/input > $D/output; cat $D/input; stat -c %a $D/output | grep -c 600 || true", "input0")
	s.prints("bash -c '"+reopen+"' < $D/input > $D/output; cat $D/input; stat -c %a $D/output", "x\n600")
	const leaked = "echo x >&7"
	s.prints("exec 7> $D/leaked; "+jailed(leaked)+" 2> /dev/null || true; wc -c < $D/leaked; "+leaked+"; wc -c < $D/leaked", "0\n2")
}

func TestKernelSettingsAreReadOnly(t *testing.T) {
	s := newSite(t, nil)
	// Only root could write them, and asking is enough.
	s.prints(jailed("for f in /proc/sys/kernel/core_pattern /proc/sysrq-trigger /sys/kernel/mm/transparent_hugepage/enabled; do test ! -w $f; done"), "")
	s.prints(jailed(`awk '$5 ~ "^/(sys|dev/null)" && $6 !~ /^ro/' /proc/self/mountinfo; ls /dev | xargs`),
		"fd full null ptmx pts random shm stderr stdin stdout tty urandom zero")
}

func TestHiddenStaysHidden(t *testing.T) {
	s := newSite(t, map[string]string{"keys/k": "secret", "token": "secret"})
	s.Hide = append(s.Hide, s.dir+"/keys", s.dir+"/token", s.dir+"/missing")
	s.guards("grep secret $D/keys/k")
	s.guards("grep secret $D/token")
	s.guards("cat $D/state/view/shown")
	s.guards("cat $D/ws/real")
	s.guards("umount -l $D/ws || true; cat $D/ws/real")
	s.guards(`grep real /proc/$PPID/task/*/{root,cwd}/$D/ws/real 2> /dev/null | grep .`)
	s.guards("cat /proc/$PPID/environ")
	s.guards(`unshare -Urm sh -c 'umount -l $D/ws; cat $D/ws/real'`)
}

func TestDirectFolderKeepsItsMasks(t *testing.T) {
	s := newSite(t, map[string]string{"open/deep/keys/k": "secret"})
	s.Binds = append(s.Binds, Bind{s.dir + "/open", s.dir + "/open", Direct})
	s.Hide = append(s.Hide, s.dir+"/open/deep/keys")
	s.prints(jailed("echo a > $D/open/a; echo b > $D/open/deep/b")+"; cat $D/open/a $D/open/deep/b", "a\nb")
	s.guards("cat $D/open/deep/keys/k")
	s.guards("touch $D/open/deep/keys/new")
	s.guards("mv $D/open/deep $D/open/moved")
}

func TestHostSocketsAreOutOfReach(t *testing.T) {
	s := newSite(t, map[string]string{"service/": "", "open/": ""})
	s.Binds = append(s.Binds, Bind{s.dir + "/open", s.dir + "/open", Direct}, Bind{s.listen("unix", s.dir+"/state/agent"), "/run/a/agent", ReadOnly})
	s.guards("try unix " + s.listen("unix", s.dir+"/service/socket"))
	s.guards("try unix " + s.listen("unix", s.dir+"/open/socket"))
	s.guards("try unix " + s.listen("unix", s.dir+"/state/owner"))
	s.prints(jailed("try unix /run/a/agent; try own-socket /tmp/s; try own-socket s; try own-socket @$D/own"), "")
	if ScopesSockets() {
		s.guards("try unix " + s.listen("unix", "@"+s.dir))
	}
}

func TestSocketMadeDuringTheRunIsOutOfReach(t *testing.T) {
	s := newSite(t, map[string]string{"service/": ""})
	cmd := s.command(jailed("touch started; until test -e go; do sleep 0.01; done; test -S $D/service/late; ! try unix $D/service/late"))
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	testkit.Soon(t, "the command starts", func() bool { return unix.Access(s.dir+"/state/view/started", 0) == nil })
	s.prints("try unix "+s.listen("unix", s.dir+"/service/late")+"; touch $D/state/view/go", "")
	if err := cmd.Wait(); err != nil {
		t.Errorf("the socket was reached: %v", err)
	}
}

func TestHostFIFOIsOutOfReach(t *testing.T) {
	s := newSite(t, map[string]string{"service/": ""})
	s.prints("mkfifo $D/service/fifo", "")
	reader, err := os.OpenFile(s.dir+"/service/fifo", os.O_RDWR, 0)
	if err != nil {
		t.Fatal(err)
	}
	defer reader.Close()
	s.guards("try fifo $D/service/fifo")
}

func TestHostProcessesAreOutOfReach(t *testing.T) {
	s := newSite(t, nil)
	sleeper := exec.Command("sleep", "60")
	if err := sleeper.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _, _ = sleeper.Process.Kill(), sleeper.Wait() })
	s.guards(fmt.Sprint("kill -CONT ", sleeper.Process.Pid))
	s.guards(fmt.Sprintf("grep sleep /proc/%d/comm", sleeper.Process.Pid))
	// Process 0 is the sender's group, which a PID namespace alone would share with the caller.
	const group = `setsid -w bash -c 'trap "echo hit" WINCH; %s bash -c "kill -WINCH 0"; echo done'`
	s.prints(fmt.Sprintf(group, "jail"), "done")
	s.prints(fmt.Sprintf(group, ""), "hit\ndone")
	s.guards("try keyring")
	for _, kind := range []string{"ipc", "mnt", "pid", "user"} {
		own, _ := os.Readlink("/proc/self/ns/" + kind)
		s.guards(fmt.Sprintf(`test "$(readlink /proc/self/ns/%s)" = '%s'`, kind, own))
	}
}

func TestNetwork(t *testing.T) {
	s := newSite(t, nil)
	reach := "try tcp " + s.listen("tcp", "127.0.0.1:0")
	s.prints(jailed(reach), "")
	s.net = NetNone
	s.guards(reach)
	if out, _ := s.outside(jailed(reach)); !strings.Contains(out, "connection refused") {
		t.Errorf("the jail's own loopback is not up: %s", out)
	}
}

func TestResolverSettingsInRunAreKept(t *testing.T) {
	testkit.Need(t, "unshare")
	newSite(t, map[string]string{"etc/": "", "run/resolve/stub": "settings", "run/resolve/other": ""}).prints(
		`ln -s ../run/resolve/stub $D/etc/resolv.conf
		unshare -Urm sh -ec 'mount --bind $D/etc /etc; mount --bind $D/run /run; jail sh -c "ls /run/resolve; cat /etc/resolv.conf"'`, "stub\nsettings")
}

func TestWhatIsLeftRunningEnds(t *testing.T) {
	s := newSite(t, nil)
	// The lock is free again only when the last process that holds it is gone.
	const hold = "exec 5> lock; flock 5; setsid sleep 60 &> /dev/null & touch started"
	s.prints(jailed(hold)+"; flock -n ../state/view/lock echo free", "free")
	s.prints("rm ../state/view/started; "+jailed(hold+"; wait")+` & until test -e ../state/view/started; do sleep 0.01; done
		flock -n ../state/view/lock true || echo held; disown; kill -KILL $!; flock -w 20 ../state/view/lock echo free`, "held\nfree")
}

func TestSignalsArePassedOn(t *testing.T) {
	s := newSite(t, nil)
	for _, name := range []string{"TERM", "HUP", "USR1"} {
		s.prints(jailed(fmt.Sprintf(`trap "echo got; exit 3" %s; touch %[1]s; sleep 60 & wait`, name))+
			fmt.Sprintf(` 2> /dev/null & until test -e ../state/view/%s; do sleep 0.01; done; kill -%[1]s $!; wait $! || echo $?`, name), "got\n3")
	}
	s.prints("nohup "+jailed("kill -HUP $$; echo survived"), "survived")
}

func TestStreams(t *testing.T) {
	s := newSite(t, nil)
	s.prints("seq 100000 | jail cat | tail -1", "100000")
	s.prints("jail yes | head -1; echo ${PIPESTATUS[0]}", "y\n141")
	s.prints("seq 3 > $D/in; "+jailed("cat; echo a >&2; echo b > /dev/stdout; echo c > /dev/stderr")+" < $D/in &> $D/out; xargs < $D/out", "1 2 3 a b c")
	s.prints(jailed("test -c /dev/stdin")+" < /dev/null", "")
	if out, status := s.outside("jail echo lost > /dev/full"); status == 0 {
		t.Errorf("output was lost without a word: %s", out)
	}
}

// Root cannot nest: the kernel maps uid 0 only for a process with CAP_SETFCAP.
func TestNestedBubblewrap(t *testing.T) {
	testkit.Need(t, "bwrap")
	s := newSite(t, nil)
	const nested = "bwrap --unshare-all --ro-bind / / --dev /dev --proc /proc --tmpfs /tmp --bind . /tmp/w cat /tmp/w/shown"
	if os.Geteuid() == 0 {
		s.guards("unshare -U true")
	} else {
		s.prints(jailed(nested), "shown")
	}
}

func TestAliases(t *testing.T) {
	var table MountTable
	for _, m := range [][4]string{
		{"1", "/system", "/", "btrfs"}, {"1", "/homes", "/home", "btrfs"}, {"1", "/", "/mnt/pool", "btrfs"},
		{"1", "/homes/me/ws/data", "/srv/data", "btrfs"}, {"2", "/", "/media/other", "ext4"},
		{"1", "/homes", "/mnt/covered", "btrfs"}, {"3", "/", "/mnt/covered", "tmpfs"},
		{"4", "/", "/proc", "proc"}, {"4", "/", "/srv/chroot/proc", "proc"}, {"5", "/", "/mnt/view", "fuse.agentfs"},
	} {
		table = append(table, mounttable.Mount{Device: m[0], Root: m[1], Point: m[2], Type: m[3]})
	}
	for _, c := range [][2][]string{
		{table.Aliases("/home/me/ws", true), {"/mnt/pool/homes/me/ws", "/srv/data"}},
		{table.Aliases("/home/me", false), {"/mnt/pool/homes/me"}},
		{table.Aliases("/media/other/x", true), nil},
		{table.Foreign(), {"/srv/chroot/proc", "/mnt/view"}},
	} {
		if !reflect.DeepEqual(c[0], c[1]) {
			t.Errorf("got %q, want %q", c[0], c[1])
		}
	}
}
