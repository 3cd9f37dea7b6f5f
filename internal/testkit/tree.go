package testkit

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
)

// Dir returns a scratch folder that is removed after the test, read-only
// folders and all. Its path is short enough for a socket address.
func Dir(t testing.TB) string {
	t.Helper()
	dir, err := os.MkdirTemp("", "afs")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
			if err == nil && entry.IsDir() {
				_ = os.Chmod(path, 0o700)
			}
			return nil
		})
		if err := os.RemoveAll(dir); err != nil {
			t.Error(err)
		}
	})
	return dir
}

// Put writes files under root and makes their parents. A name that ends in a slash is a folder.
func Put(t testing.TB, root string, files map[string]string) {
	t.Helper()
	for name, content := range files {
		path := root + "/" + name
		err := os.MkdirAll(filepath.Dir(path), 0o755)
		if err == nil && !strings.HasSuffix(name, "/") {
			err = os.WriteFile(path, []byte(content), 0o644)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
}

// Read returns a file's content.
func Read(t testing.TB, path ...string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(path...))
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

// Tree maps each path under root, outside .git folders, to its mode and content.
func Tree(t testing.TB, root string) map[string]string {
	t.Helper()
	return describe(t, root, false)
}

// ExactTree is Tree with .git folders and change times, to show that nothing was touched.
func ExactTree(t testing.TB, root string) map[string]string {
	t.Helper()
	return describe(t, root, true)
}

func describe(t testing.TB, root string, exact bool) map[string]string {
	t.Helper()
	found := map[string]string{}
	err := filepath.Walk(root, func(path string, info fs.FileInfo, err error) error {
		if err != nil || path == root {
			return err
		}
		if !exact && info.IsDir() && info.Name() == ".git" {
			return filepath.SkipDir
		}
		var body string
		switch {
		case info.Mode().IsRegular():
			var data []byte
			data, err = os.ReadFile(path)
			if body = string(data); len(data) > 200 {
				body = fmt.Sprintf("%d bytes, %x", len(data), sha256.Sum256(data))
			}
		case info.Mode()&fs.ModeSymlink != 0:
			body, err = os.Readlink(path)
		}
		text := fmt.Sprintf("%v %q", info.Mode(), body)
		if exact {
			text += fmt.Sprint(" ", info.Sys().(*syscall.Stat_t).Ctim)
		}
		found[path[len(root)+1:]] = text
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return found
}

// SameTree fails the test, naming each path at which two trees differ.
func SameTree(t testing.TB, what string, got, want map[string]string) {
	t.Helper()
	all := maps.Clone(got)
	maps.Copy(all, want)
	var differences []string
	for _, path := range slices.Sorted(maps.Keys(all)) {
		if got[path] != want[path] {
			differences = append(differences, fmt.Sprintf("%q: got [%s], want [%s]", path, got[path], want[path]))
		}
	}
	if len(differences) > 0 {
		t.Fatalf("%s differs:\n%s", what, strings.Join(differences[:min(len(differences), 12)], "\n"))
	}
}
