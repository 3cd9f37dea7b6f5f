package jail

import (
	"errors"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// masksInside reports whether hidden paths are masked in a layer of this kind. The empty one is the read-only host.
func (k BindKind) masksInside() bool { return k == "" || k == Direct || k == Readable || k == Socket }

// showReadable shows a folder through overlayfs where it can, so that no socket or FIFO in it answers.
func (t *tree) showReadable(path string) error {
	if info, err := os.Lstat(path); err == nil && info.IsDir() && !t.host.below(path) && t.showLayered(path) == nil {
		return nil
	}
	return t.bind(path, path, readOnly)
}

// link makes a symbolic link in one of the jail's own folders, unless a bind has brought it along.
func (t *tree) link(to, path string) error {
	dir, err := t.create(filepath.Dir(path), unix.S_IFDIR)
	if err != nil {
		return mountError(path, err)
	}
	defer unix.Close(dir)
	if err := unix.Symlinkat(to, dir, filepath.Base(path)); !errors.Is(err, unix.EEXIST) {
		return mountError(path, err)
	}
	return nil
}

// sockets returns the paths at or below which the command may connect to the host's sockets.
func (s *Spec) sockets() (paths []string) {
	for _, b := range s.Binds {
		if b.Kind == Socket {
			paths = append(paths, b.Target)
		}
	}
	return paths
}
