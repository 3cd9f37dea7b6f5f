package repo

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/agentfs-go/agentfs/internal/problem"
	"github.com/agentfs-go/agentfs/overlay/internal/change"
	"github.com/agentfs-go/agentfs/overlay/internal/frozen"
	"github.com/agentfs-go/agentfs/overlay/internal/host"
	"github.com/agentfs-go/agentfs/overlay/internal/repo/git"
	"github.com/agentfs-go/agentfs/overlay/internal/view"
)

// Resolve returns the commit of the owner's that a revision names, and its branch if the revision is that.
func (k *Keeper) Resolve(revision string) (git.Head, error) {
	owners, found := k.owners()
	if !found || !git.Installed() {
		return git.Head{}, problem.Usage("--frozen takes the workspace as it is, and needs no git",
			"starting from a commit needs git, and a workspace that is a git repository")
	}
	head, err := owners.Resolve(revision)
	if err != nil {
		return head, problem.Usage("name a branch, a tag or a commit of this repository; fetch it first if only a remote has it",
			"%.200q names no commit", revision)
	}
	return head, nil
}

// Checkout turns a snapshot of the workspace into one of a commit. Begin it before the snapshot is taken: a file that
// git then finds unchanged has been so all along.
type Checkout struct {
	Head  git.Head
	Notes []string

	keeper  *Keeper
	scratch string
	// parts are the workspace's repository and then its submodules, each before its own.
	parts []*checkoutPart
	// tracked has the commit's paths in the workspace, and folders those above them.
	tracked, folders map[string]bool
	// asTheyAre are the submodules that cannot be checked out.
	asTheyAre change.Paths
	// ignored has the paths that the snapshot keeps because the owner's git ignores them, and whether each is a folder.
	ignored map[string]bool
}

type checkoutPart struct {
	*git.Checkout
	owners git.Repo
	head   git.Head
	// exposed has a pattern for each path that the owner's git ignores, and the commit's rules do not.
	exposed []string
}

// BeginCheckout reads a commit. The caller closes the result.
func (k *Keeper) BeginCheckout(head git.Head) (*Checkout, error) {
	owners, _ := k.owners()
	c := &Checkout{
		Head: head, keeper: k, scratch: k.scratchDir() + "-checkout",
		tracked: map[string]bool{}, folders: map[string]bool{host.Top: true}, asTheyAre: change.PathSet(nil),
		ignored: map[string]bool{},
	}
	c.Close() // a kill may have left its folder
	if err := c.add(owners, head); err != nil {
		c.Close()
		return nil, fmt.Errorf("reading the commit %.12s: %w", head.Commit, err)
	}
	return c, nil
}

// Close removes the scratch folder.
func (c *Checkout) Close() { _ = os.RemoveAll(c.scratch) }

// pathOf returns the workspace path of a repository's file, if it has one.
func (c *Checkout) pathOf(owners git.Repo, name string) (path string, inside bool) {
	return strings.CutPrefix(filepath.Join(owners.Work, name), c.keeper.Host.Abs(host.Top)+"/")
}

func (c *Checkout) add(owners git.Repo, head git.Head) error {
	checkout, err := git.NewCheckout(fmt.Sprint(c.scratch, "/", len(c.parts)), owners, head.Commit)
	if err != nil {
		return err
	}
	c.parts = append(c.parts, &checkoutPart{Checkout: checkout, owners: owners, head: head})
	for name, version := range checkout.Files {
		path, inside := c.pathOf(owners, name)
		if !inside {
			continue
		}
		c.tracked[path] = true
		for dir := host.Parent(path); !c.folders[dir]; dir = host.Parent(dir) {
			c.folders[dir] = true
		}
		if version.IsSubmodule() {
			err = errors.Join(err, c.addSubmodule(path, version.Blob))
		}
	}
	return err
}

func (c *Checkout) addSubmodule(path, commit string) error {
	c.folders[path] = true
	nested, found := git.Find(c.keeper.Host.Abs(path))
	if !found || nested.Work != c.keeper.Host.Abs(path) {
		return nil // as in a fresh clone, it is an empty folder
	}
	head, err := nested.Resolve(commit)
	if err != nil {
		c.asTheyAre[path] = true
		c.Notes = append(c.Notes, fmt.Sprintf("the submodule %q is as you have it, since it lacks the commit %.7s", path, commit))
		return nil //nolint:nilerr // the note says so
	}
	return c.add(nested, head)
}

// Holds reports whether the commit has a file or a folder at a workspace path.
func (c *Checkout) Holds(path string, dir bool) bool {
	return dir && c.folders[path] || !dir && c.tracked[path] || c.asTheyAre.Cover(path)
}

// Differing lists the workspace paths of the commit's files that may be otherwise there.
func (c *Checkout) Differing() (paths []string, err error) {
	for _, part := range c.parts {
		names, failed := part.Differing()
		for _, name := range names {
			if path, inside := c.pathOf(part.owners, name); inside {
				paths = append(paths, path)
			}
		}
		err = errors.Join(err, failed)
	}
	return paths, err
}

// PutFiles gives a draft the commit's files. v shows the snapshot as it was taken. A file that differs from the
// workspace's is new, so that make builds from it again.
func (c *Checkout) PutFiles(draft *frozen.Draft, v *view.View) error {
	for _, part := range c.parts {
		names, err := part.Differing()
		if err != nil {
			return err
		}
		names = slices.DeleteFunc(names, func(name string) bool {
			path, inside := c.pathOf(part.owners, name)
			masked, _ := v.Policy.Masked(path)
			return !inside || v.Policy.Hidden(path, false) || masked != nil
		})
		unfiltered, err := part.Write(names)
		if len(unfiltered) > 0 {
			const note = "agentfs runs no git filter, so %d of the commit's files are as git stores them, such as %q"
			c.Notes = append(c.Notes, fmt.Sprintf(note, len(unfiltered), unfiltered[0]))
		}
		for _, name := range names {
			if path, _ := c.pathOf(part.owners, name); err == nil {
				err = putIfOther(draft, v, path, filepath.Join(part.Tree(), name))
			}
		}
		if err != nil {
			return err
		}
	}
	for path := range c.tracked {
		if st, _ := v.Host.Stat(path); c.folders[path] && !st.IsDir() {
			if err := draft.PutFolder(path, host.Stat{Stamp: host.Stamp{Mode: unix.S_IFDIR | 0o755}}); err != nil {
				return err
			}
		}
	}
	return nil
}

// putIfOther is put, unless the snapshot has that file already, as when the owner has only touched it.
func putIfOther(draft *frozen.Draft, v *view.View, path, source string) error {
	wanted, err := host.StatAt(unix.AT_FDCWD, source)
	has, _ := v.Host.Stat(path)
	const typeAndExecutable = unix.S_IFMT | 0o100
	if err == nil && has.Still && has.Size == wanted.Size && (has.Mode^wanted.Mode)&typeAndExecutable == 0 {
		ours, ourErr := v.Read(change.Real(path, has), view.SumMax)
		theirs, theirErr := git.ReadReal(source)
		if ourErr == nil && theirErr == nil && slices.Equal(ours, theirs) {
			return nil
		}
	}
	return put(draft, path, source)
}

// put gives a path of a draft a file or a folder of a scratch folder's.
func put(draft *frozen.Draft, path, source string) error {
	return filepath.WalkDir(source, func(at string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		file := frozen.File{Tracked: true}
		if file.Stat, err = host.StatAt(unix.AT_FDCWD, at); err == nil && file.IsSymlink() {
			file.Target, err = os.Readlink(at)
		}
		file.Mtime = time.Now().UnixNano()
		file.Fill = func(content host.File) error {
			from, err := os.Open(at)
			if err != nil {
				return err
			}
			return errors.Join(host.Copy(content, host.File(from.Fd()), file.Size), from.Close())
		}
		if err != nil {
			return err
		}
		return draft.Put(path+at[len(source):], file)
	})
}

// PutGit gives the commit's HEAD and index to each of the repositories that a draft holds, and ends what the owner was in
// the middle of there. holder is the draft's keeper, and present the snapshot as it was taken.
func (c *Checkout) PutGit(holder *Keeper, draft *frozen.Draft, v *view.View, present *frozen.Snapshot) error {
	for _, part := range c.parts {
		gitDir, inside := holder.pathOf(part.owners)
		if !inside || present.IsLive(gitDir) {
			continue
		}
		tree := treeOf(part.owners)
		err := holder.withPast(v, present, gitDir, tree, func(past *git.Past) error {
			source, err := past.SetHead(part.head)
			if err != nil {
				return err
			}
			path := below(gitDir, tree, filepath.Base(source))
			return errors.Join(draft.Remove(path), put(draft, path, source))
		})
		for _, name := range git.Unfinished() {
			err = errors.Join(err, draft.Remove(below(gitDir, tree, name)))
		}
		err = errors.Join(err, part.putExcludes(draft, v, below(gitDir, "info/exclude")))
		if err = errors.Join(err, put(draft, below(gitDir, tree, "index"), part.Index())); err != nil {
			return err
		}
	}
	return nil
}
