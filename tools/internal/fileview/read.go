package fileview

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/spf13/afero"

	"github.com/agentfs-go/agentfs/tools/internal/near"
	"github.com/agentfs-go/agentfs/tools/internal/toolerr"
)

// Refresh fills in p.Info, with nil if nothing is there.
func (p *Place) Refresh() (err error) {
	if lstater, ok := p.Root.Fs.(afero.Lstater); ok {
		p.Info, _, err = lstater.LstatIfPossible(p.Name)
	} else {
		p.Info, err = p.Root.Fs.Stat(p.Name)
	}
	if err != nil {
		p.Info = nil
	}
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return nil
	}
	return err
}

// Readlink returns the target of the link at p.
func (p Place) Readlink() (string, error) {
	reader, ok := p.Root.Fs.(afero.LinkReader)
	if !ok {
		return "", toolerr.At(p.String(), errors.ErrUnsupported)
	}
	target, err := reader.ReadlinkIfPossible(p.Name)
	return target, toolerr.At(p.String(), err)
}

// Rights returns what policy allows at p, or everything if the Fs has no policy.
func (p Place) Rights() (read, write, remove bool) {
	if guarded, ok := p.Root.Fs.(interface {
		Rights(name string) (read, write, remove bool)
	}); ok {
		return guarded.Rights(p.Name)
	}
	return true, true, true
}

// Version returns a number that changes whenever what Peek reads at p does, or zero if the Fs cannot say.
func (p Place) Version() uint64 {
	if versions, ok := p.Root.Fs.(interface{ Version(name string) uint64 }); ok {
		return versions.Version(p.Name)
	}
	return 0
}

// Forbidden is the denial of a right at p, for an act that was not tried. It names the rule if the Fs can.
func (p Place) Forbidden(right, detail string) error {
	var rule string
	if guarded, ok := p.Root.Fs.(interface {
		DeniedBy(name, right string) string
	}); ok {
		rule = guarded.DeniedBy(p.Name, right)
	}
	return toolerr.Denied.New("%q: %s is denied by %s%s", p, right, cmp.Or(rule, "policy"), detail).Hintf("file_info shows the rights on a path")
}

// Need fails unless something is at p.
func (p Place) Need() error {
	if p.Info != nil {
		return nil
	}
	if err := p.NeedRoom(); err != nil {
		return err
	}
	return toolerr.NotFound.New("%q does not exist", p).Hintf("%s", p.suggest())
}

// NeedRoom fails if a file stands where a parent folder of p should be.
func (p Place) NeedRoom() error {
	if p.blocker != "" {
		return toolerr.NotADirectory.New("%q: %q is a file, not a folder", p, p.blocker)
	}
	return nil
}

// NeedFile fails unless a regular file is at p.
func (p Place) NeedFile() error {
	switch {
	case p.Info == nil:
		return p.Need()
	case p.IsDir():
		return toolerr.IsADirectory.New("%q is a folder", p).Hintf("name a file; list_dir shows what the folder holds")
	case !p.Info.Mode().IsRegular():
		return toolerr.Invalid.New("%q is not a regular file", p)
	}
	return nil
}

// NeedDir fails unless a folder is at p.
func (p Place) NeedDir() error {
	if p.Info != nil && !p.IsDir() {
		return toolerr.NotADirectory.New("%q is not a folder", p).Hintf("read_file shows a file")
	}
	return p.Need()
}

// firstMissing returns p, or the topmost folder above it that is missing too.
func (p Place) firstMissing() Place {
	missing := p
	for parent := p.Parent(); parent.Name != "." && parent.Refresh() == nil && parent.Info == nil; parent = parent.Parent() {
		missing = parent
	}
	return missing
}

// suggest names what resembles the first missing part of p.
func (p Place) suggest() string {
	missing := p.firstMissing()
	entries, _ := missing.Parent().ReadDir() // a hint can do without
	names := make([]string, len(entries))
	for i, entry := range entries {
		names[i] = entry.Name()
	}
	similar := near.Names(path.Base(missing.Name), names)
	if similar == nil {
		return "glob with the pattern " + strconv.Quote("**/"+path.Base(p.Name)) + " looks for it in every folder"
	}
	for i, name := range similar {
		similar[i] = strconv.Quote(missing.Parent().Child(name).String())
	}
	return "did you mean " + strings.Join(similar, " or ") + "?"
}

// Open opens p for reading.
func (p Place) Open() (afero.File, error) {
	file, err := p.Root.Fs.Open(p.Name)
	if err != nil {
		return nil, toolerr.At(p.String(), err)
	}
	return file, nil
}

// Peek is Open for a file whose content the caller will not be shown whole.
// The overlay tells an informed overwrite from a blind one by what was read.
func (p Place) Peek() (afero.File, error) {
	peeker, ok := p.Root.Fs.(interface {
		Peek(name string) (afero.File, error)
	})
	if !ok {
		return p.Open()
	}
	file, err := peeker.Peek(p.Name)
	if errors.Is(err, fs.ErrPermission) {
		if read, _, _ := p.Rights(); !read {
			return nil, p.Forbidden("read", "")
		}
	}
	if err != nil {
		return nil, toolerr.At(p.String(), err)
	}
	return file, nil
}

// ReadFile returns the content of the regular file at p, which may hold at most limit bytes.
func (p Place) ReadFile(limit int64) ([]byte, error) { return p.readAll(p.Open, limit) }

// PeekFile is to ReadFile as Peek is to Open.
func (p Place) PeekFile(limit int64) ([]byte, error) { return p.readAll(p.Peek, limit) }

func (p Place) readAll(open func() (afero.File, error), limit int64) ([]byte, error) {
	if err := p.NeedFile(); err != nil {
		return nil, err
	}
	file, err := open()
	if err != nil {
		return nil, err
	}
	defer file.Close()
	var data bytes.Buffer
	if p.Info.Size() <= limit {
		data.Grow(int(p.Info.Size()) + bytes.MinRead)
		if _, err := data.ReadFrom(io.LimitReader(file, limit+1)); err != nil {
			return nil, toolerr.At(p.String(), err)
		}
	}
	if size := max(p.Info.Size(), int64(data.Len())); size > limit {
		return nil, toolerr.TooLarge.New("%q has %d bytes, and this tool takes at most %d", p, size, limit).
			Hintf("use a shell command for this file, or ask the owner to raise the limit")
	}
	return data.Bytes(), nil
}

// ReadDir returns the entries of the folder at p, sorted by name.
func (p Place) ReadDir() ([]fs.DirEntry, error) {
	dir, err := p.Root.Fs.OpenFile(p.Name, os.O_RDONLY|syscall.O_DIRECTORY, 0)
	if err != nil {
		return nil, toolerr.At(p.String(), err)
	}
	defer dir.Close()
	var entries []fs.DirEntry
	if quick, ok := dir.(fs.ReadDirFile); ok {
		entries, err = quick.ReadDir(-1)
	} else {
		var infos []fs.FileInfo
		infos, err = dir.Readdir(-1)
		for _, info := range infos {
			entries = append(entries, fs.FileInfoToDirEntry(info))
		}
	}
	slices.SortFunc(entries, func(a, b fs.DirEntry) int { return strings.Compare(a.Name(), b.Name()) })
	return entries, toolerr.At(p.String(), err)
}
