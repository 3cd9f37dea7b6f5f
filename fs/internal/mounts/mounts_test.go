package mounts

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/agentfs-go/agentfs/internal/testkit"
)

func TestTheHelpersComplaintBecomesTheError(t *testing.T) {
	dir := testkit.Dir(t)
	t.Setenv("PATH", dir)
	const script = "#!/bin/sh\n[ -z \"$1\" ] || { echo \"$1\" >&2; exit 1; }\n"
	testkit.Must(t, os.WriteFile(dir+"/"+helper, []byte(script), 0o700))
	testkit.Must(t, runHelper(nil))
	if err := runHelper(nil, "Device or resource busy"); !errors.Is(err, unix.EBUSY) {
		t.Errorf("a busy mount gave %v", err)
	}
	if err := runHelper(nil, "two\n lines"); err == nil || err.Error() != "two lines" {
		t.Errorf("another complaint gave %v", err)
	}
}

func TestAMountOfAnotherKindIsNotOurs(t *testing.T) {
	for _, dir := range []string{"/proc", testkit.Dir(t)} {
		if _, ours, err := Find(dir); ours || err != nil {
			t.Errorf("%s: got %t, %v", dir, ours, err)
		}
	}
}

func TestOnlyASharedMappingIsListed(t *testing.T) {
	dir := testkit.Dir(t)
	for name, flags := range map[string]int{"shared": unix.MAP_SHARED, "private": unix.MAP_PRIVATE} {
		testkit.Put(t, dir, map[string]string{name: "x"})
		file, err := os.Open(dir + "/" + name)
		testkit.Must(t, err)
		defer file.Close()
		mapped, err := unix.Mmap(int(file.Fd()), 0, 1, unix.PROT_READ, flags)
		testkit.Must(t, err)
		t.Cleanup(func() { testkit.Must(t, unix.Munmap(mapped)) })

		// On btrfs and overlayfs, stat names another device than a mapping does.
		maps := testkit.Read(t, "/proc/self/maps")
		before, _, _ := strings.Cut(maps, dir+"/"+name)
		line := strings.Fields(before[strings.LastIndex(before, "\n")+1:])
		var device Device
		var ino uint64
		_, err = fmt.Sscanf(line[3]+" "+line[4], "%x:%x %d", &device.Major, &device.Minor, &ino)
		testkit.Must(t, err)
		if listed := slices.Contains(MappedInos(device), ino); listed != (flags == unix.MAP_SHARED) {
			t.Errorf("the %s mapping is listed: %t", name, listed)
		}
	}
}
