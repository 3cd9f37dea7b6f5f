package main

import (
	"fmt"
	"os"
	"slices"
	"time"
)

// bothSides is how many files the owner and the agent both edit.
const bothSides = 300

// editedOnBothSides returns a workspace and its mounted view, with edits that merge and that no command has yet seen.
func (b *bench) editedOnBothSides() (workspace, view string) {
	workspace = b.dir + "/both"
	b.sh(b.dir, fmt.Sprintf(`mkdir both; cd both; for i in $(seq %d); do seq $i $((i + 200)) > f$i; done
		git init -q; echo log > .gitignore; git add -A; git commit -qm start`, bothSides))
	view = b.sh(workspace, "agentfs mount 2>/dev/null")
	b.sh(view, "sed -i '5s/$/ agent/' f*")
	b.sh(workspace, "sed -i '195s/$/ owner/' f*; sync")
	return workspace, view
}

// longestWrite writes to a file again and again during some work, and returns the time of the slowest write.
func longestWrite(path string, work func()) time.Duration {
	file, err := os.Create(path)
	must(err)
	defer file.Close()
	stop, longest := make(chan struct{}), make(chan time.Duration)
	go func() {
		var most time.Duration
		for {
			select {
			case <-stop:
				longest <- most
				return
			case <-time.After(time.Millisecond):
				began := time.Now()
				_, _ = file.WriteString("x") // a failed write has waited too
				most = max(most, time.Since(began))
			}
		}
	}()
	work()
	close(stop)
	return <-longest
}

func merges(b *bench) {
	for _, verb := range []string{"status", "diff", "commit"} {
		var times, stalls []time.Duration
		for range b.rounds {
			workspace, view := b.editedOnBothSides()
			run := func() { times = append(times, b.time(workspace, "agentfs", verb)) }
			stalls = append(stalls, longestWrite(view+"/log", run))
			b.sh(b.dir, "agentfs -C both remove --force default; rm -rf both")
		}
		slices.Sort(times)
		slices.Sort(stalls)
		fmt.Printf("%-38s%d ms | the agent's longest wait %.1f ms, and at worst %.1f ms\n",
			fmt.Sprintf("%s of %d merges", verb, bothSides), times[b.rounds/2].Milliseconds(),
			stalls[b.rounds/2].Seconds()*1000, stalls[b.rounds-1].Seconds()*1000)
	}
}
