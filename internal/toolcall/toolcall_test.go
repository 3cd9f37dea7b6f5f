package toolcall

import (
	"os"
	"strings"
	"testing"

	"github.com/agentfs-go/agentfs/internal/problem"
	"github.com/agentfs-go/agentfs/internal/rules"
	"github.com/agentfs-go/agentfs/internal/testkit"
	"github.com/agentfs-go/agentfs/internal/verbs"
	"github.com/agentfs-go/agentfs/tools"
)

type rig struct {
	*verbs.Call
	t       *testing.T
	tools   Tools
	allowed Options
}

func newRig(t *testing.T, files map[string]string) *rig {
	place, _ := testkit.Place(t, files)
	o, err := verbs.Open(place, rules.Flags{})
	testkit.Must(t, err)
	t.Cleanup(func() { testkit.Must(t, o.Close()) })
	return &rig{Call: &verbs.Call{Overlay: o, Ctx: t.Context(), Owner: true}, t: t}
}

func (r *rig) answers(tool, arguments, want string) {
	r.t.Helper()
	got, err := r.tools.Call(r.Call, r.allowed, tool, []byte(arguments))
	if err != nil || !strings.Contains(string(got), want) {
		r.t.Errorf("%s %s: got %s, %v; want %s", tool, arguments, got, err, want)
	}
}

func TestAutoCommitLandsAnEditButNothingSensitiveOrEarlier(t *testing.T) {
	r := newRig(t, nil)
	r.answers("write_file", `{"file_path": "earlier", "content": "x"}`, `"success":true`)
	r.allowed.AutoCommit = true
	r.answers("write_file", `{"file_path": "dir/a", "content": "x"}`, `"committed":true`)
	r.answers("write_file", `{"file_path": ".agentfs.toml", "content": "#"}`, `"committed":false`)
	if entries, err := os.ReadDir(r.Place.Workspace); len(entries) != 1 || entries[0].Name() != "dir" {
		t.Errorf("the workspace holds %v: %v", entries, err)
	}
}

func TestToolsGoByTheConfigAndStopAtAWrongOne(t *testing.T) {
	const config = "tools.disable = ['grep']\nlimits.write_size = 2"
	r := newRig(t, map[string]string{"ws/a": "text", "agentfs/config.toml": config})
	r.answers("grep", `{"pattern": "x"}`, `"unavailable"`)
	r.answers("write_file", `{"file_path": "b", "content": "long"}`, `"too_large"`)
	r.answers("restore", `{"checkpoint": "none"}`, `"not_found"`)
	r.answers("read_file", `{"file_path": "a"}`, `"text"`)
	testkit.Put(t, r.Place.Workspace, map[string]string{".agentfs.toml": "blacklist = ['a'"})
	r.Rules.Refresh()
	r.answers("read_file", `{"file_path": "a"}`, "policy file .agentfs.toml is wrong")
}

func TestACallThatCannotRunIsAnError(t *testing.T) {
	r := newRig(t, nil)
	_, unknown := r.tools.Call(r.Call, Options{}, "cat", nil)
	_, garbled := r.tools.Call(r.Call, Options{}, "glob", []byte("{"))
	if problem.CodeOf(unknown) != problem.NotFound || problem.CodeOf(garbled) != problem.Invalid {
		t.Errorf("got %v and %v", unknown, garbled)
	}
}

func TestTheLogGetsAPathAndNoOtherArgument(t *testing.T) {
	arguments := `{"image_paths": ["a.png", "b.png"], "password": "hunter2", "dry_run": true}`
	event := toolEvent("tool", []byte(arguments), tools.Result{Code: "denied"})
	if event.Path != "a.png" || event.Detail != "dry run, denied" {
		t.Errorf("got %+v", event)
	}
}
