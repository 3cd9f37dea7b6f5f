package main

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/agentfs-go/agentfs/ctl"
	"github.com/agentfs-go/agentfs/internal/e2e"
	"github.com/agentfs-go/agentfs/internal/testkit"
)

func TestSixteenClientsLoseNoEdit(t *testing.T) {
	testkit.Need(t, "curl")
	const clients, rounds = 16, 3
	var before strings.Builder
	for i := range clients * rounds {
		fmt.Fprintf(&before, "todo %d\n", i)
	}
	b := e2e.New(t, map[string]string{"list": before.String()})
	socket := b.Status().AgentSocket
	var all sync.WaitGroup
	for client := range clients {
		all.Go(func() {
			for round := range rounds {
				n := client*rounds + round
				cmd := b.Command("agentfs", "edit", "list", fmt.Sprintf("todo %d\n", n), fmt.Sprintf("done %d\n", n))
				if round > 0 {
					cmd = b.Command("curl", "-sS", "--unix-socket", socket, "http://localhost/v1/tools/apply_patch",
						"-d", fmt.Sprintf(`{"file_path": "list", "patch": "@@\n-todo %d\n+done %[1]d\n"}`, n))
				}
				if out, err := cmd.CombinedOutput(); err != nil || !strings.Contains(string(out), "+done") {
					t.Errorf("edit %d: %v: %s", n, err, out)
				}
			}
		})
	}
	all.Wait()
	b.Run("commit")
	if got := testkit.Read(t, b.Workspace, "list"); got != strings.ReplaceAll(before.String(), "todo", "done") {
		t.Errorf("edits were lost:\n%s", got)
	}
}

func TestSixteenClientsEachHaveTheirEditCommitted(t *testing.T) {
	const clients, rounds = 16, 4
	b := e2e.New(t, map[string]string{"list": strings.Repeat("todo\n", clients*rounds)})
	client := &ctl.Client{Socket: b.Status().Socket, Header: http.Header{ctl.HeaderAutoCommit: {"1"}}}
	var all sync.WaitGroup
	for range clients {
		all.Go(func() {
			for range rounds {
				result, err := client.CallTool(t.Context(), "update_file", []byte(`{"file_path": "list", "old_string": "todo", "new_string": "done"}`))
				if err != nil || !strings.Contains(string(result), `"committed":true`) {
					t.Errorf("got %s, %v", result, err)
				}
			}
		})
	}
	all.Wait()
	if got := testkit.Read(t, b.Workspace, "list"); got != strings.Repeat("done\n", clients*rounds) {
		t.Errorf("edits did not land:\n%s", got)
	}
}

func TestARunningDaemonPicksUpAModel(t *testing.T) {
	const key = "key-of-the-owner"
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, `{"choices": [{"message": {"content": "the key is right: %v"}}]}`, r.Header.Get("Authorization") == "Bearer "+key)
	}))
	defer server.Close()
	b := e2e.New(t, map[string]string{"dot.png": smallPNG(t)})
	if r := b.Exits(0, "observe", "dot.png", "-q", "What?"); r.Stdout != "dot.png: image/png, 6x4\n" || !strings.Contains(r.Stderr, "no model") {
		t.Errorf("with no model: %+v", r)
	}
	b.Run("observe", "dot.png", "--output", b.Dir+"/saved")
	if testkit.Read(t, b.Dir, "saved/dot.png") != smallPNG(t) {
		t.Error("--output saved another image")
	}
	daemon := b.Status().PID
	b.Config(fmt.Sprintf("[model]\nbase_url = %q\nvision_model = \"v\"\napi_key_env = \"MODEL_KEY\"\n", server.URL))
	b.Env = append(b.Env, "MODEL_KEY="+key)
	if got := b.Run("observe", "dot.png", "-q", "What?"); got != "the key is right: true\n" || b.Status().PID != daemon {
		t.Errorf("with a model: %q", got)
	}
	if found := b.Sh(b.Dir, "grep -rls "+key+" . || true"); found != "" {
		t.Errorf("the key is stored in %s", found)
	}
}
