// Package browser drives a headless Chromium, for the page's tests and its benchmark.
package browser

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/chromedp/chromedp"
)

// patience is how long Await waits.
const patience = 30 * time.Second

// Start returns the context of a tab, in a browser that has a new profile in dir and can reach only the loopback.
func Start(parent context.Context, dir string) (tab context.Context, stop func(), err error) {
	options := []chromedp.ExecAllocatorOption{
		chromedp.ExecPath("chromium"), chromedp.UserDataDir(dir + "/profile"), chromedp.StartTimeout(time.Minute),
		chromedp.Env("HOME="+dir, "XDG_CONFIG_HOME="+dir, "XDG_CACHE_HOME="+dir),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"),
	}
	for _, flag := range []string{
		"headless", "disable-gpu", "disable-quic", "no-first-run", "disable-background-networking",
		"disable-component-update", "disable-sync", "no-proxy-server", "disable-dev-shm-usage", "hide-scrollbars",
	} {
		options = append(options, chromedp.Flag(flag, true))
	}
	if os.Geteuid() == 0 {
		options = append(options, chromedp.NoSandbox) // it does not start as root otherwise
	}
	allocator, stopAllocator := chromedp.NewExecAllocator(parent, options...)
	tab, closeTab := chromedp.NewContext(allocator)
	stop = func() {
		_ = chromedp.Cancel(tab) // so that it has stopped writing to its profile
		closeTab()
		stopAllocator()
	}
	if err := chromedp.Do(tab, chromedp.EmulateViewport(1360, 900)); err != nil {
		stop()
		return nil, nil, err
	}
	return tab, stop, nil
}

// Eval returns the value of a script, or of its promise.
func Eval[T any](tab context.Context, script string) (T, error) {
	return chromedp.Run(tab, chromedp.Evaluate[T](script, chromedp.EvalAwaitPromise))
}

// Find returns a script whose value is the first element that matches a selector, is shown, and holds a text.
func Find(selector, text string) string {
	quoted, _ := json.Marshal([]string{selector, text}) // strings always encode
	return fmt.Sprintf(`(([selector, text]) => [...document.querySelectorAll(selector)]
		.find((e) => e.textContent.includes(text) && e.checkVisibility() && !e.disabled))(%s)`, quoted)
}

// Await waits until a script's value is true to JavaScript.
func Await(tab context.Context, script string) error {
	for deadline := time.Now().Add(patience); ; time.Sleep(10 * time.Millisecond) {
		holds, err := Eval[bool](tab, "Boolean("+script+")")
		if holds {
			return nil
		}
		if time.Now().After(deadline) || tab.Err() != nil {
			text, _ := Eval[string](tab, "document.body.innerText")
			return errors.Join(err, fmt.Errorf("%s never held. The page shows:\n%.3000s", script, text))
		}
	}
}
