// Package mounttable reads the kernel's list of this process's mounts. That touches no mount, so
// it never waits for one whose daemon is dead or busy.
//
// Package express uses this one, so it imports as little as package layout does.
package mounttable

import (
	"os"
	"slices"
	"strings"
)

// Ours is the Type of an overlay's view.
const Ours = "fuse.agentfs"

// Mount is one line of the table.
type Mount struct {
	Device string // as MAJOR:MINOR
	Root   string // the folder of the filesystem that is shown
	Point  string
	Type   string
}

// Read returns the mounts in the order of mounting.
func Read() ([]Mount, error) {
	text, err := os.ReadFile("/proc/self/mountinfo")
	return parse(string(text)), err
}

// parse reads the format of proc_pid_mountinfo(5), in which a dash ends a varying number of fields.
func parse(text string) (mounts []Mount) {
	for line := range strings.Lines(text) {
		fields := strings.Split(line, " ")
		if dash := slices.Index(fields, "-"); dash > 4 && dash+1 < len(fields) {
			mounts = append(mounts, Mount{fields[2], unescape(fields[3]), unescape(fields[4]), fields[dash+1]})
		}
	}
	return mounts
}

func unescape(field string) string {
	if !strings.Contains(field, `\`) {
		return field
	}
	return strings.NewReplacer(`\040`, " ", `\011`, "\t", `\012`, "\n", `\134`, `\`).Replace(field)
}
