package layout

import (
	"context"
	"errors"
	"os"
	"path"
	"syscall"
	"time"
)

// Own waits for the lock that a daemon holds all its life, as does whatever handles an overlay
// without one. Closing the file releases it.
func (p Place) Own(ctx context.Context) (*os.File, error) { return p.lock(ctx, "daemon.lock") }

// TurnToStart waits for the lock that makes racing commands start one daemon.
func (p Place) TurnToStart(ctx context.Context) (*os.File, error) { return p.lock(ctx, "start.lock") }

// lock polls, since a waiting flock cannot be cancelled. Lock files are never removed: a waiter
// would go on to lock a file that the next comer cannot see.
func (p Place) lock(ctx context.Context, name string) (*os.File, error) {
	if err := p.Make(); err != nil {
		return nil, err
	}
	file, err := os.OpenFile(path.Join(p.RunDir(), name), os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return nil, err
	}
	for pause := time.Millisecond; ; pause = min(2*pause, 20*time.Millisecond) {
		err := syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
		if err == nil {
			return file, nil
		}
		if errors.Is(err, syscall.EWOULDBLOCK) {
			err = ctx.Err()
		}
		if err != nil {
			file.Close()
			return nil, err
		}
		time.Sleep(pause)
	}
}
