package layout

import (
	"context"
	"errors"
	"os"
	"path"
	"syscall"
	"time"

	"github.com/agentfs-go/agentfs/internal/problem"
)

// Own waits for the lock that a daemon holds all its life, as does whatever handles an overlay
// without one. Closing the file releases it.
func (p Place) Own(ctx context.Context) (*os.File, error) { return p.lock(ctx, "daemon.lock") }

// OwnTimeout is how long to wait for an overlay that another process is closing.
const OwnTimeout = time.Minute

// OwnSoon is Own that gives up after OwnTimeout.
func (p Place) OwnSoon(ctx context.Context) (*os.File, error) {
	ctx, cancel := context.WithTimeout(ctx, OwnTimeout)
	defer cancel()
	lock, err := p.Own(ctx)
	if errors.Is(err, context.DeadlineExceeded) {
		fix := "`fuser -v " + p.RunDir() + "/daemon.lock` names it"
		return nil, problem.Busy.New(fix, "another process holds the overlay %s and does not answer", p.Name)
	}
	return lock, err
}

// OwnBriefly is one short try at Own, for a caller that asks the daemon in between: the lock may be
// held by one on its way out, or by one that will soon answer. If it is held, both results are nil.
func (p Place) OwnBriefly(ctx context.Context) (*os.File, error) {
	briefly, cancel := context.WithTimeout(ctx, 50*time.Millisecond)
	defer cancel()
	lock, err := p.Own(briefly)
	if errors.Is(err, context.DeadlineExceeded) {
		return nil, ctx.Err()
	}
	return lock, err
}

// CheckNoProgram fails if a program has the overlay open through the Go library.
func (p Place) CheckNoProgram(ctx context.Context) error {
	engines, err := os.Open(path.Join(p.OverlayDir(), "lock"))
	if err != nil {
		return nil //nolint:nilerr // it has never been opened
	}
	defer engines.Close()
	// With the daemon's lock, whoever holds the engine's is no daemon, and this look keeps none from starting.
	noDaemon, err := p.OwnBriefly(ctx)
	if noDaemon == nil {
		return err
	}
	defer noDaemon.Close()
	if errors.Is(syscall.Flock(int(engines.Fd()), syscall.LOCK_SH|syscall.LOCK_NB), syscall.EWOULDBLOCK) {
		fix := "it is free once that program closes it; `fuser -v " + engines.Name() + "` names the program"
		return problem.Busy.New(fix, "a program has the overlay %s open through the Go library", p.Name)
	}
	return syscall.Flock(int(engines.Fd()), syscall.LOCK_UN)
}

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
