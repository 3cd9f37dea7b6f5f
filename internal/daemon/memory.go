package daemon

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

const (
	// burstRoom is the least garbage that may gather between collections while the daemon is busy.
	burstRoom = 32 << 20
	// calmPercent is low, so that the first collection after a calm soon tells of the next burst.
	calmPercent = 10
	// It is calm once less than calmBytes were allocated in calmAfter.
	calmBytes = 256 << 10
	calmAfter = time.Second
)

// paceCollector collects seldom during a burst of work, and then gives the memory back.
// A calm daemon has no timer running. GOGC, if set, rules instead.
func paceCollector() {
	if os.Getenv("GOGC") != "" {
		return
	}
	for before := uint64(0); ; {
		collected := make(chan struct{})
		runtime.AddCleanup(new([64]byte), func(done chan struct{}) { close(done) }, collected)
		<-collected
		allocated, live := heapSizes()
		if allocated-before < calmBytes {
			continue // the runtime collects every two minutes, work or none
		}
		for allocated-before >= calmBytes {
			debug.SetGCPercent(int(max(100, 100*burstRoom/max(live, 4<<20))))
			time.Sleep(calmAfter)
			before = allocated
			allocated, live = heapSizes()
		}
		debug.SetGCPercent(calmPercent)
		// Twice, since a pool keeps its buffers through one collection.
		runtime.GC()
		debug.FreeOSMemory()
		before, _ = heapSizes()
	}
}

func heapSizes() (allocated, live uint64) {
	heap := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}, {Name: "/gc/heap/live:bytes"}}
	metrics.Read(heap)
	return heap[0].Value.Uint64(), heap[1].Value.Uint64()
}
