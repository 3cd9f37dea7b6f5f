// Bench runs the contenders in turn, and prints each one's median time as a ratio to the first's.
package main

import (
	"cmp"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"
)

var sections = []struct {
	name string
	run  func(*bench)
}{
	{"repeat", repeatedReads}, {"pnpm", linkedReads}, {"first", firstReads}, {"write", writes}, {"rules", rules}, {"grep", grep}, {"start", starts},
	{"live", live}, {"status", status}, {"commit", commits}, {"merge", merges},
	{"page", page}, {"memory", memory}, {"build", builds}, {"network", network}, {"scale", scale},
	{"freeze", freezes}, {"freeze10", freezesLarge},
	{"exec", execs}, {"sandboxes", sandboxes}, {"copy", copyRuns},
}

// A bench is a scratch folder with the binary, a home, and a git repository of Go's source.
type bench struct {
	dir, tree string
	env       []string
	rounds    int
}

func main() {
	rounds := flag.Int("rounds", 5, "how many times each contender runs the slow work; quick work runs more often")
	flag.Parse()
	if err := run(*rounds, flag.Args()); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

// A failure ends the run by a panic, so that each measurement reads as a script.
type failure struct{ error }

func must(err error) {
	if err != nil {
		panic(failure{err})
	}
}

func run(rounds int, chosen []string) (err error) {
	if os.Geteuid() != 0 {
		return fmt.Errorf("mounting the kernel's overlayfs needs root")
	}
	dir, err := os.MkdirTemp("/var/tmp", "agentfs-bench")
	if err != nil {
		return err
	}
	b := &bench{dir: dir, tree: dir + "/tree", rounds: rounds}
	b.env = append(os.Environ(), "PATH="+dir+"/bin:"+os.Getenv("PATH"), "HOME="+dir+"/home", "AGENTFS_STATE_DIR="+dir+"/state",
		"XDG_CONFIG_HOME="+dir+"/home/.config", "XDG_RUNTIME_DIR="+dir+"/run", "AGENTFS_IDLE_TIMEOUT=2m", "B="+dir,
		"BENCH_HOME="+os.Getenv("HOME"))
	defer func() {
		cause := recover()
		if failed, ok := cause.(failure); ok {
			err = failed
		} else if cause != nil {
			defer panic(cause)
		}
		err = cmp.Or(err, exec.Command("rm", "-rf", "--one-file-system", dir).Run())
	}()
	build := exec.Command("go", "build", "-o", dir+"/bin/", "./cmd/agentfs", "./scripts/internal/bench/empty")
	build.Env, build.Stderr = append(os.Environ(), "CGO_ENABLED=0"), os.Stderr
	must(build.Run())
	fmt.Println(b.sh(dir, `mkdir -m 700 home run; git config --global user.name bench; git config --global user.email bench@example.invalid; git config --global gc.auto 0
		cp -r "$(go env GOROOT)/src/" tree; chmod -R u+w tree; tar cf tree.tar tree; cd tree
		find . -type f -exec touch -d yesterday {} +; git init -q; git add -A; git commit -qm source; git gc -q; git status -s; sync
		echo "$(git ls-files | wc -l) files; $(nproc) cores of$(grep -m1 'model name' /proc/cpuinfo | cut -d: -f2); $(uname -sr); $(df --output=fstype . | tail -1); $(go env GOVERSION)"`))
	for _, section := range sections {
		if len(chosen) == 0 || slices.Contains(chosen, section.name) {
			section.run(b)
		}
	}
	return nil
}

func (b *bench) command(dir string, argv ...string) *exec.Cmd {
	program := argv[0]
	if _, err := os.Stat(b.dir + "/bin/" + program); err == nil {
		program = b.dir + "/bin/" + program
	}
	cmd := exec.Command(program, argv[1:]...)
	cmd.Dir, cmd.Env = dir, b.env
	return cmd
}

func (b *bench) sh(dir, script string) string {
	out, err := b.command(dir, "bash", "-ec", script).CombinedOutput()
	if err != nil {
		must(fmt.Errorf("%s: %w\n%s", script, err, out))
	}
	return strings.TrimSpace(string(out))
}

// time runs a whole command, with its output going to a pipe.
func (b *bench) time(dir string, argv ...string) time.Duration {
	cmd, began := b.command(dir, argv...), time.Now()
	if out, err := cmd.CombinedOutput(); err != nil {
		must(fmt.Errorf("%v: %w\n%.500s", argv, err, out))
	}
	return time.Since(began)
}

// A trial is one contender's way of doing a piece of work once.
type trial struct {
	name string
	run  func() time.Duration
}

// compare runs the trials in turn, so that a slow moment of the machine falls on all of them.
func compare(work string, rounds int, trials ...trial) {
	times := make([][]time.Duration, len(trials))
	for range rounds {
		for i, trial := range trials {
			times[i] = append(times[i], trial.run())
		}
	}
	var first time.Duration
	fmt.Printf("%-38s", work)
	for i, trial := range trials {
		slices.Sort(times[i])
		if median := times[i][rounds/2]; i == 0 {
			first = median
			fmt.Printf("%s %.1f ms", trial.name, median.Seconds()*1000)
		} else {
			fmt.Printf(" | %s %.2f", trial.name, float64(median)/float64(first))
		}
	}
	fmt.Println()
}
