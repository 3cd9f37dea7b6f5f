// Package logins lands the login files that an agent refreshes in the sandbox on the host, as they change.
package logins

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/agentfs-go/agentfs/ctl"
	"github.com/agentfs-go/agentfs/internal/eventlog"
	"github.com/agentfs-go/agentfs/internal/roots"
	"github.com/agentfs-go/agentfs/overlay"
)

// loginQuiet is how long a login file must have been left alone to count as written.
const loginQuiet = 200 * time.Millisecond

// keeper lands one run's login files on the host as they change.
//
// It copies bytes and nothing else. A commit would also land a symlink, a mode,
// or the other end of a rename, all of the agent's choosing.
type keeper struct {
	// Immutable.
	log    *eventlog.Log
	home   *roots.Root
	refuse []string

	landing  sync.Mutex        // held while landing; guards the next two
	held     map[string][]byte // landed, but still in the overlay
	warnings []string

	mu      sync.Mutex
	changed map[string]bool // by path in home
}

// Keep starts keeping one run's logins, which are paths in home. refuse is as in config.Profile.
// finish lands what is left, and says what could not be kept.
func Keep(home *roots.Root, log *eventlog.Log, logins, refuse []string) (finish func() (warnings []string)) {
	if len(logins) == 0 {
		return func() []string { return nil }
	}
	k := &keeper{log: log, home: home, refuse: refuse, held: map[string][]byte{}, changed: map[string]bool{}}
	timer := time.AfterFunc(loginQuiet, k.land)
	unsubscribe := home.Subscribe(func(e overlay.Event) {
		if e.Kind == overlay.EventChange && slices.Contains(logins, e.Path) {
			k.mu.Lock()
			defer k.mu.Unlock()
			k.changed[e.Path] = true
			timer.Reset(loginQuiet)
		}
	})
	return func() []string {
		unsubscribe()
		timer.Stop()
		k.land()
		k.landing.Lock()
		defer k.landing.Unlock()
		for path, content := range k.held {
			k.release(path, content)
		}
		return slices.Compact(k.warnings)
	}
}

// ShowHosts drops the overlay's copies of these logins. What a restore, a fork or a logout left
// there would shadow the host's current token.
func ShowHosts(home *roots.Root, logins []string) {
	for _, path := range logins {
		shown, errShown := read(home, path)
		hosts, errHosts := os.ReadFile(filepath.Join(home.Path, path))
		if !bytes.Equal(shown, hosts) || os.IsNotExist(errShown) != os.IsNotExist(errHosts) {
			drop(home, path, "")
		}
	}
}

// drop lets the host's file show again, unless the overlay's has changed since revision.
// If that fails, the overlay's stays, and the next run tries again.
func drop(home *roots.Root, path, revision string) {
	options := overlay.DiscardOptions{Paths: []string{path}, Expect: revision, NoCheckpoint: true}
	_, _ = home.Overlay.Discard(context.Background(), options)
}

func (k *keeper) land() {
	k.landing.Lock()
	defer k.landing.Unlock()
	k.mu.Lock()
	changed := slices.Sorted(maps.Keys(k.changed))
	clear(k.changed)
	k.mu.Unlock()
	for _, path := range changed {
		event := ctl.Event{Kind: ctl.EventCommit, Op: "keep login", Root: k.home.Slug, Path: path}
		if kept, err := k.landOne(path); err != nil {
			event.Kind, event.Detail = ctl.EventFault, err.Error()
			k.warnings = append(k.warnings, fmt.Sprintf("the login ~/%s was not kept: %v", path, err))
		} else if !kept {
			continue
		}
		k.log.Add(event)
	}
}

// landOne leaves the host's file alone if the agent's is gone or empty: `rm -rf ~` must not log the owner out.
// Preconditions: k.landing is held.
func (k *keeper) landOne(path string) (kept bool, err error) {
	content, err := read(k.home, path)
	if errors.Is(err, os.ErrNotExist) || err == nil && len(content) == 0 {
		return false, nil
	} else if err != nil {
		return false, err
	}
	onHost := filepath.Join(k.home.Path, path)
	// Nor must a writer that is killed halfway.
	if old, _ := os.ReadFile(onHost); json.Valid(old) && !json.Valid(content) {
		return false, nil
	}
	if kept, err = save(onHost, content, k.refuse); err != nil {
		return false, err
	}
	// A writer that has paused would write on into a dropped file, unseen. What
	// is not a whole JSON text therefore stays in the overlay until the run ends.
	if !json.Valid(content) {
		k.held[path] = content
	} else {
		k.release(path, content)
	}
	return kept, nil
}

// release drops the overlay's file if it still has the content that was landed.
func (k *keeper) release(path string, content []byte) {
	// The revision is taken first, so that a write after the second look makes the drop fail.
	options := overlay.DiffOptions{Paths: []string{path}, Ignored: true}
	if diff, err := k.home.Overlay.Diff(context.Background(), io.Discard, options); err == nil {
		if now, _ := read(k.home, path); bytes.Equal(now, content) {
			drop(k.home, path, diff.Revision)
		}
	}
}

// read returns a login file as the view has it.
func read(home *roots.Root, path string) ([]byte, error) {
	view := home.Files(0)
	info, _, err := view.LstatIfPossible(path)
	if err != nil {
		return nil, err
	} else if !info.Mode().IsRegular() {
		return nil, errors.New("it is not a regular file")
	}
	file, err := view.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, maxLogin+1))
}
