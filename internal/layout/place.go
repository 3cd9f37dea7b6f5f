// Package layout knows where agentfs keeps things, and which overlay a command means.
//
//	STATE/
//	  mounted/HASH           which overlay a mount point shows
//	  WORKSPACE-HASH/        one per workspace; also the engine's state directory
//	    workspace            the workspace's path
//	    identity             its inode number, by which it is known after a rename
//	    overlays/NAME/       the engine's files, and the overlay's settings, approvals and log
//	    roots/SLUG-HASH/     the engine's state directory for each further root
//	    run/NAME/            sockets, locks and the daemon's stderr
//	    mounts/NAME[@SLUG]/  default mount points
//
// Package express uses this one before most others are initialised, so it keeps to the few
// imports that come first: path, and not path/filepath.
package layout

import (
	"errors"
	"hash/fnv"
	"os"
	"path"
	"strconv"
	"strings"
	"syscall"

	"github.com/agentfs-go/agentfs/internal/problem"
)

// DefaultName is the overlay that commands use unless told otherwise.
const DefaultName = "default"

// maxName leaves room in a file name, and in a git ref's, for what is added to an overlay's name.
const maxName = 64

// Place names an overlay and gives the paths that belong to it. Paths are absolute and hold no symlink.
type Place struct {
	State     string // the top of all agentfs state
	Workspace string
	Name      string
}

// Top returns the folder that holds all state. It need not exist.
func Top() (string, error) {
	dir := os.Getenv("AGENTFS_STATE_DIR")
	if dir == "" {
		base := os.Getenv("XDG_STATE_HOME")
		if !path.IsAbs(base) {
			home, err := os.UserHomeDir()
			if err != nil {
				const fix = "set HOME or AGENTFS_STATE_DIR"
				return "", problem.Usage(fix, "there is nowhere to keep state: HOME is not set")
			}
			base = path.Join(home, ".local", "state")
		}
		dir = path.Join(base, "agentfs")
	}
	return Resolve(dir)
}

// Resolve makes a path absolute and follows the symlinks in as much of it as can be reached.
func Resolve(name string) (string, error) {
	if !path.IsAbs(name) {
		cwd, err := syscall.Getwd()
		if err != nil {
			return "", errNowhere
		}
		name = cwd + "/" + name
	}
	// The kernel knows the real path of what is open. O_PATH asks nothing of a mount, live or dead.
	const oPath = 0x200000
	if fd, err := syscall.Open(name, oPath|syscall.O_CLOEXEC, 0); err == nil {
		defer syscall.Close(fd)
		return os.Readlink("/proc/self/fd/" + strconv.Itoa(fd))
	}
	parent, err := Resolve(path.Dir(path.Clean(name)))
	return path.Join(parent, path.Base(path.Clean(name))), err
}

// Within returns name relative to dir, and whether it is dir (".") or lies below it.
func Within(dir, name string) (string, bool) {
	if name == dir {
		return ".", true
	}
	if dir == "" {
		return "", false
	}
	return strings.CutPrefix(name, strings.TrimSuffix(dir, "/")+"/")
}

// Holds reports whether name is dir or lies below it.
func Holds(dir, name string) bool {
	_, inside := Within(dir, name)
	return inside
}

// CheckName refuses a name that could not serve as a file name and as part of a git branch's.
func CheckName(name string) error {
	good := name != "" && len(name) <= maxName && name[0] != '.' && name[0] != '-' &&
		!strings.Contains(name, "..") && !strings.HasSuffix(name, ".") && !strings.HasSuffix(name, ".lock")
	if good && !strings.ContainsFunc(name, unusual) {
		return nil
	}
	fix := "use up to " + strconv.Itoa(maxName) + " letters, digits, '-', '_' and inner dots, as in fix-login"
	return problem.Usage(fix, "%q cannot name an overlay", name)
}

// NameFrom turns any text into a name. Two texts get two names.
func NameFrom(text string) string {
	if CheckName(text) == nil {
		return text
	}
	plain := strings.Map(func(r rune) rune {
		if unusual(r) || r == '.' {
			return '-'
		}
		return r
	}, text)
	return strings.TrimLeft(plain[:min(len(plain), maxName/2)]+"-"+hash(text)[:6], "-")
}

func unusual(r rune) bool {
	return (r < 'a' || r > 'z') && (r < 'A' || r > 'Z') && (r < '0' || r > '9') && r != '-' && r != '_' && r != '.'
}

func hash(text string) string {
	sum := fnv.New64a()
	sum.Write([]byte(text))
	return strconv.FormatUint(sum.Sum64(), 16)
}

// Named returns the place of another overlay of the same workspace.
func (p Place) Named(name string) Place {
	p.Name = name
	return p
}

// Dir is the workspace's state directory, which its overlays share.
func (p Place) Dir() string {
	base := strings.Map(func(r rune) rune {
		if unusual(r) {
			return '_'
		}
		return r
	}, path.Base(p.Workspace))
	return path.Join(p.State, base[:min(len(base), 16)]+"-"+hash(p.Workspace))
}

// OverlayDir holds what lasts as long as the overlay does.
func (p Place) OverlayDir() string { return path.Join(p.Dir(), "overlays", p.Name) }

// RootDir is the state directory of a further root.
func (p Place) RootDir(slug, dir string) string {
	return path.Join(p.Dir(), "roots", slug+"-"+hash(dir))
}

// StateDirs returns the state directory of every further root that any overlay has had, and then the workspace's.
func (p Place) StateDirs() (dirs []string) {
	further := path.Join(p.Dir(), "roots")
	entries, _ := os.ReadDir(further) // most workspaces have none
	for _, entry := range entries {
		dirs = append(dirs, path.Join(further, entry.Name()))
	}
	return append(dirs, p.Dir())
}

// RunDir holds the overlay's sockets and locks.
func (p Place) RunDir() string { return path.Join(p.Dir(), "run", p.Name) }

// Socket is the owner socket. Its path may be too long for a socket address.
func (p Place) Socket() string { return path.Join(p.RunDir(), "owner.sock") }

// Stderr is where the daemon writes warnings and, if it crashes, why.
func (p Place) Stderr() string { return path.Join(p.RunDir(), "stderr") }

// MountDir is the default mount point of a root. The workspace's slug is empty.
func (p Place) MountDir(slug string) string {
	if slug != "" {
		slug = "@" + slug
	}
	return path.Join(p.Dir(), "mounts", p.Name+slug)
}

// ID tells this overlay from all the user's others, in a few characters.
func (p Place) ID() string { return hash(p.RunDir()) }

// Exists reports whether the overlay has been made.
func (p Place) Exists() bool { return exists(p.OverlayDir()) }

// MustExist fails unless the overlay has been made.
func (p Place) MustExist() error {
	if err := CheckName(p.Name); err != nil || p.Exists() {
		return err
	}
	return problem.NotFound.New("`agentfs list` names its overlays", "%s has no overlay %s", p.Workspace, p.Name)
}

func exists(name string) bool {
	_, err := os.Lstat(name)
	return err == nil
}

// Check refuses a workspace and a state folder of which one holds the other.
func (p Place) Check() error {
	const hint = "choose a project's folder with -C, or set AGENTFS_STATE_DIR to a folder outside the workspace"
	if _, inside := Within(p.Workspace, p.State); inside {
		return problem.Usage(hint, "the state folder %s is inside the workspace %s", p.State, p.Workspace)
	}
	if _, inside := Within(p.State, p.Workspace); inside {
		return problem.Usage(hint, "the workspace %s is inside the state folder %s", p.Workspace, p.State)
	}
	return nil
}

// Make creates the folders that a daemon needs before it opens the overlay.
func (p Place) Make() error {
	// A folder that already holds something may be shared, like /tmp. What we put in it is private all the same.
	if entries, err := os.ReadDir(p.State); err == nil && len(entries) == 0 {
		_ = os.Chmod(p.State, 0o700)
	}
	err := os.MkdirAll(p.RunDir(), 0o700)
	if err == nil {
		err = p.label()
	}
	if errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) {
		return err
	}
	if err != nil {
		return problem.Usage("set AGENTFS_STATE_DIR to a folder that you own", "cannot keep state: %v", err)
	}
	p.noteIdentity()
	return nil
}

// label writes the workspace's path into its state directory. One that was adopted still names the old path.
func (p Place) label() error {
	owner := Place{State: p.State, Workspace: labelIn(p.Dir())}
	switch {
	case owner.Workspace == p.Workspace:
		return nil
	case owner.Dir() == p.Dir():
		return errors.New(p.Dir() + " belongs to another workspace")
	}
	return os.WriteFile(path.Join(p.Dir(), "workspace"), []byte(p.Workspace+"\n"), 0o600)
}
