package jail

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/agentfs-go/agentfs/internal/mounttable"
)

// MountTable is the kernel's list of this process's mounts, in the order of mounting.
type MountTable []mounttable.Mount

// ReadMountTable reads the table without touching any mount.
func ReadMountTable() (MountTable, error) { return mounttable.Read() }

// holding returns the mount on which a path lies.
func (t MountTable) holding(path string) (found mounttable.Mount) {
	for _, m := range t {
		if len(m.Point) >= len(found.Point) && within(m.Point, path) {
			found = m
		}
	}
	return found
}

// below reports whether something is mounted strictly inside dir.
func (t MountTable) below(dir string) bool {
	return slices.ContainsFunc(t, func(m mounttable.Mount) bool { return m.Point != dir && within(dir, m.Point) })
}

// Aliases returns the other paths at which bind mounts show this one. With
// parts, it also returns the mounts that show something inside it.
func (t MountTable) Aliases(path string, parts bool) (aliases []string) {
	own := t.holding(path)
	inner := filepath.Join(own.Root, strings.TrimPrefix(path, own.Point))
	for _, m := range t {
		var alias string
		switch {
		case m.Device != own.Device || m == own:
			continue
		case within(m.Root, inner):
			alias = filepath.Join(m.Point, strings.TrimPrefix(inner, m.Root))
		case parts && within(inner, m.Root):
			alias = m.Point
		default:
			continue
		}
		if !within(path, alias) && t.holding(alias) == m {
			aliases = append(aliases, alias)
		}
	}
	return aliases
}

// Foreign returns the mounts that no jail should see: other overlays' views,
// and further copies of the host's processes and devices, as in a chroot.
func (t MountTable) Foreign() (points []string) {
	for _, m := range t {
		own := within("/proc", m.Point) || within("/dev", m.Point)
		if !own && slices.Contains([]string{mounttable.Ours, "proc", "devtmpfs", "devpts"}, m.Type) {
			points = append(points, m.Point)
		}
	}
	return points
}
