package web

import (
	"bytes"
	"image"
	"image/color"
	"image/draw"
	"image/png"
	"maps"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/agentfs-go/agentfs/internal/browser"
	"github.com/agentfs-go/agentfs/internal/e2e"
	"github.com/agentfs-go/agentfs/internal/testkit"
)

const total = `package cart

// Total returns the price of all items, in cents.
func (c *Cart) Total() int {
	sum := 0
	for _, item := range c.Items {
		sum += item.Price
	}
	return sum
}

// Count returns how many items there are.
func (c *Cart) Count() int {
	return len(c.Items)
}

// Empty removes every item.
func (c *Cart) Empty() {
	c.Items = nil
}

// Shipping is free from this total on.
const freeShipping = 5000
`

func logo(t *testing.T, fill color.Color) string {
	picture := image.NewRGBA(image.Rect(0, 0, 96, 96))
	draw.Draw(picture, image.Rect(16, 16, 80, 80), image.NewUniform(fill), image.Point{}, draw.Src)
	var data bytes.Buffer
	testkit.Must(t, png.Encode(&data, picture))
	return data.String()
}

// newShop returns a repository in which an agent has been at work, and the agent's view.
func newShop(t *testing.T) (b *e2e.Box, view string) {
	testkit.NeedFUSE(t)
	testkit.Need(t, "git")
	b = e2e.New(t, map[string]string{
		"cart/total.go": total, "README.md": "# Shop\n\nIt listens on port 8000.\n", ".gitignore": "*.o\n",
		"web/logo.png": logo(t, color.RGBA{200, 90, 60, 255}), "LICENSE": "MIT\n",
		".agentfs.toml": "[[rule]]\npaths = [\"LICENSE\"]\nallow = [\"read\"]\nask = [\"write\"]\n",
	})
	b.Sh(b.Workspace, "git init -qb main; git add -A; git commit -qm start")
	view = b.Mount()
	testkit.Put(t, view, map[string]string{"web/logo.png": logo(t, color.RGBA{50, 120, 220, 255})})
	b.Sh(view, `sed -i 's/sum += item.Price/& * item.Count/; s/5000/2500/' cart/total.go; git commit -qam "Count each item"
		sed -i s/8000/3000/ README.md; echo 'export PORT=3000' > .envrc; mkdir obj; touch obj/{1..30}.o
		printf 'package cart\n\nimport "testing"\n\nfunc TestTotal(t *testing.T) {\n\tt.Skip("later")\n}\n' > cart/total_test.go`)
	return b, view
}

func wantIn(t *testing.T, got string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(got, part) {
			t.Fatalf("%q is not in:\n%s", part, got)
		}
	}
}

func TestAWholeRound(t *testing.T) {
	b, view := newShop(t)
	before := testkit.Read(t, b.Workspace, "cart/total.go")
	b.Run("-n", "docs", "start", "--net", "none", "--", "sh", "-c", "echo '<b>Writing</b> the guide'; echo text > guide.md; sleep 50")
	p := openTab(t, b)

	// The overview is kept current.
	p.shows(".overlay", "5 changed files", "1 commit", "<b>Writing</b> the guide")
	b.Sh(view, "! echo GPL > LICENSE")
	p.shows(".overlay", "Waits for approval: write LICENSE", "1 new denial")
	p.photograph("overview")
	p.click(".overlay button", "Approve")
	p.lacks(".overlay", "Waits for approval")
	b.Run("-n", "docs", "kill")
	p.click("a.title", "default")

	// The first round: a comment by mouse, and verdicts by keyboard.
	p.shows(".code .w", "Count")
	p.shows(".code .k", "range")
	p.click(`.number.add[data-at="7"]`, "")
	p.press("Apply the discount here too.")
	p.click(".draft button", "Add comment")
	p.shows(".slot .thread", "Apply the discount", "not yet fetched")
	p.click(".entry", "total.go")
	p.press("nar")
	p.shows(".entry .mark", "±")
	p.click(".gap button", "9 unchanged lines")
	p.shows(".code", "Count returns how many")
	p.click(".entry", "logo.png")
	p.holds(`[...document.images].filter((image) => image.naturalWidth === 96).length === 2`)
	p.press("a")
	p.shows(".card", "Held back as sensitive", "30 added")
	p.click("button", "Finish round")
	p.shows("#toasts", "Round 1 is finished")
	p.click("#toasts button", "")

	// The agent answers. The diff that is shown stays until the owner asks.
	wantIn(t, b.Run("feedback"), "cart/total.go:7", "Apply the discount", "| +const freeShipping = 2500")
	b.Sh(view, `sed -i 's/item.Price \* item.Count/(item.Price - item.Discount) * item.Count/; s/2500/4000/; 3i // Prices include tax.' cart/total.go`)
	b.Run("feedback", "--reply", "1", "Done: each item's discount is taken off first.")
	p.shows(".thread", "discount is taken off")
	p.shows(".card", "This has changed since it was shown")
	p.lacks(".code", "item.Discount")
	p.press("s")
	p.shows("select", "Since round 1")
	p.shows(".code.del", "2500")
	p.lacks(".entry", "README.md")
	p.click(".entry", "total.go")
	p.press("a")
	p.shows(".thread", "its lines are gone")
	p.click(".thread button", "Close")
	p.lacks(".thread", "")
	p.press("s")
	p.shows(".entry", "README.md")
	b.Run("comment", "cart/total.go:8", "Can a discount be more than the price?")
	b.Run("feedback", "--reply", "3", "No. Add() refuses such an item, and TestAdd covers that.")
	p.shows(".slot .thread", "refuses such an item")
	p.click(".entry", "total.go")
	p.holds("(scrollTo(0, 0), true)")
	p.photograph("review")

	// A conflict comes up, and is settled by hand.
	b.Sh(b.Workspace, "sed -i s/8000/9000/ README.md")
	p.click(".entry", "README.md")
	p.shows(".side", "port 9000", "port 8000", "port 3000")
	p.photograph("conflict")
	p.click("button", "Merge by hand")
	p.click("dialog button", "Settle")
	p.shows("dialog", "still has conflict markers")
	p.set("dialog textarea", "# Shop\n\nIt listens on port 3000 or 9000.\n")
	p.press(kb.Escape)
	p.click("dialog button", "Settle")
	p.shows("#toasts", "Settled README.md")

	// What changes after the summary does not land.
	p.press("c")
	p.shows("dialog", "Commit (2)")
	p.click("dialog button", "Accept the rest")
	p.shows("dialog", "Commit (4)", "work in git goes along")
	p.photograph("commit")
	b.Sh(view, "echo '// slipped in' >> cart/total_test.go")
	p.click("dialog .primary", "Commit")
	p.shows("#toasts", "no longer as it was shown")
	if got := testkit.Read(t, b.Workspace, "cart/total.go"); got != before {
		t.Fatalf("the workspace has changed before the commit:\n%s", got)
	}
	p.press("R")
	p.shows(".code", "slipped in")
	p.press("Ac")
	p.shows("dialog", "Commit (4)")
	p.click("dialog .primary", "Commit")
	p.shows("#toasts", "Committed")
	wantIn(t, b.Sh(b.Workspace, "cat README.md cart/total.go; git log --oneline; test ! -e .envrc"), "3000 or 9000", "item.Discount", "Count each item")

	p.click("button", "Undo")
	p.click("dialog button", "Undo the commit")
	p.shows("#toasts", "Took back")
	if got := b.Sh(b.Workspace, "git status -s; git log --format=%s"); got != "M README.md\nstart" {
		t.Fatalf("after the undo, the workspace has:\n%s", got)
	}

	// One file goes to a branch.
	p.click(".entry", "total_test.go")
	p.press("ac")
	p.set("dialog select", "branch")
	p.set(`dialog [placeholder="Branch"]`, "tests")
	p.click("dialog .primary", "Commit")
	p.shows("#toasts", "Committed to the branch tests")
	wantIn(t, b.Sh(b.Workspace, "git diff --name-only main tests"), "cart/total_test.go")

	// Commits, checkpoints, a discard and the way back.
	p.click(".tabs a", "Checkpoints")
	p.set(`[placeholder="Label"]`, "all there")
	p.click("button", "Save a checkpoint")
	p.shows(".rows", "all there")
	p.click("button", "Discard all")
	p.click("dialog button", "Discard all")
	p.shows("#toasts", "Discarded")
	p.click(".rows > :first-child a", "Changes since")
	p.shows(".code.del", "item.Discount")
	p.click(".tabs a", "Checkpoints")
	p.click(".rows > :first-child button", "Restore")
	p.click("dialog button", "Restore")
	p.shows("#toasts", "Restored checkpoint")
	wantIn(t, testkit.Read(t, view, "cart/total.go"), "item.Discount")
	b.Sh(view, `git commit -qam "Take <i>discounts</i> off"`)
	p.click(".tabs a", "Commits")
	p.shows(".commit", "Take <i>discounts</i> off", "item.Discount")
	p.photograph("commits")

	p.replay()
}

// replay sends all that the page sent again, without the token. Only the static files may be served.
func (p *tab) replay() {
	origin, _, _ := strings.Cut(p.address, "/#")
	unused := maps.Clone(routes)
	p.mu.Lock()
	requests := slices.Clone(p.requests)
	p.mu.Unlock()
	for _, sent := range requests {
		path, isOurs := strings.CutPrefix(sent.URL, origin+"/")
		if !isOurs {
			if !strings.HasPrefix(sent.URL, "data:image/") {
				p.Errorf("the page asked for %s", sent.URL)
			}
			continue
		}
		var body bytes.Buffer
		for _, part := range sent.PostDataEntries {
			body.Write(part.Bytes)
		}
		request, err := http.NewRequest(sent.Method, sent.URL, &body)
		testkit.Must(p, err)
		request.Header.Set("Origin", origin)
		response, err := http.DefaultClient.Do(request)
		testkit.Must(p, err)
		response.Body.Close()
		_, err = static.ReadFile("static/" + path)
		want := map[bool]int{true: http.StatusOK, false: http.StatusForbidden}[err == nil || path == ""]
		if response.StatusCode != want {
			p.Errorf("without the token, %s %s answers %s", sent.Method, sent.URL, response.Status)
		}
		delete(unused, strings.TrimPrefix(path, "api/"))
	}
	if len(unused) > 0 {
		p.Errorf("the round never used the routes %v", slices.Collect(maps.Keys(unused)))
	}
}

func TestTheAgentsTextStaysText(t *testing.T) {
	testkit.NeedFUSE(t)
	const markup = `<img src=x onerror=alert(1)>`
	b := e2e.New(t, nil)
	testkit.Put(t, b.Mount(), map[string]string{
		markup + ".html": markup + "\u202e\n", "not-utf8-\xff": "bytes\n",
		"drawing.svg": `<svg xmlns="http://www.w3.org/2000/svg"><script>alert(1)</script></svg>`, "false.png": markup,
	})
	b.Run("comment", "false.png:1", "What is this?")
	b.Run("feedback", "--reply", "1", markup)
	p := openTab(t, b)
	p.click("a.title", "default")
	p.shows(".entry", markup, `not-utf8-\xff`)
	p.shows(".code", markup+`\u202e`, "<script>alert(1)</script>", "bytes")
	p.shows(".said", markup)
	p.holds(`!document.querySelector("main img, main svg, main script") && document.cookie === "" && !location.href.includes("code")`)

	// A narrow window needs no scrolling sideways, and a reload no new code.
	p.do(chromedp.EmulateViewport(380, 700), chromedp.Reload())
	p.shows(".unified .code", markup)
	p.holds(`document.documentElement.scrollWidth <= 380`)
	p.press("Ac")
	p.click("dialog .primary", "Commit")
	p.shows("#toasts", "Committed: 4 added")
	wantIn(t, testkit.Read(t, b.Workspace, "not-utf8-\xff"), "bytes")

	// An address works once.
	p.holds(`(sessionStorage.clear(), location.assign("` + p.address + `"), true)`)
	p.shows("main", "has been used")
	p.holds(`(location.assign("` + p.another() + `"), true)`)
	p.shows(".overlay", "No changes")
}

func TestAPortIsALinkToTheAgentsServer(t *testing.T) {
	testkit.NeedFUSE(t)
	testkit.Need(t, "/usr/bin/python3")
	device, err := os.OpenFile("/dev/net/tun", os.O_RDWR, 0)
	if err != nil {
		testkit.Skip(t, err.Error())
	}
	device.Close()
	b := e2e.New(t, map[string]string{"index.html": "<h1>The shop</h1>"})
	b.Run("start", "--net", "private", "--", "/usr/bin/python3", "-m", "http.server", "--bind", "127.0.0.1", "8000")
	p := openTab(t, b)
	link := browser.Find(`.overlay a[rel~="noopener"]`, "port 8000")
	p.holds(link)
	address, err := browser.Eval[string](p.ctx, link+".href")
	testkit.Must(t, err)

	// Even in the page's own tab, the agent's server finds no token. The test's browser looks up no names.
	p.do(chromedp.Navigate(strings.Replace(address, "//localhost:", "//127.0.0.1:", 1)))
	p.shows("h1", "The shop")
	p.holds(`sessionStorage.length === 0 && document.cookie === ""`)
}
