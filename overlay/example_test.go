package overlay_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/spf13/afero"

	"github.com/agentfs-go/agentfs/overlay"
	"github.com/agentfs-go/agentfs/policy"
	"github.com/agentfs-go/agentfs/tools"
)

func must(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// scratchProject makes a workspace whose policy hides customers.csv, and keeps agentfs's state beside it.
func scratchProject() (workspace string, remove func()) {
	scratch, err := os.MkdirTemp("", "example")
	must(err)
	workspace = scratch + "/shop"
	must(os.Mkdir(workspace, 0o755))
	must(os.WriteFile(workspace+"/customers.csv", []byte("private\n"), 0o644))
	must(os.WriteFile(workspace+"/.agentfs.toml", []byte(`blacklist = ["customers.csv"]`), 0o644))
	must(os.Setenv("AGENTFS_STATE_DIR", scratch+"/state"))
	return workspace, func() {
		must(os.Unsetenv("AGENTFS_STATE_DIR"))
		must(os.RemoveAll(scratch))
	}
}

// An agent's tools work on the overlay that `agentfs -C shop -n task` means, under the same policy.
// Once it is closed, the owner reviews it with `agentfs -n task diff`.
func Example() {
	workspace, remove := scratchProject()
	defer remove()

	o, err := overlay.Open(overlay.Options{Workspace: workspace, Name: "task"})
	must(err)
	defer o.Close()

	ctx := context.Background()
	set := tools.New(o.Fs(os.Getpid()), tools.Options{Paths: []string{workspace}})
	fmt.Println(set.Call(ctx, "read_file", []byte(`{"file_path": "customers.csv"}`)).Code)
	set.Call(ctx, "write_file", []byte(`{"file_path": "plan.md", "content": "ship it\n"}`))

	status, err := o.Status(ctx)
	must(err)
	for _, change := range status.Changes {
		fmt.Println(change.Kind, change.Path)
	}
	// Output:
	// not_found
	// added plan.md
}

// A program that keeps its overlays to itself names a state directory, and may bring its own policy.
func ExampleOpen_ownPolicy() {
	workspace, remove := scratchProject()
	defer remove()

	hide, err := policy.Lists("my program", []string{"*.toml"}, nil)
	must(err)
	o, err := overlay.Open(overlay.Options{
		Workspace: workspace, StateDir: workspace + "-state", Policy: policy.New(hide),
	})
	must(err)
	defer o.Close()

	entries, err := afero.ReadDir(o.Fs(os.Getpid()), ".")
	must(err)
	for _, entry := range entries {
		fmt.Println(entry.Name())
	}
	// Output:
	// customers.csv
}

// With Expect, only what was reviewed can land.
func ExampleOverlay_Commit() {
	workspace, remove := scratchProject()
	defer remove()
	o, err := overlay.Open(overlay.Options{Workspace: workspace})
	must(err)
	defer o.Close()
	must(afero.WriteFile(o.Fs(os.Getpid()), "plan.md", []byte("ship it\n"), 0o644))

	ctx := context.Background()
	reviewed, err := o.Status(ctx)
	must(err)
	_, err = o.Commit(ctx, overlay.CommitOptions{Expect: reviewed.Revision})
	must(err)

	landed, err := os.ReadFile(workspace + "/plan.md")
	must(err)
	fmt.Print(string(landed))
	// Output:
	// ship it
}
