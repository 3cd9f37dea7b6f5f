// Package state knows where agentfs keeps things, and which overlay a command means.
//
//	STATE/
//	  mounted/HASH           which overlay a mount point shows
//	  WORKSPACE-HASH/        one per workspace; also the engine's state directory
//	    workspace            the workspace's path
//	    overlays/NAME/       the engine's files, and the overlay's settings, approvals and log
//	    roots/SLUG-HASH/     the engine's state directory for each further root
//	    run/NAME/            sockets, locks and the daemon's stderr
//	    mounts/NAME[@SLUG]/  default mount points
package state

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/agentfs-go/agentfs/ctl"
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
		if !filepath.IsAbs(base) {
			home, err := os.UserHomeDir()
			if err != nil {
				return "", &ctl.Error{Code: ctl.CodeInvalid, Message: "there is nowhere to keep state: HOME is not set", Hint: "set HOME or AGENTFS_STATE_DIR"}
			}
			base = filepath.Join(home, ".local", "state")
		}
		dir = filepath.Join(base, "agentfs")
	}
	return Resolve(dir)
}

// Resolve makes a path absolute and follows the symlinks in as much of it as can be reached.
func Resolve(path string) (string, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved, nil
	}
	parent, err := Resolve(filepath.Dir(path))
	return filepath.Join(parent, filepath.Base(path)), err
}

// Within returns path relative to dir, and whether it is dir (".") or lies below it.
func Within(dir, path string) (string, bool) {
	if path == dir {
		return ".", true
	}
	if dir == "" {
		return "", false
	}
	return strings.CutPrefix(path, strings.TrimSuffix(dir, "/")+"/")
}

// CheckName refuses a name that could not serve as a file name and as part of a git branch's.
func CheckName(name string) error {
	good := name != "" && len(name) <= maxName && name[0] != '.' && name[0] != '-' &&
		!strings.Contains(name, "..") && !strings.HasSuffix(name, ".") && !strings.HasSuffix(name, ".lock")
	if good && !strings.ContainsFunc(name, unusual) {
		return nil
	}
	return &ctl.Error{
		Code:    ctl.CodeInvalid,
		Message: fmt.Sprintf("%q cannot name an overlay", name),
		Hint:    fmt.Sprintf("use up to %d letters, digits, '-', '_' and inner dots, as in fix-login", maxName),
	}
}

func unusual(r rune) bool {
	return (r < 'a' || r > 'z') && (r < 'A' || r > 'Z') && (r < '0' || r > '9') && r != '-' && r != '_' && r != '.'
}

func hash(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:8])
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
	}, filepath.Base(p.Workspace))
	return filepath.Join(p.State, base[:min(len(base), 16)]+"-"+hash(p.Workspace))
}

// OverlayDir holds what lasts as long as the overlay does.
func (p Place) OverlayDir() string { return filepath.Join(p.Dir(), "overlays", p.Name) }

// RootDir is the state directory of a further root.
func (p Place) RootDir(slug, path string) string {
	return filepath.Join(p.Dir(), "roots", slug+"-"+hash(path))
}

// RunDir holds the overlay's sockets and locks.
func (p Place) RunDir() string { return filepath.Join(p.Dir(), "run", p.Name) }

// Socket is the owner socket. Its path may be too long for a socket address.
func (p Place) Socket() string { return filepath.Join(p.RunDir(), "owner.sock") }

// Stderr is where the daemon writes warnings and, if it crashes, why.
func (p Place) Stderr() string { return filepath.Join(p.RunDir(), "stderr") }

// MountDir is the default mount point of a root. The workspace's slug is empty.
func (p Place) MountDir(slug string) string {
	if slug != "" {
		slug = "@" + slug
	}
	return filepath.Join(p.Dir(), "mounts", p.Name+slug)
}

// ID tells this overlay from all the user's others, in a few characters.
func (p Place) ID() string { return hash(p.RunDir()) }

// Exists reports whether the overlay has been made.
func (p Place) Exists() bool { return exists(p.OverlayDir()) }

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// Check refuses a workspace and a state folder of which one holds the other.
func (p Place) Check() error {
	if _, inside := Within(p.Workspace, p.State); inside {
		return &ctl.Error{
			Code:    ctl.CodeInvalid,
			Message: fmt.Sprintf("the state folder %s is inside the workspace %s", p.State, p.Workspace),
			Hint:    "choose a project's folder with -C, or set AGENTFS_STATE_DIR to a folder outside the workspace",
		}
	}
	if _, inside := Within(p.State, p.Workspace); inside {
		return &ctl.Error{
			Code:    ctl.CodeInvalid,
			Message: fmt.Sprintf("the workspace %s is inside the state folder %s", p.Workspace, p.State),
			Hint:    "choose a project's folder with -C, or set AGENTFS_STATE_DIR to a folder of its own",
		}
	}
	return nil
}

// Make creates the folders that a daemon needs before it opens the overlay.
func (p Place) Make() error {
	err := os.MkdirAll(p.RunDir(), 0o700)
	if err == nil {
		err = os.Chmod(p.State, 0o700)
	}
	if label := filepath.Join(p.Dir(), "workspace"); err == nil && !exists(label) {
		err = os.WriteFile(label, []byte(p.Workspace+"\n"), 0o600)
	}
	if err != nil {
		return &ctl.Error{Code: ctl.CodeFailed, Message: "cannot keep state: " + err.Error(), Hint: "set AGENTFS_STATE_DIR to a folder that you own"}
	}
	return nil
}
