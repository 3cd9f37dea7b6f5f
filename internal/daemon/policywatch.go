package daemon

import (
	"errors"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/fsnotify/fsnotify"
	"golang.org/x/sys/unix"

	"github.com/agentfs-go/agentfs/ctl"
	"github.com/agentfs-go/agentfs/policy"
)

// saveTime is how long a save may take. Editors empty a file or move it away before they write
// it, and that moment must not count as "no rules".
const saveTime = 300 * time.Millisecond

// savedFiles maps the paths of policy files to what they held. It compares contents, since
// two saves can fall within one tick of the clock that stamps files.
type savedFiles map[string]string

func (s savedFiles) add(path string) { s[path] = look(path) }

// look returns a file's content, nothing if it is missing, or why it cannot be read.
func look(path string) string {
	var about unix.Stat_t
	if err := unix.Stat(path, &about); err != nil && unix.Lstat(path, &about) != nil {
		return ""
	} else if about.Mode&unix.S_IFMT != unix.S_IFREG {
		return "\x00not a file"
	}
	file, err := os.OpenFile(path, os.O_RDONLY|unix.O_NONBLOCK, 0)
	if errors.Is(err, os.ErrNotExist) {
		return ""
	} else if err != nil {
		return "\x00" + err.Error()
	}
	defer file.Close()
	content, _ := io.ReadAll(io.LimitReader(file, policy.MaxFileBytes+1))
	return string(content)
}

func (s savedFiles) changed() bool {
	for path, content := range s {
		if look(path) != content {
			return true
		}
	}
	return false
}

// settle waits a little for any save to end, and reports whether a file has changed. An empty
// file that its writer still holds open has not.
func (s savedFiles) settle() (changed bool) {
	deadline := time.Now().Add(saveTime)
	for path, content := range s {
		for now := look(path); now != content; now = look(path) {
			writing := isOpenForWriting(path)
			if now != "" && !writing || time.Now().After(deadline) {
				changed = changed || now != "" || !writing
				break
			}
			time.Sleep(5 * time.Millisecond)
		}
	}
	return changed
}

// isOpenForWriting asks for a read lease, which the kernel refuses while anyone has the file
// open for writing (fcntl(2)). It answers false where leases do not work.
func isOpenForWriting(path string) bool {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return false
	}
	file, err := os.OpenFile(path, os.O_RDONLY|unix.O_NONBLOCK, 0)
	if err != nil {
		return false
	}
	defer file.Close()
	_, err = unix.FcntlInt(file.Fd(), unix.F_SETLEASE, unix.F_RDLCK)
	return errors.Is(err, unix.EAGAIN)
}

// policyWatch notices that a policy file may have changed. A nil one does nothing.
type policyWatch struct {
	watcher *fsnotify.Watcher

	mu    sync.Mutex
	paths []string
}

func (d *Daemon) watchPolicy() {
	watcher, err := fsnotify.NewWatcher()
	if err != nil {
		d.log.Add(ctl.Event{Kind: ctl.EventFault, Detail: "policy files are polled, since they cannot be watched: " + err.Error()})
		go func() {
			for range time.Tick(time.Second) {
				d.refreshRules()
			}
		}()
		return
	}
	d.watch = &policyWatch{watcher: watcher}
	d.watch.follow(d.rules.Load().files)
	go func() {
		for {
			select {
			case event, open := <-watcher.Events:
				if !open {
					return
				} else if !d.watch.concerns(event.Name) {
					continue
				}
			case err, open := <-watcher.Errors:
				if !open || !errors.Is(err, fsnotify.ErrEventOverflow) {
					continue
				}
			}
			d.watch.follow(d.rules.Load().files) // a folder on the way may be new
			d.refreshRules()
		}
	}()
}

// follow watches the nearest existing folder above each file, and above what it links to.
func (w *policyWatch) follow(files savedFiles) {
	if w == nil {
		return
	}
	paths := slices.Collect(maps.Keys(files))
	for _, path := range paths {
		if target, err := filepath.EvalSymlinks(path); err == nil && target != path {
			paths = append(paths, target)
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
func (w *policyWatch) concerns(name string) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.ContainsFunc(w.paths, func(path string) bool { return strings.Contains(path+"/", "/"+filepath.Base(name)+"/") })
}

func (w *policyWatch) close() {
	if w != nil {
		w.watcher.Close()
	}
}
