package mounttable

import (
	"slices"
	"testing"
)

func TestOptionalFieldsAndEscapesAreRead(t *testing.T) {
	got := parse(`22 1 8:2 / / rw shared:1 master:2 - ext4 /dev/sda2 rw
40 22 0:51 /sub\134040 /my\040view\012 rw - fuse.agentfs agentfs rw
torn line
`)
	want := []Mount{{"8:2", "/", "/", "ext4"}, {"0:51", `/sub\040`, "/my view\n", Ours}}
	if !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func TestTheRealTableHasProc(t *testing.T) {
	mounts, err := Read()
	if !slices.ContainsFunc(mounts, func(m Mount) bool { return m.Point == "/proc" && m.Type == "proc" }) {
		t.Errorf("got %q, %v", mounts, err)
	}
}
