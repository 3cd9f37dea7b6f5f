package overlays

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/agentfs-go/agentfs/internal/layout"
	"github.com/agentfs-go/agentfs/internal/roots"
	"github.com/agentfs-go/agentfs/internal/settings"
	"github.com/agentfs-go/agentfs/overlay"
)

// Disk is the room that an overlay takes, in bytes, by what holds it. A content that forks share counts for each.
type Disk struct {
	Total int64 `json:"total"`
	// Changes covers the agent's files and their bases, in every root but home.
	Changes int64 `json:"changes"`
	// Checkpoints covers what only they hold.
	Checkpoints int64 `json:"checkpoints"`
	Home        int64 `json:"home"`
	Undo        int64 `json:"undo"`
	// Snapshot is what a frozen overlay shows. Most of it is shared with the workspace's other frozen overlays.
	Snapshot int64 `json:"snapshot"`
	// Other covers the journal and the log.
	Other int64 `json:"other"`
}

// A part is an overlay's state for one root.
type part struct {
	stateDir string
	// home marks a private root, and slug is that root's.
	home bool
	slug string
}

func partsOf(place layout.Place) (parts []part) {
	saved, _ := settings.Read(place) // without them, every root counts as one that may hold work
	for _, stateDir := range place.StateDirs() {
		if names, _ := overlay.Names(stateDir); !slices.Contains(names, place.Name) {
			continue
		}
		one := part{stateDir: stateDir}
		for _, r := range saved.Roots {
			if roots.Kind(r.Kind) == roots.Private && place.RootDir(r.Slug, r.Path) == stateDir {
				one.home, one.slug = true, r.Slug
			}
		}
		parts = append(parts, one)
	}
	return parts
}

// measure counts what it can read.
func measure(place layout.Place) (d Disk) {
	for _, part := range partsOf(place) {
		d.Other += du(filepath.Join(part.stateDir, "overlays", place.Name))
		records, _ := overlay.UndoRecords(part.stateDir)
		for _, record := range records {
			if record.Overlay == place.Name {
				d.Undo += du(record.Dir)
			}
		}
		stored, err := overlay.Inspect(part.stateDir, place.Name)
		if err != nil {
			continue
		}
		d.Snapshot += stored.Snapshot
		d.Checkpoints += du(stored.Past...)
		if part.home {
			d.Home += du(stored.Present...)
		} else {
			d.Changes += du(stored.Present...)
		}
	}
	d.Total = d.Changes + d.Checkpoints + d.Home + d.Undo + d.Snapshot + d.Other
	return d
}

// du returns the room that files and folders take. What vanishes meanwhile takes none.
func du(paths ...string) (bytes int64) {
	for _, path := range paths {
		_ = filepath.WalkDir(path, func(_ string, entry fs.DirEntry, err error) error {
			if err != nil {
				return nil //nolint:nilerr // see above
			}
			if info, err := entry.Info(); err == nil {
				bytes += info.Sys().(*syscall.Stat_t).Blocks * 512
			}
			return nil
		})
	}
	return bytes
}

// diskOf returns the room that all of a workspace's state takes. It stays out of the mounts.
func diskOf(place layout.Place) (bytes int64) {
	entries, _ := os.ReadDir(place.Dir())
	for _, entry := range entries {
		if path := filepath.Join(place.Dir(), entry.Name()); path != filepath.Dir(place.MountDir("")) {
			bytes += du(path)
		}
	}
	return bytes
}
