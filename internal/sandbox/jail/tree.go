package jail

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"
)

// Kinds of layer besides those of a Bind.
const (
	private BindKind = "private" // a filesystem of the jail's own
	masked  BindKind = "masked"
)

// privateDirs are made anew in every jail.
var privateDirs = [...]string{"/dev", "/proc", "/run", "/tmp"}

// tree is the jail's root while it is being built. Until enter, absolute paths are still the host's.
type tree struct {
	root                int
	blankDir, blankFile int
	host                MountTable
	layers              []Bind // all that covers the host, parents first
	layered             int    // how many of the host's folders are shown through overlayfs
	noOverlayfs         bool
}

// buildTree makes the jail's mounts, and makes them this thread's root.
// Preconditions: this is the main thread, which /proc/self describes.
func buildTree(spec *Spec, lacks func(protection string)) (err error) {
	if err := unix.Unshare(unix.CLONE_NEWNS); err != nil {
		return fmt.Errorf("creating namespaces: %w", err)
	}
	defer unix.Umask(unix.Umask(0))
	t := new(tree)
	if t.host, err = ReadMountTable(); err != nil {
		return err
	}
	// Otherwise what the host mounts later would arrive here, writable.
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""); err != nil {
		return mountError("/", err)
	}
	t.plan(spec)
	if err := t.makeRoot(); err != nil {
		return mountError("/", err)
	}
	if err := t.showEntries("/"); err != nil {
		return err
	}
	if t.noOverlayfs && !landlockGuardsPaths() {
		lacks("this kernel has no overlayfs, so sockets that the host made during the run, outside /run, /tmp and home, could be reached")
	}
	for _, layer := range t.layers {
		if err := t.mount(layer); err != nil {
			return err
		}
	}
	if err := t.enter(); err != nil {
		return fmt.Errorf("entering the new root: %w", err)
	}
	return nil
}

func (t *tree) makeRoot() (err error) {
	if t.root, err = newMount("tmpfs", writable, "mode=755"); err != nil {
		return err
	}
	// A mount on "/" does not show to a process whose root is the one beneath,
	// except through "..". So from here on, no symlink of the host may be followed.
	if err := unix.MoveMount(t.root, "", unix.AT_FDCWD, "/", unix.MOVE_MOUNT_F_EMPTY_PATH); err != nil {
		return err
	}
	// The private /run will cover these two.
	if t.blankDir, err = t.create("/run/dir", unix.S_IFDIR); err != nil {
		return err
	}
	t.blankFile, err = t.create("/run/file", unix.S_IFREG)
	return err
}

// plan orders the layers.
func (t *tree) plan(spec *Spec) {
	for _, dir := range privateDirs {
		t.layers = append(t.layers, Bind{Target: dir, Kind: private})
	}
	t.layers = append(t.layers, spec.Binds...)
	// On most systems the resolver's settings are a symlink into /run.
	if settings, err := filepath.EvalSymlinks("/etc/resolv.conf"); err == nil && t.around(settings).Kind == private {
		t.layers = append(t.layers, Bind{settings, settings, ReadOnly})
	}
	for _, path := range slices.Sorted(slices.Values(spec.Hide)) {
		if t.around(path).Kind.masksInside() {
			t.pinParents(path)
			t.layers = append(t.layers, Bind{Target: path, Kind: masked})
		}
	}
	for _, b := range spec.Binds {
		t.pinParents(b.Target)
	}
	// Landlock leaves /run open, of which a Readable may be a part.
	if !landlockGuardsPaths() || slices.ContainsFunc(spec.Binds, func(b Bind) bool { return b.Kind == Readable }) {
		for _, path := range boundSockets() {
			if over := t.around(path); over.Kind.masksInside() && over.Kind != Socket {
				t.layers = append(t.layers, Bind{Target: path, Kind: masked})
			}
		}
	}
	slices.SortStableFunc(t.layers, func(a, b Bind) int { return cmp.Compare(len(a.Target), len(b.Target)) })
}

// around returns the innermost layer that holds a path. The zero Bind is the read-only host.
func (t *tree) around(path string) (found Bind) {
	for _, layer := range t.layers {
		if len(layer.Target) >= len(found.Target) && within(layer.Target, path) {
			found = layer
		}
	}
	return found
}

// pinParents makes mount points of the folders between a Direct bind and a
// layer inside it. Else the command could move one of them away, layer and
// all, and put files of its own at the host's protected path.
func (t *tree) pinParents(path string) {
	over := t.around(filepath.Dir(path))
	if over.Kind != Direct || over.Source != over.Target {
		return
	}
	for dir := filepath.Dir(path); dir != over.Target; dir = filepath.Dir(dir) {
		if info, err := os.Lstat(dir); err == nil && info.IsDir() {
			t.layers = append(t.layers, Bind{dir, dir, Direct})
		}
	}
}

func (t *tree) mount(layer Bind) error {
	switch layer.Kind {
	case private:
		return t.mountPrivate(layer.Target)
	case masked:
		return t.mask(layer.Target)
	case ReadOnly, Socket:
		return t.bind(layer.Source, layer.Target, readOnly)
	case Readable:
		return t.showReadable(layer.Target)
	case Device:
		return t.bind(layer.Source, layer.Target, unix.MOUNT_ATTR_NOSUID|unix.MOUNT_ATTR_RDONLY)
	case Link:
		return t.link(layer.Source, layer.Target)
	}
	return t.bind(layer.Source, layer.Target, writable)
}

// enter leaves no trace of the host's root in this namespace.
func (t *tree) enter() error {
	if err := unix.MountSetattr(t.root, "", unix.AT_EMPTY_PATH, &unix.MountAttr{Attr_set: readOnly}); err != nil {
		return err
	}
	if err := unix.Fchdir(t.root); err != nil {
		return err
	}
	if err := unix.PivotRoot(".", "."); err != nil {
		return err
	}
	return errors.Join(unix.Unmount(".", unix.MNT_DETACH), unix.Chdir("/"))
}
