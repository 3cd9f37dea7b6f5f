package toolerr

import (
	"errors"
	"io/fs"
	"strings"
	"syscall"
	"testing"
)

func TestAFilesErrorGetsItsCodeAndTheCallersPath(t *testing.T) {
	for cause, want := range map[error]Code{
		syscall.ENOTEMPTY: NotEmpty, syscall.EEXIST: Exists, syscall.EACCES: Denied, errors.New("odd"): Internal,
	} {
		got := From(At("asked", &fs.PathError{Op: "open", Path: "/real/place", Err: cause}))
		if got.Code != want || !strings.HasPrefix(got.Message, `"asked": `) || strings.Contains(got.Message, "/real") {
			t.Errorf("%v became %+v", cause, got)
		}
	}
}
