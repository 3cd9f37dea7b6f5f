package daemon

import (
	"errors"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/agentfs-go/agentfs/ctl"
	"github.com/agentfs-go/agentfs/internal/testkit"
)

// answers makes a call, and checks that its status and body hold a text, or with a leading !, that they do not.
func answers(t *testing.T, client *ctl.Client, route, body string, wants ...string) {
	t.Helper()
	// With no length, the body is sent in chunks.
	response := request(t, client, route, io.MultiReader(strings.NewReader(body)))
	data, err := io.ReadAll(response.Body)
	testkit.Must(t, err)
	got := response.Status + " " + string(data)
	for _, want := range wants {
		if text, absent := strings.CutPrefix(want, "!"); strings.Contains(got, text) == absent {
			t.Errorf("%s %.200s\ngave %.600s\nwant %.100s", route, body, got, want)
		}
	}
}

func TestRawFiles(t *testing.T) {
	_, agent, _ := served(t, map[string]string{
		"ws/.agentfs.toml":    "blacklist = ['hidden']\n[[rule]]\npaths = ['kept']\nallow = ['read']\n",
		"agentfs/config.toml": "[limits]\noverlay_size = 100000\nrequest_size = 100\nwrite_size = 100\n",
		"ws/hidden":           "private", "ws/kept": "as it was", "ws/empty": "",
	})
	content := strings.Repeat("\x00\xff\r\n", 15_000)
	answers(t, agent, "PUT /v1/files/a/b%20%E9?mode=755", content, "200", `"bytes_written":60000,"created":true`)
	answers(t, agent, "GET /v1/files/a/b%20%E9", "", "200 OK "+content)
	answers(t, agent, "GET /v1/diff", "", "new file mode 100755")
	answers(t, agent, "GET /v1/files/empty", "", "200", "!{")
	answers(t, agent, "PUT /v1/files/second", content, "413")
	answers(t, agent, "PUT /v1/files/huge", content+content, "413", "overlay_size")
	answers(t, agent, "PUT /v1/files/kept", "new", "403", ".agentfs.toml:3")
	answers(t, agent, "PUT /v1/files/hidden", "new", "403")
	answers(t, agent, "GET /v1/files/hidden", "", "404")
	answers(t, agent, "GET /v1/files/../agentfs/config.toml", "", "403", "outside")
	answers(t, agent, "GET /v1/files/a", "", "409", "is_a_directory")
	answers(t, agent, "PUT /v1/files/c?mode=4755", "", "400")
	answers(t, agent, "PUT /v1/files/empty?.txt", "other", "400", "%3F")

	conn, err := net.Dial("unix", agent.Socket)
	testkit.Must(t, err)
	defer conn.Close()
	_, err = io.WriteString(conn, "PUT /v1/files/cut HTTP/1.1\r\nHost: a\r\nContent-Length: 9\r\n\r\nhalf")
	testkit.Must(t, errors.Join(err, conn.(*net.UnixConn).CloseWrite()))
	_, _ = io.Copy(io.Discard, conn)
	answers(t, agent, "GET /v1/status", "", `"a/b `, "!second", "!huge", "!cut", "!kept")
}

func serveNarrowed(t *testing.T, owner *ctl.Client, request ctl.ServeRequest) *ctl.Client {
	serving, held, err := owner.Serve(t.Context(), request)
	testkit.Must(t, err)
	t.Cleanup(func() { held.Close() })
	return &ctl.Client{Socket: serving.AgentSocket}
}

func TestAReadOnlyClientSharesTheOverlay(t *testing.T) {
	owner, coder, _ := served(t, nil)
	reviewer := serveNarrowed(t, owner, ctl.ServeRequest{ReadOnly: true})
	for _, change := range [][2]string{
		{"PUT /v1/files/a", "work"}, {"POST /v1/tools/write_file", `{"file_path": "b", "content": ""}`},
		{"POST /v1/checkpoints", `{"label": "one"}`}, {"POST /v1/tools/checkpoint"},
		{"POST /v1/restore", `{"checkpoint": "one"}`}, {"POST /v1/tools/restore", `{"checkpoint": "one"}`},
	} {
		answers(t, reviewer, change[0], change[1], `"denied"`, "--read-only")
		answers(t, coder, change[0], change[1], "200", `!"code"`)
	}
	answers(t, reviewer, "GET /v1/files/a", "", "work")
	answers(t, reviewer, "GET /v1/diff", "", "+work")
	answers(t, reviewer, "GET /v1/tools", "", `"name":"grep"`, `!"read_only":false`)
	answers(t, reviewer, "POST /v1/tools/file_info", `{"path": "a"}`, `"rights":["read"]`)
}

func TestAClientsOwnPolicy(t *testing.T) {
	owner, coder, _ := served(t, map[string]string{"ws/.agentfs.toml": "[[rule]]\npaths = ['frozen']\nallow = []\n"})
	file := testkit.Dir(t) + "/policy.toml"
	save := func(text string) { testkit.Must(t, os.WriteFile(file, []byte(text), 0o600)) }
	save("blacklist = ['private']\nrule = [{paths = ['*'], allow = ['read', 'write', 'delete']},\n" +
		"{paths = ['tests/'], allow = ['read']}, {paths = ['dump'], allow = ['write']}]\n")
	narrow := serveNarrowed(t, owner, ctl.ServeRequest{Policy: file})
	answers(t, coder, "POST /v1/checkpoints", `{"label": "start"}`, "200")
	for path, content := range map[string]string{"d/private": "CANARY", "dump": "CANARY", "tests/a": "test", "open": "text"} {
		answers(t, coder, "PUT /v1/files/"+path, content, "200")
		answers(t, owner, "POST /v1/comments", `{"path": "`+path+`", "line": 1, "text": "why?"}`, "200")
	}
	const link = `diff --git a/link b/link\nnew file mode 120000\n--- /dev/null\n+++ b/link\n@@ -0,0 +1 @@\n+dump\n\\ No newline at end of file\n`
	answers(t, narrow, "POST /v1/tools/apply_patch", `{"patch": "`+link+`"}`, `"success":true`)
	for _, look := range [][2]string{
		{"GET /v1/diff"}, {"GET /v1/diff?since=start"}, {"GET /v1/files/link"}, {"POST /v1/tools/feedback"},
		{"POST /v1/tools/changes"}, {"POST /v1/tools/changes", `{"since": "start"}`},
		{"POST /v1/tools/grep", `{"pattern": "."}`}, {"POST /v1/tools/read_file", `{"file_path": "dump"}`},
	} {
		answers(t, narrow, look[0], look[1], "!CANARY", "!private", "dump")
		answers(t, coder, look[0], look[1], "CANARY")
	}
	answers(t, narrow, "GET /v1/status", "", "!private", "dump", "!agent.sock")
	answers(t, narrow, "POST /v1/tools/list_dir", `{"recursive": true}`, "!private", "dump")
	answers(t, narrow, "GET /v1/files/d/private", "", "404")
	answers(t, narrow, "PUT /v1/files/frozen", "", "403", ".agentfs.toml")
	answers(t, narrow, "PUT /v1/files/d/private", "", "403")
	answers(t, narrow, "PUT /v1/files/tests/b", "", "403", "policy.toml:3")
	answers(t, narrow, "POST /v1/restore", `{"checkpoint": "start"}`, "403")
	for _, change := range []string{
		`"chmod", "path": "tests/a", "mode": "+x"`, `"create_dir", "path": "tests/d"`, `"move", "path": "open", "new_path": "tests/o"`,
		`"copy", "path": "dump", "new_path": "copy"`, `"move", "path": "dump", "new_path": "moved"`,
		`"move", "path": "d", "new_path": "e"`, `"delete", "path": "tests", "recursive": true`,
	} {
		answers(t, narrow, "POST /v1/tools/manage_path", `{"operation": `+change+`}`, `"denied"`)
		answers(t, coder, "POST /v1/tools/manage_path", `{"operation": `+change+`}`, `"success":true`)
	}
	answers(t, narrow, "PUT /v1/files/new/file", "", "200")

	save("blacklist = ['new']")
	answers(t, narrow, "GET /v1/files/new/file", "", "404")
	answers(t, narrow, "PUT /v1/files/tests/b", "", "403")
	save("blacklist = [")
	answers(t, narrow, "GET /v1/files/new/file", "", `"policy"`)
}

func TestAClientsOwnPolicyClosesGit(t *testing.T) {
	owner, _, _ := served(t, map[string]string{"ws/.git/objects/a": "history", "ws/.git/info/exclude": "built", "ws/built": ""})
	for _, c := range []struct{ policy, read, write string }{
		{"", "200", "200"},
		{"rule = [{paths = ['.'], allow = ['read']}]", "200", "403"},
		{"rule = [{paths = ['dump'], allow = ['write', 'delete']}]", "403", "403"},
		{"blacklist = ['private']", "403", "403"},
	} {
		file := testkit.Dir(t) + "/policy.toml"
		testkit.Must(t, os.WriteFile(file, []byte(c.policy), 0o600))
		narrow := serveNarrowed(t, owner, ctl.ServeRequest{Policy: file})
		answers(t, narrow, "GET /v1/files/.git/objects/a", "", c.read+" ")
		answers(t, narrow, "PUT /v1/files/.git/hooks/pre-commit", "", c.write+" ")
		answers(t, narrow, "POST /v1/tools/glob", `{"pattern": "*"}`, `"success":true`, `!"built"`)
		if c.write == "403" {
			answers(t, narrow, "POST /v1/tools/manage_path", `{"operation": "delete", "path": ".git", "recursive": true}`, "closes .git")
		}
	}
}

func TestTheNextDaemonGivesNoClientsSocketToAnother(t *testing.T) {
	names := map[string]bool{}
	for range 2 {
		owner, _, _ := served(t, nil)
		names[filepath.Base(serveNarrowed(t, owner, ctl.ServeRequest{ReadOnly: true}).Socket)] = true
	}
	if len(names) != 2 {
		t.Errorf("two daemons both named a socket %v", names)
	}
}
