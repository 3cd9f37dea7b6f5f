package daemon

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

	"github.com/spf13/afero"

	"github.com/agentfs-go/agentfs/ctl"
	"github.com/agentfs-go/agentfs/internal/sandbox"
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
	daemon *Daemon
	home   *root
	refuse []string

	landing  sync.Mutex        // held while landing; guards the next two
	held     map[string][]byte // landed, but still in the overlay
	warnings []string

	mu      sync.Mutex
	changed map[string]bool // by path in home
}

// keepLogins starts keeping a run's logins. finish lands what is left, and says what could not be kept.
func keepLogins(d *Daemon, home *root, request *sandbox.Request) (finish func() (warnings []string)) {
	k := &keeper{daemon: d, home: home, refuse: request.Refuse, held: map[string][]byte{}, changed: map[string]bool{}}
	logins := d.servedBy(home, request, request.Keep)
	if len(logins) == 0 {
		return func() []string { return nil }
	}
	if d.runs.aloneIn(request.Keep) {
		// What a restore, a fork or a logout left in the overlay would shadow the host's current token.
		k.showHosts(logins)
	}
	timer := time.AfterFunc(loginQuiet, k.land)
	unsubscribe := home.subscribe(func(e overlay.Event) {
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

// aloneIn reports whether only one run keeps any of these logins.
func (r *runs) aloneIn(logins []string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	keeping := 0
	for _, run := range r.active {
		if slices.ContainsFunc(run.Keep, func(path string) bool { return slices.Contains(logins, path) }) {
			keeping++
		}
	}
	return keeping == 1
}

func (k *keeper) showHosts(logins []string) {
	for _, path := range logins {
		shown, errShown := k.read(path)
		hosts, errHosts := os.ReadFile(filepath.Join(k.home.Path, path))
		if !bytes.Equal(shown, hosts) || os.IsNotExist(errShown) != os.IsNotExist(errHosts) {
			k.drop(path, "")
		}
	}
}

// drop lets the host's file show again, unless the overlay's has changed since revision.
// If that fails, the overlay's stays, and the next run tries again.
func (k *keeper) drop(path, revision string) {
	_, _ = k.home.overlay.Discard(context.Background(), overlay.DiscardOptions{Paths: []string{path}, Expect: revision, NoCheckpoint: true})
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
		k.daemon.log.Add(event)
	}
}

// landOne leaves the host's file alone if the agent's is gone or empty: `rm -rf ~` must not log the owner out.
// Preconditions: k.landing is held.
func (k *keeper) landOne(path string) (kept bool, err error) {
	content, err := k.read(path)
	if errors.Is(err, os.ErrNotExist) || err == nil && len(content) == 0 {
		return false, nil
	} else if err != nil {
		return false, err
	}
	if kept, err = sandbox.SaveLogin(filepath.Join(k.home.Path, path), content, k.refuse); err != nil {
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
	if diff, err := k.home.overlay.Diff(context.Background(), io.Discard, overlay.DiffOptions{Paths: []string{path}, Ignored: true}); err == nil {
		if now, _ := k.read(path); bytes.Equal(now, content) {
			k.drop(path, diff.Revision)
		}
	}
}

// read returns a login file as the view has it.
func (k *keeper) read(path string) ([]byte, error) {
	view := k.home.overlay.Fs(0)
	info, _, err := view.(afero.Lstater).LstatIfPossible(path)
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
	return io.ReadAll(io.LimitReader(file, sandbox.MaxLogin+1))
}
