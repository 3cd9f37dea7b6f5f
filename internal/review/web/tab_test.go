package web

import (
	"bufio"
	"context"
	"flag"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"

	"github.com/agentfs-go/agentfs/internal/browser"
	"github.com/agentfs-go/agentfs/internal/e2e"
	"github.com/agentfs-go/agentfs/internal/testkit"
)

var screenshots = flag.String("screenshots", "", "a `folder` for pictures of the page")

func TestMain(m *testing.M) {
	flag.Parse()
	if testing.Short() {
		os.Exit(m.Run()) // which needs no binary
	}
	os.Exit(e2e.Main(m))
}

// A tab shows the page of a box's `agentfs ui`.
type tab struct {
	*testing.T
	ctx     context.Context
	address string
	// another asks the command for a new address.
	another func() string

	mu       sync.Mutex
	requests []network.Request
	faults   []string
}

func openTab(t *testing.T, b *e2e.Box) *tab {
	testkit.Need(t, "chromium")
	ui := b.Command("agentfs", "ui", "--no-open")
	ui.Cancel = func() error { return nil } // a whole round may outlast a command's limit; the box ends it
	ui.WaitDelay = 0
	stdin, err := ui.StdinPipe()
	testkit.Must(t, err)
	stdout, err := ui.StdoutPipe()
	testkit.Must(t, err)
	testkit.Must(t, ui.Start())
	t.Cleanup(func() {
		testkit.Must(t, ui.Process.Signal(syscall.SIGTERM))
		_ = ui.Wait() // it reports the limit that was lifted
	})
	lines := bufio.NewScanner(stdout)
	lines.Scan()
	page := &tab{T: t, address: lines.Text(), another: func() string {
		_, err := io.WriteString(stdin, "\n")
		testkit.Must(t, err)
		lines.Scan()
		return lines.Text()
	}}
	ctx, stop, err := browser.Start(context.Background(), testkit.Dir(t))
	testkit.Must(t, err)
	page.ctx = ctx
	t.Cleanup(func() {
		stop()
		page.mu.Lock()
		defer page.mu.Unlock()
		if len(page.faults) > 0 {
			t.Errorf("the page's faults:\n%s", strings.Join(page.faults, "\n"))
		}
	})
	testkit.Must(t, chromedp.Listen(ctx, page.hear))
	page.do(chromedp.Navigate(page.address))
	return page
}

// hear keeps each request, each uncaught exception, and whatever the content policy refused.
func (p *tab) hear(event any) {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch event := event.(type) {
	case *network.EventRequestWillBeSent:
		p.requests = append(p.requests, *event.Request)
	case *runtime.EventExceptionThrown:
		p.faults = append(p.faults, event.ExceptionDetails.Text+" "+event.ExceptionDetails.Exception.Description)
	case *log.EventEntryAdded:
		if event.Entry.Source == "security" {
			p.faults = append(p.faults, event.Entry.Text)
		}
	}
}

func (p *tab) do(steps ...chromedp.Action[chromedp.Void]) {
	p.Helper()
	testkit.Must(p, chromedp.Do(p.ctx, steps...))
}

func (p *tab) holds(script string) {
	p.Helper()
	testkit.Must(p, browser.Await(p.ctx, script))
}

func (p *tab) shows(selector string, texts ...string) {
	p.Helper()
	for _, text := range texts {
		p.holds(browser.Find(selector, text))
	}
}

func (p *tab) lacks(selector, text string) {
	p.Helper()
	p.holds("!" + browser.Find(selector, text))
}

// click uses the mouse, once the element lies still and uncovered.
func (p *tab) click(selector, text string) {
	p.Helper()
	p.holds(fmt.Sprintf(`((e) => {
		e?.scrollIntoView({block: "center"});
		const box = e?.getBoundingClientRect(), was = String(window.target);
		window.target = box && [box.x + box.width / 2, box.y + box.height / 2];
		return box && was === String(target) && e.contains(document.elementFromPoint(...target));
	})(%s)`, browser.Find(selector, text)))
	at, err := browser.Eval[[2]float64](p.ctx, "[window.target, window.target = null][0]")
	testkit.Must(p, err)
	p.do(chromedp.MouseClickXY(at[0], at[1]))
}

func (p *tab) press(keys string) {
	p.Helper()
	p.do(chromedp.KeyEvent(keys))
}

func (p *tab) set(selector, value string) {
	p.Helper()
	p.holds(fmt.Sprintf(`((e) => e && (e.value = %q, e.dispatchEvent(new Event("input", {bubbles: true}))))(%s)`,
		value, browser.Find(selector, "")))
}

// photograph takes pictures if they were asked for: light, dark and narrow.
func (p *tab) photograph(name string) {
	p.Helper()
	if *screenshots == "" {
		return
	}
	for _, look := range []struct {
		name, scheme string
		width        int64
	}{{"dark", "dark", 1360}, {"narrow", "light", 420}, {"light", "light", 1360}} {
		media := emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: look.scheme}}}
		_, err := chromedp.Call(p.ctx, emulation.SetEmulatedMedia, media)
		testkit.Must(p, err)
		p.do(chromedp.EmulateViewport(look.width, 900))
		time.Sleep(300 * time.Millisecond)
		picture, err := chromedp.Run(p.ctx, chromedp.CaptureScreenshot())
		testkit.Must(p, err)
		testkit.Must(p, os.WriteFile(fmt.Sprintf("%s/%s-%s.png", *screenshots, name, look.name), picture, 0o644))
	}
}
