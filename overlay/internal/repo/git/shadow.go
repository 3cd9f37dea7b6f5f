package git

import (
	"cmp"
	"errors"
	"fmt"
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
	Refs map[string]string
	Head Head
	// Pinned is the work tree's part of the pin.
	Pinned Tree
	// LeftOut names the history that Import could not add, though the rest can land.
	LeftOut []string

	pin        *Pin
	owners     Repo
	ownersRefs map[string]string
	// others are the refs of other kinds that arrive.
	others map[string]string
	// stashes are the agent's own, but for the newest, which is among the Refs.
	stashes []string
	// cloned is the history that a repository of the agent's making was cloned from.
	cloned   []string
	imported bool
}

// LinkedDir is the folder of a shadow for the reftable of a linked worktree, which holds its HEAD.
const LinkedDir = "linked"

// NewShadow makes a shadow in an empty directory, which fill puts the agent's files in.
// tree is the work tree's key in the pin.
func NewShadow(dir string, owners Repo, pin *Pin, tree string, fill func() error) (*Shadow, error) {
	heads, err := setUp(dir, owners, fill)
	if err != nil {
		return nil, err
	}
	s := &Shadow{Git: Git{dir: dir}, Pinned: pin.Trees[tree], pin: pin, owners: owners}
	s.Head = heads.Head()
	if s.Refs, err = s.Git.Refs(); s.Refs[stash] != "" {
		known := owners.Git().stashLog()
		s.stashes = slices.DeleteFunc(s.stashLog(), func(id string) bool { return id == s.Refs[stash] || slices.Contains(known, id) })
		if slices.Contains(known, s.Refs[stash]) {
			delete(s.Refs, stash) // the agent has at most dropped some of the owner's
		}
	}
	if err != nil {
		return nil, err
	}
	if s.Head == (Head{}) {
		return nil, errors.New("its HEAD cannot be read")
	}
	if s.ownersRefs, err = owners.Git().Refs(); err != nil {
		return nil, err
	}
	s.others, err = s.otherRefs()
	return s, err
}

// setUp makes a repository of ours of what fill puts in a directory, and returns the runner that knows its HEAD.
func setUp(dir string, owners Repo, fill func() error) (Git, error) {
	config := "[core]\nbare = true\nrepositoryformatversion = 1\n[extensions]\n"
	if format, _ := owners.Git().run("config", "--local", "extensions.objectformat"); format != "" {
		config += "objectformat = " + format + "\n"
	}
	if owners.partial() {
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
	return heads, err
}

func (g Git) stashLog() []string {
	out, _ := g.run("rev-list", "--walk-reflogs", stash, "--") // it fails if there is no stash
	return fields(out, "\n")
}

func (s *Shadow) movedOrdinary() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(s.Refs)), func(name string) bool {
		return !isOrdinary(name) || s.Refs[name] == s.pin.Refs[name]
	})
}

// Moved lists the refs that the agent has made or moved and that arrive, but for those that it has only fetched.
func (s *Shadow) Moved() []string {
	return append(s.movedOrdinary(), slices.DeleteFunc(slices.Sorted(maps.Keys(s.others)), isFetched)...)
}

// tips returns all that the agent's own history ends in.
func (s *Shadow) tips() []string {
	tips := append([]string{s.Head.Commit}, s.stashes...)
	for _, name := range s.Moved() {
		tips = append(tips, s.Refs[name])
	}
	return tips
}

// Arriving returns the history that the agent adds to what it began with, less what the owner's HEAD has by now.
func (s *Shadow) Arriving() Range {
	// A stash or a snapshot of Jujutsu's holds uncommitted work, so it is news when a branch comes to hold that.
	published := func(ref string) bool { return ref != stash && isOrdinary(ref) || isFetched(ref) }
	return Range{s.tips(), append(idsOf(s.pin.Refs, published), s.Pinned.Head.Commit, s.owners.Head().Commit)}
}

// New returns the agent's history that no branch, tag or HEAD of the owner's has.
func (s *Shadow) New() Range {
	return Range{s.tips(), slices.Concat(idsOf(s.ownersRefs, isOrdinary), s.cloned, []string{s.owners.Head().Commit})}
}

// HeadCommit returns the commit of HEAD, whose branch may follow the owner's.
func (s *Shadow) HeadCommit() string { return cmp.Or(s.Head.Commit, s.ownersRefs[s.Head.Branch]) }

// Fetched returns the history that a remote is known to have.
func (s *Shadow) Fetched() []string {
	return append(idsOf(s.Refs, isFetched), idsOf(s.ownersRefs, isFetched)...)
}

// KnowFetched counts what the agent has fetched as history that it began with. That is for a clone that it made.
func (s *Shadow) KnowFetched() {
	s.pin = &Pin{Refs: maps.Clone(s.Refs)}
	maps.DeleteFunc(s.pin.Refs, func(name, _ string) bool { return !isFetched(name) })
	s.cloned = idsOf(s.Refs, isFetched)
}

// merged returns what a branch of the owner's gains, even if another has it already. That is news to whoever pushes it.
func (s *Shadow) merged() Range {
	was := s.pin.Refs[s.Head.Branch]
	if was == "" {
		return Range{}
	}
	return Range{[]string{s.Head.Commit}, append(s.Fetched(), was, s.Pinned.Head.Commit, s.owners.Head().Commit)}
}

// OnRefs returns the newest commit of HEAD's that some ref has. That is HEAD's own, unless HEAD is detached.
func (s *Shadow) OnRefs() (string, error) {
	if s.Head.Branch != "" {
		return s.HeadCommit(), nil
	}
	held := slices.AppendSeq([]string{s.owners.Head().Commit}, maps.Values(s.Refs))
	return s.Fork(Range{[]string{s.Head.Commit}, slices.AppendSeq(held, maps.Values(s.ownersRefs))})
}

// Commit is one of the agent's commits.
type Commit struct{ ID, Subject string }

// Commits lists the newest of the agent's commits that the owner's repository lacks.
func (s *Shadow) Commits() ([]Commit, error) {
	// What the owner has rewritten since is not the agent's.
	revisions, err := s.input(Range{s.tips(), slices.Concat(s.New().Not, s.Arriving().Not)})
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

// Taken returns the branches that the agent has committed on, and whose commits the owner's branches, tags or HEAD
// have all gained since.
func (s *Shadow) Taken() (branches []string) {
	pinned := append(idsOf(s.pin.Refs, isOrdinary), s.Pinned.Head.Commit)
	owners := append(idsOf(s.ownersRefs, isOrdinary), s.owners.Head().Commit)
	for _, name := range s.Moved() {
		tip := s.Refs[name]
		if strings.HasPrefix(name, "refs/heads/") && s.reaches(owners, tip) && !s.reaches(pinned, tip) {
			branches = append(branches, name)
		}
	}
	return branches
}

// reaches reports whether the history of some commits is known to have another.
func (s *Shadow) reaches(from []string, commit string) bool {
	revisions, err := s.input(Range{[]string{commit}, from})
	if err != nil || revisions == "" {
		return false
	}
	beyond, err := s.feed(revisions, "rev-list", "--stdin", "--max-count=1")
	return err == nil && beyond == ""
}

// Brings follows every path through the history that arrives, and if that is asked for, through the index.
func (s *Shadow) Brings(withIndex bool) (Traces, error) {
	staged := Files{}
	if index := At(s.dir); withIndex && index.has("index") && index.Tree().Index != s.Pinned.Index {
		ours, err := s.entries()
		theirs, theirsErr := s.owners.Git().entries()
		head, headErr := s.Files(s.Head.Commit)
		if err = errors.Join(err, theirsErr, headErr); err != nil {
			return nil, err
		}
		for _, entries := range []map[string]string{ours, theirs} {
			for path := range entries {
				if version := entryVersion(ours[path]); ours[path] != theirs[path] && version != head[path] {
					staged[path] = version
				}
			}
		}
	}
	return s.Traces([]Range{s.Arriving(), s.merged()}, s.Pinned.Head.Commit, s.Head.Commit, s.owners.Head().Commit, staged)
}

// Import adds the agent's new objects to the owner's repository.
func (s *Shadow) Import() error {
	s.imported = true
	history := s.New()
	kinds, err := s.kinds(history.Tips)
	if err != nil {
		return err
	}
	for _, id := range history.Tips {
		if id != "" && kinds[id] == "" {
			return s.owners.explainFetch(fmt.Errorf("the object %s is missing", id))
		}
	}
	if err := s.owners.fetch(s.Git, history, s.dir, "--indexed-objects"); err != nil {
		return s.owners.explainFetch(err)
	}
	fetched := Range{idsOf(s.others, isFetched), slices.Concat(history.Tips, history.Not)}
	if len(fetched.Tips) == 0 {
		return nil
	}
	// A shallow or partial fetch does not pass git's checks, and must not keep the agent's own work from landing.
	if err := s.owners.fetch(s.Git, fetched, s.dir); err != nil {
		maps.DeleteFunc(s.others, func(name, _ string) bool { return isFetched(name) })
		s.LeftOut = []string{"what the agent has only fetched is left out, for you to fetch: " + err.Error()}
	}
	return nil
}

func (r Repo) explainFetch(err error) error {
	if _, notShallow := r.Read("shallow"); err == nil || notShallow != nil && !r.partial() {
		return err
	}
	const why = "this clone is shallow or partial, so if the agent has fetched, fetch the same and commit again"
	return fmt.Errorf("%w; %s", err, why)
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

// Touched lists the paths that differ in any commit that tip has and base lacks.
func (g Git) Touched(base, tip string) ([]string, error) {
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
