package main

import (
	"fmt"
	"time"
)

// dependencies are installed from the npm registry, for a real node_modules.
const dependencies = "typescript@5 eslint@9 webpack@5 jest@29 @babel/preset-env@7 react-dom@19 lodash@4 rxjs@7 date-fns@3"

func freezes(b *bench)      { b.freezes("frozen", 1, b.rounds) }
func freezesLarge(b *bench) { b.freezes("frozen10", 10, 3) }

// freezes works on some copies of the tree and of a node_modules, in one repository.
func (b *bench) freezes(name string, copies, rounds int) {
	dir := b.dir + "/" + name
	fmt.Println(b.sh(b.dir, fmt.Sprintf(`mkdir -p deps %[1]s/node_modules
		test -d deps/node_modules || (cd deps; HOME=$BENCH_HOME npm install --silent --ignore-scripts --prefix . %[3]s)
		cd %[1]s; for i in $(seq %[2]d); do cp -a ../tree src$i; rm -rf src$i/.git; cp -a ../deps/node_modules node_modules/$i; done
		echo /node_modules > .gitignore; git init -q; git add -A; git commit -qm source; git gc -q; git status -s; sync
		echo "$(git ls-files | wc -l) tracked files, $(find node_modules -type f | wc -l) in node_modules; $(du -sm . | cut -f1) MiB"`,
		name, copies, dependencies)))
	// Each trial starts with nothing left to write, and is cleared away after it.
	timed := func(before, after string, argv ...string) func() time.Duration {
		return func() time.Duration {
			b.sh(dir, before+"; sync")
			defer b.sh(dir, after)
			return b.time(dir, argv...)
		}
	}
	freeze := []string{"agentfs", "--frozen", "checkpoints", "--json"}
	compare("first freeze", rounds,
		trial{"cp -a", timed(":", "rm -rf ../copy", "cp", "-a", ".", "../copy")},
		trial{"agentfs", timed(":", "agentfs remove default", freeze...)})

	edit := `for f in fmt/print.go os/file.go net/net.go; do echo "// $RANDOM" >> src1/$f; done`
	b.sh(dir, "agentfs -n first --frozen checkpoints")
	compare("later freeze", rounds,
		trial{"git worktree add", timed(":", "git worktree remove ../copy", "git", "worktree", "add", "-q", "--detach", "../copy")},
		trial{"agentfs", timed(edit, "agentfs remove default", freeze...)})

	sizes := b.sh(dir, `for i in 2 3 4 5 6; do `+edit+`; agentfs -n other$i --frozen checkpoints &> /dev/null; done
		du -sk . | cut -f1; du -sk $AGENTFS_STATE_DIR/`+name+`-* | cut -f1`)
	var one, six float64
	_, err := fmt.Sscan(sizes, &one, &six)
	must(err)
	fmt.Printf("%-38sone copy %.0f MiB | agentfs %.2f\n", "disk of six frozen overlays", one/1024, six/one)

	b.readsFrozen(dir, rounds)
	b.sh(dir, "agentfs remove --force first live other{2..6}; cd ..; rm -rf "+name)
}

func (b *bench) readsFrozen(dir string, rounds int) {
	for _, argv := range [][]string{{"git", "status", "-s"}, {"rg", "--no-ignore", "-c", "Mutex"}} {
		read := func(name string, anew bool) trial {
			return trial{name, func() time.Duration {
				if anew {
					b.sh(dir, "agentfs -n "+name+" stop")
				}
				return b.time(b.sh(dir, "agentfs -n "+name+" mount 2> /dev/null"), argv...)
			}}
		}
		compare("first "+argv[0]+", live and frozen", rounds, read("live", true), read("first", true))
		b.sh(dir, "sleep 5") // for the warming to end
		compare("repeated "+argv[0]+", live and frozen", 2*rounds+1, read("live", false), read("first", false))
	}
	b.sh(dir, "agentfs -n live stop; agentfs -n first stop")
}
