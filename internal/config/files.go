package config

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/agentfs-go/agentfs/policy"
)

// Expand replaces $NAME, ${NAME}, ${NAME:-default} and a leading ~ in a path.
// A variable that is unset and has no default stays as it was written.
func Expand(path string) string { return ExpandIn(path, os.Getenv) }

// ExpandIn is Expand in another process's environment.
func ExpandIn(path string, getenv func(name string) string) string {
	path = os.Expand(path, func(text string) string {
		name, fallback, hasFallback := strings.Cut(text, ":-")
		if value := getenv(name); value != "" {
			return value
		} else if hasFallback {
			return fallback
		}
		return "$" + name
	})
	if home := getenv("HOME"); home != "" && (path == "~" || strings.HasPrefix(path, "~/")) {
		return home + path[1:]
	}
	return path
}

// WorkspacePolicy reads the .agentfs.toml of a real folder. A missing file is
// an empty one. An error is a [*policy.Error].
func WorkspacePolicy(dir string) (*policy.Source, error) {
	data, err := read(filepath.Join(dir, policy.WorkspaceFile), policy.WorkspaceFile)
	if err != nil {
		return nil, err
	}
	return policy.Parse(policy.WorkspaceFile, data)
}

// read returns a file's content, up to a byte more than policy takes. A file
// that is there but cannot be read is an error, lest its rules be skipped.
func read(path, name string) ([]byte, error) {
	fault := func(why string) error {
		return &policy.Error{File: name, Message: "cannot be read: " + why, Fix: "make it a readable file, or remove it"}
	}
	if _, err := os.Lstat(path); errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return nil, nil
	}
	// In a stranger's clone the name may lead to a FIFO or a device.
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return nil, fault("it is not a regular file")
	}
	f, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, fault(errors.Unwrap(err).Error())
	}
	defer f.Close()
	data, err := io.ReadAll(io.LimitReader(f, policy.MaxFileBytes+1))
	if err != nil {
		return nil, fault(err.Error())
	}
	return data, nil
}
