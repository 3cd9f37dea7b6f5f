package main

import (
	"fmt"
	"strconv"
	"time"
)

func (b *bench) trial(name, dir string, argv ...string) trial {
	b.time(dir, argv...)
	return trial{name, func() time.Duration { return b.time(dir, argv...) }}
}

func (b *bench) remove(workspace string) { b.sh(workspace, "agentfs remove --force default") }

func grep(b *bench) {
	for _, pattern := range []string{"statusteapot", `func \w+Timeout\(`, "teapot|kettle|samovar"} {
		ripgrep := b.trial("ripgrep", b.tree, "rg", "-in", "--hidden", "-g", "!.git", pattern, ".")
		call := []string{"agentfs", "tool", "grep", fmt.Sprintf(`{"pattern": %q}`, pattern)}
		compare("first grep "+pattern, 2*b.rounds+1, ripgrep, trial{"agentfs", func() time.Duration {
			defer b.remove(b.tree)
			b.time(b.tree, "agentfs", "tool", "list_dir", "{}") // starts the daemon
			return b.time(b.tree, call...)
		}})
		compare("repeated grep "+pattern, 4*b.rounds+1, ripgrep, b.trial("agentfs", b.tree, call...))
		b.remove(b.tree)
	}
}

func starts(b *bench) {
	defer b.remove(b.tree)
	compare("tool read_file", 40*b.rounds+1, b.trial("an empty Go program", b.tree, "empty"),
		b.trial("agentfs", b.tree, "agentfs", "tool", "read_file", `{"file_path": "go.mod"}`))
	run := b.trial("agentfs", b.tree, "agentfs", "run", "--", "true")
	time.Sleep(3 * time.Second)
	compare("run -- true", 20*b.rounds+1, b.bubblewrap(), run)
}

func (b *bench) bubblewrap() trial {
	return b.trial("bubblewrap", b.tree, "bwrap", "--unshare-user", "--unshare-pid", "--unshare-ipc",
		"--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc", "--tmpfs", "/tmp", "--tmpfs", "/run", "--bind", b.tree, b.tree, "true")
}

// tenfold makes a repository of ten copies of the tree, which share their contents on disk.
func (b *bench) tenfold() string {
	b.sh(b.dir, `test ! -d ten || exit 0; mkdir ten; cd ten; for i in $(seq 10); do mkdir $i; tar xf ../tree.tar -C $i --strip-components 1; done
		git init -q; echo $B/tree/.git/objects > .git/objects/info/alternates; git add -A; git commit -qm source; sync`)
	return b.dir + "/ten"
}

func status(b *bench) {
	var trials []trial
	for _, size := range []struct{ name, workspace, folder string }{{"one tree", b.tree, "."}, {"ten", b.tenfold(), "1"}} {
		defer b.remove(size.workspace)
		b.sh(size.workspace, "for f in $(ls "+size.folder+`/net/http/*.go | head); do agentfs edit $f package 'package '; done`)
		trials = append(trials, b.trial(size.name, size.workspace, "agentfs", "status"))
	}
	compare("status with ten changes", 20*b.rounds+1, trials...)
}

// commitOf times the commit of some copies of the tree into an empty workspace, once all else is on disk.
func (b *bench) commitOf(name string, copies int) trial {
	return trial{name, func() time.Duration {
		defer b.sh(b.dir, "agentfs -C empty remove --force default; rm -rf empty; sync")
		b.sh(b.dir, fmt.Sprintf("mkdir empty; cd $(agentfs -C empty mount); for i in $(seq %d); do mkdir $i; tar xf $B/tree.tar -C $i; done; sync . /var/tmp; sync", copies))
		return b.time(b.dir+"/empty", "agentfs", "commit", "--ignored", "--sensitive")
	}}
}

func commits(b *bench) {
	b.sh(b.dir, "mkdir plain; tar xf tree.tar -C plain; sync")
	compare("commit of the tree as new files", b.rounds, trial{"cp -a and sync", func() time.Duration {
		defer b.sh(b.dir, "rm -rf copied; sync")
		return b.time(b.dir, "sh", "-c", "cp -a plain copied && sync")
	}}, b.commitOf("agentfs", 1))
}

// resident returns the daemon's resident memory in bytes, and its CPU time in clock ticks.
func (b *bench) resident(workspace string) (bytes, ticks int) {
	pid := b.ask(workspace, "pid")
	kB, err := strconv.Atoi(b.sh(b.dir, "awk '/VmRSS/ {print $2}' /proc/"+pid+"/status"))
	must(err)
	ticks, err = strconv.Atoi(b.sh(b.dir, "awk '{print $14 + $15}' /proc/"+pid+"/stat"))
	must(err)
	return kB << 10, ticks
}

// memoryOf looks at every file of a workspace through the mount, and prints what the daemon then takes.
func (b *bench) memoryOf(workspace string) {
	defer b.remove(workspace)
	idle, _ := b.resident(workspace)
	began := time.Now()
	view := b.sh(workspace, "agentfs mount 2>/dev/null")
	mounted := time.Now()
	files, err := strconv.Atoi(b.sh(view, "find . -printf '%s\n' | wc -l"))
	must(err)
	walked := time.Since(mounted)
	time.Sleep(8 * time.Second)
	busy, before := b.resident(workspace)
	time.Sleep(3 * time.Second)
	_, after := b.resident(workspace)
	fmt.Printf("%-38smount %d ms | first walk %.2f s | %.1f MB before, %.1f MB after: %d bytes a known file | %d ticks of CPU in 3 idle s\n",
		fmt.Sprintf("a workspace of %d files", files), mounted.Sub(began).Milliseconds(), walked.Seconds(), float64(idle)/1e6, float64(busy)/1e6, (busy-idle)/files, after-before)
}

func memory(b *bench) {
	b.memoryOf(b.tree)
	b.memoryOf(b.tenfold())
}

// inThreeWays compares a build on the real disk, under run, and under run with its output in a native folder.
func (b *bench) inThreeWays(work, project, output, script string, rounds int) {
	underRun := func(name string, flags ...string) trial {
		return trial{name, func() time.Duration {
			defer b.remove(project)
			b.time(project, "agentfs", "run", "--", "true")
			return b.time(project, append(append([]string{"agentfs", "run"}, flags...), "--", "sh", "-c", script)...)
		}}
	}
	compare(work, rounds, trial{"native", func() time.Duration {
		defer b.sh(project, "rm -rf "+output)
		return b.time(project, "sh", "-c", script)
	}}, underRun("run"), underRun("run --native", "--native", output))
}

func builds(b *bench) {
	b.sh(b.dir, `mkdir server web; cd server; printf 'module server\ngo 1.26\n' > go.mod; git init -q; echo out > .gitignore
		printf 'package main\nimport "net/http"\nfunc main() { http.NotFoundHandler() }\n' > main.go
		cd ../web; git init -q; echo {} > package.json; echo node_modules > .gitignore
		npm install --cache $HOME/.npm --silent --no-audit typescript@5 eslint@9 express@4 lodash@4; rm -r node_modules`)
	b.inThreeWays("a cold Go build", b.dir+"/server", "out", "GOCACHE=$PWD/out/cache go build -o out/server", (b.rounds+1)/2)
	b.inThreeWays("npm ci from a warm cache", b.dir+"/web", "node_modules", "npm ci --cache $HOME/.npm --offline --no-audit --silent", b.rounds)
}

func scale(b *bench) {
	compare("commit of new files", 1, b.commitOf("one tree", 1), b.commitOf("ten", 10))
	b.sh(b.dir, `mkdir -p million/wide; cd million; (cd wide; seq 200000 | xargs touch)
		for d in $(seq 800); do mkdir $d; (cd $d; seq 1000 | xargs touch); done; sync`)
	million := b.dir + "/million"
	b.memoryOf(million)
	defer b.sh(million, "agentfs remove --force o{1..8}")
	b.sh(million, "for i in {1..8}; do agentfs -n o$i mount; done")
	took := b.time(million, "bash", "-ec", `for i in {1..8}; do
		(cd $(agentfs -n o$i mount); test $(ls -f wide | wc -l) = 200002; echo $i > wide/new$i; agentfs status) & jobs="$jobs $!"; done
		for job in $jobs; do wait $job; done`)
	fmt.Printf("%-38s%.2f s for all to list 200,000 names, write and show status\n", "eight overlays at once", took.Seconds())
}
