package verbs

import (
	"sync/atomic"
	"time"

	"github.com/agentfs-go/agentfs/ctl"
)

// progressEvery spaces the lines of a streamed answer.
const progressEvery = 100 * time.Millisecond

// withProgress answers with a ctl.Result, or with ?stream, with lines of ctl.Progress.
func (c *Call) withProgress(verb func(progress func(done, total int)) (*ctl.Result, error)) (any, error) {
	if !c.Flag("stream") {
		return verb(nil)
	}
	progress, stop := reportProgress(c.Stream)
	result, err := verb(progress)
	stop()
	return ctl.Progress{Result: result}, err
}

// reportProgress sends progress from a goroutine of its own, so that the verb never waits for the client.
func reportProgress(stream Stream) (report func(done, total int), stop func()) {
	var latest atomic.Pointer[ctl.Progress]
	quit, ended := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(ended)
		for tick := time.Tick(progressEvery); ; {
			select {
			case <-quit:
				return
			case <-tick:
				if progress := latest.Swap(nil); progress != nil {
					_ = stream.Send(progress) // a client that has gone cancels the verb
				}
			}
		}
	}()
	return func(done, total int) { latest.Store(&ctl.Progress{Done: done, Total: total}) }, func() {
		close(quit)
		<-ended
	}
}
