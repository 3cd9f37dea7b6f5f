package tools_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/agentfs-go/agentfs/internal/testkit"
	"github.com/agentfs-go/agentfs/overlay"
	"github.com/agentfs-go/agentfs/policy"
	"github.com/agentfs-go/agentfs/tools"
)

func Example_overlay() {
	scratch, err := os.MkdirTemp("", "example")
	if err != nil {
		panic(err)
	}
	defer func() { _ = os.RemoveAll(scratch) }()
	workspace := scratch + "/project"
	if err := os.Mkdir(workspace, 0o755); err != nil {
		panic(err)
	}
	o, err := overlay.Open(overlay.Options{Workspace: workspace, StateDir: scratch + "/state", Name: "default"})
	if err != nil {
		panic(err)
	}
	defer o.Close()

	ctx, set := context.Background(), tools.New(o.Fs(os.Getpid()), tools.Options{Paths: []string{workspace}})
	set.Call(ctx, "write_file", []byte(`{"file_path": "plan.md", "content": "ship it"}`))
	_, err = os.Stat(workspace + "/plan.md")
	fmt.Println("in the real folder:", err == nil)

	if _, err := o.Commit(ctx, overlay.CommitOptions{}); err != nil {
		panic(err)
	}
	_, err = os.Stat(workspace + "/plan.md")
	fmt.Println("after the commit:", err == nil)
	// Output:
	// in the real folder: false
	// after the commit: true
}

func inOverlay(t testing.TB, start files) *bench {
	workspace := realFolder(t, start)
	untouched(t, workspace)
	b, _ := onOverlay(t, overlay.Options{Workspace: workspace})
	return b
}

func onOverlay(t testing.TB, options overlay.Options) (*bench, *overlay.Overlay) {
	options.StateDir, options.Name = testkit.Dir(t), "default"
	o, err := overlay.Open(options)
	b := &bench{TB: t, options: tools.Options{Paths: []string{options.Workspace}}}
	b.must(err)
	t.Cleanup(func() { b.must(o.Close()) })
	b.fs = o.Fs(0)
	return b, o
}

const rules = `blacklist = ["*.key"]
[[rule]]
paths = ["frozen/"]
allow = ["read"]
[[rule]]
paths = ["kept/*"]
allow = ["read", "write"]
[[rule]]
paths = ["blind"]
allow = ["write"]
`

var guarded = files{"a.key": "x\n", "to-key": link + "a.key", "frozen/f": "x\n", "kept/f": "x\n", "blind": "x\n", "open": "x\n", "dot.png": picture("png", 2, 2)}

func underPolicy(t testing.TB, events func(overlay.Event)) *bench {
	source, err := policy.Parse("rules", []byte(rules))
	if err != nil {
		t.Fatal(err)
	}
	workspace := realFolder(t, guarded)
	untouched(t, workspace)
	b, _ := onOverlay(t, overlay.Options{Workspace: workspace, Policy: policy.New(source), Events: events})
	return b
}

func TestPolicyBindsEveryTool(t *testing.T) {
	const denied, hidden, x = `"code": "denied", "error": "~rules:"`, `"code": "not_found"`, `"old_string": "x", "new_string": "y"`
	for _, c := range []struct{ tool, arguments, result string }{
		{"read_file", `"file_path": "a.key"`, hidden},
		{"read_file", `"file_path": "to-key"`, hidden},
		{"read_file", `"file_path": "blind"`, denied},
		{"grep", `"pattern": "x", "path": "blind"`, denied},
		{"write_file", `"file_path": "b.key", "content": ""`, denied},
		{"write_file", `"file_path": "b.key", "content": "", "dry_run": true`, `"code": "denied", "error": "~rules:1"`},
		{"write_file", `"file_path": "frozen/f", "content": "", "dry_run": true`, `"code": "denied", "error": "~rules:3"`},
		{"manage_path", `"operation": "copy", "path": "blind", "new_path": "free", "dry_run": true`, `"code": "denied", "error": "~rules:9"`},
		{"write_file", `"file_path": "frozen/f", "content": ""`, `"code": "denied", "error": "~rules:3"`},
		{"write_file", `"file_path": "frozen/f", "content": "", "mode": "append"`, denied},
		{"write_file", `"file_path": "frozen/new", "content": "", "dry_run": true`, denied},
		{"write_file", `"file_path": "blind", "content": "", "expected_sha256": "` + sum("x\n") + `"`, denied},
		{"update_file", `"file_path": "blind", ` + x, denied},
		{"update_file", `"file_path": "frozen/f", "dry_run": true, ` + x, denied},
		{"manage_path", `"operation": "delete", "path": "kept", "recursive": true`, denied},
		{"manage_path", `"operation": "delete", "path": "kept", "recursive": true, "dry_run": true`, denied},
		{"manage_path", `"operation": "move", "path": "kept/f", "new_path": "free"`, denied},
		{"manage_path", `"operation": "move", "path": "kept/f", "new_path": "free", "dry_run": true`, denied},
		{"manage_path", `"operation": "move", "path": "kept", "new_path": "free", "dry_run": true`, denied},
		{"apply_patch", `"patch": "*** Update File: blind\n*** Move to: free\n", "dry_run": true`, denied},
		{"manage_path", `"operation": "move", "path": "open", "new_path": "frozen/g"`, denied},
		{"manage_path", `"operation": "copy", "path": "open", "new_path": "frozen/g"`, denied},
		{"manage_path", `"operation": "copy", "path": "frozen", "new_path": "free", "recursive": true`, denied},
		{"manage_path", `"operation": "copy", "path": "blind", "new_path": "free"`, denied},
		{"apply_patch", `"patch": "*** Delete File: open\n*** Update File: frozen/f\n-x\n+y\n"`, denied},
		{"apply_patch", `"patch": "*** Delete File: kept/f\n", "dry_run": true`, denied},
		{"apply_patch", `"patch": "*** Update File: blind\n*** Move to: free\n"`, denied},
		{"apply_patch", `"patch": "diff --git a/blind b/free\ncopy from blind\ncopy to free\n"`, denied},
		{"generate_image", `"prompt": "x", "output_path": "frozen/a.png"`, denied},
	} {
		t.Run(c.tool, func(t *testing.T) {
			free, bound := inOverlay(t, guarded), underPolicy(t, nil)
			newProvider(free, "openai")
			free.want(c.tool, "{"+c.arguments+"}", ``)
			server := newProvider(bound, "openai")
			bound.want(c.tool, "{"+c.arguments+"}", c.result)
			server.wantRequests(0)
			bound.want("glob", `{"pattern": "**"}`, `"files": ["blind", "dot.png", "frozen/f", "kept/f", "open"]`)
			bound.want("grep", `{"pattern": "^x$"}`, `"total_matches": 3`)
		})
	}
}

func TestLookingAroundRevealsNothingAndIsNoDenial(t *testing.T) {
	var denials atomic.Int32
	b := underPolicy(t, func(e overlay.Event) {
		if e.Kind == overlay.EventDenied {
			denials.Add(1)
		}
	})
	b.want("grep", `{"pattern": "^x"}`, `"matches": `+each("file", "frozen/f", "kept/f", "open")+`, "skipped": `+each("file", "blind", "dot.png", "to-key"))
	b.want("file_info", `{"path": "frozen/f"}`, `"rights": ["read"]`)
	b.want("write_file", `{"file_path": "blind", "content": "y\n"}`, `"diff": ""`)
	b.want("write_file", `{"file_path": "blind", "content": "y\n", "mode": "append"}`, `"diff": "", "sha256": null`)
	if denials.Load() != 0 {
		t.Errorf("%d denials were reported", denials.Load())
	}
	b.want("read_file", `{"file_path": "a.keys"}`, `"code": "not_found", "hint": "~glob"`)
	b.want("update_file", `{"file_path": ["frozen/f", "open"], "old_string": "x", "new_string": "y"}`,
		`"code": "denied", "files": [{"code": "denied"}, {"success": true}]`)
}

// Each denial is what queues a request, where the rule asks.
func TestADeniedPatchReportsAllOfItsDenials(t *testing.T) {
	var mu sync.Mutex
	denied := map[string]string{}
	b := underPolicy(t, func(e overlay.Event) {
		mu.Lock()
		defer mu.Unlock()
		if e.Kind == overlay.EventDenied {
			denied[e.Path] = e.Right.String()
		}
	})
	const patch = `"patch": "*** Update File: open\n-x\n+y\n*** Update File: frozen/f\n-x\n+y\n*** Add File: frozen/new\n+n\n*** Delete File: kept/f\n"`
	b.want("apply_patch", `{"dry_run": true, `+patch+`}`, `"code": "denied"`)
	testkit.SameTree(t, "the dry run's denials", denied, files{})
	b.want("apply_patch", `{`+patch+`}`, `"code": "denied"`)
	testkit.SameTree(t, "the denials", denied, files{"frozen/f": "write", "frozen/new": "write", "kept/f": "delete"})
	b.want("grep", `{"pattern": "^x$"}`, `"total_matches": 3`)
}

func TestIgnoreFilesAreThoseOfTheView(t *testing.T) {
	everywhere(t, files{".gitignore": "a\n", "a": "", "b": ""}, func(b *bench) {
		b.want("write_file", `{"file_path": ".gitignore", "content": "b\n.*\n"}`, ``)
		b.want("glob", `{"pattern": "*"}`, `"files": ["a"]`)
	})
}

// Neither a search nor the diff in write_file's result may pass for having read the owner's edit.
func TestABlindOverwriteStaysAConflict(t *testing.T) {
	for _, readAgain := range []bool{false, true} {
		workspace := realFolder(t, files{"f": "first\n"})
		b, o := onOverlay(t, overlay.Options{Workspace: workspace})
		b.want("read_file", `{"file_path": "f"}`, ``)
		testkit.Put(t, workspace, files{"f": "first\nthe owner's\n"})
		b.want("grep", `{"pattern": "first"}`, `"total_matches": 1`)
		if readAgain {
			b.want("read_file", `{"file_path": "f"}`, ``)
		}
		b.want("write_file", `{"file_path": "f", "content": "the agent's\n"}`, ``)
		_, err := o.Commit(t.Context(), overlay.CommitOptions{})
		if _, conflict := errors.AsType[*overlay.ConflictError](err); conflict == readAgain {
			t.Errorf("read again: %v, and the commit gave %v", readAgain, err)
		}
	}
}

func TestAFullOverlayRefusesThePatchWhole(t *testing.T) {
	b, o := onOverlay(t, overlay.Options{Workspace: realFolder(t, files{"a": "1\n"}), MaxBytes: 1000})
	patch := object{"patch": "*** Update File: a\n-1\n+2\n*** Add File: big\n+" + fmt.Sprintf("%9000s", "x")}
	b.want("apply_patch", patch, `"code": "too_large"`)
	testkit.SameTree(t, "the view", b.tree(), files{"a": "1\n"})
	o.SetMaxBytes(0)
	b.want("apply_patch", patch, ``)
}

func TestAnEditThatIsRolledBackReportsNoChange(t *testing.T) {
	var changes, denials atomic.Int32
	b := underPolicy(t, func(e overlay.Event) {
		switch e.Kind {
		case overlay.EventChange:
			changes.Add(1)
		case overlay.EventDenied:
			denials.Add(1)
		}
	})
	const allowed = "*** Delete File: open\n*** Add File: d/new\n+x\n"
	b.want("apply_patch", object{"patch": allowed + "*** Add File: frozen/new\n+x\n"}, `"code": "denied"`)
	if changes.Load() != 0 || denials.Load() != 1 {
		t.Errorf("%d changes and %d denials were reported", changes.Load(), denials.Load())
	}
	if b.want("apply_patch", object{"patch": allowed}, ``); changes.Load() < 3 {
		t.Errorf("only %d changes were reported", changes.Load())
	}
}
