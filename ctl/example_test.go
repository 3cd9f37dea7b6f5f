package ctl_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"testing"

	"github.com/agentfs-go/agentfs/ctl"
	"github.com/agentfs-go/agentfs/internal/e2e"
	"github.com/agentfs-go/agentfs/internal/testkit"
)

// TestMain puts a fresh agentfs on PATH.
func TestMain(m *testing.M) {
	os.Exit(e2e.WithBinary(func() int {
		must(os.Setenv("PATH", filepath.Dir(e2e.Binary())+":"+os.Getenv("PATH")))
		return testkit.WithScratchHome(m)
	}))
}

func must(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// A program edits through the overlay's daemon, so the owner's commands work meanwhile.
func ExampleConnect() {
	workspace, err := os.MkdirTemp("", "example")
	must(err)
	defer func() { must(os.RemoveAll(workspace)) }()

	ctx := context.Background()
	client, err := ctl.Connect(workspace, "task")
	must(err)
	_, err = client.CallTool(ctx, "write_file", []byte(`{"file_path": "plan.md", "content": "ship it\n"}`))
	must(err)

	status, err := client.Status(ctx, ctl.StatusRequest{})
	must(err)
	landed, err := client.Commit(ctx, ctl.CommitRequest{Expect: status.Revision}, nil)
	must(err)
	for _, change := range landed.Changes {
		fmt.Println(change.Kind, change.Path)
	}

	_, err = client.Stop(ctx, ctl.UnmountRequest{}) // else it ends by itself, once it is idle
	must(err)
	// Output:
	// added plan.md
}
