package main

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"os"
	"runtime"
	"strings"

	"golang.org/x/sys/unix"
)

// registryHost is in a network namespace that the benchmark makes.
const registryHost = "203.0.113.7"

// network compares a sandbox's own networks with the host's.
func network(b *bench) {
	b.sh(b.dir, `mkdir fetch; cd fetch; git init -q; echo {} > package.json; echo node_modules > .gitignore
		npm install --cache $B/packages --silent --no-audit typescript@5 eslint@9 express@4 lodash@4; rm -r node_modules`)
	project, files := b.dir+"/fetch", b.dir+"/packages/_cacache/content-v2/sha512"
	b.sh(files, "truncate -s 1G large")
	pointAtRegistry(project + "/package-lock.json")
	defer b.besideRegistry(files)()
	defer b.remove(project)
	inEachNetwork := func(work string, rounds int, script string) {
		under := func(name string, flags ...string) trial {
			argv := append([]string{"agentfs", "run", "-q", "--native", "node_modules"}, flags...)
			return b.trial(name, project, append(argv, "--", "sh", "-c", script)...)
		}
		compare(work, rounds, under("--net host"), under("--net private", "--net", "private"), under("--allow-host", "--allow-host", registryHost))
	}
	inEachNetwork("npm ci from a local registry", 2*b.rounds+1, "npm ci --cache /tmp/cold --no-audit --silent --registry http://"+registryHost)
	inEachNetwork("a download of 1 GiB", b.rounds, "curl -sSfo /dev/null "+registryHost+"/large")
	inEachNetwork("run -- true", 20*b.rounds+1, "true")
}

// pointAtRegistry gives each package of a lock file the address that it has in npm's cache.
func pointAtRegistry(path string) {
	text, err := os.ReadFile(path)
	must(err)
	var lock map[string]any
	must(json.Unmarshal(text, &lock))
	for _, entry := range lock["packages"].(map[string]any) {
		fields := entry.(map[string]any)
		if integrity, fetched := fields["integrity"].(string); fetched {
			sum, err := base64.StdEncoding.DecodeString(strings.TrimPrefix(integrity, "sha512-"))
			must(err)
			fields["resolved"] = fmt.Sprintf("http://%s/%x/%x/%x", registryHost, sum[:1], sum[1:2], sum[2:])
		}
	}
	text, err = json.Marshal(lock)
	must(err)
	must(os.WriteFile(path, text, 0o644))
}

// besideRegistry moves this thread, and so the commands that it starts, to a new network whose only
// other host serves a folder. The function that it returns moves it back.
func (b *bench) besideRegistry(folder string) (leave func()) {
	runtime.LockOSThread()
	enterNew := func() (left *os.File) {
		left, err := os.Open("/proc/thread-self/ns/net")
		must(err)
		must(unix.Unshare(unix.CLONE_NEWNET))
		return left
	}
	host := enterNew()
	listener, err := net.Listen("tcp4", ":80")
	must(err)
	go func() { _ = http.Serve(listener, http.FileServer(http.Dir(folder))) }()
	registry := enterNew()
	defer registry.Close()
	b.sh(b.dir, fmt.Sprintf(`far=/proc/%d/fd/%d; ip link add cable type veth peer name cable netns $far
		ip address add 203.0.113.1/24 dev cable; ip link set cable up; ip link set lo up
		nsenter --net=$far sh -ec 'ip address add %s/24 dev cable; ip link set cable up'`, os.Getpid(), registry.Fd(), registryHost))
	return func() {
		defer host.Close()
		listener.Close()
		must(unix.Setns(int(host.Fd()), unix.CLONE_NEWNET))
		runtime.UnlockOSThread()
	}
}
