package main

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"slices"
	"syscall"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/agentfs-go/agentfs/internal/browser"
)

// scrolling moves down by 100 pixels at each of 300 frames, and gives the milliseconds between them.
const scrolling = `(async () => {
	const gaps = [];
	for (let last = await new Promise(requestAnimationFrame); gaps.length < 300; ) {
		scrollBy(0, 100);
		const now = await new Promise(requestAnimationFrame);
		gaps.push(now - last);
		last = now;
	}
	return gaps;
})()`

// page times `agentfs ui` in Chromium: from a load of the page to its first painted diff, and then each frame of a scroll.
func page(b *bench) {
	const source = `lines() { seq "$1" | sed 's/.*/\ttotal& := add(total, "item &", &) \/\/ old/'; }`
	for _, work := range []struct{ name, make string }{
		{"2,000 files", `lines 12 > ../one; for d in $(seq 20); do mkdir d$d; tee d$d/f{1..100}.go < ../one > /dev/null; done`},
		{"20,000 lines", `mkdir d; lines 20000 > d/f.go`},
	} {
		workspace := b.dir + "/page"
		b.sh(b.dir, source+"; mkdir page; cd page; "+work.make+"; git init -q; git add -A; git commit -qm start")
		b.sh(b.sh(workspace, "agentfs mount 2>/dev/null"), "sed -i 's/old$/new/' d*/*.go")
		first, gaps := b.loadPage(workspace)
		slices.Sort(first)
		slices.Sort(gaps)
		fmt.Printf("%-38sfirst screen %d ms | frames: median %.0f ms, 95th percentile %.0f ms, longest %.0f ms\n", "the page, "+work.name,
			first[len(first)/2].Milliseconds(), gaps[len(gaps)/2], gaps[len(gaps)*95/100], gaps[len(gaps)-1])
		b.sh(b.dir, "agentfs -C page remove --force default; rm -rf page")
	}
}

func (b *bench) loadPage(workspace string) (first []time.Duration, gaps []float64) {
	ui := b.command(workspace, "agentfs", "ui", "--no-open")
	stdout, err := ui.StdoutPipe()
	must(err)
	must(ui.Start())
	defer func() {
		_ = ui.Process.Signal(syscall.SIGTERM)
		_, _ = io.Copy(io.Discard, stdout)
		_ = ui.Wait()
	}()
	lines := bufio.NewScanner(stdout)
	lines.Scan()
	tab, stop, err := browser.Start(context.Background(), b.dir+"/browser")
	must(err)
	defer stop()
	must(chromedp.Do(tab, chromedp.Navigate(lines.Text())))
	must(browser.Await(tab, browser.Find("a.title", "default")))
	for range b.rounds {
		_, err := browser.Eval[bool](tab, `(scrollTo(0, 0), history.replaceState(null, "", "#overlay=default"), true)`)
		must(err)
		began := time.Now()
		must(chromedp.Do(tab, chromedp.Reload()))
		must(browser.Await(tab, `document.querySelector(".code .w")`))
		_, err = browser.Eval[bool](tab, `new Promise((painted) => requestAnimationFrame(() => setTimeout(painted, 0, true)))`)
		must(err)
		first = append(first, time.Since(began))
		frames, err := browser.Eval[[]float64](tab, scrolling)
		must(err)
		gaps = append(gaps, frames...)
	}
	return first, gaps
}
