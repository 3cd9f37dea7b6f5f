package repo

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"

	"github.com/spf13/afero"
	"golang.org/x/sys/unix"

	"github.com/agentfs-go/agentfs/internal/problem"
	"github.com/agentfs-go/agentfs/overlay/internal/host"
	"github.com/agentfs-go/agentfs/overlay/internal/paths"
	"github.com/agentfs-go/agentfs/overlay/internal/tree"
	"github.com/agentfs-go/agentfs/overlay/internal/view"
)

// A copier writes files of a scratch folder into a paused overlay, as the agent would. It follows no link on either side.
type copier struct {
	from   *os.Root
	to     *paths.Fs
	view   *view.View
	paused *tree.Paused
	// keepsFolders is set if a folder stays when its last file goes.
	keepsFolders bool
}

func newCopier(k *Keeper, p *tree.Paused, from *os.Root) *copier {
	return &copier{from: from, to: paths.New(k.Tree, p.Caller()), view: p.View, paused: p}
}

func (c *copier) find(path string) (place view.Place, err error) {
	c.paused.See(func(v *view.View) { place, err = v.Find(path) })
	return place, err
}

// file makes a path of the view the scratch folder's file with a name. If that is none, a file at the path goes.
func (c *copier) file(name, path string) error {
	info, err := c.from.Lstat(name)
	place, absent := c.find(path)
	if err != nil || info.IsDir() {
		if absent != nil || place.IsDir() {
			return nil
		}
		return c.remove(path)
	}
	if absent == nil && c.holds(&place, name, info) {
		return nil
	}
	// A file is written in place, so that a program which has it open goes on writing to the view.
	inPlace := absent == nil && place.Type() == unix.S_IFREG && info.Mode().IsRegular()
	if absent != nil {
		err = c.makeFolder(host.Parent(path))
	} else if !inPlace {
		err = c.makeWay(path, &place)
	}
	if err != nil {
		return err
	}
	if !info.Mode().IsRegular() {
		target, err := c.from.Readlink(name)
		if err != nil {
			return err
		}
		return c.to.SymlinkIfPossible(target, path)
	}
	perm := fs.FileMode(0o644)
	if inPlace {
		perm = fs.FileMode(c.view.Stat(&place).Perm())
		c.knows(&place)
	}
	perm &^= 0o111
	if info.Mode()&0o100 != 0 {
		perm |= perm & 0o444 >> 2
	}
	return c.write(name, path, perm)
}

// makeWay removes what is at a path. Of a folder, only empty folders may be left: git knows no file in it.
func (c *copier) makeWay(path string, place *view.Place) error {
	if !place.IsDir() {
		return c.to.Remove(path)
	}
	err := afero.Walk(c.to, path, func(_ string, info fs.FileInfo, err error) error {
		if err == nil && !info.IsDir() {
			return inTheWay(path)
		}
		return err
	})
	if err != nil {
		return err
	}
	return c.to.RemoveAll(path)
}

func inTheWay(path string) error {
	return problem.Usage("nothing was changed; have the agent commit that, move it or remove it, and sync again",
		"the agent's %q is in the way, and is not in its git", path)
}

// knows keeps a file that is written anew from counting as overwritten unread: git has merged its base in.
func (c *copier) knows(place *view.Place) {
	if base := c.view.Tables.Base(place.Origin); base != nil {
		c.paused.Seen(place.Origin, base.Stamp)
	} else if place.Backed() {
		c.paused.Seen(place.Origin, place.Host.Stamp)
	}
}

func (c *copier) holds(place *view.Place, name string, info fs.FileInfo) bool {
	if !info.Mode().IsRegular() {
		ours, ourErr := c.view.Readlink(place)
		theirs, theirErr := c.from.Readlink(name)
		return ourErr == nil && theirErr == nil && ours == theirs
	}
	st := c.view.Stat(place)
	if st.Size != info.Size() || (st.Mode^uint32(info.Mode()))&0o100 != 0 {
		return false
	}
	ours, ourErr := c.view.Read(place, view.SumMax)
	theirs, theirErr := c.from.ReadFile(name)
	return ourErr == nil && theirErr == nil && bytes.Equal(ours, theirs)
}

func (c *copier) write(name, path string, perm fs.FileMode) error {
	source, err := c.from.Open(name)
	if err != nil {
		return err
	}
	defer source.Close()
	target, err := c.to.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, perm)
	if err != nil {
		return err
	}
	_, err = io.Copy(target, source)
	return errors.Join(err, target.Close(), c.to.Chmod(path, perm))
}

// makeFolder makes a path a real folder, unless a file is in the way.
func (c *copier) makeFolder(path string) error {
	place, absent := c.find(path)
	switch {
	case absent == nil && place.IsDir():
		return nil
	case absent == nil:
		return inTheWay(path)
	}
	if err := c.makeFolder(host.Parent(path)); err != nil {
		return err
	}
	return c.to.Mkdir(path, 0o755)
}

// remove takes a file away, and the folders that this empties, as git does.
func (c *copier) remove(path string) error {
	if err := c.to.Remove(path); err != nil {
		return err
	}
	for dir := host.Parent(path); dir != host.Top; dir = host.Parent(dir) {
		if c.keepsFolders || c.to.Remove(dir) != nil {
			break
		}
	}
	return nil
}
