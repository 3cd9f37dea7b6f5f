package doctor

import (
	"strings"
	"testing"
	"testing/fstest"
)

func TestAppArmorsLimitOnMountPointsIsNamed(t *testing.T) {
	ubuntu := fstest.MapFS{"sys/module/apparmor/parameters/enabled": {Data: []byte("Y\n")}, "etc/apparmor.d/fusermount3": {}}
	if fix := fixForAppArmor(ubuntu, 1000, "/home/me", "/data/state"); !strings.Contains(fix, `-> "/data/state/**/"`) {
		t.Errorf("outside home: %q", fix)
	}
	if fix := fixForAppArmor(ubuntu, 1000, "/home/me", "/home/me/state"); strings.Contains(fix, "only under") {
		t.Errorf("in home: %q", fix)
	}
	if fix := fixForAppArmor(fstest.MapFS{}, 1000, "/home/me", "/data/state"); fix != "" {
		t.Errorf("without AppArmor: %q", fix)
	}
}
