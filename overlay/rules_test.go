package overlay_test

import (
	"errors"
	"io/fs"
	"os"
	"strings"
	"testing"

	"github.com/spf13/afero"

	"github.com/agentfs-go/agentfs/internal/testkit"
	"github.com/agentfs-go/agentfs/overlay"
	"github.com/agentfs-go/agentfs/policy"
	"github.com/agentfs-go/agentfs/tools"
)

// The default policy is read from HOME.
func TestMain(m *testing.M) { os.Exit(testkit.WithScratchHome(m)) }

func ruledOptions(t *testing.T) overlay.Options {
	const inWorkspace = "blacklist = ['by-workspace']\n[[rule]]\npaths = ['read-only']\nallow = ['read']"
	dir := testkit.Dir(t)
	t.Setenv("XDG_CONFIG_HOME", dir+"/config")
	testkit.Put(t, dir, map[string]string{
		"ws/by-workspace": "x", "ws/by-owner": "x", "ws/read-only": "x", "ws/later": "x",
		"ws/.agentfs.toml":           inWorkspace,
		"config/agentfs/config.toml": `blacklist = ["by-owner"]`,
	})
	return overlay.Options{Workspace: dir + "/ws", StateDir: dir + "/state"}
}

func mustOpen(t *testing.T, options overlay.Options) *overlay.Overlay {
	t.Helper()
	o, err := overlay.Open(options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { o.Close() })
	return o
}

func TestTheDefaultPolicyIsThatOfTheCommands(t *testing.T) {
	for name, given := range map[string]*policy.Policy{"by default": nil, "with none asked for": policy.New()} {
		options := ruledOptions(t)
		options.Policy = given
		view := mustOpen(t, options).Fs(0)
		_, byWorkspace := view.Stat("by-workspace")
		_, byOwner := view.Stat("by-owner")
		written := afero.WriteFile(view, "read-only", []byte("y"), 0o644)
		hidden := errors.Is(byWorkspace, fs.ErrNotExist) && errors.Is(byOwner, fs.ErrNotExist)
		guarded := hidden && errors.Is(written, fs.ErrPermission)
		if all := errors.Join(byWorkspace, byOwner, written); given == nil && !guarded || given != nil && all != nil {
			t.Errorf("%s: %v", name, all)
		}
	}
}

func TestAWrongPolicyFileOpensNothing(t *testing.T) {
	options := ruledOptions(t)
	testkit.Put(t, options.Workspace, map[string]string{".agentfs.toml": "blaklist = []"})
	_, err := overlay.Open(options)
	if _, ok := errors.AsType[*policy.Error](err); !ok {
		t.Errorf("got %v", err)
	}
	if _, err := os.Stat(options.StateDir); err == nil {
		t.Error("the overlay was made all the same")
	}
}

func TestToolsFollowASavedPolicyFileAndRefuseAWrongOne(t *testing.T) {
	options := ruledOptions(t)
	o := mustOpen(t, options)
	set := tools.New(o.Fs(0), tools.Options{})
	for _, step := range []struct{ saved, code string }{
		{"# none", ""}, {`blacklist = ["later"`, "unavailable"}, {`blacklist = ["later"]`, "not_found"},
	} {
		testkit.Put(t, options.Workspace, map[string]string{".agentfs.toml": step.saved})
		if got := set.Call(t.Context(), "read_file", []byte(`{"file_path": "later"}`)); got.Code != step.code {
			t.Errorf("under %s: %s", step.saved, got.JSON)
		}
	}

	testkit.Put(t, options.Workspace, map[string]string{".agentfs.toml": "# none"})
	testkit.Soon(t, "a save holds with no tool call", func() bool {
		_, err := o.Fs(0).Stat("later")
		return err == nil
	})

	o.SetPolicy(policy.New())
	testkit.Put(t, options.Workspace, map[string]string{".agentfs.toml": "wrong"})
	if got := set.Call(t.Context(), "read_file", []byte(`{"file_path": "by-owner"}`)); !got.Success {
		t.Errorf("the files still rule after SetPolicy: %s", got.JSON)
	}
}

func TestTheToolsOfHistoryWorkWithNoDaemon(t *testing.T) {
	set := tools.New(mustOpen(t, ruledOptions(t)).Fs(0), tools.Options{})
	for _, step := range []struct{ tool, arguments, want string }{
		{"checkpoint", `{"label": "start"}`, `"id":1`},
		{"write_file", `{"file_path": "new", "content": "text\n"}`, `"success":true`},
		{"changes", `{"since": "start"}`, `+text`},
		{"changes", `{"since": "never"}`, `"not_found"`},
		{"restore", `{"checkpoint": "never"}`, `"not_found"`},
		{"restore", `{"checkpoint": "start"}`, `"saved":2`},
		{"changes", `{}`, `"changes":[]`},
	} {
		got := set.Call(t.Context(), step.tool, []byte(step.arguments))
		if !strings.Contains(string(got.JSON), step.want) {
			t.Errorf("%s %s: %s", step.tool, step.arguments, got.JSON)
		}
	}
}

func TestAWorkspaceThatIsReplacedIsFollowed(t *testing.T) {
	for _, given := range []*policy.Policy{nil, policy.New()} {
		options := ruledOptions(t)
		options.Policy = given
		o := mustOpen(t, options)
		testkit.Must(t, os.Rename(options.Workspace, options.Workspace+".old"))
		testkit.Put(t, options.Workspace, map[string]string{"cloned": "x", ".agentfs.toml": "# none"})
		if given != nil {
			testkit.Must(t, o.FollowWorkspace())
		}
		got := tools.New(o.Fs(0), tools.Options{}).Call(t.Context(), "read_file", []byte(`{"file_path": "cloned"}`))
		if !got.Success {
			t.Errorf("with the policy %v: %s", given, got.JSON)
		}
	}
}

func TestALabelMeansTheCheckpointOfWhoeverAsks(t *testing.T) {
	s := newSite(t)
	o := s.open("default")
	set := tools.New(o.Fs(0), tools.Options{})
	call := func(tool, arguments, want string) {
		t.Helper()
		got := set.Call(t.Context(), tool, []byte(arguments))
		if !got.Success || !strings.Contains(string(got.JSON), want) {
			t.Fatalf("%s %s: %s", tool, arguments, got.JSON)
		}
	}
	s.put(o, "a", "at the owner's\n")
	_, err := o.Checkpoint("good", false)
	s.must(err)
	s.put(o, "a", "at the agent's\n")
	call("checkpoint", `{"label": "good"}`, `"id":2`)

	_, err = o.Restore(t.Context(), "good")
	s.must(err)
	s.wantFile(o, "a", "at the owner's\n")

	call("changes", `{"since": "good"}`, `-at the agent's`)
	call("restore", `{"checkpoint": "good"}`, `"saved":4`)
	s.wantFile(o, "a", "at the agent's\n")
}
