package jail

import (
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/creack/pty"
	"golang.org/x/sys/unix"

	"github.com/agentfs-go/agentfs/internal/testkit"
)

// console is the owner's terminal, with an interactive shell on it.
type console struct {
	t      *testing.T
	master *os.File

	mu     sync.Mutex
	unread string
}

func newConsole(t *testing.T) *console {
	cmd := newSite(t, nil).command("PS1='owner> ' exec bash --norc --noediting -i")
	master, err := pty.StartWithSize(cmd, &pty.Winsize{Rows: 24, Cols: 80})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = cmd.Process.Signal(unix.SIGHUP)
		_ = cmd.Wait()
		master.Close()
	})
	c := &console{t: t, master: master}
	go func() {
		buffer := make([]byte, 4096)
		for n, err := master.Read(buffer); err == nil; n, err = master.Read(buffer) {
			c.mu.Lock()
			c.unread += string(buffer[:n])
			c.mu.Unlock()
		}
	}()
	c.press("", "owner> ")
	return c
}

// press types keys, waits for each of the texts to show in turn, and returns what showed.
func (c *console) press(keys string, texts ...string) (shown string) {
	c.t.Helper()
	if _, err := c.master.WriteString(keys); err != nil {
		c.t.Fatal(err)
	}
	for deadline := time.Now().Add(20 * time.Second); len(texts) > 0; time.Sleep(2 * time.Millisecond) {
		c.mu.Lock()
		before, after, found := strings.Cut(c.unread, texts[0])
		if found {
			c.unread, shown, texts = after, shown+before+texts[0], texts[1:]
		}
		c.mu.Unlock()
		if !found && time.Now().After(deadline) {
			c.t.Fatalf("after %q, %q did not show in %q", keys, texts[0], shown+before)
		}
	}
	return shown
}

func TestTerminalIsRelayed(t *testing.T) {
	c := newConsole(t)
	c.press("before=$(stty -g); PS1='agent''> ' jail bash --norc -i\n", "agent> ")
	c.press("tty; stty size\n", "/dev/pts/0\r\n24 80\r\n", "agent> ")
	if err := pty.Setsize(c.master, &pty.Winsize{Rows: 30, Cols: 100}); err != nil {
		t.Fatal(err)
	}
	c.press("until stty size | grep 100; do sleep 0.01; done\n", "30 100\r\n", "agent> ")
	c.press("sh -c 'echo $((6*7)); exec sleep 60'\n", "42")
	c.press("\x1a", "Stopped", "agent> ")
	c.press("kill -KILL %1; wait; stty -echo raw; exit 5\n", "owner> ")
	c.press(`echo "status $? $(test $before = $(stty -g) && echo restored)"`+"\n", "status 5 restored")
}

func TestInterruptAndSuspend(t *testing.T) {
	for _, tail := range []string{"", " | cat"} {
		c := newConsole(t)
		c.press("set -o pipefail; jail sh -c 'echo $((6*7)); exec sleep 60'"+tail+"\n", "42")
		c.press("\x03", "owner> ")
		c.press("echo status $?\n", "status 130")

		c.press(`jail sh -c 'echo $((6*7)); read line; echo "got $line"'`+tail+"\n", "42")
		c.press("\x1a", "Stopped", "owner> ")
		c.press("echo $((7*8))\n", "56", "owner> ")
		c.press("fg\n", "read line")
		c.press("more\n", "got more", "owner> ")
	}
}

func TestBackgroundJobLeavesTheKeyboardAlone(t *testing.T) {
	c := newConsole(t)
	c.press(`jail sh -c 'echo $((6*7)); read line; echo "got $line"' &`+"\n", "42")
	c.press("echo $((7*8))\n", "56", "owner> ")
	c.press("fg\n", "read line")
	c.press("more\n", "got more", "owner> ")
}

func TestPipelineSharesTheKeyboard(t *testing.T) {
	c := newConsole(t)
	c.press(`jail sh -c 'echo $((6*7)); exec yes' | { head -1; read line < /dev/tty; echo "pager got $line"; }`+"\n", "42")
	c.press("keys\n", "pager got keys", "owner> ")
	c.press("jail sh -c 'echo $((6*7)); try poll-then-read' | tr a-z A-Z | cat\n")
	time.Sleep(patience) // lets the shell read its own line first
	c.press("quiet\n", "QUIET", "owner> ")
	c.press(`echo piped | jail sh -c 'cat; read line < /dev/tty; echo "got $line"'`+"\n", "piped\r\n")
	c.press("typed\n", "got typed", "owner> ")
}

func TestCommandCannotTypeIntoTheTerminal(t *testing.T) {
	c := newConsole(t)
	const script = `%s try type Z; echo "status $?"; stty -icanon min 0 time 2; echo "typed [$(head -c1)]"; stty sane` + "\n"
	c.press(strings.Replace(script, "%s", "jail", 1), "operation not permitted", "status 1", "typed []", "owner> ")
	// Since Linux 6.2 the kernel itself may refuse this to all but root.
	if os.Geteuid() == 0 || unix.Access("/proc/sys/dev/tty/legacy_tiocsti", 0) != nil || testkit.Read(t, "/proc/sys/dev/tty/legacy_tiocsti") == "1\n" {
		c.press(strings.Replace(script, "%s", "", 1), "status 0", "typed [Z]")
	}
}

func TestLinesEndAlikeWhileTheKeyboardIsTaken(t *testing.T) {
	c := newConsole(t)
	for range 10 {
		shown := c.press(`echo | jail sh -c 'seq 20000 & sleep 0.002; stty sane < /dev/tty; wait'`+"\n", "20000", "owner> ")
		if bare := strings.Count(shown, "\n") - strings.Count(shown, "\r\n"); bare > 0 {
			t.Fatalf("%d lines ended without a carriage return", bare)
		}
	}
}
