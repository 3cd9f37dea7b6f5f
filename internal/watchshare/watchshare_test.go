package watchshare

import (
	"testing"

	"github.com/agentfs-go/agentfs/internal/testkit"
)

func takeAll(s *Share) (count int) {
	for s.refusals = 0; s.Take(); {
		count++
	}
	return count
}

func TestAllHoldersTogetherKeepToHalf(t *testing.T) {
	const limit = 100 * lot
	dir := testkit.Dir(t)
	testkit.Put(t, dir, map[string]string{"limit": ""})
	total := 0
	for use := range uses {
		first, second := open(dir+"/limit", use, limit), open(dir+"/limit", use, limit)
		first.Take()
		part := takeAll(second) + takeAll(first) + 1
		total += part
		for range 3 * lot {
			second.Give()
		}
		if freed := takeAll(first); freed != 2*lot {
			t.Errorf("giving three lots back freed %d watches, and one lot is to be kept", freed)
		}
		second.Close()
		if takeAll(first); first.used != part {
			t.Errorf("alone, a holder has %d watches of %d", first.used, part)
		}
		first.Close()
	}
	if total != limit/2 {
		t.Errorf("they took %d watches of %d", total, limit)
	}
}

func TestTheKernelsFileTakesLocks(t *testing.T) {
	first, second := Open(Folders), Open(Folders)
	defer first.Close()
	defer second.Close()
	if !first.Take() || !second.Take() || first.held[0] == second.held[0] {
		t.Errorf("two holders have the lots %v and %v", first.held, second.held)
	}
}
