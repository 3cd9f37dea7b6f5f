package git

import (
	"cmp"
	"path/filepath"
)

// Past is a copy of the owner's refs, HEAD and index as they once were, in a scratch directory with a config of ours.
type Past struct {
	dir   string
	heads Git
}

// NewPast makes one in an empty directory, which fill puts the files in as for a shadow.
func NewPast(dir string, owners Repo, fill func() error) (*Past, error) {
	heads, err := setUp(dir, owners, fill)
	return &Past{dir, heads}, err
}

// Refs returns all refs but the symbolic ones.
func (p *Past) Refs() (map[string]string, error) { return Git{dir: p.dir}.Refs() }

// Tree returns the HEAD and the index.
func (p *Past) Tree() Tree {
	index, _ := ReadIndex(At(p.dir).Read)
	return Tree{p.heads.Head(), index.Sum()}
}

// SetHead points HEAD at a branch, or else at a commit. It returns the file or folder that now says so.
func (p *Past) SetHead(head Head) (path string, err error) {
	if head.Branch != "" {
		_, err = p.heads.run("symbolic-ref", "HEAD", head.Branch)
	}
	if err == nil {
		_, err = p.heads.run("update-ref", "--no-deref", cmp.Or(head.Branch, "HEAD"), head.Commit)
	}
	if At(p.heads.dir).has("reftable") {
		return filepath.Join(p.heads.dir, "reftable"), err
	}
	return filepath.Join(p.dir, "HEAD"), err
}
