package fs_test

import (
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
	"pgregory.net/rapid"

	"github.com/agentfs-go/agentfs/internal/testkit"
)

// check runs a property from a fixed seed, unless the command line gives another.
func check(t *testing.T, runs int, property func(*rapid.T, testing.TB)) {
	testkit.NeedFUSE(t)
	given := map[string]bool{}
	for _, arg := range os.Args {
		name, _, _ := strings.Cut(strings.TrimLeft(arg, "-"), "=")
		given[name] = true
	}
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": fmt.Sprint(runs), "rapid.nofailfile": "true"} {
		if !given[name] {
			if err := flag.Set(name, value); err != nil {
				t.Fatal(err)
			}
		}
	}
	rapid.Check(t, func(rt *rapid.T) { property(rt, run{t, rt}) })
}

// run lets the test kit fail, and clean up after, one run of a property.
type run struct {
	testing.TB
	rt *rapid.T
}

func (r run) Cleanup(f func())                  { r.rt.Cleanup(f) }
func (r run) Error(args ...any)                 { r.rt.Error(args...) }
func (r run) Fatal(args ...any)                 { r.rt.Fatal(args...) }
func (r run) Fatalf(format string, args ...any) { r.rt.Fatalf(format, args...) }

// fill gives a workspace in which most paths of randomPath exist, or nearly.
func fill(r *rig) {
	files := map[string]string{"b/b/": ""}
	for _, name := range []string{"a/a/a", "a/a/b", "a/b", "a/c/a", "b/a", "c", "d"} {
		files[name] = lines(name)
	}
	testkit.Put(r, r.ws, files)
	r.must(os.Symlink("a", r.ws+"/b/c"))
}

func lines(mark string) (text string) {
	for n := range 24 {
		text += fmt.Sprintf("%s line %d\n", mark, n)
	}
	return text
}

func randomPath(t *rapid.T) string {
	names := rapid.SliceOfN(rapid.SampledFrom([]string{"a", "a", "b", "c", "d"}), 1, 3).Draw(t, "path")
	return strings.Join(names, "/")
}

// An op does the same to any root. It returns what it read, and an errno.
type op func(root string) (string, error)

func write(path string, flags int, offset int64, text string) error {
	file, err := os.OpenFile(path, os.O_WRONLY|flags, 0o644)
	if err != nil {
		return err
	}
	if _, err = file.Seek(offset, 0); err == nil {
		_, err = file.WriteString(text)
	}
	return errors.Join(err, file.Close())
}

// editLine replaces one line, in place or by saving a new file over the old.
func editLine(path string, line int, text string, replace bool) error {
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	all := strings.SplitAfter(string(data), "\n")
	all[min(line, len(all)-1)] = text
	if !replace {
		return write(path, os.O_TRUNC, 0, strings.Join(all, ""))
	}
	if err := write(path+"~", os.O_CREATE, 0, strings.Join(all, "")); err != nil {
		return err
	}
	return unix.Rename(path+"~", path)
}

// randomOp draws an operation. Whatever it writes is this text.
func randomOp(t *rapid.T, text string) op {
	path, other := "/"+randomPath(t), ""
	number := func(most int) int { return rapid.IntRange(0, most).Draw(t, "number") }
	just := func(do func(root string) error) op {
		return func(root string) (string, error) { return "", do(root) }
	}
	kind := rapid.SampledFrom(strings.Fields(
		"create append edit edit patch truncate mkdir mkdir remove removeAll rename rename rename link symlink chmod read")).Draw(t, "op")
	if kind == "rename" || kind == "link" {
		other = "/" + randomPath(t)
	}
	switch kind {
	case "create":
		return just(func(root string) error { return write(root+path, os.O_CREATE|os.O_TRUNC, 0, text) })
	case "append":
		return just(func(root string) error { return write(root+path, os.O_APPEND, 0, text) })
	case "edit":
		line, replace := number(24), number(1) == 1
		return just(func(root string) error { return editLine(root+path, line, text, replace) })
	case "patch":
		offset := int64(number(9000))
		return just(func(root string) error { return write(root+path, 0, offset, text) })
	case "truncate":
		size := int64(number(400))
		return just(func(root string) error { return unix.Truncate(root+path, size) })
	case "mkdir":
		return just(func(root string) error { return unix.Mkdir(root+path, 0o755) })
	case "remove":
		return just(func(root string) error { return os.Remove(root + path) })
	case "removeAll":
		return just(func(root string) error { return os.RemoveAll(root + path) })
	case "rename":
		flags := []uint{0, 0, unix.RENAME_NOREPLACE, unix.RENAME_EXCHANGE}[number(3)]
		return just(func(root string) error {
			return unix.Renameat2(unix.AT_FDCWD, root+path, unix.AT_FDCWD, root+other, flags)
		})
	case "link":
		return just(func(root string) error { return unix.Link(root+path, root+other) })
	case "symlink":
		target := []string{"a", "b", "nowhere"}[number(2)]
		return just(func(root string) error { return unix.Symlink(target, root+path) })
	case "chmod":
		mode := []uint32{0o700, 0o755, 0o750}[number(2)]
		return just(func(root string) error { return unix.Chmod(root+path, mode) })
	}
	return func(root string) (string, error) {
		data, err := os.ReadFile(root + path)
		return string(data), err
	}
}

func outcome(text string, err error) string {
	errno, _ := errors.AsType[unix.Errno](err)
	return fmt.Sprintf("%q, %v, %v", text, err != nil, errno)
}

// linkCounts gives each path's number of links, and the first path that is the same file.
func linkCounts(t testing.TB, root string) map[string]string {
	counts, first := map[string]string{}, map[uint64]string{}
	err := filepath.Walk(root, func(path string, info fs.FileInfo, err error) error {
		if err == nil {
			st := info.Sys().(*syscall.Stat_t)
			if first[st.Ino] == "" {
				first[st.Ino] = "/" + path[len(root):]
			}
			counts[path[len(root):]] = fmt.Sprint(st.Nlink, first[st.Ino])
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return counts
}

// mirror makes a folder a copy of another, hard links and all.
func mirror(t testing.TB, from, to string) {
	first := map[uint64]string{}
	err := os.RemoveAll(to)
	err = errors.Join(err, filepath.Walk(from, func(path string, info fs.FileInfo, err error) error {
		if err != nil {
			return err
		}
		target, ino := to+path[len(from):], info.Sys().(*syscall.Stat_t).Ino
		if first[ino] != "" {
			return unix.Link(first[ino], target)
		}
		switch first[ino] = target; {
		case info.IsDir():
			err = os.Mkdir(target, 0o700)
		case info.Mode().IsRegular():
			err = os.WriteFile(target, []byte(testkit.Read(t, path)), 0o600)
		default:
			link, _ := os.Readlink(path)
			return os.Symlink(link, target)
		}
		return errors.Join(err, os.Chmod(target, info.Mode()))
	}))
	if err != nil {
		t.Fatal(err)
	}
}
