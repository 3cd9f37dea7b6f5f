package fileview

import (
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"os"
	"slices"
	"sync"
	"syscall"

	"github.com/spf13/afero"

	"github.com/agentfs-go/agentfs/tools/internal/toolerr"
)

// PermissionBits are the bits of a mode that chmod sets.
const PermissionBits = fs.ModePerm | fs.ModeSetuid | fs.ModeSetgid | fs.ModeSticky

type transactor interface {
	Transact(func(afero.Fs) error) error
}

// plainEdits orders the edits of every Fs that has no transactions. It is one
// lock for the process, because two Fs values may be the same files.
var plainEdits sync.Mutex

// Edit is a view that can be changed, all or nothing. An Fs with transactions
// sees to that itself. On any other, what an edit displaces is moved aside,
// and put back if the edit fails.
type Edit struct {
	*View
	undo  []func() error
	aside map[Place]bool // to remove once the edit has succeeded
	open  []afero.File   // replaced files, which an undo copies back
}

// Edit runs change while no other edit runs, and undoes it if it fails.
// Places must be resolved anew, through the Edit.
func (v *View) Edit(change func(*Edit) error) error {
	e := &Edit{View: &View{Strict: v.Strict}, aside: map[Place]bool{}}
	defer v.lockPlain()()
	return e.enter(v.Roots, change)
}

func (v *View) lockPlain() (unlock func()) {
	for _, root := range v.Roots {
		if _, ok := root.Fs.(transactor); !ok {
			plainEdits.Lock()
			return plainEdits.Unlock
		}
	}
	return func() {}
}

// enter opens a transaction on each root in turn: a link may lead into any of them.
func (e *Edit) enter(roots []*Root, change func(*Edit) error) error {
	if len(roots) == 0 {
		return e.finish(change(e))
	}
	root := *roots[0]
	e.Roots = append(e.Roots, &root)
	atomic, ok := root.Fs.(transactor)
	if !ok {
		return e.enter(roots[1:], change)
	}
	return atomic.Transact(func(inside afero.Fs) error {
		root.Fs, root.atomic = inside, true
		return e.enter(roots[1:], change)
	})
}

func (e *Edit) finish(err error) error {
	for _, file := range e.open {
		defer file.Close()
	}
	if err == nil {
		for p := range e.aside {
			if p.Refresh() == nil && p.Info != nil { // else its folder went too
				err = errors.Join(err, p.Root.Fs.RemoveAll(p.Name))
			}
		}
		return err
	}
	for _, undo := range slices.Backward(e.undo) {
		if failed := undo(); failed != nil {
			return toolerr.Internal.New("%v; and undoing the edit failed: %v", err, failed)
		}
	}
	return err
}

// did words the outcome of a step at p, and notes how to take it back.
func (e *Edit) did(p Place, err error, undo func() error) error {
	if err == nil && !p.Root.atomic {
		e.undo = append(e.undo, undo)
	}
	return toolerr.At(p.String(), err)
}

func (e *Edit) made(p Place, err error) error {
	return e.did(p, err, func() error { return p.Root.Fs.Remove(p.Name) })
}

// MakeDir makes the folder p and its parents, if they are missing.
func (e *Edit) MakeDir(p Place, mode fs.FileMode) error {
	if err := p.Refresh(); err != nil {
		return toolerr.At(p.String(), err)
	}
	if p.Info != nil || p.Name == "." {
		return p.NeedDir()
	}
	if err := e.MakeDir(p.Parent(), 0o755); err != nil {
		return err
	}
	return e.made(p, p.Root.Fs.Mkdir(p.Name, mode))
}

// Write makes or replaces the file p, and makes its parents. A file that is there keeps its mode.
func (e *Edit) Write(p Place, content io.Reader) error {
	if err := e.MakeDir(p.Parent(), 0o755); err != nil {
		return err
	}
	if err := p.Refresh(); err != nil {
		return toolerr.At(p.String(), err)
	}
	if p.Info == nil {
		return e.create(p, content)
	}
	if err := p.NeedFile(); err != nil {
		return err
	}
	if p.Root.atomic {
		return toolerr.At(p.String(), p.fill(os.O_TRUNC, content))
	}
	return e.replace(p, content)
}

func (e *Edit) create(p Place, content io.Reader) error {
	file, err := p.Root.Fs.OpenFile(p.Name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if err := e.made(p, err); err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	return toolerr.At(p.String(), errors.Join(err, file.Close()))
}

func (p Place) fill(flag int, content io.Reader) error {
	file, err := p.Root.Fs.OpenFile(p.Name, os.O_WRONLY|flag, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	return errors.Join(err, file.Close())
}

// replace swaps a finished file in, so that a reader or a crash meets the old content or the new.
func (e *Edit) replace(p Place, content io.Reader) error {
	if err := p.CheckWritable(); err != nil {
		return err
	}
	old, readErr := p.Open()
	if readErr == nil {
		e.open = append(e.open, old)
	}
	return e.did(p, p.swap(content), func() error {
		if readErr != nil {
			return readErr
		}
		return p.swap(old)
	})
}

func (p Place) swap(content io.Reader) error {
	files, fresh := p.Root.Fs, p.sibling()
	err := fresh.fill(os.O_CREATE|os.O_EXCL, content)
	if owner, ok := p.Info.Sys().(*syscall.Stat_t); ok && err == nil {
		_ = files.Chown(fresh.Name, int(owner.Uid), int(owner.Gid)) // only root may give a file away
	}
	if err == nil {
		err = files.Chmod(fresh.Name, p.Info.Mode()&PermissionBits)
	}
	if err == nil {
		err = files.Rename(fresh.Name, p.Name)
	}
	if err != nil {
		_ = files.Remove(fresh.Name) // it may never have been made
	}
	return err
}

func (p Place) sibling() Place { return p.Parent().Child(".agentfs-" + rand.Text()) }

// CheckWritable opens the file p for writing and writes nothing, so that a refusal comes in the Fs's own words.
func (p Place) CheckWritable() error {
	file, err := p.Root.Fs.OpenFile(p.Name, os.O_WRONLY, 0)
	if err == nil {
		err = file.Close()
	}
	return toolerr.At(p.String(), err)
}

// Append adds to the end of the file p without copying it, as a transaction would.
func (v *View) Append(p Place, content io.Reader) error {
	defer v.lockPlain()()
	return toolerr.At(p.String(), p.fill(os.O_APPEND, content))
}

// Remove removes p and all below it.
func (e *Edit) Remove(p Place) error {
	if p.Root.atomic {
		return toolerr.At(p.String(), p.Root.Fs.RemoveAll(p.Name))
	}
	aside := p.sibling()
	e.aside[aside] = true
	return e.rename(p, aside)
}

// isEmpty reports whether a folder holds nothing but what this edit has removed.
func (e *Edit) isEmpty(dir Place) bool {
	entries, err := dir.ReadDir()
	return err == nil && !slices.ContainsFunc(entries, func(entry fs.DirEntry) bool { return !e.aside[dir.Child(entry.Name())] })
}

// Rename moves from to a place in the same root, and makes its parents. It replaces a file, but no folder.
func (e *Edit) Rename(from, to Place) error {
	err := e.MakeDir(to.Parent(), 0o755)
	if err == nil && !to.Root.atomic && to.Refresh() == nil && to.Info != nil {
		err = e.Remove(to)
	}
	if err != nil {
		return err
	}
	return e.rename(from, to)
}

func (e *Edit) rename(from, to Place) error {
	files := from.Root.Fs
	return e.did(from, files.Rename(from.Name, to.Name), func() error { return files.Rename(to.Name, from.Name) })
}

// Symlink makes a link at p, and makes its parents.
func (e *Edit) Symlink(target string, p Place) error {
	linker, ok := p.Root.Fs.(afero.Linker)
	if !ok {
		return toolerr.Unavailable.New("%q: this file system has no symbolic links", p)
	}
	if err := e.MakeDir(p.Parent(), 0o755); err != nil {
		return err
	}
	return e.made(p, linker.SymlinkIfPossible(target, p.Name))
}

// Chmod sets the permission bits of p.
func (e *Edit) Chmod(p Place, mode fs.FileMode) error {
	if err := p.Refresh(); err != nil || p.Info == nil || p.Info.Mode()&PermissionBits == mode {
		return toolerr.At(p.String(), err)
	}
	files, before := p.Root.Fs, p.Info.Mode()&PermissionBits
	return e.did(p, files.Chmod(p.Name, mode), func() error { return files.Chmod(p.Name, before) })
}
