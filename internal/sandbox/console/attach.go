package console

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"regexp"
	"time"

	"golang.org/x/sys/unix"

	"github.com/agentfs-go/agentfs/ctl"
	"github.com/agentfs-go/agentfs/internal/sandbox"
	"github.com/agentfs-go/agentfs/internal/sandbox/screen"
)

// LeaveKey is how the key that ends Attach is named to people.
const LeaveKey = `Ctrl-\`

// leaveKey is that key as a terminal sends it: plainly, under kitty's keyboard protocol (also with Caps Lock or
// Num Lock on), or under xterm's modifyOtherKeys.
const leaveKey = `\x1c|\x1b\[92(:\d*)*;(5|69|133|197)(:1)?u|\x1b\[27;5;92~`

// typeAhead is how many reads of the keyboard wait for a command that takes no input, before more are dropped.
const typeAhead = 4096

// lastKeys is how long leaving waits for the command to take what was typed before.
const lastKeys = 500 * time.Millisecond

// Attach joins the terminal of the started command. It returns that command's result, or nil if the person has left,
// or ctx has ended, while it still runs. Preconditions: this process is [Interactive].
func Attach(ctx context.Context, client *ctl.Client) (*ctl.ExecResult, error) {
	ctx, leave := context.WithCancel(ctx)
	defer leave()
	stream, err := client.Open(ctx, http.MethodPost, sandbox.RouteAttach, sandbox.Control{Size: Size()})
	if err != nil {
		return nil, err
	}
	defer stream.Close()
	var first ctl.ExecResult
	if err := stream.Next(&first); err != nil {
		return nil, err
	}
	release, err := takeKeyboard()
	if err != nil {
		return nil, err
	}
	defer release()
	l := linkTo(client, first.ID)
	go l.relaySignals(ctx, unix.SIGWINCH)
	go l.relayKeys(ctx, leave)
	shown := screen.NewShown()
	draw := func(output ctl.Output) error {
		text, _ := output.Raw()
		shown.Follow(text)
		return show(output)
	}
	if err := draw(first.Output); err != nil {
		return nil, err
	}
	last, err := relayOutput(stream, draw)
	fmt.Print(shown.Leave(err != nil))
	if err == nil {
		return &last, nil
	}
	if errors.Is(err, context.Canceled) {
		return nil, nil
	}
	return nil, err
}

// relayKeys passes on what is typed, and calls leave at the key for that. That works even if the command reads nothing.
func (l *link) relayKeys(ctx context.Context, leave func()) {
	typed, sent := make(chan []byte, typeAhead), make(chan struct{})
	go func() {
		defer close(sent)
		for keys := range typed {
			_ = l.client.Input(ctx, l.id, ctl.InputRequest{StdinBase64: keys}) // its end shows in the output
		}
	}()
	isLeave := regexp.MustCompile(leaveKey)
	for left := false; !left; {
		keys := make([]byte, 4096)
		n, err := os.Stdin.Read(keys)
		at := isLeave.FindIndex(keys[:n])
		if at != nil {
			n = at[0]
		}
		if n > 0 && len(typed) < typeAhead {
			typed <- keys[:n]
		}
		left = at != nil || err != nil
	}
	close(typed)
	select {
	case <-sent:
	case <-time.After(lastKeys):
	}
	leave()
}
