package git

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/agentfs-go/agentfs/internal/durable"
)

// defaultUnpackLimit is git's: fewer objects than this arrive loose, so that small commits do not pile up packs.
const defaultUnpackLimit = 100

// Range is the history that some objects reach and others do not. The empty string names nothing.
type Range struct{ Tips, Not []string }

// input returns the range as git reads it, without the objects that are gone. It is empty if no tip is left.
func (g Git) input(r Range) (string, error) {
	kinds, err := g.kinds(slices.Concat(r.Tips, r.Not))
	var lines strings.Builder
	for _, id := range r.Tips {
		if kinds[id] != "" {
			lines.WriteString(id + "\n")
		}
	}
	if lines.Len() == 0 {
		return "", err
	}
	for _, id := range r.Not {
		if kinds[id] != "" {
			lines.WriteString("^" + id + "\n")
		}
	}
	return lines.String(), err
}

// kinds returns the type of each of some objects that exists.
func (g Git) kinds(ids []string) (map[string]string, error) {
	ids = slices.DeleteFunc(slices.Clone(ids), func(id string) bool { return objectID(id) == "" })
	kinds := map[string]string{}
	if len(ids) == 0 {
		return kinds, nil
	}
	out, err := g.feed(strings.Join(ids, "\n")+"\n", "cat-file", "--batch-check=%(objectname) %(objecttype)")
	for _, line := range fields(out, "\n") {
		if id, kind, _ := strings.Cut(line, " "); kind != "missing" {
			kinds[id] = kind
		}
	}
	return kinds, err
}

// partial reports whether the repository is a partial clone, in which objects may be missing.
func (r Repo) partial() bool {
	promisors, _ := r.Git().run("config", "--get-regexp", `^(remote\..*\.promisor|extensions\.partialclone)$`)
	return promisors != ""
}

func (r Repo) packArgs(more ...string) []string {
	args := []string{"pack-objects", "-q", "--revs"}
	if r.partial() {
		args = append(args, "--missing=allow-any")
	}
	return append(args, more...)
}

// Pack writes a pack of some history into an empty folder, and returns its files in the order in which git needs them.
func (r Repo) Pack(history Range, dir string) (files []string, err error) {
	// Git first writes a pack among its objects, and those of the owner's are to be left alone.
	g, err := r.borrowing(dir)
	if err != nil {
		return nil, err
	}
	input, err := g.input(history)
	if err != nil || input == "" {
		return nil, err
	}
	names, err := g.feed(input, r.packArgs("--non-empty", dir+"/pack")...)
	for _, name := range fields(names, "\n") {
		files = append(files, dir+"/pack-"+name+".pack", dir+"/pack-"+name+".idx")
	}
	return files, err
}

// borrowing returns a runner that reads the repository's objects, and writes new ones to another folder.
func (r Repo) borrowing(objects string) (Git, error) {
	if err := errors.Join(os.MkdirAll(objects+"/info", 0o777), os.MkdirAll(objects+"/pack", 0o777)); err != nil {
		return Git{}, err
	}
	err := os.WriteFile(objects+"/info/alternates", []byte(r.Common+"/objects\n"), 0o600)
	return r.Git().with("GIT_OBJECT_DIRECTORY=" + objects), err
}

// fetch adds the objects of some history that another git has. Git hashes each again, checks it, and makes sure that
// all it refers to is there. If that fails, nothing is left behind. scratch is a folder of the caller's.
func (r Repo) fetch(from Git, history Range, scratch string, more ...string) error {
	input, err := from.input(history)
	if err != nil {
		return err
	}
	pack, err := os.Create(scratch + "/new.pack")
	if err != nil {
		return err
	}
	defer pack.Close()
	send := append(r.packArgs("--local", "--stdout"), more...)
	if err := from.pipe(strings.NewReader(input), pack, send...); err != nil {
		return err
	}
	var count [4]byte // of objects, after the signature and the version
	if _, err := pack.ReadAt(count[:], 8); err != nil || count == [4]byte{} {
		return err
	}
	if _, err := pack.Seek(0, io.SeekStart); err != nil {
		return err
	}
	receive := []string{"index-pack", "--stdin", "--strict"}
	if int(binary.BigEndian.Uint32(count[:])) < r.unpackLimit() {
		receive = []string{"unpack-objects", "-q", "--strict"}
	}
	// What a kill leaves under this name goes with the overlay's next commit, or with git's next prune.
	quarantine := fmt.Sprintf("%s/objects/tmp_objdir-agentfs-%.6x", r.Common, sha256.Sum256([]byte(scratch)))
	_ = os.RemoveAll(quarantine)
	defer os.RemoveAll(quarantine) //nolint:errcheck // as after a kill
	g, err := r.borrowing(quarantine)
	if err != nil {
		return err
	}
	if err := g.pipe(pack, io.Discard, receive...); err != nil {
		return err
	}
	return moveObjects(quarantine, r.Common+"/objects")
}

func (r Repo) unpackLimit() int {
	for _, name := range []string{"fetch.unpackLimit", "transfer.unpackLimit"} {
		value, _ := r.Git().run("config", "--type=int", name)
		if limit, err := strconv.Atoi(value); err == nil {
			return limit
		}
	}
	return defaultUnpackLimit
}

// moveObjects moves the folders of one object store into another, and replaces nothing.
func moveObjects(from, to string) error {
	dirs, err := os.ReadDir(from)
	if err != nil {
		return err
	}
	for _, dir := range dirs {
		if dir.Name() == "info" || !dir.IsDir() {
			continue
		}
		source, target := filepath.Join(from, dir.Name()), filepath.Join(to, dir.Name())
		// A folder that git made has the mode that core.sharedRepository asks for.
		if os.Rename(source, target) != nil {
			err = moveFiles(source, target)
		}
		if err = cmp.Or(err, durable.SyncDir(target)); err != nil {
			return err
		}
	}
	return durable.SyncDir(to)
}

func moveFiles(from, to string) error {
	files, err := os.ReadDir(from)
	if err != nil {
		return err
	}
	// Git takes a pack to be there once its index is.
	for _, indexes := range []bool{false, true} {
		for _, file := range files {
			target := filepath.Join(to, file.Name())
			_, err := os.Lstat(target)
			if strings.HasSuffix(target, ".idx") != indexes || !errors.Is(err, fs.ErrNotExist) {
				continue
			}
			if err := os.Rename(filepath.Join(from, file.Name()), target); err != nil {
				return err
			}
		}
	}
	return nil
}
