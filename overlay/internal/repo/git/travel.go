package git

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
)

// Parcel is the agent's history on its way to another clone, less the objects.
type Parcel struct {
	// Refs maps each ref that the agent moved to its old object, if it had one, and its new.
	Refs        map[string][2]string
	Began, Head Head
	// Index is the tree that the agent has staged.
	Index string
}

// Parcel writes a pack of all that the agent has added, and also returns the paths of what is in that.
func (s *Shadow) Parcel(pack io.Writer) (parcel Parcel, paths []string, err error) {
	parcel = Parcel{Refs: map[string][2]string{}, Began: s.Pinned.Head, Head: Head{s.Head.Branch, s.HeadCommit()}}
	if parcel.Index, err = s.run("write-tree"); err != nil {
		return parcel, nil, fmt.Errorf("the agent's index cannot be carried, as in the middle of a merge: %w", err)
	}
	history := Range{Tips: []string{parcel.Head.Commit, parcel.Index}, Not: []string{parcel.Began.Commit}}
	for _, name := range s.Moved() {
		parcel.Refs[name] = [2]string{s.pin.Refs[name], s.Refs[name]}
		history.Tips = append(history.Tips, s.Refs[name])
	}
	history.Not = append(history.Not, idsOf(s.pin.Refs, isOrdinary)...)
	input, err := s.input(history)
	if err != nil {
		return parcel, nil, err
	}
	// A tree that is named by itself is listed whole, so what the agent began with is left out by its tree too.
	if parcel.Began.Commit != "" {
		input += "^" + parcel.Began.Commit + "^{tree}\n"
	}
	objects, err := s.feed(input, "rev-list", "--objects", "--stdin")
	if err != nil {
		return parcel, nil, err
	}
	var ids strings.Builder
	for _, line := range fields(objects, "\n") {
		id, path, _ := strings.Cut(line, " ")
		ids.WriteString(id + "\n")
		if path != "" {
			paths = append(paths, path)
		}
	}
	return parcel, paths, s.pipe(strings.NewReader(ids.String()), pack, "pack-objects", "--stdout", "-q")
}

// AllPaths names the files of the index and of every commit, even of one that no ref reaches any more.
func (s *Shadow) AllPaths() (paths []string, err error) {
	objects, err := s.run("cat-file", "--batch-all-objects", "--unordered", "--batch-check=%(objecttype) %(objectname)")
	if err != nil {
		return nil, err
	}
	var commits strings.Builder
	for _, line := range fields(objects, "\n") {
		if id, isCommit := strings.CutPrefix(line, "commit "); isCommit {
			commits.WriteString(id + "\n")
		}
	}
	objects, err = s.feed(commits.String(), "rev-list", "--objects", "--indexed-objects", "--stdin")
	for _, line := range fields(objects, "\n") {
		if _, path, _ := strings.Cut(line, " "); path != "" {
			paths = append(paths, path)
		}
	}
	return paths, err
}

// ErrBehind says that a repository lacks the history that a parcel builds on.
var ErrBehind = errors.New("this clone lacks the history that the agent's commits build on")

// Unpack checks a stranger's parcel against the repository, which it only reads. It fills an empty folder with the
// files that a git directory needs for it, and returns how HEAD and the index were when the agent began.
func (r Repo) Unpack(parcel Parcel, pack io.Reader, scratch, out string) (began Tree, err error) {
	if head, _ := r.Read("HEAD"); strings.Contains(string(head), reftableHead) {
		return began, errors.New("this clone keeps its refs in a reftable")
	}
	if err := parcel.check(r.Git()); err != nil {
		return began, err
	}
	g, err := r.borrowing(out + "/objects")
	if err != nil {
		return began, err
	}
	g = g.set("core.splitIndex", "false").set("core.sparseCheckout", "false")
	if began := parcel.Began.Commit; began != "" {
		if _, err := g.run("cat-file", "-e", began); err != nil {
			return Tree{}, fmt.Errorf("%w: the commit %s", ErrBehind, began)
		}
	}
	if err := g.pipe(pack, io.Discard, "index-pack", "--stdin", "--strict"); err != nil {
		return began, err
	}
	files, tips := map[string]string{"HEAD": parcel.Head.Commit}, []string{parcel.Index, parcel.Head.Commit}
	if parcel.Head.Branch != "" {
		files["HEAD"], files[parcel.Head.Branch] = "ref: "+parcel.Head.Branch, parcel.Head.Commit
	}
	for name, ids := range parcel.Refs {
		files[name], tips = ids[1], append(tips, ids[1])
	}
	if _, err := g.feed(strings.Join(fields(strings.Join(tips, " "), " "), "\n")+"\n",
		"rev-list", "--objects", "--quiet", "--stdin", "--not", "--all"); err != nil {
		return began, fmt.Errorf("%w: %w", ErrBehind, err)
	}
	for name, text := range files {
		path := filepath.Join(out, name)
		if text != "" {
			err = errors.Join(err, os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text+"\n"), 0o600))
		}
	}
	_, staging := g.with("GIT_INDEX_FILE="+out+"/index").run("read-tree", parcel.Index)
	_, reading := g.with("GIT_INDEX_FILE="+scratch+"/index").run("read-tree", cmp.Or(parcel.Began.Commit, "--empty"))
	index, _ := ReadIndex(func(name string) ([]byte, error) { return ReadReal(filepath.Join(scratch, name)) })
	return Tree{parcel.Began, index.Sum()}, errors.Join(err, staging, reading, os.RemoveAll(out+"/objects/info"))
}

// check makes sure that each name is a ref's and each id an object's, before any is a path or an argument.
func (p Parcel) check(g Git) error {
	names, ids := []string{p.Began.Branch, p.Head.Branch}, []string{p.Began.Commit, p.Head.Commit, cmp.Or(p.Index, "none")}
	for name, pair := range p.Refs {
		names, ids = append(names, cmp.Or(name, "none")), append(ids, pair[0], cmp.Or(pair[1], "none"))
	}
	const maxRefs = 1000
	if len(p.Refs) > maxRefs {
		return fmt.Errorf("it moves more than the limit of %d refs", maxRefs)
	}
	for _, id := range ids {
		if objectID(id) != id {
			return fmt.Errorf("%.100q names no object", id)
		}
	}
	for _, name := range names {
		if name == "" {
			continue
		}
		if !strings.HasPrefix(name, "refs/") {
			return fmt.Errorf("%.100q names no ref", name)
		}
		if _, err := g.run("check-ref-format", name); err != nil {
			return fmt.Errorf("%.100q names no ref", name)
		}
	}
	return nil
}
