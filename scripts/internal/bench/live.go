package main

import (
	"fmt"
	"os"
	"slices"
	"time"
)

// livePromise is how soon docs/guarantees.md says that an edit of the owner's shows in the view.
const livePromise = 100 * time.Millisecond

// live times how long the view goes on showing what the kernel had cached, and fails if that breaks the promise.
func live(b *bench) {
	workspace := b.dir + "/live"
	must(os.Mkdir(workspace, 0o755))
	defer b.remove(workspace)
	view := b.sh(workspace, "agentfs mount")
	for _, edit := range []struct {
		name string
		make func(path, content string)
	}{
		{"an edit in place", write},
		{"a save by rename", func(path, content string) {
			write(path+".new", content)
			must(os.Rename(path+".new", path))
		}},
		{"a delete, then a new file", func(path, content string) {
			must(os.Remove(path))
			write(path, content)
		}},
	} {
		var delays []time.Duration
		for round := range 40*b.rounds + 1 {
			content := fmt.Sprint(edit.name, round)
			edit.make(workspace+"/file", content)
			delays = append(delays, untilShown(view+"/file", content))
		}
		slices.Sort(delays)
		median, worst := delays[len(delays)/2], delays[len(delays)-1]
		fmt.Printf("%-38sshows after %.2f ms | at worst %.2f ms\n",
			edit.name, median.Seconds()*1000, worst.Seconds()*1000)
		if worst > livePromise {
			must(fmt.Errorf("%s took %s to show, and the promise is %s", edit.name, worst, livePromise))
		}
	}
}

func write(path, content string) { must(os.WriteFile(path, []byte(content), 0o644)) }

// untilShown reads a file until it has this content, which leaves that in the kernel's cache.
func untilShown(path, content string) time.Duration {
	const giveUp = 5 * time.Second
	began := time.Now()
	for {
		shown, _ := os.ReadFile(path) // it may be absent for a moment
		if waited := time.Since(began); string(shown) == content || waited > giveUp {
			return waited
		}
		time.Sleep(50 * time.Microsecond)
	}
}
