package keeper

import (
	"context"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/agentfs-go/agentfs/ctl"
	"github.com/agentfs-go/agentfs/internal/problem"
	"github.com/agentfs-go/agentfs/internal/sandbox"
	"github.com/agentfs-go/agentfs/internal/sandbox/jail"
	"github.com/agentfs-go/agentfs/internal/testkit"
)

// piped returns the streams of a command, and that command's ends of them.
func piped(t *testing.T, l launch) (*streams, [3]*os.File) {
	var theirs jail.Command
	s, err := openStreams(&theirs, l)
	testkit.Must(t, err)
	s.connect(nil, l)
	t.Cleanup(func() {
		for _, file := range theirs.Streams {
			file.Close()
		}
	})
	return s, theirs.Streams
}

func TestASlowReaderGetsAllThoughALeftoverHoldsThePipe(t *testing.T) {
	s, theirs := piped(t, launch{Wish: sandbox.Wish{ByProgram: true}})
	printed := strings.Repeat("€", 20_000) // more than one read, and less than the pipe holds
	_, err := theirs[1].WriteString(printed)
	testkit.Must(t, err)
	var got strings.Builder
	s.pump(func(output []byte, _ bool) {
		time.Sleep(2 * lastWords)
		got.WriteString(strings.ToValidUTF8(string(output), "?"))
	})()
	if got.String() != printed {
		t.Errorf("got %d bytes of %d", got.Len(), len(printed))
	}
	if _, err := theirs[1].Write(make([]byte, 2*maxPipe)); err != nil || got.Len() != len(printed) {
		t.Errorf("what the leftover prints is not just dropped: %v", err)
	}
}

func TestInputThatIsNotReadWaitsOnlyAsLongAsItsCall(t *testing.T) {
	s, theirs := piped(t, launch{moreInput: true})
	defer s.close()
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	if s.write(ctx, make([]byte, 2*maxPipe), false) == nil {
		t.Error("all was written")
	}
	_, err := theirs[0].Read(make([]byte, maxPipe))
	testkit.Must(t, err)
	testkit.Must(t, s.write(t.Context(), []byte("more"), true))
	if err := s.write(t.Context(), []byte("late"), false); problem.CodeOf(err) != problem.Conflict {
		t.Errorf("after the end of the input: %v", err)
	}
}

func TestActivityFollowsOutput(t *testing.T) {
	old := time.Now().Add(-quietAfter)
	for want, state := range map[string]ctl.Command{
		ctl.ActivityQuiet:   {Activity: ctl.ActivityWorking, StartedAt: old},
		ctl.ActivityWorking: {Activity: ctl.ActivityWorking, StartedAt: old, OutputAt: time.Now()},
		ctl.ActivityEnded:   {Activity: ctl.ActivityEnded, StartedAt: old},
	} {
		if got := (&command{state: state}).describe().Activity; got != want {
			t.Errorf("%+v is %s", state, got)
		}
	}
}

func TestTheLatestEndedCommandsAreRememberedAndTheStartedOne(t *testing.T) {
	k, client := new(Keeper), new(Client)
	for i := range maxEnded + 3 {
		cmd := &command{id: fmt.Sprint(i), started: i == 0, recording: new(recording)}
		cmd.state = ctl.Command{ID: cmd.id, Activity: ctl.ActivityEnded, EndedAt: time.Unix(int64(i), 0)}
		if i == maxEnded {
			cmd.client = client
		}
		k.add(cmd)
		k.retire(cmd)
	}
	if all := k.List(nil).Commands; len(all) != maxEnded+1 || all[0].ID != "0" || all[1].ID != "3" {
		t.Errorf("the owner sees %+v", all)
	}
	if own := k.List(client).Commands; len(own) != 1 || own[0].ID != fmt.Sprint(maxEnded) {
		t.Errorf("the client sees %+v", own)
	}
}
