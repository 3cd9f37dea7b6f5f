package daemon

import (
	"encoding/json"
	"errors"
	"io/fs"
	"log"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/agentfs-go/agentfs/ctl"
	"github.com/agentfs-go/agentfs/internal/layout"
)

// settings is what stays with an overlay, besides its changes. Its slices are replaced or
// appended to, never changed in place.
type settings struct {
	Blacklist []string       `json:"blacklist,omitempty"`
	Reveal    []string       `json:"reveal,omitempty"`
	Roots     []rootSpec     `json:"roots,omitempty"` // those that run has opened
	Waiting   []ctl.Approval `json:"waiting,omitempty"`
	Granted   []ctl.Approval `json:"granted,omitempty"`
	LastID    int            `json:"last_id,omitempty"`
	// Landings says, oldest first, what the commits since there was a follower have changed.
	Landings []landing `json:"landings,omitempty"`
	// Greeted is set once a command has named the hidden secrets.
	Greeted bool `json:"greeted,omitempty"`
	// DenialsSeen is when the owner was last shown the new denials.
	DenialsSeen time.Time `json:"denials_seen,omitzero"`
}

// settingsFile keeps settings in memory and on disk. Lock order: disk, then mu.
type settingsFile struct {
	path string // immutable
	disk sync.Mutex

	mu     sync.Mutex
	now    settings
	dirty  bool
	closed bool
}

func settingsPath(place layout.Place) string {
	return filepath.Join(place.OverlayDir(), "settings.json")
}

func loadSettings(place layout.Place) (*settingsFile, error) {
	f := &settingsFile{path: settingsPath(place)}
	data, err := os.ReadFile(f.path)
	if errors.Is(err, fs.ErrNotExist) {
		return f, nil
	} else if err == nil {
		err = json.Unmarshal(data, &f.now)
	}
	if err != nil {
		// Going on without it would drop the blacklist.
		return nil, &ctl.Error{
			Code:    ctl.CodeFailed,
			Message: "cannot read " + f.path + ": " + err.Error(),
			Hint:    "removing it keeps the changes, and forgets the overlay's --blacklist, --reveal and approvals",
		}
	}
	return f, nil
}

func (f *settingsFile) get() settings {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.now
}

// update applies change, which reports whether it changed anything, and saves in the background.
// Where the change must survive a crash, call save next.
func (f *settingsFile) update(change func(*settings) bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.closed || !change(&f.now) || f.dirty {
		return
	}
	f.dirty = true
	time.AfterFunc(100*time.Millisecond, func() {
		if err := f.save(); err != nil {
			log.Printf("cannot save the overlay's settings: %v", err)
		}
	})
}

func (f *settingsFile) save() error {
	f.disk.Lock()
	defer f.disk.Unlock()
	f.mu.Lock()
	now, dirty := f.now, f.dirty
	f.dirty = false
	f.mu.Unlock()
	if !dirty {
		return nil
	}
	return now.write(f.path)
}

func (f *settingsFile) close() error {
	f.mu.Lock()
	f.closed = true
	f.mu.Unlock()
	return f.save()
}

// write replaces the file durably.
func (s settings) write(path string) error {
	file, err := os.OpenFile(path+".new", os.O_CREATE|os.O_WRONLY|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	if err := errors.Join(json.NewEncoder(file).Encode(s), file.Sync(), file.Close()); err != nil {
		return err
	}
	if err := os.Rename(file.Name(), path); err != nil {
		return err
	}
	dir, err := os.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	defer dir.Close()
	return dir.Sync()
}
