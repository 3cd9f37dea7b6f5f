// Package durable writes the files of the state folder, so that a kill or a power cut leaves each one old or new,
// and never half of either.
package durable

import (
	"errors"
	"os"
	"path/filepath"
)

// staged ends the name under which a file's next content waits.
const staged = ".new"

// Replace makes the file at path hold data, and waits for the disk.
func Replace(path string, data []byte) error {
	if err := Stage(path, data); err != nil {
		return err
	}
	return Publish(path)
}

// Stage is the first half of Replace: it puts data on the disk, and leaves the file at path as it is.
// A caller that stages several files before it publishes any is safe from a full disk.
func Stage(path string, data []byte) error {
	file, err := os.OpenFile(path+staged, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	if err = errors.Join(err, file.Sync(), file.Close()); err != nil {
		_ = os.Remove(file.Name())
	}
	return err
}

// Publish is the second half of Replace.
func Publish(path string) error {
	if err := os.Rename(path+staged, path); err != nil {
		_ = os.Remove(path + staged)
		return err
	}
	return SyncDir(filepath.Dir(path))
}

// ReplaceUnsynced is Replace against a kill alone. It waits for no disk, so a power cut can leave the file empty.
func ReplaceUnsynced(path string, data []byte) error {
	if err := os.WriteFile(path+staged, data, 0o600); err != nil {
		return err
	}
	return os.Rename(path+staged, path)
}

// SyncDir makes a folder's entries durable.
func SyncDir(path string) error {
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	defer dir.Close()
	return dir.Sync()
}
