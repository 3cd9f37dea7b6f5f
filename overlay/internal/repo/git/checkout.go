package git

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
)

// ErrNoCommit says that a revision names no commit.
var ErrNoCommit = errors.New("no such commit")

// Resolve returns the commit that a revision names, and the branch if the revision is the name of one.
func (r Repo) Resolve(revision string) (head Head, err error) {
	g := r.Git()
	// In two steps, since a suffix would become part of the pattern in ":/fix".
	object, err := g.run("rev-parse", "-q", "--verify", "--end-of-options", revision)
	if err == nil && objectID(object) != "" {
		head.Commit, _ = g.run("rev-parse", "-q", "--verify", object+"^{commit}")
	}
	if head.Commit == "" {
		return head, ErrNoCommit
	}
	name, _ := g.run("rev-parse", "-q", "--verify", "--symbolic-full-name", "--end-of-options", revision)
	if strings.HasPrefix(name, "refs/heads/") {
		head.Branch = name
	}
	return head, nil
}

// Ahead counts the commits that HEAD has and an earlier commit lacks.
func (r Repo) Ahead(of string) int {
	out, _ := r.Git().revList(Range{[]string{r.Head().Commit}, []string{of}}, "--count")
	count, _ := strconv.Atoi(out) // with no commits there is no number
	return count
}

// Checkout finds out how the owner's work tree differs from a commit, and writes the commit's side to a scratch folder.
type Checkout struct {
	// Files are the commit's.
	Files Files

	owners Repo
	git    Git
	dir    string
}

// NewCheckout works in an empty folder. Its index starts as the owner's, and so keeps what git knows of each file that
// is the same in the commit.
func NewCheckout(dir string, owners Repo, commit string) (*Checkout, error) {
	c := &Checkout{owners: owners, dir: dir}
	c.git = owners.Git().with("GIT_INDEX_FILE="+c.Index(), "GIT_WORK_TREE="+owners.Work).set("core.fsync", "none")
	// The index is to stand alone, and to say nothing of the owner's untracked files.
	for _, name := range []string{"core.splitIndex", "core.untrackedCache", "core.sparseCheckout", "index.sparse"} {
		c.git = c.git.set(name, "false")
	}
	err := errors.Join(os.MkdirAll(c.Tree(), 0o700), copyIndex(owners.Dir+"/index", c.Index()))
	if err == nil {
		_, err = c.git.run("read-tree", "--reset", "-i", "--no-recurse-submodules", commit)
	}
	if err == nil {
		err = c.doubt()
	}
	if err == nil {
		c.Files, err = c.git.Files(commit)
	}
	return c, err
}

// copyIndex keeps the mtime, by which git tells the entries that it cannot trust.
func copyIndex(from, to string) error {
	info, err := os.Stat(from)
	// Git would touch the shared part of a split index.
	shared, _ := fs.Glob(os.DirFS(filepath.Dir(from)), "sharedindex.*")
	if errors.Is(err, fs.ErrNotExist) || len(shared) > 0 {
		return nil
	}
	data, readErr := ReadReal(from)
	if err = errors.Join(err, readErr); err != nil {
		return err
	}
	return errors.Join(os.WriteFile(to, data, 0o600), os.Chtimes(to, info.ModTime(), info.ModTime()))
}

// doubt has git look at the files that the owner has told it to take for unchanged.
func (c *Checkout) doubt() error {
	out, err := c.git.run("ls-files", "-z", "-v", "--full-name")
	var paths strings.Builder
	for _, record := range fields(out, "\x00") {
		if tag, path, _ := strings.Cut(record, " "); tag != "H" {
			if _, err := os.Lstat(filepath.Join(c.owners.Work, path)); err == nil || tag == "h" {
				paths.WriteString(path + "\x00")
			}
		}
	}
	for _, flag := range []string{"--no-assume-unchanged", "--no-skip-worktree"} {
		if err == nil && paths.Len() > 0 {
			_, err = c.git.feed(paths.String(), "update-index", flag, "-z", "--stdin")
		}
	}
	return err
}

// Index is the path of an index that holds the commit.
func (c *Checkout) Index() string { return c.dir + "/index" }

// Tree is the folder that Write writes to.
func (c *Checkout) Tree() string { return c.dir + "/tree" }

// Digest is that of the index.
func (c *Checkout) Digest() string {
	index, _ := ReadIndex(At(c.dir).Read)
	return index.Sum()
}

// Differing lists the commit's files that the owner's work tree may have otherwise, or not at all.
func (c *Checkout) Differing() ([]string, error) {
	out, err := c.git.set("core.fileMode", "true").run("diff-files", "-z", "--name-only", "--ignore-submodules")
	return fields(out, "\x00"), err
}

// Write puts some of the commit's files in Tree. No filter runs, so it returns those that one would have changed.
// The large files of LFS are taken from the owner's store, if that has them.
func (c *Checkout) Write(paths []string) (unfiltered []string, err error) {
	if len(paths) == 0 {
		return nil, nil
	}
	g, names := c.git.with("GIT_WORK_TREE="+c.Tree()), nulled(paths)
	g.work = c.Tree()
	if _, err := g.feed(names, "checkout-index", "-z", "--stdin"); err != nil {
		return nil, err
	}
	out, err := g.feed(names, "check-attr", "--cached", "-z", "--stdin", "filter")
	for answers := strings.Split(out, "\x00"); len(answers) >= 3; answers = answers[3:] {
		path, filter := answers[0], answers[2]
		if filter != "unspecified" && filter != "unset" && !c.fillFromLFS(path) {
			unfiltered = append(unfiltered, path)
		}
	}
	return unfiltered, err
}

var lfsPointer = regexp.MustCompile(`\Aversion https://git-lfs\.github\.com/spec/v1\noid sha256:([0-9a-f]{64})\n`)

func (c *Checkout) fillFromLFS(path string) bool {
	const longestPointer = 1024
	target := filepath.Join(c.Tree(), path)
	info, err := os.Lstat(target)
	if err != nil || !info.Mode().IsRegular() || info.Size() > longestPointer {
		return false
	}
	pointer, _ := ReadReal(target)
	match := lfsPointer.FindSubmatch(pointer)
	if match == nil {
		return false
	}
	id := string(match[1])
	content, err := c.owners.Read("lfs/objects/" + id[:2] + "/" + id[2:4] + "/" + id)
	return err == nil && os.WriteFile(target, content, info.Mode()) == nil
}
