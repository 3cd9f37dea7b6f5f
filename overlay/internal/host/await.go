package host

import (
	"context"
	"errors"
	"io"
	"time"

	"golang.org/x/sys/unix"
)

// AwaitLock is Lock that waits only until ctx ends. It polls, since nothing can call a waiting flock(2) off.
func AwaitLock(ctx context.Context, path string) (io.Closer, error) {
	for {
		held, err := Lock(path, false)
		if !errors.Is(err, unix.EWOULDBLOCK) {
			return held, err
		}
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(5 * time.Millisecond):
		}
	}
}
