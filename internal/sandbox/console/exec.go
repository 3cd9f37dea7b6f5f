package console

import (
	"context"
	"net/http"
	"os"
	"time"

	"golang.org/x/sys/unix"
	"golang.org/x/term"

	"github.com/agentfs-go/agentfs/ctl"
	"github.com/agentfs-go/agentfs/internal/sandbox"
)

// brief is how long a command runs before signals are passed on to it. Catching them takes threads that cost more
// than the shortest commands do. Until then a signal ends this process, and so the command, as it would a moment earlier.
const brief = 3 * time.Millisecond

// Running is a command in the foreground.
type Running struct {
	sandbox.Begun

	link   *link
	stream *ctl.Stream
	order  sandbox.Order
}

// Exec starts a command with this process's streams. It has a terminal if this process is [Interactive].
// Otherwise a keyboard is left alone, since it may be a pager's or the shell's. Call Wait, unless Begun has a Status.
func Exec(ctx context.Context, client *ctl.Client, order sandbox.Order) (*Running, error) {
	if Interactive() {
		order.Size, order.OwnStderr, order.Input = Size(), !term.IsTerminal(2), true
	} else {
		order.Input = !term.IsTerminal(0) && !isNull(os.Stdin)
	}
	stream, err := client.Open(ctx, http.MethodPost, sandbox.RouteCommand, order)
	if err != nil {
		return nil, err
	}
	r := &Running{stream: stream, order: order}
	if err := stream.Next(&r.Begun); err != nil || r.Status != 0 {
		stream.Close()
		return r, err
	}
	r.link = linkTo(client, r.ID)
	return r, nil
}

func isNull(file *os.File) bool {
	var stat unix.Stat_t
	err := unix.Fstat(int(file.Fd()), &stat)
	return err != nil || stat.Mode&unix.S_IFMT == unix.S_IFCHR && stat.Rdev == unix.Mkdev(1, 3)
}

// Wait relays until the command has ended.
func (r *Running) Wait(ctx context.Context) (ctl.ExecResult, error) {
	defer r.stream.Close()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	signals := []os.Signal{unix.SIGINT, unix.SIGTERM, unix.SIGHUP, unix.SIGQUIT, unix.SIGUSR1, unix.SIGUSR2}
	if r.order.Size != (sandbox.Size{}) {
		release, err := takeKeyboard()
		if err != nil {
			return ctl.ExecResult{}, err
		}
		defer release()
		signals = append(signals, unix.SIGWINCH)
	}
	defer time.AfterFunc(brief, func() { r.link.relaySignals(ctx, signals...) }).Stop()
	if r.order.Input {
		go r.link.relayInput(ctx)
	}
	return relayOutput(r.stream, show)
}
