package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"
)

func execs(b *bench) {
	defer b.remove(b.tree)
	exec := b.trial("agentfs", b.tree, "agentfs", "exec", "--", "true")
	time.Sleep(3 * time.Second)
	compare("exec -- true", 40*b.rounds+1, b.bubblewrap(), exec)
}

// asNobody runs a script as an ordinary user, who is given devices that may otherwise be root's alone.
const asNobody = `mount -t tmpfs -o dev tmpfs $B/crowd/dev; cd $B/crowd
	mknod -m 666 dev/fuse c 10 229; mount --bind dev/fuse /dev/fuse
	mknod -m 666 dev/tun c 10 200; mount --bind dev/tun /dev/net/tun
	exec setpriv --reuid nobody --regid nogroup --clear-groups env -i B=$B PATH=$B/bin:/usr/bin:/bin \
		HOME=$B/crowd/home AGENTFS_STATE_DIR=$B/crowd/state bash -ec "$0"`

// crowd starts the sandboxes, has each read the tree and edit it, and ends them when its input does.
const crowd = `cd tree; trap 'for i in $(seq 30); do agentfs -n o$i stop; done > /dev/null' EXIT
	for i in $(seq 30); do agentfs start -n o$i $FLAGS -- sleep 1000 > /dev/null 2>&1; done; echo started
	for i in $(seq 30); do agentfs -n o$i exec -- sh -c 'git status -s; echo // >> go.mod' > /dev/null; done
	test $(agentfs list | grep -c 'running  *+1 -0') = 30; echo worked; read -r || true`

func sandboxes(b *bench) {
	b.sh(b.dir, "chmod 755 .; mkdir -p crowd/{dev,home}; cp -a tree crowd; chown -R nobody: crowd; git -C tree status -s")
	defer b.sh(b.dir, "rm -rf --one-file-system crowd")
	b.crowdOf("30 sandboxes, frozen", "")
	b.crowdOf("30 sandboxes, live", "--live")
}

func (b *bench) crowdOf(name, flags string) {
	defer b.sh(b.dir, "rm -rf --one-file-system crowd/state")
	cmd := b.command(b.dir, "unshare", "--mount", "bash", "-ec", asNobody, "FLAGS="+flags+"; git -C tree status -s; "+crowd)
	cmd.Stderr = os.Stderr
	stdin, err := cmd.StdinPipe()
	must(err)
	stdout, err := cmd.StdoutPipe()
	must(err)
	began := time.Now()
	must(cmd.Start())
	defer func() {
		stdin.Close()
		must(cmd.Wait())
	}()
	var word string
	_, err = fmt.Fscan(stdout, &word)
	must(err)
	started := time.Since(began)
	_, err = fmt.Fscan(stdout, &word)
	must(err)
	time.Sleep(15 * time.Second)
	var daemons, inits use
	for _, pid := range b.pidsOf(b.dir + "/crowd/tree") {
		daemons.add(pid)
		for _, child := range childrenOf(pid) {
			inits.add(child)
		}
	}
	fmt.Printf("%-38sstarted in %.1f s | each: daemon %.1f MB, init %.1f MB | in all: %d inotify instances, %d watches\n",
		name, started.Seconds(), daemons.megabytes/30, inits.megabytes/30, daemons.instances, daemons.watches)
}

// pidsOf returns the daemons of a workspace.
func (b *bench) pidsOf(workspace string) (pids []string) {
	all, _ := filepath.Glob("/proc/[0-9]*")
	for _, dir := range all {
		if line, _ := os.ReadFile(dir + "/cmdline"); strings.HasPrefix(string(line), "agentfs\x00daemon\x00-C\x00"+workspace+"\x00") {
			pids = append(pids, filepath.Base(dir))
		}
	}
	return pids
}

func childrenOf(pid string) (pids []string) {
	threads, _ := filepath.Glob("/proc/" + pid + "/task/*/children")
	for _, path := range threads {
		children, _ := os.ReadFile(path)
		pids = append(pids, strings.Fields(string(children))...)
	}
	return pids
}

// use adds up what some processes take. Memory that they share, such as the program's, is divided among them.
type use struct {
	megabytes          float64
	instances, watches int
}

func (u *use) add(pid string) {
	memory, _ := os.ReadFile("/proc/" + pid + "/smaps_rollup")
	_, rest, _ := strings.Cut(string(memory), "\nPss:")
	var kB float64
	_, _ = fmt.Sscan(rest, &kB) // a child may have ended
	u.megabytes += kB * 1024 / 1e6
	descriptors, _ := filepath.Glob("/proc/" + pid + "/fd/*")
	for _, path := range descriptors {
		if target, _ := os.Readlink(path); target == "anon_inode:inotify" {
			info, _ := os.ReadFile(strings.Replace(path, "/fd/", "/fdinfo/", 1))
			u.instances++
			u.watches += strings.Count(string(info), "inotify wd:")
		}
	}
}
