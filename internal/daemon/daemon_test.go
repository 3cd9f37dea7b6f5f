package daemon

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/agentfs-go/agentfs/ctl"
	"github.com/agentfs-go/agentfs/internal/header"
	"github.com/agentfs-go/agentfs/internal/rules"
	"github.com/agentfs-go/agentfs/internal/testkit"
	"github.com/agentfs-go/agentfs/internal/users"
)

// served runs a daemon in this process, and returns clients of its two sockets. ended is closed when it has stopped.
func served(t *testing.T, files map[string]string) (owner, agent *ctl.Client, ended <-chan struct{}) {
	t.Setenv("GOGC", "100") // or the pacer would outlive the test
	place, _ := testkit.Place(t, files)
	ready, done := make(chan error), make(chan struct{})
	go func() {
		defer close(done)
		if err := Run(t.Context(), place, rules.Flags{}, func(err error) { ready <- err }); err != nil {
			t.Error(err)
		}
	}()
	t.Cleanup(func() { <-done })
	testkit.Must(t, <-ready)
	owner = &ctl.Client{Socket: place.Socket(), Header: http.Header{}}
	info, err := owner.Info(t.Context())
	testkit.Must(t, err)
	return owner, &ctl.Client{Socket: info.AgentSocket, Header: http.Header{}}, done
}

func codeOf(err error) string {
	if refusal, ok := errors.AsType[*ctl.Error](err); ok {
		return refusal.Code
	}
	return ""
}

func TestTheAgentSocketServesNoRouteAndHeedsNoHeaderOfTheOwners(t *testing.T) {
	owner, agent, _ := served(t, map[string]string{"ws/a": "text"})
	for pattern, route := range routes {
		method, path, _ := strings.Cut(pattern, " ")
		code := codeOf(agent.Call(t.Context(), method, path, nil, nil))
		if (code == ctl.CodeDenied) != (route.audience != forBoth) {
			t.Errorf("%s gave the agent %q", pattern, code)
		}
	}
	for _, c := range []struct {
		client *ctl.Client
		want   string
	}{{agent, `"text"`}, {owner, `"not_found"`}} {
		c.client.Header.Set(header.Flags, "blacklist=a")
		got, err := c.client.CallTool(t.Context(), "read_file", []byte(`{"file_path": "a"}`))
		if !strings.Contains(string(got), c.want) {
			t.Errorf("got %s, %v; want %s", got, err, c.want)
		}
	}
}

func TestABadRequestIsRefusedWithItsCode(t *testing.T) {
	owner, _, _ := served(t, map[string]string{"agentfs/config.toml": "limits.request_size = 10"})
	for _, c := range [][3]string{
		{"/v1/discard", `{"path": ["misspelt"]}`, ctl.CodeInvalid},
		{"/v1/discard", `{} {}`, ctl.CodeInvalid},
		{"/v1/nothing", `{}`, ctl.CodeNotFound},
		{"/v1/tools/glob", `{"pattern": "*"}`, ctl.CodeTooLarge},
	} {
		if err := owner.Call(t.Context(), http.MethodPost, c[0], json.RawMessage(c[1]), nil); codeOf(err) != c[2] {
			t.Errorf("%s: got %v", c, err)
		}
	}
}

func TestAnotherBuildIsServedWhileTheOverlayIsInUseAndThenTakesOver(t *testing.T) {
	owner, _, ended := served(t, nil)
	_, held, err := owner.Serve(t.Context(), ctl.ServeRequest{})
	testkit.Must(t, err)
	warnings := 0
	owner.Header.Set(header.Build, "later")
	owner.Warn = func(string) { warnings++ }
	_, err = owner.Commit(t.Context(), ctl.CommitRequest{}, nil)
	unknown := owner.Call(t.Context(), http.MethodPost, "/v1/later-verb", nil, nil)
	if err != nil || codeOf(unknown) != ctl.CodeNotFound || warnings != 2 {
		t.Errorf("got %v and %v, with %d warnings", err, unknown, warnings)
	}
	held.Close()
	testkit.Soon(t, "the daemon gives way", func() bool {
		_, err := owner.Info(t.Context())
		return codeOf(err) == ctl.CodeStopping
	})
	<-ended
}

func TestALifetimeEndsOnlyWithNoCallAndNoUser(t *testing.T) {
	count := new(users.Count)
	life := newLifetime(context.Background(), count, time.Hour)
	leave, err := life.admit()
	testkit.Must(t, err)
	duringCall := life.stopIfIdle()
	release := count.Hold(users.Mount)
	leave()
	whileHeld := life.stopIfIdle()
	release()
	if duringCall || whileHeld || !life.stopIfIdle() {
		t.Errorf("it stopped during a call: %t; while held: %t; afterwards: %v", duringCall, whileHeld, life.Err())
	}
	if _, err := life.admit(); !errors.Is(err, errStopping) {
		t.Errorf("a later call gave %v", err)
	}
}
