package ctl_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"

	"github.com/agentfs-go/agentfs/ctl"
	"github.com/agentfs-go/agentfs/internal/header"
	"github.com/agentfs-go/agentfs/internal/testkit"
)

func listen(t *testing.T, socket string, answer http.HandlerFunc) {
	listener, err := net.Listen("unix", socket)
	must(err)
	server := &http.Server{Handler: answer}
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() { server.Close() })
}

func clientOf(t *testing.T, answer http.HandlerFunc) *ctl.Client {
	client := &ctl.Client{Socket: testkit.Dir(t) + "/socket", Header: http.Header{header.Build: {"later"}}}
	listen(t, client.Socket, answer)
	return client
}

func codeOf(err error) string {
	if refusal, ok := errors.AsType[*ctl.Error](err); ok {
		return refusal.Code
	}
	return fmt.Sprint(err)
}

func refuseAsBusy(w http.ResponseWriter) {
	w.WriteHeader(http.StatusConflict)
	fmt.Fprint(w, `{"success":false,"code":"busy","error":"in use"}`)
}

// firstRelease answers as that release's daemon does while it is in use.
func firstRelease(w http.ResponseWriter, r *http.Request) {
	if r.Header.Get(header.Build) != "" {
		refuseAsBusy(w)
		return
	}
	_, _ = io.Copy(w, r.Body)
}

func TestTheFirstReleasesDaemonIsReachedWithAWarning(t *testing.T) {
	client := clientOf(t, firstRelease)
	var warned string
	client.Warn = func(warning string) { warned = warning }
	taken, err := client.Checkpoint(t.Context(), "sent twice")
	if err != nil || taken.Label != "sent twice" || !strings.Contains(warned, "older version") {
		t.Errorf("got %+v, %v, and the warning %q", taken, err, warned)
	}

	client.Header.Set(header.Flags, "config=/strict.toml")
	if _, err := client.Checkpoint(t.Context(), ""); codeOf(err) != ctl.CodeBusy {
		t.Errorf("with a flag that it would ignore: %v", err)
	}
}

func TestTheFirstReleasesDaemonServesNoAgentOfAnOverlayWithItsOwnConfig(t *testing.T) {
	client := clientOf(t, firstRelease)
	var warned string
	client.Warn = func(warning string) { warned = warning }
	forAgents := []string{"/v1/tools/write_file", "/v1/mount", "/v1/serve", "/v1/run"}
	for _, route := range forAgents {
		err := client.Call(t.Context(), http.MethodPost, route, nil, nil)
		if err != nil || !strings.Contains(warned, "this command's config may not be in force") {
			t.Errorf("under the usual config, %s gave %v and the warning %q", route, err, warned)
		}
	}
	client.Header.Set(header.OwnConfig, "1")
	for _, route := range forAgents {
		if err := client.Call(t.Context(), http.MethodPost, route, nil, nil); codeOf(err) != ctl.CodeBusy {
			t.Errorf("%s gave %v", route, err)
		}
	}
	err := client.Call(t.Context(), http.MethodPost, "/v1/commit", nil, nil)
	if err != nil || !strings.Contains(warned, "ignores the overlay's --config") {
		t.Errorf("a commit gave %v and the warning %q", err, warned)
	}
}

func TestALaterDaemonThatIsBusyIsAskedOnce(t *testing.T) {
	asked := make(chan bool, 2)
	client := clientOf(t, func(w http.ResponseWriter, _ *http.Request) {
		asked <- true
		w.Header().Set(header.Build, "any")
		refuseAsBusy(w)
	})
	if _, err := client.Info(t.Context()); codeOf(err) != ctl.CodeBusy || len(asked) != 1 {
		t.Errorf("got %v after %d requests", err, len(asked))
	}
}

func TestACallStartsTheDaemonThatItMisses(t *testing.T) {
	client := &ctl.Client{Socket: testkit.Dir(t) + "/socket"}
	if _, err := client.Info(t.Context()); codeOf(err) != ctl.CodeNoDaemon {
		t.Errorf("with no Start: %v", err)
	}
	client.Start = func(context.Context) error {
		listen(t, client.Socket, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, `{"pid": 7}`) })
		return nil
	}
	if info, err := client.Info(t.Context()); err != nil || info.PID != 7 {
		t.Errorf("got %+v, %v", info, err)
	}
}

func TestAStreamThatFailsPartWayEndsInItsError(t *testing.T) {
	client := clientOf(t, func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `{"done":1,"total":2}`+"\n"+`{"success":false,"code":"conflict","error":"no"}`+"\n")
	})
	reported := 0
	_, err := client.Commit(t.Context(), ctl.CommitRequest{}, func(done, _ int) { reported = done })
	if codeOf(err) != ctl.CodeConflict || reported != 1 {
		t.Errorf("got %v after the progress %d", err, reported)
	}
}
