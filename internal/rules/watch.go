package rules

import (
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/fsnotify/fsnotify"

	"github.com/agentfs-go/agentfs/ctl"
	"github.com/agentfs-go/agentfs/internal/layout"
)

// pollEvery is how often policy files are read where a watch cannot tell.
const pollEvery = time.Second

// watch notices that a policy file may have changed. A nil one does nothing.
type watch struct {
	watcher *fsnotify.Watcher

	mu    sync.Mutex
	paths []string
}

// Watch reloads the rules whenever a policy file is saved, until Close. Call it before the store is shared.
func (s *Store) Watch() {
	watcher, err := fsnotify.NewWatcher()
	if err != nil {
		detail := "policy files are polled, since they cannot be watched: " + err.Error()
		s.log(ctl.Event{Kind: ctl.EventFault, Detail: detail})
		s.Poll()
		return
	}
	s.watch = &watch{watcher: watcher}
	s.watch.follow(s.Now().files)
	go func() {
		for s.watch.await(s.Now().files[s.Place.Workspace] == missing) {
			s.watch.follow(s.Now().files) // a folder on the way may be new
			s.Refresh()
		}
	}()
}

// Poll is Watch that takes none of the user's few inotify instances, and may be a second late.
func (s *Store) Poll() {
	time.AfterFunc(pollEvery, func() {
		if !s.closed.Load() {
			s.Refresh()
			s.Poll()
		}
	})
}

// await waits until a policy file may have changed. It returns false once the watch is closed.
//
// While the workspace is missing it does not wait for long: a watched folder above it may be gone
// too, and the kernel says nothing of that while the engine holds the old workspace open.
func (w *watch) await(workspaceMissing bool) bool {
	var giveUp <-chan time.Time
	if workspaceMissing {
		giveUp = time.After(pollEvery)
	}
	for {
		select {
		case <-giveUp:
			return true
		case event, open := <-w.watcher.Events:
			if !open || w.concerns(event.Name) {
				return open
			}
		case err := <-w.watcher.Errors:
			if errors.Is(err, fsnotify.ErrEventOverflow) {
				return true
			}
		}
	}
}

// follow watches the nearest existing folder above each file, each link on the way to it, and where those lead.
func (w *watch) follow(files savedFiles) {
	if w == nil {
		return
	}
	paths := slices.Collect(maps.Keys(files))
	for _, path := range paths {
		if links, end := layout.Follow(path); len(links) > 0 {
			paths = slices.Concat(paths, links, []string{end})
		}
	}
	w.mu.Lock()
	w.paths = paths
	w.mu.Unlock()
	for _, path := range paths {
		dir := filepath.Dir(path)
		for filepath.IsAbs(dir) && dir != "/" && errors.Is(w.watcher.Add(dir), os.ErrNotExist) {
			dir = filepath.Dir(dir)
		}
	}
}

// concerns reports whether name is a policy file, or a folder on the way to one. A folder that
// is watched under two names reports under the first, so only last elements are compared.
func (w *watch) concerns(name string) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	element := "/" + filepath.Base(name) + "/"
	return slices.ContainsFunc(w.paths, func(path string) bool { return strings.Contains(path+"/", element) })
}

func (w *watch) close() {
	if w != nil {
		w.watcher.Close()
	}
}
