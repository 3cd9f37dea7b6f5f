package mounts

import (
	"bytes"
	"fmt"
	"os"
	"strconv"

	"github.com/agentfs-go/agentfs/internal/mounttable"
)

// Device is a mount's device number.
type Device struct{ Major, Minor uint32 }

// Find returns the device of the topmost mount on dir, if that is one of ours.
// It reads the mount table, and so never waits for the mount itself.
func Find(dir string) (device Device, ours bool, err error) {
	table, err := mounttable.Read()
	for _, m := range table {
		if m.Point == dir {
			_, err := fmt.Sscanf(m.Device, "%d:%d", &device.Major, &device.Minor)
			ours = err == nil && m.Type == mounttable.Ours
		}
	}
	return device, ours, err
}

// MappedInos lists the files of a device that processes, as far as this user
// may look at them, have in shared mappings.
func MappedInos(device Device) []uint64 {
	proc, err := os.Open("/proc")
	if err != nil {
		return nil
	}
	defer proc.Close()
	names, _ := proc.Readdirnames(0)
	mark := fmt.Appendf(nil, " %02x:%02x ", device.Major, device.Minor)
	var inos []uint64
	for _, name := range names {
		if name[0] < '0' || name[0] > '9' {
			continue
		}
		maps, _ := os.ReadFile("/proc/" + name + "/maps")
		if !bytes.Contains(maps, mark) {
			continue
		}
		for line := range bytes.Lines(maps) {
			// address, permissions, offset, device, inode
			if fields := bytes.Fields(line); bytes.Contains(line, mark) && len(fields) > 4 && bytes.HasSuffix(fields[1], []byte("s")) {
				if ino, err := strconv.ParseUint(string(fields[4]), 10, 64); err == nil {
					inos = append(inos, ino)
				}
			}
		}
	}
	return inos
}
