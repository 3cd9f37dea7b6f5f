package toolcall

import (
	"cmp"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/afero"

	"github.com/agentfs-go/agentfs/ctl"
	"github.com/agentfs-go/agentfs/internal/roots"
	"github.com/agentfs-go/agentfs/internal/rules"
	"github.com/agentfs-go/agentfs/internal/verbs"
	"github.com/agentfs-go/agentfs/policy"
)

// files is what the tools use of a root, inside a transaction too.
type files interface {
	afero.Fs
	afero.Symlinker
	Transact(func(afero.Fs) error) error
	Rights(name string) (read, write, remove bool)
	DeniedBy(name, right string) string
	Peek(name string) (afero.File, error)
	Version(name string) uint64
}

// narrowFs is a root under one client's further rules. What they allow still passes the overlay's own gate.
// It is for package tools, whose names are clean and lead through no link.
type narrowFs struct {
	files
	call *verbs.Call
	slug string
}

// filesOf returns a root as the caller may use it.
func filesOf(c *verbs.Call, r *roots.Root) files {
	if c.Narrow == nil {
		return r.Files(c.PID)
	}
	return narrowFs{r.Files(c.PID), c, r.Slug}
}

// denied is EACCES in the words of the rule.
type denied string

func (d denied) Error() string { return string(d) }
func (denied) Unwrap() error   { return syscall.EACCES }
func (denied) Hint() string    { return "only the owner can change this client's policy" }

func (f narrowFs) isDir(name string) bool {
	info, _, err := f.files.LstatIfPossible(name)
	return err == nil && info.IsDir()
}

func (f narrowFs) hides(name string, dir bool) bool {
	return f.call.Narrow.Hidden(rules.PolicyPath(name), dir)
}

func (f narrowFs) allowed(name string, dir bool) policy.Rights {
	if f.hides(name, dir) {
		return 0
	}
	allow, _ := f.call.Narrow.Rights(rules.PolicyPath(name), dir)
	return allow &^ f.closedInGit(name)
}

// closedInGit returns the rights that the client lacks because a name lies in .git. Patterns stop there so that git
// can work. But this client runs no git, and would read hidden files from the objects, or delete another's commits.
func (f narrowFs) closedInGit(name string) policy.Rights {
	const change = policy.Write | policy.Delete
	own := f.call.Narrow
	keepsSecrets := own.HasBlacklist() || own.Restricts(policy.Read)
	switch {
	case !strings.Contains("/"+name+"/", "/.git/"):
		return 0
	case keepsSecrets && !strings.HasSuffix("/"+name, "/.git/info/exclude"): // which glob and grep go by
		return policy.All
	case keepsSecrets || own.Restricts(change):
		return change
	}
	return 0
}

// rule names what withholds a right.
func (f narrowFs) rule(name string, dir bool, right policy.Rights) string {
	if f.hides(name, dir) {
		right = 0
	} else if f.closedInGit(name)&right != 0 {
		return "this client's own policy, which closes .git too"
	}
	return f.call.Narrow.Why(rules.PolicyPath(name), dir, right).String()
}

// permit logs and returns the denial of a right, if it is withheld.
func (f narrowFs) permit(name string, dir bool, right policy.Rights) error {
	if f.allowed(name, dir)&right != 0 {
		return nil
	}
	rule := f.rule(name, dir, right)
	f.call.Record(ctl.Event{Kind: ctl.EventDenied, Op: right.String(), Root: f.slug, Path: name, Detail: rule})
	return &fs.PathError{Op: right.String(), Path: name, Err: denied(right.String() + " is denied by " + rule)}
}

// permitAt is permit for what is at a path now, or else for a new file.
func (f narrowFs) permitAt(name string, right policy.Rights) error {
	return f.permit(name, f.isDir(name), right)
}

// see fails as for a missing file if the rules hide it.
func (f narrowFs) see(name string) error {
	if f.call.Narrow.HasBlacklist() && f.hides(name, f.isDir(name)) {
		return &fs.PathError{Op: "stat", Path: name, Err: syscall.ENOENT}
	}
	return nil
}

// below calls check for a path and all that it holds. What is hidden keeps its folder in place, and is not named.
func (f narrowFs) below(top string, check func(name string, dir bool) error) error {
	return afero.Walk(f.files, top, func(name string, info fs.FileInfo, err error) error {
		if err != nil {
			return err
		}
		if f.hides(name, info.IsDir()) {
			return &fs.PathError{Op: "walk", Path: top, Err: denied("it holds something that this client's policy hides")}
		}
		return check(name, info.IsDir())
	})
}

func (f narrowFs) Rights(name string) (read, write, remove bool) {
	allow := f.allowed(name, f.isDir(name))
	read, write, remove = f.files.Rights(name)
	return read && allow&policy.Read != 0, write && allow&policy.Write != 0, remove && allow&policy.Delete != 0
}

func (f narrowFs) DeniedBy(name, right string) string {
	wanted, _ := policy.ParseRight(right)
	if dir := f.isDir(name); f.allowed(name, dir)&wanted == 0 {
		return f.rule(name, dir, wanted)
	}
	return f.files.DeniedBy(name, right)
}

func (f narrowFs) Transact(work func(afero.Fs) error) error {
	return f.files.Transact(func(inside afero.Fs) error {
		return work(narrowFs{inside.(files), f.call, f.slug})
	})
}

func (f narrowFs) Stat(name string) (fs.FileInfo, error) {
	if err := f.see(name); err != nil {
		return nil, err
	}
	return f.files.Stat(name)
}

func (f narrowFs) LstatIfPossible(name string) (fs.FileInfo, bool, error) {
	if err := f.see(name); err != nil {
		return nil, true, err
	}
	return f.files.LstatIfPossible(name)
}

func (f narrowFs) ReadlinkIfPossible(name string) (string, error) {
	if err := f.see(name); err != nil {
		return "", err
	}
	return f.files.ReadlinkIfPossible(name)
}

func (f narrowFs) Peek(name string) (afero.File, error) {
	if f.allowed(name, false)&policy.Read == 0 {
		return nil, cmp.Or[error](f.see(name), &fs.PathError{Op: "open", Path: name, Err: syscall.EACCES})
	}
	return f.files.Peek(name)
}

// Version is unknown for a file that the client may not read, or grep would answer from what other clients have read.
func (f narrowFs) Version(name string) uint64 {
	if f.allowed(name, false)&policy.Read == 0 {
		return 0
	}
	return f.files.Version(name)
}

func (f narrowFs) Open(name string) (afero.File, error) { return f.OpenFile(name, os.O_RDONLY, 0) }

func (f narrowFs) Create(name string) (afero.File, error) {
	return f.OpenFile(name, os.O_RDWR|os.O_CREATE|os.O_TRUNC, 0o666)
}

func (f narrowFs) OpenFile(name string, flags int, perm fs.FileMode) (file afero.File, err error) {
	dir, access := f.isDir(name), flags&syscall.O_ACCMODE
	if access != os.O_RDONLY || flags&os.O_CREATE != 0 {
		err = f.permit(name, dir, policy.Write)
	} else {
		err = f.see(name)
	}
	if err == nil && access != os.O_WRONLY && !dir {
		err = f.permit(name, dir, policy.Read)
	}
	if err == nil {
		file, err = f.files.OpenFile(name, flags, perm)
	}
	if err == nil && dir {
		file = narrowDir{file, f, name}
	}
	return file, err
}

// after makes a change unless it was refused.
func after(refusal error, change func() error) error {
	if refusal != nil {
		return refusal
	}
	return change()
}

func (f narrowFs) Mkdir(name string, perm fs.FileMode) error {
	return after(f.permit(name, true, policy.Write), func() error { return f.files.Mkdir(name, perm) })
}

func (f narrowFs) MkdirAll(name string, perm fs.FileMode) error {
	if f.isDir(name) {
		return f.see(name)
	}
	return after(f.MkdirAll(path.Dir(name), perm), func() error { return f.Mkdir(name, perm) })
}

func (f narrowFs) SymlinkIfPossible(target, name string) error {
	return after(f.permitAt(name, policy.Write), func() error { return f.files.SymlinkIfPossible(target, name) })
}

func (f narrowFs) Chmod(name string, mode fs.FileMode) error {
	return after(f.permitAt(name, policy.Write), func() error { return f.files.Chmod(name, mode) })
}

func (f narrowFs) Chown(name string, uid, gid int) error {
	return after(f.permitAt(name, policy.Write), func() error { return f.files.Chown(name, uid, gid) })
}

func (f narrowFs) Chtimes(name string, atime, mtime time.Time) error {
	return after(f.permitAt(name, policy.Write), func() error { return f.files.Chtimes(name, atime, mtime) })
}

func (f narrowFs) Remove(name string) error {
	return after(f.permitAt(name, policy.Delete), func() error { return f.files.Remove(name) })
}

func (f narrowFs) RemoveAll(top string) error {
	refusal := f.below(top, func(name string, dir bool) error { return f.permit(name, dir, policy.Delete) })
	return after(refusal, func() error { return f.files.RemoveAll(top) })
}

// Rename needs write at both ends, and lets no file gain a right by its new name, as the overlay's gate does.
func (f narrowFs) Rename(from, to string) error {
	refusal := f.permitAt(to, policy.Write)
	if refusal == nil {
		refusal = f.below(from, func(name string, dir bool) error {
			target := to + name[len(from):]
			if err := cmp.Or(f.permit(name, dir, policy.Write), f.permit(target, dir, policy.Write)); err != nil || dir {
				return err
			}
			if gained := f.allowed(target, false) &^ f.allowed(name, false); gained != 0 {
				return f.permit(name, false, gained&-gained)
			}
			return nil
		})
	}
	return after(refusal, func() error { return f.files.Rename(from, to) })
}

// narrowDir lists a folder without what is hidden.
type narrowDir struct {
	afero.File
	fs   narrowFs
	name string
}

func (d narrowDir) Readdir(count int) ([]fs.FileInfo, error) {
	infos, err := d.File.Readdir(count)
	return slices.DeleteFunc(infos, func(info fs.FileInfo) bool {
		return d.fs.hides(path.Join(d.name, info.Name()), info.IsDir())
	}), err
}

func (d narrowDir) Readdirnames(count int) ([]string, error) {
	names, err := d.File.Readdirnames(count)
	return slices.DeleteFunc(names, func(name string) bool { return d.fs.see(path.Join(d.name, name)) != nil }), err
}
