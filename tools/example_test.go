package tools_test

import (
	"context"
	"encoding/json"
	"fmt"
	"os"

	"github.com/spf13/afero"

	"github.com/agentfs-go/agentfs/tools"
)

func ExampleOpenDir() {
	path, err := os.MkdirTemp("", "example")
	if err != nil {
		panic(err)
	}
	defer func() { _ = os.RemoveAll(path) }()
	dir, err := tools.OpenDir(path)
	if err != nil {
		panic(err)
	}
	defer dir.Close()

	ctx, set := context.Background(), tools.New(dir, tools.Options{Paths: dir.Paths()})
	result := set.Call(ctx, "apply_patch", []byte(`{"patch": "--- /dev/null\n+++ b/hello.txt\n@@ -0,0 +1 @@\n+hello\n"}`))
	onDisk, _ := os.ReadFile(path + "/hello.txt")
	fmt.Printf("%v %q\n", result.Changed, onDisk)

	fmt.Println(set.Call(ctx, "read_file", []byte(`{"file_path": "../other.txt"}`)).Error)
	// Output:
	// [hello.txt] "hello\n"
	// "../other.txt" is outside the workspace
}

// List gives what a model's API wants to know of each tool.
func ExampleSet_List() {
	for _, tool := range tools.New(afero.NewMemMapFs(), tools.Options{}).List()[:2] {
		fmt.Println(tool.Name, tool.ReadOnly, json.Valid(tool.InputSchema))
	}
	// Output:
	// read_file true true
	// write_file false true
}

func Example_memory() {
	ctx, set := context.Background(), tools.New(afero.NewMemMapFs(), tools.Options{})
	set.Call(ctx, "write_file", []byte(`{"file_path": "notes/todo.txt", "content": "water the fern\n"}`))

	var read struct{ Content string }
	result := set.Call(ctx, "read_file", []byte(`{"file_path": "notes/todo.txt"}`))
	if err := json.Unmarshal(result.JSON, &read); err != nil {
		panic(err)
	}
	fmt.Print(read.Content)

	result = set.Call(ctx, "read_file", []byte(`{"file_path": "notes/todos.txt"}`))
	fmt.Println(result.Code+":", result.Hint)
	// Output:
	// water the fern
	// not_found: did you mean "notes/todo.txt"?
}
