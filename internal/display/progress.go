package display

import (
	"fmt"
	"io"
	"os"
	"strings"
	"time"
)

// A progressLine is a line of a terminal that is written over and over.
type progressLine struct {
	w     io.Writer
	width int
}

func (l *progressLine) write(text string) {
	l.width = max(l.width, len(text))
	fmt.Fprintf(l.w, "\r%-*s", l.width, text)
}

func (l *progressLine) clear() {
	if l.width > 0 {
		fmt.Fprint(l.w, "\r", strings.Repeat(" ", l.width), "\r")
	}
}

func percent(what string, done, total int) string {
	return fmt.Sprintf("%s: %d%% (%d/%d)", what, 100*done/total, done, total)
}

// Progress returns a function that shows on stderr how far a long task has come, if that is a
// terminal, and one that clears the line again.
func Progress(what string) (show func(done, total int), finish func()) {
	const after = 300 * time.Millisecond
	start, visible, line := time.Now(), IsTerminal(os.Stderr), &progressLine{w: os.Stderr}
	show = func(done, total int) {
		if visible && time.Since(start) > after {
			line.write(percent(what, done, total))
		}
	}
	return show, line.clear
}

// FreezeProgress shows how far a snapshot has come, once it has taken a second. Where there is no terminal to rewrite
// a line on, it prints one every ten seconds.
func FreezeProgress() (show func(done, total int), finish func()) {
	return freezeProgress(os.Stderr, IsTerminal(os.Stderr), time.Now().Add(time.Second))
}

func freezeProgress(w io.Writer, terminal bool, due time.Time) (show func(done, total int), finish func()) {
	line := &progressLine{w: w}
	show = func(done, total int) {
		if time.Now().Before(due) {
			return
		}
		text := fmt.Sprintf("Freezing: looking at files (%d)", done)
		if total > 0 {
			text = percent("Freezing", done, total)
		}
		if terminal {
			line.write(text)
		} else {
			due = time.Now().Add(10 * time.Second)
			fmt.Fprintln(w, text)
		}
	}
	return show, line.clear
}
