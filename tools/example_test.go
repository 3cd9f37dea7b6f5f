package tools_test

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/spf13/afero"

	"github.com/agentfs-go/agentfs/tools"
)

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
