package workcopy

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"

	"github.com/agentfs-go/agentfs/overlay/internal/host"
	"github.com/agentfs-go/agentfs/overlay/internal/repo"
	"github.com/agentfs-go/agentfs/overlay/internal/repo/git"
	"github.com/agentfs-go/agentfs/overlay/internal/tree"
	"github.com/agentfs-go/agentfs/overlay/internal/view"
	"github.com/agentfs-go/agentfs/policy"
)

const (
	// gitRounds bounds the passes that are made for the owner's git to hold still.
	gitRounds = 4
	// manyFiles is where one sync of the whole filesystem beats one for each file.
	manyFiles = 16
)

// Options say where the copy is to differ from the view.
type Options struct {
	// Omit, if set, leaves out a file or folder that the agent has not touched. It may be called concurrently.
	Omit func(path string) bool
	// Links has the targets of the anchors that are to be symbolic links, and not empty folders.
	Links map[string]string
	// Stubs has the text of the files that are not to have the view's.
	Stubs map[string]string
	// Index, in a root that is a git directory, is the path of the index of a work tree that is under WorkTreeRules.
	Index         string
	WorkTreeRules func() *policy.Policy
}

// layout is one LayOut. Each folder's entries belong to the goroutine that is at work on it.
type layout struct {
	*Copy
	Options
	view      *view.View
	files     *host.Root
	originals *originals
	first     bool // there is no manifest yet, so nobody would take a half-written file for work
	steps     steps
	group     *errgroup.Group
	staged    atomic.Int64
	unsaved   []string // what all passes have changed

	mu      sync.Mutex
	changed []string
	newest  int64 // of the ctimes in the copy
	gitDirs map[*entry]view.Place

	linking sync.Mutex
	linked  map[version][]*entry
}

// LayOut brings the folder up to date with the view, and counts it as out. It leaves alone a file that has changed
// since the last TakeIn.
func (c *Copy) LayOut(options Options) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	l := &layout{Copy: c, Options: options, steps: steps{path: c.path(stepsName)}}
	if err := l.begin(); err != nil {
		return fmt.Errorf("laying out the copy: %w", err)
	}
	defer l.files.Close()
	defer l.originals.file.Close()
	changed := false
	err := c.tree.Pause(true, func(p *tree.Paused) (err error) {
		p.See(func(v *view.View) { l.view = new(*v) })
		c.repos.NoteHeadNow(p.Caller())
		// A pin is true of the copy only if a pass after it finds the repository as it was.
		for round, again := 0, true; again && err == nil && round < gitRounds; round++ {
			err = l.pass()
			again = err == nil && l.notePins()
			l.unsaved = append(l.unsaved, l.changed...)
			changed = again || len(l.unsaved) > 0 || changed
		}
		return err
	})
	if l.steps.close() {
		c.stepped, c.unsynced = true, true
	}
	switch {
	case err != nil && l.first:
		c.manifest = nil
		err = errors.Join(err, removeAll(c.Dir()))
	case changed || l.first || c.stepped:
		err = errors.Join(err, l.finish())
	}
	if err != nil {
		return fmt.Errorf("laying out the copy: %w", err)
	}
	return nil
}

func (l *layout) begin() (err error) {
	if err := l.loadLocked(); err != nil && (l.out || !errors.Is(err, errDamaged)) {
		return err
	}
	if _, err := os.Lstat(l.Dir()); l.manifest == nil || err != nil {
		if err := l.startAfreshLocked(); err != nil {
			return err
		}
		l.first = true
	}
	if l.stepped { // the log is about to begin anew
		if err := l.saveDurablyLocked(); err != nil {
			return err
		}
	}
	if err := os.WriteFile(l.path(outName), nil, 0o600); err != nil {
		return err
	}
	l.out = true
	if l.files, err = host.Open(l.Dir()); err != nil {
		return err
	}
	if l.originals, err = openOriginals(l.path(originalsName)); err != nil {
		l.files.Close()
		return err
	}
	if l.first {
		l.manifest = &manifest{Top: &entry{Copy: host.Stamp{Mode: unix.S_IFDIR}}}
	}
	return nil
}

func (c *Copy) startAfreshLocked() error {
	c.manifest, c.unsynced, c.stepped = nil, false, false
	for _, name := range []string{recentName, manifestName, stepsName, originalsName, stagingName, filesName} {
		if err := removeAll(c.path(name)); err != nil {
			return err
		}
	}
	return errors.Join(os.MkdirAll(c.path(stagingName), 0o700), os.Mkdir(c.Dir(), 0o700))
}

// finish makes the files durable before the manifest: one that a power cut had emptied would pass for the command's work.
func (l *layout) finish() error {
	if err := l.originals.compact(l.manifest.Top); err != nil {
		return err
	}
	if err := l.syncFiles(); err != nil {
		return err
	}
	return errors.Join(l.saveDurablyLocked(), l.outlast(l.newest))
}

func (l *layout) syncFiles() error {
	if len(l.unsaved) > manyFiles {
		return unix.Syncfs(int(l.originals.file.Fd()))
	}
	err := l.originals.file.Sync()
	for _, path := range l.unsaved {
		if file, _, failed := l.files.OpenFile(path); failed == nil { // else it has no content
			err = errors.Join(err, unix.Fsync(int(file)), file.Close())
		}
	}
	return err
}

func newGroup() *errgroup.Group {
	group := new(errgroup.Group)
	group.SetLimit(runtime.GOMAXPROCS(0))
	return group
}

// share gives work to another goroutine, or does it if none is free.
func share(group *errgroup.Group, work func() error) error {
	if group.TryGo(work) {
		return nil
	}
	return work()
}

func (l *layout) pass() error {
	l.group, l.changed, l.gitDirs, l.linked = newGroup(), nil, map[*entry]view.Place{}, map[version][]*entry{}
	top, err := l.view.Root()
	if err != nil {
		return err
	}
	if want := l.wanted(&top); want.View != l.manifest.Top.View {
		if err := l.setFolder(l.manifest.Top, want); err != nil {
			return err
		}
	}
	l.group.Go(func() error { return l.folder(&top, l.manifest.Top) })
	err = l.group.Wait()
	for _, names := range l.linked {
		for _, e := range names { // each further name has changed the ctime of the others
			if st, _ := l.files.Stat(e.path()); st.Moved(e.Copy) {
				e.Copy, l.newest = st.Stamp, max(l.newest, st.Ctime)
			}
		}
	}
	return err
}

// notePins notes how the owner's repositories are, where the pass has changed them. It reports whether it had to.
func (l *layout) notePins() (noted bool) {
	for e, place := range l.gitDirs {
		isInside := func(path string) bool { return host.Within(path, place.Path) }
		if repo.Follows(l.view, &place) && (e.Pin == nil || slices.ContainsFunc(l.changed, isInside)) {
			e.Pin, noted = l.repos.PinFor(l.view, &place), true
		}
	}
	return noted
}

func (l *layout) folder(place *view.Place, dir *entry) error {
	folders, err := l.entries(place, dir)
	if dir.child("HEAD") != nil && (place.Path == host.Top || git.AtDir(place.Path)) {
		l.mu.Lock()
		l.gitDirs[dir] = *place
		l.mu.Unlock()
	}
	for e, inner := range folders {
		if err == nil {
			err = share(l.group, func() error { return l.folder(inner, e) })
		}
	}
	return err
}

// entries brings one folder's own entries up to date, and returns those that are folders.
func (l *layout) entries(place *view.Place, dir *entry) (map[*entry]*view.Place, error) {
	listed, err := l.view.List(place)
	if err != nil && !errors.Is(err, unix.EACCES) {
		return nil, &os.PathError{Op: "list", Path: place.Path, Err: err}
	}
	defer l.view.Enter(place)()
	folders, shown := map[*entry]*view.Place{}, make(map[string]bool, len(listed))
	for _, name := range listed {
		child, err := l.view.Child(place, name.Name)
		isOutOfReach := errors.Is(err, unix.ENOENT) || errors.Is(err, unix.EACCES)
		if isOutOfReach || err == nil && l.leavesOut(&child, dir.child(name.Name)) {
			continue
		}
		if err == nil {
			err = l.update(dir, name.Name, &child)
		}
		if err != nil {
			return nil, &os.PathError{Op: "copy", Path: host.Join(place.Path, name.Name), Err: err}
		}
		shown[name.Name] = true
		if e := dir.child(name.Name); e != nil && e.Role == plain && e.Copy.IsDir() && child.IsDir() {
			folders[e] = new(child)
		}
	}
	for name, e := range dir.Children {
		if !shown[name] {
			if err := l.remove(e); err != nil {
				return nil, &os.PathError{Op: "remove", Path: e.path(), Err: err}
			}
		}
	}
	return folders, nil
}

// leavesOut takes the entry that the place has had so far, or nil.
func (l *layout) leavesOut(place *view.Place, old *entry) bool {
	if !travels(place.Type()) {
		return true
	}
	// A command that fills a cache anew makes many files just as the owner has them, which are no changes.
	isAgents := place.Inode != nil || old != nil && old.Made
	return l.Omit != nil && !isAgents && l.Omit(place.Path) && !l.view.Anchored(place.Path)
}

func travels(kind uint32) bool {
	return kind == unix.S_IFREG || kind == unix.S_IFDIR || kind == unix.S_IFLNK || kind == unix.S_IFIFO
}

// wanted returns the entry that a place should have, as far as that is known without reading it.
func (l *layout) wanted(place *view.Place) entry {
	want := entry{View: versionOf(l.view, place)}
	switch text, isStub := l.Stubs[place.Path]; {
	case l.view.Anchors[place.Path] > 0:
		want.Role, want.Target = anchor, l.Links[place.Path]
	case place.Type() != unix.S_IFREG:
	case isStub || want.View.Rights&policy.Read == 0:
		want.Role, want.Target = stub, text
	case l.view.IsStandIn(place):
		want.Role = masked
	default:
		_, want.Marked = l.markedIndex(place)
	}
	return want
}

func (l *layout) update(dir *entry, name string, place *view.Place) error {
	old, want := dir.child(name), l.wanted(place)
	want.Made = old != nil && old.Made
	switch {
	case old == nil:
	case old.isAs(&want):
		return nil
	case old.Copy.IsDir() && place.IsDir() && old.Role == plain && want.Role == plain:
		return l.setFolder(old, want)
	case !old.Copy.IsRegular() || place.Type() != unix.S_IFREG:
		if err := l.remove(old); err != nil || dir.child(name) != nil {
			return err
		}
	}
	return l.put(dir, name, place, new(want))
}

func (e *entry) isAs(want *entry) bool {
	if e.View != want.View || e.Role != want.Role {
		return false
	}
	return slices.Equal(e.Marked, want.Marked) && (want.Role == plain || e.Target == want.Target)
}

func (l *layout) noteChange(e *entry) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.changed, l.newest = append(l.changed, e.path()), max(l.newest, e.Copy.Ctime)
}
