package layout

import (
	"errors"
	"os"
	"path"
	"strings"
	"syscall"

	"github.com/agentfs-go/agentfs/internal/mounttable"
)

// fuseMagic is FUSE_SUPER_MAGIC, of statfs(2).
const fuseMagic = 0x65735546

func mountRecord(top, mountpoint string) string {
	return path.Join(top, "mounted", hash(mountpoint))
}

// RecordMount notes that a mount point shows this overlay, so that commands run inside it find
// the overlay, and so that the mount can be cleared if its daemon is killed.
func (p Place) RecordMount(mountpoint string) error {
	record := mountRecord(p.State, mountpoint)
	if err := os.MkdirAll(path.Dir(record), 0o700); err != nil {
		return err
	}
	return os.WriteFile(record, []byte(p.Name+"\x00"+p.Workspace), 0o600)
}

// ForgetMount undoes RecordMount. A record that stays is harmless: only those of real mounts are read.
func (p Place) ForgetMount(mountpoint string) { _ = os.Remove(mountRecord(p.State, mountpoint)) }

// Mounts returns the mount points, live or dead, that show this overlay.
func (p Place) Mounts() []string {
	var found []string
	for _, mountpoint := range AllMounts() {
		if shown, ok := readMountRecord(p.State, mountpoint); ok && shown == p {
			found = append(found, mountpoint)
		}
	}
	return found
}

// AllMounts returns every agentfs mount point, without touching any.
func AllMounts() []string {
	table, _ := mounttable.Read() // with no /proc, nothing can have been mounted either
	var found []string
	for _, m := range table {
		if m.Type == mounttable.Ours {
			found = append(found, m.Point)
		}
	}
	return found
}

func readMountRecord(top, mountpoint string) (Place, bool) {
	record, _ := os.ReadFile(mountRecord(top, mountpoint))
	name, workspace, ok := strings.Cut(string(record), "\x00")
	return Place{State: top, Workspace: workspace, Name: name}, ok
}

// mountAround returns the overlay whose mount holds dir, and the mount point, if there is one.
func mountAround(top, dir string) (Place, string) {
	var about syscall.Statfs_t
	if err := syscall.Statfs(dir, &about); err == nil && about.Type != fuseMagic || errors.Is(err, syscall.ENOENT) {
		return Place{}, ""
	}
	for _, mountpoint := range AllMounts() {
		if _, inside := Within(mountpoint, dir); inside {
			if shown, ok := readMountRecord(top, mountpoint); ok {
				return shown, mountpoint
			}
		}
	}
	return Place{}, ""
}
