package tools

import (
	"cmp"
	"context"
	"path"

	"github.com/agentfs-go/agentfs/tools/internal/fileview"
	"github.com/agentfs-go/agentfs/tools/internal/toolerr"
)

// copier copies files, links and folders with their modes and times.
type copier struct {
	ctx    context.Context
	edit   *fileview.Edit
	dryRun bool
}

func (c copier) copy(from, to fileview.Place) error {
	if err := c.ctx.Err(); err != nil {
		return err
	}
	err := c.permitSource(from)
	if err == nil && c.dryRun {
		err = mayWrite(to)
	} else if err == nil {
		err = c.make(from, to)
	}
	if err != nil || from.IsLink() {
		return err
	}
	err = eachChild(from, func(child fileview.Place) error { return c.copy(child, to.Child(path.Base(child.Name))) })
	if err != nil || c.dryRun {
		return err
	}
	if err := c.edit.Chmod(to, from.Info.Mode()&fileview.PermissionBits); err != nil {
		return err
	}
	return toolerr.At(to.String(), to.Root.Fs.Chtimes(to.Name, from.Info.ModTime(), from.Info.ModTime()))
}

// permitSource checks for read and write, so that a copy gives no right that its source lacks.
func (c copier) permitSource(from fileview.Place) error {
	if read, write, _ := from.Rights(); !from.IsDir() && (!read || !write) {
		// Trying gives the rule's name, and queues the right for approval if the rule asks.
		if !c.dryRun && !from.IsLink() {
			if !read {
				_, err := from.ReadFile(0)
				return cmp.Or(err, from.Forbidden("read", ""))
			}
			if err := from.CheckWritable(); err != nil {
				return toolerr.From(err).Hintf("a copy needs read and write on its source; read_file and write_file make a new file with the same text")
			}
		}
		const needed = ", and a copy needs it on its source"
		if !read {
			return from.Forbidden("read", needed)
		}
		return from.Forbidden("write", needed)
	}
	return nil
}

func (c copier) make(from, to fileview.Place) error {
	if from.IsDir() {
		return c.edit.MakeDir(to, 0o700)
	}
	if from.IsLink() {
		target, err := from.Readlink()
		if err != nil {
			return err
		}
		return c.edit.Symlink(target, to)
	}
	if err := from.NeedFile(); err != nil {
		return err
	}
	source, err := from.Peek()
	if err != nil {
		return err
	}
	defer source.Close()
	return c.edit.Write(to, cancellable{c.ctx, source})
}
