package e2e

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/agentfs-go/agentfs/internal/testkit"
)

// Terminal is a real terminal: a tmux server of the box's own, with one window.
type Terminal struct {
	box    *Box
	socket string
}

// Terminal runs a bash script in a new terminal, in the workspace. When the script ends, the
// terminal shows "exit N" and stays.
func (b *Box) Terminal(width, height int, script string) *Terminal {
	b.t.Helper()
	testkit.Need(b.t, "tmux")
	b.terminals++
	t := &Terminal{b, b.Dir + "/tmux" + strconv.Itoa(b.terminals)}
	t.tmux("new-session", "-d", "-x", strconv.Itoa(width), "-y", strconv.Itoa(height), "bash", "-c", script+"\necho exit $?; exec sleep 600")
	b.t.Cleanup(func() { t.tmux("kill-server") })
	return t
}

func (t *Terminal) tmux(args ...string) string {
	t.box.t.Helper()
	result := t.box.Finish(t.box.Command("tmux", append([]string{"-u", "-f", "/dev/null", "-S", t.socket}, args...)...))
	if result.Code != 0 {
		t.box.t.Fatalf("tmux %q: %s", args, result.Stderr)
	}
	return result.Stdout
}

// Press sends keys, by tmux's names for them.
func (t *Terminal) Press(keys ...string) { t.tmux(append([]string{"send-keys"}, keys...)...) }

// Resize changes the size of the window.
func (t *Terminal) Resize(width, height int) {
	t.tmux("resize-window", "-x", strconv.Itoa(width), "-y", strconv.Itoa(height))
}

// Styled returns the screen with its escape sequences.
func (t *Terminal) Styled() string { return t.tmux("capture-pane", "-p", "-e") }

// Await waits until the screen shows all these texts, and returns it.
func (t *Terminal) Await(texts ...string) string {
	t.box.t.Helper()
	for deadline := time.Now().Add(20 * time.Second); ; time.Sleep(20 * time.Millisecond) {
		screen := t.tmux("capture-pane", "-p")
		missing := slices.IndexFunc(texts, func(text string) bool { return !strings.Contains(screen, text) })
		if missing < 0 {
			return screen
		} else if time.Now().After(deadline) {
			t.box.t.Fatalf("the screen never showed %q:\n%s", texts[missing], screen)
		}
	}
}

// HangUp closes the terminal under whatever runs on it.
func (t *Terminal) HangUp() { t.tmux("respawn-pane", "-k", "sleep", "600") }
