package git

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Pin is the owner's repository at the moment when the view stopped following it.
type Pin struct {
	Refs map[string]string
	// Trees are by the path of their HEAD's directory within the git directory, which is empty for the main one.
	Trees map[string]Tree
}

// Tree is what one work tree has of its own.
type Tree struct {
	Head  Head
	Index string // its digest
}

// Tree returns the repository's HEAD and index as they are now.
func (r Repo) Tree() Tree {
	index, _ := ReadIndex(r.Read)
	return Tree{r.Head(), index.Sum()}
}

// Shadow is the agent's repository as the host's git may safely read it: its
// refs, HEAD, index and new objects in a scratch directory, with a config of ours.
type Shadow struct {
	Git
	Refs   map[string]string
	Head   Head
	owners Repo
	// stashes are the agent's own, but for the newest, which is among the Refs.
	stashes []string
	// partial is set for a partial clone, in which objects may be missing.
	partial, imported bool
}

// LinkedDir is the folder of a shadow for the reftable of a linked worktree, which holds its HEAD.
const LinkedDir = "linked"

// NewShadow makes a shadow in an empty directory, which fill puts the agent's files in.
func NewShadow(dir string, owners Repo, fill func() error) (*Shadow, error) {
	config := "[core]\nbare = true\nrepositoryformatversion = 1\n[extensions]\n"
	if format, _ := owners.Git().run("config", "--local", "extensions.objectformat"); format != "" {
		config += "objectformat = " + format + "\n"
	}
	promisors, _ := owners.Git().run("config", "--get-regexp", `^(remote\..*\.promisor|extensions\.partialclone)$`)
	if promisors != "" {
		config += "partialclone = origin\n" // with no place to fetch from
	}
	err := errors.Join(fill(), os.MkdirAll(dir+"/refs", 0o700), os.MkdirAll(dir+"/objects/info", 0o700))
	// Either side may have migrated its refs since the pin.
	if head, _ := ReadReal(dir + "/HEAD"); strings.TrimSpace(string(head)) == "ref: "+reftableHead {
		config += "refstorage = reftable\n"
	}
	ours := map[string]string{"config": config, "objects/info/alternates": owners.Common + "/objects\n"}
	if shallow, err := owners.Read("shallow"); err == nil {
		ours["shallow"] = string(shallow)
	}
	heads := Git{dir: dir}
	if At(dir).has(LinkedDir) {
		heads.dir = filepath.Join(dir, LinkedDir)
		ours[LinkedDir+"/HEAD"], ours[LinkedDir+"/commondir"] = "ref: "+reftableHead+"\n", "..\n"
	}
	for name, text := range ours {
		err = errors.Join(err, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	if err != nil {
		return nil, err
	}
	s := &Shadow{Git: Git{dir: dir}, owners: owners, partial: promisors != ""}
	s.Head = heads.Head()
	if s.Refs, err = s.Git.Refs(); s.Refs[stash] != "" {
		known := owners.Git().stashLog()
		s.stashes = slices.DeleteFunc(s.stashLog(), func(id string) bool { return id == s.Refs[stash] || slices.Contains(known, id) })
		if slices.Contains(known, s.Refs[stash]) {
			delete(s.Refs, stash) // the agent has at most dropped some of the owner's
		}
	}
	if err == nil && s.Head == (Head{}) {
		err = errors.New("its HEAD cannot be read")
	}
	return s, err
}

func (g Git) stashLog() []string {
	out, _ := g.run("rev-list", "--walk-reflogs", stash, "--") // it fails if there is no stash
	return fields(out, "\n")
}

// Moved lists the refs that the agent has made or moved.
func (s *Shadow) Moved(pin *Pin) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(s.Refs)), func(name string) bool { return s.Refs[name] == pin.Refs[name] })
}

// revisions is input for git that names the agent's new history.
func (s *Shadow) revisions(pin *Pin) (string, error) {
	known, err := s.owners.Git().Refs()
	var lines []string
	for _, name := range s.Moved(pin) {
		lines = append(lines, s.Refs[name]+"\n")
	}
	for _, id := range s.stashes {
		lines = append(lines, id+"\n")
	}
	if s.Head.Commit != "" {
		lines = append(lines, s.Head.Commit+"\n")
	}
	if known[""] = s.owners.Head().Commit; len(lines) == 0 {
		return "", err
	}
	for _, id := range known {
		if id != "" {
			lines = append(lines, "^"+id+"\n")
		}
	}
	return strings.Join(lines, ""), err
}

// Commit is one of the agent's commits.
type Commit struct{ ID, Subject string }

// Commits lists the newest of the agent's commits that the owner's repository lacks.
func (s *Shadow) Commits(pin *Pin) ([]Commit, error) {
	revisions, err := s.revisions(pin)
	if err != nil || revisions == "" {
		return nil, err
	}
	out, err := s.feed(revisions, "log", "--stdin", "-z", "--max-count=200", "--no-notes", "--format=%H %s")
	var commits []Commit
	for _, line := range fields(out, "\x00") {
		id, subject, _ := strings.Cut(line, " ")
		commits = append(commits, Commit{id, subject})
	}
	return commits, err
}

// Import adds the agent's new objects to the owner's repository. Git hashes
// each again, checks it, and makes sure that all it refers to is there.
func (s *Shadow) Import(pin *Pin) error {
	err := s.importPack(pin)
	if err != nil && (s.partial || At(s.dir).has("shallow")) {
		return fmt.Errorf("%w; this clone is shallow or partial, so if the agent has fetched, fetch the same and commit again", err)
	}
	return err
}

func (s *Shadow) importPack(pin *Pin) error {
	revisions, err := s.revisions(pin)
	if err != nil {
		return err
	}
	s.imported = true
	pack, err := os.Create(s.dir + "/new.pack")
	if err != nil {
		return err
	}
	defer pack.Close()
	args := []string{"pack-objects", "-q", "--revs", "--indexed-objects", "--local", "--stdout"}
	if s.partial {
		args = append(args, "--missing=allow-any")
	}
	if err := s.pipe(strings.NewReader(revisions), pack, args...); err != nil {
		return err
	}
	var count [4]byte // of objects, after the signature and the version
	if _, err := pack.ReadAt(count[:], 8); err != nil || count == [4]byte{} {
		return err
	}
	if _, err := pack.Seek(0, io.SeekStart); err != nil {
		return err
	}
	return s.owners.Git().pipe(pack, io.Discard, "index-pack", "--stdin", "--strict")
}

// entries maps each path of the index to its lines of mode, object and stage.
// It leaves out those that are only to be added, which git would take back as empty files.
func (g Git) entries() (map[string]string, error) {
	out, err := g.run("ls-files", "-z", "--stage", "--full-name")
	entries := map[string]string{}
	for _, record := range fields(out, "\x00") {
		line, path, _ := strings.Cut(record, "\t")
		entries[path] += line + "\n"
	}
	if index, _ := ReadIndex(At(g.dir).Read); index != nil {
		for _, path := range index.intended {
			delete(entries, path)
		}
	}
	return entries, err
}

// touched lists the paths that differ in any commit that tip has and base lacks.
func (g Git) touched(base, tip string) ([]string, error) {
	if tip == "" {
		return nil, nil
	}
	args := []string{"log", "-z", "--format=", "--name-only", "--no-renames", "--no-ext-diff", "--no-notes", "--root", "-m", tip}
	if base != "" {
		args = append(args, "^"+base)
	}
	out, err := g.run(append(args, "--")...)
	return fields(out, "\x00"), err
}

func (g Git) isAncestor(old, now string) bool {
	_, err := g.run("merge-base", "--is-ancestor", old, now)
	return err == nil
}

// Staged reports whether the agent's index differs from its HEAD.
func (s *Shadow) Staged() bool {
	if s.Head.Commit == "" {
		entries, _ := s.entries()
		return len(entries) > 0
	}
	_, err := s.run("diff-index", "--cached", "--quiet", s.Head.Commit)
	return err != nil
}
