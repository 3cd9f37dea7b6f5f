package layout

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"strconv"
	"strings"
	"syscall"
)

// labelIn returns the workspace that a state directory names, or the empty string.
func labelIn(dir string) string {
	label, _ := os.ReadFile(path.Join(dir, "workspace"))
	return strings.TrimSuffix(string(label), "\n")
}

// Workspaces returns a place for each workspace that has state under top, whether or not its folder is still there.
func Workspaces(top string) (places []Place, err error) {
	entries, err := os.ReadDir(top)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, entry := range entries {
		dir := path.Join(top, entry.Name())
		if place := (Place{State: top, Workspace: labelIn(dir), Name: DefaultName}); place.Dir() == dir {
			places = append(places, place)
		}
	}
	return places, err
}

// FindStored is Find for a command that needs only the state, so that dir may name a workspace that is gone.
func FindStored(dir, name string) (Position, error) {
	at, err := Find(dir, name)
	if err == nil || dir == "" {
		return at, err
	}
	top, noTop := Top()
	workspace, unresolved := Resolve(dir)
	place := Place{State: top, Workspace: workspace, Name: DefaultName}
	if noTop != nil || unresolved != nil || !place.Gone() || !exists(place.Dir()) {
		return at, err
	}
	return Position{Place: place, Here: "."}, nil
}

// Gone reports whether the workspace's folder is no longer at its path.
func (p Place) Gone() bool {
	info, err := os.Stat(p.Workspace)
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) || err == nil && !info.IsDir()
}

// identity is the same for a folder after a rename.
func identity(dir string) string {
	var st syscall.Stat_t
	if syscall.Stat(dir, &st) != nil {
		return ""
	}
	return strconv.FormatUint(st.Ino, 10) + "\n"
}

// noteIdentity serves only a hint, so it may fail.
func (p Place) noteIdentity() {
	file, now := path.Join(p.Dir(), "identity"), identity(p.Workspace)
	if noted, _ := os.ReadFile(file); now != "" && string(noted) != now {
		_ = os.WriteFile(file, []byte(now), 0o600)
	}
}

// MayHaveBeen reports whether the workspace could be one that is gone, renamed or moved to another disk.
func (p Place) MayHaveBeen(gone Place) bool {
	noted, _ := os.ReadFile(path.Join(gone.Dir(), "identity"))
	sameName := path.Base(p.Workspace) == path.Base(gone.Workspace)
	return sameName || len(noted) == 0 || string(noted) == identity(p.Workspace)
}

// Quote returns a path as a shell must be given it.
func Quote(name string) string {
	if !strings.ContainsFunc(name, func(r rune) bool { return r != '/' && unusual(r) }) {
		return name
	}
	return "'" + strings.ReplaceAll(name, "'", `'\''`) + "'"
}
