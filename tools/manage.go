package tools

import (
	"cmp"
	"context"
	"path"
	"strings"
	"syscall"

	"github.com/agentfs-go/agentfs/tools/internal/args"
	"github.com/agentfs-go/agentfs/tools/internal/fileview"
	"github.com/agentfs-go/agentfs/tools/internal/toolerr"
)

func managePathTool() declaration {
	return declare("manage_path", "Make, delete, move or copy a path", destructive, managePath,
		"Make a folder, or delete, move, copy or chmod a file or folder. Parent folders are made. "+
			"Delete and move act on a link itself. Copy keeps mode and times.")
}

type manageArgs struct {
	Operation   string    `arg:"operation,required" enum:"create_dir,delete,move,copy,chmod" doc:"What to do."`
	Path        string    `arg:"path,required" doc:"The file or folder."`
	NewPath     string    `arg:"new_path" doc:"For move and copy: the whole new path, not the folder to put it in."`
	Destination string    `arg:"destination_path" doc:"Another name for new_path."`
	Mode        args.Name `arg:"mode" doc:"For chmod: +x, -x, or octal digits such as 755."`
	Recursive   bool      `arg:"recursive" doc:"Allow deleting or copying a folder that is not empty."`
	Overwrite   bool      `arg:"overwrite" doc:"Allow move and copy to replace a file or an empty folder."`
	editArgs
}

type manageResult struct {
	Operation string `json:"operation" doc:"What was done."`
	Path      string `json:"path" doc:"The file or folder."`
	NewPath   string `json:"new_path,omitempty" doc:"Where it was moved or copied to."`
	Created   *bool  `json:"created,omitempty" doc:"For create_dir: false if the folder was there."`
	Deleted   *bool  `json:"deleted,omitempty" doc:"For delete: false if nothing was there."`
	DryRun    bool   `json:"dry_run,omitempty" doc:"Nothing was changed."`
}

func managePath(ctx context.Context, c *call, a manageArgs) (*manageResult, error) {
	if a.Destination != "" && a.NewPath != "" && a.Destination != a.NewPath {
		return nil, toolerr.Invalid.New("new_path and destination_path differ").Hintf("give one of them")
	}
	a.NewPath = cmp.Or(a.NewPath, a.Destination)
	if (a.Operation == "chmod") != (a.Mode != "") {
		return nil, toolerr.Invalid.New("mode goes with chmod, and only with that").Hintf(modeHint)
	}
	twoEnds := a.Operation == "move" || a.Operation == "copy"
	if twoEnds != (a.NewPath != "") {
		return nil, toolerr.Invalid.New("new_path goes with move and copy, and only with those").
			Hintf("for move and copy, give the whole new path as new_path")
	}
	r := &manageResult{Operation: a.Operation, DryRun: a.DryRun}
	err := c.edit(ctx, a.DryRun, func(e *fileview.Edit) ([]string, error) {
		resolve := e.Resolve
		if a.Operation == "move" || a.Operation == "delete" {
			resolve = e.ResolveName
		}
		p, err := resolve(a.Path)
		if err == nil && a.Expected != "" {
			err = a.checkFile(p, c.Limits.EditBytes)
		}
		if err != nil {
			return nil, err
		}
		switch r.Path = p.String(); a.Operation {
		case "create_dir":
			r.Created = new(p.Info == nil)
			return a.createDir(e, p)
		case "delete":
			r.Deleted = new(p.Info != nil)
			return a.delete(e, p)
		case "chmod":
			return a.chmod(e, p)
		}
		to, err := resolve(a.NewPath)
		if err != nil {
			return nil, err
		}
		r.NewPath = to.String()
		return a.transfer(ctx, e, p, to)
	})
	if err != nil {
		return nil, err
	}
	return r, nil
}

func (a manageArgs) checkFile(p fileview.Place, limit int64) error {
	content, err := p.ReadFile(limit)
	if err != nil && p.Info != nil {
		return err
	}
	return a.check(p, content)
}

func (a manageArgs) createDir(e *fileview.Edit, p fileview.Place) ([]string, error) {
	switch {
	case p.IsDir():
		return nil, nil
	case p.Info != nil:
		return nil, toolerr.Exists.New("%q exists, and is not a folder", p).Hintf("delete or move it first")
	case p.NeedRoom() != nil:
		return nil, p.NeedRoom()
	case a.DryRun:
		return nil, mayWrite(p)
	}
	return []string{p.String()}, e.MakeDir(p, 0o755)
}

func (a manageArgs) delete(e *fileview.Edit, p fileview.Place) ([]string, error) {
	if p.Name == "." {
		return nil, toolerr.Invalid.New("%q is the root, which is never deleted", a.Path).Hintf("name something inside it")
	}
	if p.Info == nil {
		return nil, nil
	}
	if strings.HasSuffix(a.Path, "/") && !p.IsDir() && !p.IsLink() {
		return nil, p.NeedDir()
	}
	if !a.Recursive {
		if err := needEmpty(p, "set recursive to delete it with all that it holds"); err != nil {
			return nil, err
		}
	}
	if a.DryRun {
		return nil, mayDelete(p)
	}
	return []string{p.String()}, e.Remove(p)
}

func mayDelete(p fileview.Place) error {
	if _, _, remove := p.Rights(); !remove {
		return p.Forbidden("delete", "")
	}
	return eachChild(p, mayDelete)
}

// mayMove asks what the move itself would. Between roots that is a copy and a deletion.
func mayMove(from, to fileview.Place) error {
	if err := cmp.Or(mayWrite(from), mayWrite(to)); err != nil {
		return err
	}
	read, _, remove := from.Rights()
	mayRead, _, mayRemove := to.Rights()
	if from.Root != to.Root {
		mayRead, mayRemove = true, true
	}
	const gained = ", and the new name would allow it"
	switch {
	case from.IsDir():
	case mayRead && !read:
		return from.Forbidden("read", gained)
	case mayRemove && !remove:
		return from.Forbidden("delete", gained)
	}
	return eachChild(from, func(child fileview.Place) error { return mayMove(child, to.Child(path.Base(child.Name))) })
}

// eachChild calls visit for what p holds, if it is a folder.
func eachChild(p fileview.Place, visit func(fileview.Place) error) error {
	if !p.IsDir() {
		return nil
	}
	entries, err := p.ReadDir()
	if err != nil {
		return err
	}
	for _, entry := range entries {
		child := p.Child(entry.Name())
		if err := child.Refresh(); err != nil {
			return toolerr.At(child.String(), err)
		}
		if child.Info != nil {
			if err := visit(child); err != nil {
				return err
			}
		}
	}
	return nil
}

func needEmpty(p fileview.Place, hint string) error {
	return eachChild(p, func(fileview.Place) error {
		return toolerr.NotEmpty.New("the folder %q is not empty", p).Hintf("%s", hint)
	})
}

// transfer moves or copies.
func (a manageArgs) transfer(ctx context.Context, e *fileview.Edit, from, to fileview.Place) ([]string, error) {
	if err := a.checkEnds(from, to); err != nil {
		return nil, err
	}
	if target, err := e.Follow(from); from.IsLink() && err == nil && target.String() == to.String() && to.Info != nil {
		return nil, toolerr.Invalid.New("%q is a link to %q, and would replace it", from, to).Hintf("give another new_path")
	}
	copying := copier{ctx: ctx, edit: e, dryRun: a.DryRun}
	if a.Operation == "copy" {
		return []string{to.String()}, copying.copy(from, to)
	}
	changed := []string{from.String(), to.String()}
	if a.DryRun {
		return nil, mayMove(from, to)
	}
	if from.Root == to.Root {
		return changed, e.Rename(from, to)
	}
	if to.Info != nil && !to.IsDir() {
		if err := e.Remove(to); err != nil {
			return nil, err
		}
	}
	if err := copying.copy(from, to); err != nil {
		return nil, err
	}
	return changed, e.Remove(from)
}

func (a manageArgs) checkEnds(from, to fileview.Place) error {
	if err := from.Need(); err != nil {
		return err
	}
	switch {
	case from.Name == "." && a.Operation == "move":
		return toolerr.Invalid.New("%q is the root, which is never moved", a.Path).Hintf("name something inside it")
	case to.Within(from) && (from.IsDir() || to.Info != nil) || sameFile(from, to):
		return toolerr.Invalid.New("cannot %s %q onto or into itself", a.Operation, from).Hintf("give another new_path")
	case to.Info == nil && !from.IsDir() && strings.HasSuffix(a.NewPath, "/"):
		return toolerr.IsADirectory.New("%q names a folder", a.NewPath).Hintf("new_path is the whole new path, not the folder to put it in")
	case to.Info == nil:
		if err := to.NeedRoom(); err != nil {
			return err
		}
	case !a.Overwrite:
		return toolerr.Exists.New("%q exists", to).Hintf("set overwrite to replace it; new_path is the whole new path, not the folder to put it in")
	case to.IsDir() && !from.IsDir():
		return toolerr.IsADirectory.New("%q is a folder", to).Hintf("new_path is the whole new path, not the folder to put it in")
	case from.IsDir():
		if err := to.NeedDir(); err != nil {
			return err
		}
		if err := needEmpty(to, "delete it first, or give another new_path"); err != nil {
			return err
		}
	}
	if a.Operation == "copy" && !a.Recursive {
		return needEmpty(from, "set recursive to copy it with all that it holds")
	}
	return nil
}

// sameFile reports whether two places are hard links to one file, which a copy would empty.
func sameFile(a, b fileview.Place) bool {
	if a.Info == nil || b.Info == nil || a.Root != b.Root {
		return false
	}
	one, ok := a.Info.Sys().(*syscall.Stat_t)
	other, also := b.Info.Sys().(*syscall.Stat_t)
	return ok && also && one.Nlink > 1 && one.Dev == other.Dev && one.Ino == other.Ino
}
