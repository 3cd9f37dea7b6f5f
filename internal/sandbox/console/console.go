// Package console joins this process's streams, terminal and signals to a command of the kept sandbox.
// The command holds none of them: all passes through the daemon.
package console

import (
	"context"
	"io"
	"net/http"
	"os"
	"os/signal"
	"syscall"

	"golang.org/x/sys/unix"
	"golang.org/x/term"

	"github.com/agentfs-go/agentfs/ctl"
	"github.com/agentfs-go/agentfs/internal/sandbox"
)

// Size returns that of this process's terminal, or a usual one.
func Size() sandbox.Size {
	for fd := range 3 {
		if size, err := unix.IoctlGetWinsize(fd, unix.TIOCGWINSZ); err == nil && size.Col > 0 && size.Row > 0 {
			return sandbox.Size{Columns: size.Col, Rows: size.Row}
		}
	}
	return sandbox.Size{Columns: 80, Rows: 24}
}

// Interactive reports whether a person types to this process and sees its output.
func Interactive() bool {
	group, err := unix.IoctlGetInt(0, unix.TIOCGPGRP)
	inForeground := err != nil || group == unix.Getpgrp() // a terminal that does not control us has no background
	return term.IsTerminal(0) && term.IsTerminal(1) && inForeground
}

// link is the way to one command.
type link struct {
	client ctl.Client
	id     string
}

// linkTo starts no daemon: the command would not be in it.
func linkTo(client *ctl.Client, id string) *link {
	l := &link{*client, id}
	l.client.Start = nil
	return l
}

// relaySignals passes on these signals, and changes of size, until ctx ends.
func (l *link) relaySignals(ctx context.Context, signals ...os.Signal) {
	caught := make(chan os.Signal, 8)
	for _, sig := range signals {
		if !signal.Ignored(sig) { // as by nohup
			signal.Notify(caught, sig)
		}
	}
	defer signal.Stop(caught)
	for {
		select {
		case <-ctx.Done():
			return
		case sig := <-caught:
			control := sandbox.Control{ID: l.id, Signal: sig.(syscall.Signal)}
			if sig == unix.SIGWINCH {
				control = sandbox.Control{ID: l.id, Size: Size()}
			}
			_ = l.client.Call(ctx, http.MethodPost, sandbox.RouteControl, control, nil) // it may have ended
		}
	}
}

// relayInput copies stdin to the command, until one of the two has had enough.
func (l *link) relayInput(ctx context.Context) {
	for buffer := make([]byte, 256<<10); ; {
		n, err := os.Stdin.Read(buffer)
		if l.client.Input(ctx, l.id, ctl.InputRequest{StdinBase64: buffer[:n], Close: err != nil}) != nil || err != nil {
			return
		}
	}
}

// relayOutput prints a command's stream, and returns its last line.
func relayOutput(stream *ctl.Stream, show func(ctl.Output) error) (last ctl.ExecResult, err error) {
	for {
		var line ctl.ExecResult
		if err := stream.Next(&line); err != nil {
			return line, err
		}
		if err := show(line.Output); err != nil || line.ExitCode != nil {
			return line, err
		}
	}
}

func show(output ctl.Output) (err error) {
	stdout, stderr := output.Raw()
	if stdout != "" {
		_, err = io.WriteString(os.Stdout, stdout)
	}
	if stderr != "" && err == nil {
		_, err = io.WriteString(os.Stderr, stderr)
	}
	return err
}

// takeKeyboard puts the terminal in raw mode.
func takeKeyboard() (release func(), err error) {
	saved, err := term.MakeRaw(0)
	return func() { _ = term.Restore(0, saved) }, err
}
