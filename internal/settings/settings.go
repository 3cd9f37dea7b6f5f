// Package settings keeps what stays with an overlay besides its changes: its policy flags, its
// approvals, and the roots that runs have added.
package settings

import (
	"encoding/json"
	"log"
	"maps"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/agentfs-go/agentfs/ctl"
	"github.com/agentfs-go/agentfs/internal/layout"
	"github.com/agentfs-go/agentfs/internal/problem"
)

// saveDelay lets a burst of updates share one write.
const saveDelay = 100 * time.Millisecond

// Settings is the content of the file. Copies share their slices, so replace a slice to change it.
type Settings struct {
	Blacklist []string       `json:"blacklist,omitempty"`
	Reveal    []string       `json:"reveal,omitempty"`
	Config    string         `json:"-"` // from --config, or empty; kept in Place.ConfigChoice
	Roots     []Root         `json:"roots,omitempty"`
	Waiting   []ctl.Approval `json:"waiting,omitempty"`
	Granted   []ctl.Approval `json:"granted,omitempty"`
	LastID    int            `json:"last_id,omitempty"`
	// ClientPolicies are the files that --policy has named. A client may start again with one at any time.
	ClientPolicies []string `json:"client_policies,omitempty"`
	// Landings says, oldest first, what the commits since there was a follower have changed.
	Landings []Landing `json:"landings,omitempty"`
	// MirrorFrom, if set, is the id of the first checkpoint that a program can have taken with only
	// the workspace open. The other roots have yet to be given their part of those.
	MirrorFrom int `json:"mirror_from,omitempty"`
	// Live is set once the overlay is not to be frozen by default.
	Live bool `json:"live,omitempty"`
	// Greeted is set once a command has named the hidden secrets.
	Greeted bool `json:"greeted,omitempty"`
	// Sandbox holds the flags of the kept sandbox, by name. It is nil until there has been one.
	Sandbox map[string][]string `json:"sandbox,omitzero"`
	// SandboxNetwork holds the flags that describe its network, also where the config chose that.
	SandboxNetwork map[string][]string `json:"sandbox_network,omitempty"`
	// SandboxEnv names the variables of its --env and --env-file, and holds no value.
	SandboxEnv []string `json:"sandbox_env,omitempty"`
	// LastNetwork holds the flags that describe the network and the secrets of the latest sandbox, kept or not.
	LastNetwork map[string][]string `json:"last_network,omitempty"`
	// DenialsSeen is when the owner was last shown the new denials.
	DenialsSeen time.Time `json:"denials_seen,omitzero"`
}

// Root is a root that a run has opened.
type Root struct {
	Slug string `json:"slug"`
	Path string `json:"path"`
	Kind string `json:"kind"`
}

// Landing says which roots one commit changed.
type Landing struct {
	Workspace bool `json:"workspace,omitempty"`
	Follower  bool `json:"follower,omitempty"`
}

// File keeps settings in memory and on disk. It is safe for concurrent use. Lock order: disk, then mu.
// The zero value has no settings, and is only for Get.
type File struct {
	place layout.Place // immutable
	disk  sync.Mutex

	mu      sync.Mutex
	now     Settings
	unsaved bool
	timer   *time.Timer // set while a flush is due
	closed  bool
}

// Path is the file of an overlay's settings.
func Path(place layout.Place) string { return filepath.Join(place.OverlayDir(), "settings.json") }

// Read returns an overlay's settings as they were last saved. A missing file is an empty one.
func Read(place layout.Place) (Settings, error) {
	chosen, err := readConfigChoice(place)
	if err != nil {
		return Settings{}, err
	}
	saved := Settings{Config: chosen}
	data, err := os.ReadFile(Path(place))
	if isAbsent(err) {
		return saved, nil
	}
	if err == nil {
		err = json.Unmarshal(data, &saved)
	}
	if err != nil {
		// Going on without it would drop the blacklist.
		const fix = "removing it keeps the changes, and forgets the overlay's " +
			"--blacklist, --reveal and approvals"
		return Settings{}, problem.Failed.New(fix, "cannot read %s: %v", Path(place), err)
	}
	return saved, nil
}

// Load is Read for a caller that owns the overlay, and so may change them.
func Load(place layout.Place) (*File, error) {
	saved, err := Read(place)
	if err != nil {
		return nil, err
	}
	return &File{place: place, now: saved}, nil
}

// Get returns the settings as they are now.
func (f *File) Get() Settings {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.now
}

// Update makes a change at once, and saves it in the background. It never waits for the disk.
// change reports whether it changed anything.
func (f *File) Update(change func(*Settings) bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.closed || !change(&f.now) {
		return
	}
	f.unsaved = true
	if f.timer == nil {
		f.timer = time.AfterFunc(saveDelay, f.flushOrWarn)
	}
}

// Save makes a change only if it can be made durable, so that nothing is in force which a restart would forget.
// change is called twice: for the file, and then for the settings in memory, which Update may have moved on.
func (f *File) Save(change func(*Settings)) error {
	f.disk.Lock()
	defer f.disk.Unlock()
	next := f.Get()
	change(&next)
	if err := next.write(f.place); err != nil {
		const fix = "nothing was changed; make room on that disk, or make the folder writable, and try again"
		return problem.New(err, fix, "cannot save the overlay's settings: %v", err)
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	change(&f.now)
	return nil
}

// Flush saves what Update has changed. If it fails, the next flush tries again.
func (f *File) Flush() error {
	f.disk.Lock()
	defer f.disk.Unlock()
	f.mu.Lock()
	now, unsaved := f.now, f.unsaved
	f.unsaved, f.timer = false, nil
	f.mu.Unlock()
	if !unsaved {
		return nil
	}
	err := now.write(f.place)
	if err != nil {
		f.mu.Lock()
		defer f.mu.Unlock()
		f.unsaved = true
	}
	return err
}

func (f *File) flushOrWarn() {
	if err := f.Flush(); err != nil {
		log.Printf("cannot save the overlay's settings: %v", err)
	}
}

// Close flushes, and ignores later updates. What it cannot save is only bookkeeping, which must
// not keep a daemon on a full disk from stopping: all that was promised went through Save.
func (f *File) Close() {
	f.mu.Lock()
	f.closed = true
	f.mu.Unlock()
	f.flushOrWarn()
	f.mu.Lock()
	defer f.mu.Unlock()
	f.unsaved = false // the overlay may have another owner by the time that a timer fires
}

// Fork gives a new overlay this one's policy flags, approvals, roots and sandbox flags.
func (f *File) Fork(fork layout.Place) error {
	inherited := f.Get()
	inherited.Waiting, inherited.Landings, inherited.DenialsSeen = nil, nil, time.Time{}
	inherited.Sandbox = maps.Clone(inherited.Sandbox)
	delete(inherited.Sandbox, "publish") // a port of the host can lead to only one sandbox
	return inherited.write(fork)
}
