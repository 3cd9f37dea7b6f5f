package jail

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// MountTable is the kernel's list of this process's mounts, in the order of mounting.
type MountTable []mountEntry

type mountEntry struct {
	device string
	root   string // the folder of the filesystem that is shown
	point  string
	kind   string
}

// ReadMountTable reads the table without touching any mount.
func ReadMountTable() (MountTable, error) {
	text, err := os.ReadFile("/proc/self/mountinfo")
	var table MountTable
	for line := range strings.Lines(string(text)) {
		fields := strings.Split(line, " ")
		if dash := slices.Index(fields, "-"); dash > 4 && dash+1 < len(fields) {
			table = append(table, mountEntry{fields[2], unescape(fields[3]), unescape(fields[4]), fields[dash+1]})
		}
	}
	return table, err
}

func unescape(field string) string {
	if !strings.Contains(field, `\`) {
		return field
	}
	return strings.NewReplacer(`\040`, " ", `\011`, "\t", `\012`, "\n", `\134`, `\`).Replace(field)
}

// holding returns the mount on which a path lies.
func (t MountTable) holding(path string) (found mountEntry) {
	for _, m := range t {
		if len(m.point) >= len(found.point) && within(m.point, path) {
			found = m
		}
	}
	return found
}

// below reports whether something is mounted strictly inside dir.
func (t MountTable) below(dir string) bool {
	return slices.ContainsFunc(t, func(m mountEntry) bool { return m.point != dir && within(dir, m.point) })
}

// Aliases returns the other paths at which bind mounts show this one. With
// parts, it also returns the mounts that show something inside it.
func (t MountTable) Aliases(path string, parts bool) (aliases []string) {
	own := t.holding(path)
	inner := filepath.Join(own.root, strings.TrimPrefix(path, own.point))
	for _, m := range t {
		var alias string
		switch {
		case m.device != own.device || m == own:
			continue
		case within(m.root, inner):
			alias = filepath.Join(m.point, strings.TrimPrefix(inner, m.root))
		case parts && within(inner, m.root):
			alias = m.point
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
		own := within("/proc", m.point) || within("/dev", m.point)
		if !own && slices.Contains([]string{"fuse.agentfs", "proc", "devtmpfs", "devpts"}, m.kind) {
			points = append(points, m.point)
		}
	}
	return points
}
