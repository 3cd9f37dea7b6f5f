// Package copies hands an overlay's files to the owner's editor, merge tool or diff tool, and takes the edits back.
//
// A program gets plain copies of regular files, in a folder that no sandbox sees. So it cannot be led by a link of the
// agent's to read or write anything else. If edits cannot be taken, the folder stays, and the error names it.
package copies

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"syscall"

	"github.com/agentfs-go/agentfs/ctl"
	"github.com/agentfs-go/agentfs/internal/display"
	"github.com/agentfs-go/agentfs/internal/layout"
	"github.com/agentfs-go/agentfs/internal/problem"
)

// maxSize is that of the largest file that the daemon takes back.
const maxSize = 8 << 20

// Source is the root whose files are copied.
type Source struct {
	Client *ctl.Client
	Place  layout.Place
	Root   string
}

func (s Source) scratch(prefix string) (string, error) {
	if err := s.Place.Make(); err != nil {
		return "", err
	}
	return os.MkdirTemp(s.Place.RunDir(), prefix)
}

// shell returns a command line of the owner's, with some files as further arguments.
func shell(command string, files ...string) *exec.Cmd {
	if len(files) > 0 {
		command += ` "$@"`
	}
	cmd := exec.Command("/bin/sh", append([]string{"-c", command, "agentfs"}, files...)...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	return cmd
}

// readBack reads a copy, which must still be a regular file.
func readBack(name string) ([]byte, error) {
	file, err := os.OpenFile(name, os.O_RDONLY|syscall.O_NOFOLLOW|syscall.O_NONBLOCK, 0)
	if errors.Is(err, syscall.ELOOP) {
		return nil, errors.New("the copy has become a symbolic link, which is never followed")
	}
	if err != nil {
		return nil, err
	}
	defer file.Close()
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() {
		return nil, errors.New("the copy is no longer a regular file")
	}
	data, err := io.ReadAll(io.LimitReader(file, maxSize+1))
	if len(data) > maxSize {
		return nil, fmt.Errorf("the copy is larger than %s", display.Bytes(maxSize))
	}
	return data, err
}

// kept adds to an error where the owner's work still is.
func kept(err error, where string) error {
	failure := display.AsError(err)
	failure.Hint = "your version is kept in " + where + "\n" + failure.Hint
	return failure
}

// Edit is a file of the overlay that is out with the owner's editor.
type Edit struct {
	// Command opens the editor. Call Finish when it has ended.
	Command *exec.Cmd

	source Source
	path   string
	copied string
	was    []byte
}

// Edit copies a file of the overlay for $VISUAL, or else $EDITOR.
func (s Source) Edit(ctx context.Context, name string) (*Edit, error) {
	sides, err := s.Client.Sides(ctx, s.Root, name)
	switch {
	case err != nil:
		return nil, err
	case sides.Overlay.Type != "file":
		return nil, problem.Usage("links are never followed", "%q is not a regular file of the overlay", name)
	case sides.Overlay.Content == nil:
		return nil, problem.TooLarge.New("edit it in `agentfs mount`", "%q is larger than %s", name, display.Bytes(maxSize))
	case !sides.Readable:
		return nil, problem.Denied.New("commit it, and edit it in the workspace", "the agent may not read %q", name)
	}
	dir, err := s.scratch("edit-")
	if err != nil {
		return nil, err
	}
	e := &Edit{source: s, path: name, copied: filepath.Join(dir, path.Base(name)), was: sides.Overlay.Content}
	e.Command = shell(cmp.Or(os.Getenv("VISUAL"), os.Getenv("EDITOR"), "vi"), e.copied)
	return e, os.WriteFile(e.copied, e.was, 0o600)
}

// Finish takes the edits into the overlay, given how the editor ended. The result is nil if there were none.
func (e *Edit) Finish(ctx context.Context, ended error) (result *ctl.Result, err error) {
	if ended != nil {
		ended = problem.Failed.New("$VISUAL or $EDITOR names it", "the editor failed, so nothing was taken: %v", ended)
	}
	now, err := readBack(e.copied)
	if err == nil && bytes.Equal(now, e.was) {
		return nil, errors.Join(ended, os.RemoveAll(filepath.Dir(e.copied)))
	}
	if err = cmp.Or(ended, err); err == nil {
		file := ctl.TouchUp{Name: ctl.NameOf(e.path), Was: e.was, Now: now}
		result, err = e.source.Client.TouchUp(ctx, ctl.TouchUpRequest{Root: e.source.Root, Files: []ctl.TouchUp{file}})
	}
	if err == nil && len(result.Conflicts) > 0 {
		err = &ctl.Error{Code: ctl.CodeConflict, Message: "your edits were not taken: " + result.Conflicts[0].Why}
	}
	if err != nil {
		return nil, kept(err, e.copied)
	}
	return result, os.RemoveAll(filepath.Dir(e.copied))
}
