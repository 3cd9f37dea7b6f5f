package land_test

import (
	"fmt"
	"os"
	"testing"

	"github.com/agentfs-go/agentfs/internal/testkit"
	"github.com/agentfs-go/agentfs/overlay/internal/fault"
	"github.com/agentfs-go/agentfs/overlay/internal/land"
)

// mountDisks mounts the two images in a folder, and returns how to unmount them.
func mountDisks(t *testing.T, dir string) (unmount func()) {
	t.Helper()
	unmount = func() { _, _ = testkit.TrySh(t, dir, "umount -q ws || true; umount -q state") }
	t.Cleanup(unmount)
	// No commit of ext4's own comes to the rescue.
	testkit.Sh(t, dir, "for disk in ws state; do mkdir $disk; mount -o loop,commit=600,noauto_da_alloc $disk.img $disk; done")
	return unmount
}

// The workspace and the state lie on two ext4 images. A copy of an image holds
// only what was sent to its disk, and so is what a power cut would leave.
func TestPowerCutAtEveryPoint(t *testing.T) {
	testkit.Slow(t)
	withFlaws(t, []string{"", land.NoFlags}, cutPower)
}

func cutPower(t *testing.T) {
	testkit.Need(t, "mkfs.ext4", "mount")
	if _, err := os.Stat("/dev/loop-control"); err != nil || os.Geteuid() != 0 {
		testkit.Skip(t, "loop devices need root")
	}
	for _, verb := range []string{"commit", "undo"} {
		t.Run(verb, func(t *testing.T) {
			dir := testkit.Dir(t)
			testkit.Sh(t, dir, "for disk in ws state; do truncate -s 6M $disk.img; mkfs.ext4 -q -I 256 -E lazy_itable_init=0,lazy_journal_init=0 $disk.img; done")
			unmount := mountDisks(t, dir)
			s := newScene(t, dir+"/ws/ws", dir+"/state/state", verb)
			testkit.Sh(t, dir, "sync -f ws state")
			var points []string
			cut := func(point string) error {
				testkit.Sh(t, dir, fmt.Sprintf("mkdir %[1]d; cp --sparse=always ws.img state.img %[1]d", len(points)))
				points = append(points, point)
				// Now and then a disk is quicker than it was asked to be.
				if len(points)%4 == 0 && point == "commit: step" {
					testkit.Sh(t, dir, "sync -f ws")
				}
				return nil
			}
			o := s.open("default")
			stop := fault.Inject(cut)
			err := run(o, verb)
			stop()
			s.must(err)
			s.must(cut("the end"))
			s.must(o.Close())
			unmount()
			for i, point := range points {
				after := fmt.Sprint(dir, "/", i)
				unmount := mountDisks(t, after)
				s.ws, s.state = after+"/ws/ws", after+"/state/state"
				if landed := s.judge(fmt.Sprintf("a power cut at point %d, %q", i, point), verb); !landed && point == "the end" {
					t.Error("a power cut took back what had been reported as done")
				}
				unmount()
			}
		})
	}
}
