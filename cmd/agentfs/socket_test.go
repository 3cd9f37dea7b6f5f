package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"image"
	"image/png"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/agentfs-go/agentfs/ctl"
	"github.com/agentfs-go/agentfs/internal/e2e"
	"github.com/agentfs-go/agentfs/internal/header"
	"github.com/agentfs-go/agentfs/internal/socket"
	"github.com/agentfs-go/agentfs/internal/testkit"
)

// httpStatusOf sends a request with the standard client, and returns the status of the answer.
func httpStatusOf(t *testing.T, path, request, body string) int {
	t.Helper()
	client := http.Client{Timeout: time.Minute, Transport: &http.Transport{
		DisableKeepAlives: true,
		DialContext:       func(context.Context, string, string) (net.Conn, error) { return net.Dial("unix", path) },
	}}
	method, route, _ := strings.Cut(request, " ")
	r, err := http.NewRequest(method, "http://agentfs"+route, strings.NewReader(body))
	if err != nil {
		t.Fatal(err)
	}
	response, err := client.Do(r)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	if answer, _ := io.ReadAll(response.Body); !json.Valid(answer) {
		t.Errorf("%s answered %q", request, answer)
	}
	return response.StatusCode
}

func TestWhatEachSocketAnswers(t *testing.T) {
	t.Parallel()
	b := e2e.New(t, map[string]string{"a": "1"})
	status := b.Status()
	for _, c := range []struct {
		request, body string
		agent, owner  int
	}{
		{"GET /v1/tools", "", 200, 200},
		{"POST /v1/tools/list_dir", "{}", 200, 200},
		{"POST /v1/tools/read_file", `{"file_path": "missing"}`, 200, 200},
		{"POST /v1/tools/read_file", "{nonsense", 400, 400},
		{"POST /v1/tools/nothing", "{}", 404, 404},
		{"GET /v1/status", "", 200, 200},
		{"GET /v1/diff", "", 200, 200},
		{"GET /v1/diff?path=../x", "", 400, 400},
		{"GET /v1/diff?against=default", "", 403, 200},
		{"POST /v1/checkpoints", "{}", 200, 200},
		{"GET /v1/checkpoints", "", 200, 200},
		{"POST /v1/restore", `{"checkpoint": "1"}`, 200, 200},
		{"DELETE /v1/checkpoints?checkpoint=2", "", 403, 200},
		{"POST /v1/commit", "{}", 403, 200},
		{"POST /v1/commit", "{} {}", 403, 400},
		{"POST /v1/discard", `{"path": "misspelt"}`, 403, 400},
		{"POST /v1/discard", "", 403, 200},
		{"POST /v1/sync", "{}", 403, 200},
		{"POST /v1/approvals", "{}", 403, 200},
		{"GET /v1/policy", "", 403, 200},
		{"POST /v1/fork", `{"name": "b"}`, 403, 200},
		{"POST /v1/tools/../commit", "{}", 404, 404},
		{"GET /v1/commit", "", 404, 404},
		{"GET /", "", 404, 404},
		{"POST /v1/unmount", "{}", 403, 200},
		{"POST /v1/stop", "{}", 403, 200},
	} {
		if agent, owner := httpStatusOf(t, status.AgentSocket, c.request, c.body), httpStatusOf(t, status.Socket, c.request, c.body); agent != c.agent || owner != c.owner {
			t.Errorf("%s %s: the agent got %d and the owner %d, want %d and %d", c.request, c.body, agent, owner, c.agent, c.owner)
		}
	}
}

func TestTheAgentSocketIgnoresTheOwnersHeaders(t *testing.T) {
	t.Parallel()
	b := e2e.New(t, map[string]string{".env": "secret"})
	status := b.Status()
	header := http.Header{header.Flags: {"reveal=.env"}, ctl.HeaderAutoCommit: {"1"}}
	for _, path := range []string{status.AgentSocket, status.Socket} {
		client := ctl.Client{Socket: path, Header: header}
		read, err := client.CallTool(t.Context(), "read_file", []byte(`{"file_path": ".env"}`))
		if _, failed := client.CallTool(t.Context(), "write_file", []byte(`{"file_path": "new", "content": ""}`)); err != nil || failed != nil {
			t.Fatal(err, failed)
		}
		_, missing := os.Stat(b.Workspace + "/new")
		if owner := path == status.Socket; strings.Contains(string(read), "secret\"") != owner || (missing == nil) != owner {
			t.Errorf("on %s: read %s; the new file: %v", path, read, missing)
		}
	}
}

func TestTheOwnerSocketRefusesAnotherUserNamespace(t *testing.T) {
	t.Parallel()
	testkit.Need(t, "curl", "unshare")
	b := e2e.New(t, nil)
	if b.Finish(b.Command("unshare", "-Uc", "true")).Code != 0 {
		testkit.Skip(t, "this user cannot make a user namespace")
	}
	status := b.Status()
	for script, want := range map[string]string{
		"curl --unix-socket " + status.Socket:                  "200",
		"unshare -Uc curl --unix-socket " + status.Socket:      "403",
		"unshare -Uc curl --unix-socket " + status.AgentSocket: "200",
	} {
		if got := b.Sh("/", script+" -so /dev/null -w '%{http_code}' http://agentfs/v1/status"); got != want {
			t.Errorf("%s: got %s, want %s", script, got, want)
		}
	}
}

func TestAnotherUserIsRefusedEvenIfTheModeLetsThemIn(t *testing.T) {
	t.Parallel()
	testkit.Need(t, "curl")
	if os.Geteuid() != 0 {
		t.Log("only root can act as another user")
		return
	}
	b := e2e.New(t, nil)
	path := b.Dir + "/agent.sock"
	_, stream, err := (&ctl.Client{Socket: b.Status().Socket}).Serve(t.Context(), ctl.ServeRequest{Socket: path})
	if err != nil {
		t.Fatal(err)
	}
	defer stream.Close()
	b.Sh(b.Dir, "chmod 755 .; chmod 666 agent.sock")
	for uid, want := range map[uint32]string{0: `"changes"`, 65534: `"denied"`} {
		cmd := b.Command("curl", "-sS", "--unix-socket", path, "http://agentfs/v1/status")
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: uid, Gid: uid}}
		if got := b.Finish(cmd); !strings.Contains(got.Stdout, want) {
			t.Errorf("uid %d got %+v", uid, got)
		}
	}
}

func TestSlowAndRudeClientsStallNobody(t *testing.T) {
	testkit.Slow(t)
	t.Parallel()
	b := e2e.New(t, nil)
	for i := range 4 {
		call := b.Command("agentfs", "tool", "write_file")
		call.Stdin = strings.NewReader(fmt.Sprintf(`{"file_path": "big%d", "content": %q}`, i, strings.Repeat(strings.Repeat("x", 999)+"\n", 900)))
		b.Finish(call)
	}
	path := b.Status().AgentSocket
	dial := func(request string) net.Conn {
		conn, err := net.Dial("unix", path)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { conn.Close() })
		fmt.Fprint(conn, request)
		return conn
	}
	unread := dial("GET /v1/diff?stream=1 HTTP/1.1\r\nHost: x\r\n\r\n")
	if _, err := unread.Read(make([]byte, 1)); err != nil {
		t.Fatal(err)
	}
	for range socket.MaxConns + 10 {
		dial("POST /v1/tools/grep HTTP/1.1\r\nHost: x\r\nContent-Length: 100\r\n\r\n{")
	}
	refusal := make([]byte, 12)
	if _, err := io.ReadFull(dial("POST /v1/tools/grep HTTP/1.1\r\nHost: x\r\nContent-Length: 9000000000\r\n\r\n"), refusal); string(refusal) != "HTTP/1.1 413" {
		t.Errorf("a huge request got %q, %v", refusal, err)
	}
	if got := httpStatusOf(t, path, "POST /v1/tools/write_file", `{"file_path": "a", "content": ""}`); got != 200 {
		t.Errorf("a polite client got %d", got)
	}
	var tooLarge *ctl.Error
	if _, err := (&ctl.Client{Socket: path}).CallTool(t.Context(), "grep", make([]byte, 20<<20)); !errors.As(err, &tooLarge) || tooLarge.Code != ctl.CodeTooLarge {
		t.Errorf("20 MiB of arguments got %v", err)
	}
	if patch := b.Run("diff"); strings.Count(patch, "\n+x") != 3600 {
		t.Errorf("the patch has %d bytes", len(patch))
	}
	b.Run("commit")
	b.Run("stop")
}

func TestTheEventStream(t *testing.T) {
	t.Parallel()
	b := e2e.New(t, nil)
	writeByTool(b, "before", "")
	stream, err := (&ctl.Client{Socket: b.Status().Socket}).Open(t.Context(), http.MethodGet, "/v1/events", nil)
	if err != nil {
		t.Fatal(err)
	}
	defer stream.Close()
	writeByTool(b, "after", "")
	for event := (ctl.Event{}); event.Kind != ctl.EventTool; {
		if err := stream.Next(&event); err != nil || event.Path != "after" || event.Process != "agentfs" {
			t.Fatalf("got %+v, %v", event, err)
		}
	}
	b.Run("stop")
	for err == nil {
		err = stream.Next(new(ctl.Event))
	}
	if !errors.Is(err, io.EOF) {
		t.Errorf("the stream ended with %v", err)
	}
}

func TestTheModelKeyComesFromTheOwnersCommandAndIsNeverStored(t *testing.T) {
	t.Parallel()
	var sent atomic.Value
	model := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		sent.Store(r.Header.Get("Authorization"))
		fmt.Fprint(w, `{"choices": [{"message": {"content": "grey"}}]}`)
	}))
	defer model.Close()
	var picture bytes.Buffer
	if err := png.Encode(&picture, image.NewGray(image.Rect(0, 0, 4, 4))); err != nil {
		t.Fatal(err)
	}
	b := e2e.New(t, map[string]string{"a.png": picture.String()})
	b.Config(fmt.Sprintf("[model]\nprovider = 'openai'\nbase_url = %q\nvision_model = 'v'\napi_key_env = 'MODEL_KEY'", model.URL))
	agent := ctl.Client{Socket: b.Status().AgentSocket} // the daemon starts without the key
	b.Env = append(b.Env, "MODEL_KEY=k-123")
	b.Run("status")
	answer, err := agent.CallTool(t.Context(), "observe_images", []byte(`{"question": "?", "image_paths": ["a.png"]}`))
	if err != nil || sent.Load() != "Bearer k-123" {
		t.Errorf("the model was sent %q: %s, %v", sent.Load(), answer, err)
	}
	b.Run("stop")
	if found := b.Sh(b.Dir, "grep -rl k-123 state || true"); found != "" {
		t.Errorf("the key is in %s", found)
	}
}

func TestTheManualsPythonClient(t *testing.T) {
	t.Parallel()
	testkit.Need(t, "python3")
	b := e2e.New(t, map[string]string{"README.md": "hello"})
	_, program, _ := strings.Cut(testkit.Read(t, "../../docs/socket.md"), "```python\n")
	program, _, _ = strings.Cut(program, "```")
	program = strings.ReplaceAll(program, "/tmp/agent.sock", b.Status().AgentSocket)
	if got := b.Finish(b.Command("python3", "-c", program)); got.Stdout != "hello\n" {
		t.Errorf("got %+v", got)
	}
}
