package main

import (
	"encoding/json"
	"fmt"
	"strings"
	"time"
)

// A contender shows the tree with no changes, until it is closed.
type contender struct{ name, open, close string }

const layers = "lowerdir=$B/tree,upperdir=$V.upper,workdir=$V.work"

var contenders = []contender{
	{"native", "mount --bind $B/tree $V", "rm -rf $V/copy; umount $V"},
	{"overlayfs", "mount -t overlay -o " + layers + " overlay $V", "umount $V"},
	{"fuse-overlayfs", "fuse-overlayfs -o " + layers + " $V", "umount $V"},
	{"agentfs", "agentfs -C $B/tree mount $V", "agentfs -C $B/tree remove --force default"},
}

func (b *bench) open(c contender) (view string, closeView func()) {
	view = b.dir + "/" + c.name
	b.sh(b.dir, "V="+view+"; mkdir $V $V.upper $V.work; "+c.open)
	return view, func() { b.sh(b.dir, "V="+view+"; "+c.close+"; rm -rf --one-file-system $V $V.upper $V.work; sync") }
}

// ask returns a field of the overlay's status.
func (b *bench) ask(workspace, field string) string {
	var status map[string]json.RawMessage
	must(json.Unmarshal([]byte(b.sh(workspace, "agentfs status --json")), &status))
	return strings.Trim(string(status[field]), `"`)
}

func (b *bench) requests() (total uint64) {
	var reply struct{ Requests map[string]uint64 }
	must(json.Unmarshal([]byte(b.sh(b.dir, "curl -sS -d {} --unix-socket "+b.ask(b.tree, "socket")+" http://localhost/v1/requests")), &reply))
	for _, count := range reply.Requests {
		total += count
	}
	return total
}

// counted times a command, and for agentfs counts its FUSE requests too.
func (b *bench) counted(c contender, requests *uint64, view string, argv ...string) time.Duration {
	if c.name != "agentfs" {
		return b.time(view, argv...)
	}
	before := b.requests()
	defer func() { *requests = b.requests() - before }()
	return b.time(view, argv...)
}

func printRequests(count uint64) { fmt.Printf("%-38sagentfs: %d FUSE requests\n", "", count) }

var (
	gitStatus = []string{"git", "status", "--porcelain"}
	ripgrep   = []string{"rg", "-c", "StatusTeapot", "."}
	find      = []string{"find", ".", "-name", ".git", "-prune", "-o", "-size", "+2M", "-print"}
)

func repeatedReads(b *bench) {
	views := make([]string, len(contenders))
	for i, c := range contenders {
		view, closeView := b.open(c)
		defer closeView()
		views[i] = view
	}
	time.Sleep(3 * time.Second)
	for _, argv := range [][]string{gitStatus, ripgrep, find} {
		var trials []trial
		for i, c := range contenders {
			b.time(views[i], argv...)
			b.time(views[i], argv...)
			trials = append(trials, trial{c.name, func() time.Duration { return b.time(views[i], argv...) }})
		}
		before, rounds := b.requests(), 4*b.rounds+1
		compare("repeated "+argv[0], rounds, trials...)
		printRequests((b.requests() - before) / uint64(rounds))
	}
}

// linkedReads searches a node_modules whose files are hard links into pnpm's store.
func linkedReads(b *bench) {
	project := b.dir + "/linked"
	fmt.Println(b.sh(b.dir, `npm install --silent --no-audit --prefix pnpm pnpm@9; mkdir linked; cd linked; echo {} > package.json
		../pnpm/node_modules/.bin/pnpm add --silent --store-dir ../pnpm/store --package-import-method hardlink typescript@5 eslint@9 express@4 lodash@4
		git init -q; echo node_modules > .gitignore; echo "$(find . -type f -links +1 | wc -l) files with several names"`))
	defer b.remove(project)
	view := b.sh(project, "agentfs mount 2>/dev/null")
	search := []string{"rg", "-uu", "-c", "Teapot", "."}
	compare("repeated rg after pnpm", 4*b.rounds+1, b.trial("native", project, search...), b.trial("agentfs", view, search...))
}

// onFresh compares the contenders on work that needs a new mount each time.
func (b *bench) onFresh(work string, before func(c contender, view string), argv ...string) {
	var trials []trial
	var requests uint64
	for _, c := range contenders {
		trials = append(trials, trial{c.name, func() time.Duration {
			view, closeView := b.open(c)
			defer closeView()
			if before == nil {
				return b.time(view, argv...)
			}
			before(c, view)
			return b.counted(c, &requests, view, argv...)
		}})
	}
	if compare(work, b.rounds, trials...); before != nil {
		printRequests(requests)
	}
}

func firstReads(b *bench) {
	for _, argv := range [][]string{gitStatus, ripgrep} {
		b.onFresh("first "+argv[0]+", at once", nil, argv...)
		b.onFresh("first "+argv[0]+", after 3 s", func(c contender, _ string) {
			if c.name == "agentfs" { // the others do nothing meanwhile
				time.Sleep(3 * time.Second)
			}
		}, argv...)
	}
}

func writes(b *bench) {
	untar := []string{"tar", "xf", b.dir + "/tree.tar", "-C", "copy"}
	prepare := func(c contender, view string) {
		if b.sh(view, "mkdir copy"); c.name == "agentfs" {
			time.Sleep(2 * time.Second) // warming is over by then
		}
	}
	b.onFresh("untar", prepare, untar...)
	b.onFresh("rm -rf", func(c contender, view string) {
		prepare(c, view)
		b.time(view, untar...)
	}, "rm", "-rf", "copy")
}

// rules compares the default policy with one of forty patterns that match nothing.
func rules(b *bench) {
	const write = `for i in $(seq 10); do printf '[[rule]]\npaths = ["*.x%s", "docs%s/**/private", "vault%s/"]\nallow = ["read"]\n' $i $i $i; done > $B/rules
		echo "blacklist = [$(printf '"*.key%s",' $(seq 10))]" | cat - $B/rules > $B/tree/.agentfs.toml; `
	plain := contenders[len(contenders)-1]
	ruled := contender{"with-rules", write + plain.open, plain.close + "; rm $B/tree/.agentfs.toml"}
	for _, work := range []struct {
		name, before string
		argv         []string
	}{
		{"repeated rg", strings.Join(ripgrep, " "), ripgrep},
		{"untar", "mkdir copy", []string{"tar", "xf", b.dir + "/tree.tar", "-C", "copy"}},
	} {
		var trials []trial
		for _, c := range []contender{plain, ruled} {
			trials = append(trials, trial{c.name, func() time.Duration {
				view, closeView := b.open(c)
				defer closeView()
				b.sh(view, "sleep 2; "+work.before+"; sleep 0.5")
				return b.time(view, work.argv...)
			}})
		}
		compare(work.name+" under rules", b.rounds, trials...)
	}
	var trials []trial
	for _, c := range []struct{ name, before string }{{"agentfs", ""}, {"with-rules", write}} {
		trials = append(trials, trial{c.name, func() time.Duration {
			defer b.sh(b.tree, "agentfs remove --force default; rm -f .agentfs.toml")
			run := append([]string{"agentfs", "run", "--"}, ripgrep...)
			b.sh(b.tree, c.before+"agentfs run true; sleep 2; "+strings.Join(run, " ")+"; sleep 0.5")
			return b.time(b.tree, run...)
		}})
	}
	compare("repeated rg under rules and run", b.rounds, trials...)
}
