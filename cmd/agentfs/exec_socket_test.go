package main

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/agentfs-go/agentfs/ctl"
	"github.com/agentfs-go/agentfs/internal/testkit"
)

func (b runBox) ownerClient() *ctl.Client { return &ctl.Client{Socket: b.Status().Socket} }

// call runs a command through the owner socket.
func (b runBox) call(request ctl.ExecRequest) *ctl.ExecResult {
	b.t.Helper()
	result, err := b.ownerClient().Exec(b.t.Context(), request)
	testkit.Must(b.t, err)
	return result
}

// serveExec returns `serve --exec`, running, and a client of its socket.
func (b runBox) serveExec(flags ...string) (*exec.Cmd, *ctl.Client) {
	b.t.Helper()
	serve := b.Command("agentfs", append([]string{"serve", "--exec"}, flags...)...)
	stdout, _ := serve.StdoutPipe()
	testkit.Must(b.t, serve.Start())
	b.t.Cleanup(func() {
		_ = serve.Process.Signal(syscall.SIGTERM)
		_ = serve.Wait()
	})
	path, err := bufio.NewReader(stdout).ReadString('\n')
	testkit.Must(b.t, err)
	return serve, &ctl.Client{Socket: strings.TrimSpace(path)}
}

func (b runBox) refuses(code string, err error) {
	b.t.Helper()
	if refusal, _ := errors.AsType[*ctl.Error](err); refusal == nil || refusal.Code != code {
		b.t.Errorf("got %v, want a refusal that is %s", err, code)
	}
}

func summary(r *ctl.ExecResult) string {
	stdout, stderr := r.Raw()
	return fmt.Sprintf("%d %t %t %s|%s", *r.ExitCode, r.TimedOut, r.Truncated, stdout, stderr)
}

func TestTheExecRoute(t *testing.T) {
	b := newRunBox(t, map[string]string{"ws/sub/a": "a"})
	b.untouched(b.Workspace)
	b.Env = append(b.Env, "OF_THE_DAEMON=1")
	owner := b.ownerClient()
	for body, want := range map[string]string{
		`{"command": "cat a -; echo $A >&2; exit 3", "cwd": "sub", "env": {"A": "b"}, "stdin": "in"}`: "3 false false ain|b\n",
		`{"command": "echo ${OF_THE_DAEMON-unset}"}`:                                                  "0 false false unset\n|",
		`{"argv": ["cat"], "stdin_base64": "/wA="}`:                                                   "0 false false \xff\x00|",
		`{"command": "echo early; sleep 60", "timeout_seconds": 0.3}`:                                 "124 true false early\n|",
		`{"command": "sleep 60 & echo left"}`:                                                         "0 false false left\n|",
		`{"argv": ["no-such-program"]}`:                                                               "127 false false |agentfs: no-such-program: command not found\n",
	} {
		var result ctl.ExecResult
		testkit.Must(t, owner.Call(t.Context(), http.MethodPost, "/v1/exec", json.RawMessage(body), &result))
		b.equal(body, summary(&result), want)
	}
	for _, body := range []string{
		`{}`, `{"command": "true", "argv": ["true"]}`, `{"command": "true", "cwd": "absent"}`, `{"command": "a\u0000b"}`,
		`{"command": "true", "net": "host"}`, `{"command": "true", "timeout_seconds": -1}`, `{"command": "true", "env": {"A=": ""}}`,
	} {
		b.refuses(ctl.CodeInvalid, owner.Call(t.Context(), http.MethodPost, "/v1/exec", json.RawMessage(body), nil))
	}
	_, err := owner.Exec(t.Context(), ctl.ExecRequest{Command: strings.Repeat("x", 1<<17)})
	b.refuses(ctl.CodeTooLarge, err)

	long := ctl.ExecRequest{Command: "echo first; yes € | head -n 600000; echo last"}
	r := b.call(long)
	if !r.Truncated || r.StdoutBase64 != nil || !strings.HasPrefix(r.Stdout, "first") || !strings.HasSuffix(r.Stdout, "last\n") {
		t.Errorf("of a long output, %d bytes came", len(r.Stdout))
	}
	var streamed strings.Builder
	r, err = owner.ExecStream(t.Context(), long, func(piece ctl.ExecResult) error {
		_, err := streamed.WriteString(piece.Stdout)
		return err
	})
	testkit.Must(t, err)
	b.equal("the stream", streamed.String()+summary(r), "first\n"+strings.Repeat("€\n", 600000)+"last\n0 false false |")
}

func TestBackgroundCommands(t *testing.T) {
	b := newRunBox(t, nil)
	b.untouched(b.Workspace)
	owner, ctx := b.ownerClient(), t.Context()
	id := b.call(ctl.ExecRequest{Command: "cat; echo closed >&2; exit 2", Stdin: "one ", Background: true}).ID
	sleeper := b.call(ctl.ExecRequest{Command: "exec sleep 60", Background: true}).ID
	var first *ctl.ExecResult
	testkit.Soon(t, "it echoes", func() bool {
		first, _ = owner.Output(ctx, id, ctl.OutputRequest{})
		return first.Stdout == "one " && first.ExitCode == nil
	})
	testkit.Must(t, owner.Input(ctx, id, ctl.InputRequest{Stdin: "two", Close: true}))
	_, err := owner.Wait(ctx, id)
	testkit.Must(t, err)
	rest, err := owner.Output(ctx, id, ctl.OutputRequest{Offset: first.Next})
	testkit.Must(t, err)
	b.equal("the rest", summary(rest), "2 false false two|closed\n")
	b.refuses(ctl.CodeConflict, owner.Input(ctx, id, ctl.InputRequest{Stdin: "late"}))

	_, err = owner.Kill(ctx, sleeper)
	testkit.Must(t, err)
	list, err := owner.Commands(ctx)
	testkit.Must(t, err)
	b.equal("the list", fmt.Sprint(len(list.Commands), *list.Commands[0].ExitCode, *list.Commands[1].ExitCode), "2 2 143")
	_, err = owner.Kill(ctx, "absent")
	b.refuses(ctl.CodeNotFound, err)
}

func TestAFailureOfTheSandboxIsNoExitStatus(t *testing.T) {
	b := newRunBox(t, nil)
	b.untouched(b.Workspace)
	killInit := func() {
		b.Sh(b.Dir, fmt.Sprintf(`for p in $(cat /proc/%d/task/*/children); do
			if grep -qs agentfs-init /proc/$p/cmdline; then kill -9 $p; fi; done`, b.Status().PID))
	}
	for _, end := range []func(){killInit, func() { b.Run("stop") }} {
		_, err := b.ownerClient().ExecStream(t.Context(), ctl.ExecRequest{Command: "echo ready; sleep 60"}, func(piece ctl.ExecResult) error {
			if piece.Stdout != "" {
				end()
			}
			return nil
		})
		b.refuses(ctl.CodeFailed, err)
		b.execs("echo anew", "anew")
	}
}

func TestServeExecGivesOneClientCommands(t *testing.T) {
	b := newRunBox(t, nil)
	b.untouched(b.Workspace)
	ctx := t.Context()
	b.says(2, []string{"serve", "--exec", "--auto-commit"}, "--auto-commit")
	b.says(2, []string{"mcp", "--exec", "--auto-commit"}, "--auto-commit")
	b.says(2, []string{"mcp", "--net", "none"}, "goes with --exec")
	_, _, err := b.ownerClient().Serve(ctx, ctl.ServeRequest{Exec: true, AutoCommit: true})
	b.refuses(ctl.CodeInvalid, err)

	serve, client := b.serveExec("--net", "none", "--env", "A=b")
	b.start("sleep 60")
	r, err := client.Exec(ctx, ctl.ExecRequest{Command: "echo $A; grep -c : /proc/net/dev; agentfs mcp --exec || agentfs serve --exec"})
	testkit.Must(t, err)
	if r.Stdout != "b\n1\n" || strings.Count(r.Stderr, "only the workspace's owner") != 2 {
		t.Errorf("got %+v", r)
	}
	_, err = client.Exec(ctx, ctl.ExecRequest{Command: "sleep 61", Background: true})
	testkit.Must(t, err)
	all, err := b.ownerClient().Commands(ctx)
	testkit.Must(t, err)
	for _, owners := range []string{ctl.Started, all.Commands[0].ID} {
		b.refuses(ctl.CodeNotFound, client.Input(ctx, owners, ctl.InputRequest{Stdin: "x"}))
		testkit.Must(t, b.ownerClient().Input(ctx, owners, ctl.InputRequest{Stdin: "x"}))
	}
	_, err = client.Commit(ctx, ctl.CommitRequest{}, nil)
	b.refuses(ctl.CodeDenied, err)

	common := &ctl.Client{Socket: b.Status().AgentSocket}
	_, err = common.Exec(ctx, ctl.ExecRequest{Command: "true"})
	b.refuses(ctl.CodeDenied, err)
	_, err = common.CallTool(ctx, "run_command", json.RawMessage(`{"command": "true"}`))
	b.refuses(ctl.CodeNotFound, err)

	// The sandbox comes up again as the owner likes, but not for a client that was offered a narrower one.
	b.Run("unmount", "--force")
	b.execs("true", "", "--net", "host")
	_, err = client.Exec(ctx, ctl.ExecRequest{Command: "true"})
	b.refuses(ctl.CodeInvalid, err)
	b.Run("unmount")
	_, err = client.Exec(ctx, ctl.ExecRequest{Command: "sleep 62", Background: true})
	testkit.Must(t, err)
	testkit.Must(t, serve.Process.Signal(syscall.SIGTERM))
	testkit.Must(t, serve.Wait())
	b.execs(sleepers, "")
	_, err = client.Exec(ctx, ctl.ExecRequest{Command: "true"})
	b.refuses(ctl.CodeNoDaemon, err)
}

func TestASandboxCannotUseASocketThatRunsCommands(t *testing.T) {
	testkit.Need(t, "curl")
	b := newRunBox(t, map[string]string{"out/": ""})
	b.untouched(b.Workspace)
	b.serveExec("--socket", b.Dir+"/out/s")
	// The kernel may refuse the connection first. Another user namespace alone meets the daemon's refusal.
	const call = `curl -fsS --unix-socket $D/out/s -d '{"command": "true"}' http://agentfs/v1/exec`
	b.guards(call, "--net", "none", "--allow-write", b.Dir+"/out")
	b.Sh(b.Dir, "unshare -Uc "+call+" 2>&1 | grep 403")
}

func TestRunCommandOverMCP(t *testing.T) {
	b := newRunBox(t, nil)
	b.untouched(b.Workspace)
	ctx := t.Context()
	connect := func(flags ...string) *sdk.ClientSession {
		transport := &sdk.CommandTransport{Command: b.Command("agentfs", append([]string{"mcp"}, flags...)...)}
		session, err := sdk.NewClient(&sdk.Implementation{Name: "test"}, nil).Connect(ctx, transport, nil)
		testkit.Must(t, err)
		t.Cleanup(func() { session.Close() })
		return session
	}
	session := connect("--exec")
	call := func(tool, arguments string) string {
		result, err := session.CallTool(ctx, &sdk.CallToolParams{Name: tool, Arguments: json.RawMessage(arguments)})
		testkit.Must(t, err)
		return result.Content[0].(*sdk.TextContent).Text
	}
	call("write_file", `{"file_path": "a", "content": "by tool\n"}`)
	b.equal("a command", call("run_command", `{"command": "cat a; echo e >&2; exit 3"}`), "by tool\nstderr:\ne\nexit code: 3")
	b.equal("a mistake", call("run_command", `{"cmd": "true"}`)[:8], "invalid:")
	_, id, _ := strings.Cut(call("run_command", `{"command": "cat", "background": true}`), "with the id ")
	heard := call("run_command", `{"id": `+id+`, "stdin": "hello\n"}`)
	testkit.Soon(t, "it echoes", func() bool {
		heard += call("run_command", `{"id": `+id+`}`)
		return strings.Contains(heard, "hello")
	})
	b.equal("its end", call("run_command", `{"id": `+id+`, "kill": true}`), "exit code: 143")
	b.Run("stop")
	b.equal("after a stop", call("run_command", `{"command": "cat a"}`), "by tool\nexit code: 0")
	if _, err := connect().CallTool(ctx, &sdk.CallToolParams{Name: "run_command"}); err == nil {
		t.Error("a client without --exec has run_command")
	}
}
