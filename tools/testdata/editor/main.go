// Editor is a program that only edits files.
package main

import (
	"context"
	"fmt"

	"github.com/spf13/afero"

	"github.com/agentfs-go/agentfs/tools"
)

func main() {
	ctx, set := context.Background(), tools.New(afero.NewMemMapFs(), tools.Options{})
	fmt.Println("write_file", set.Call(ctx, "write_file", []byte(`{"file_path": "a.pdf", "content": "%PDF-"}`)).Success)
	fmt.Println("read_pdf", set.Call(ctx, "read_pdf", []byte(`{"pdf_path": "a.pdf"}`)).Code)
}
