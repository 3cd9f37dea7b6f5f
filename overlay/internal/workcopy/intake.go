package workcopy

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"

	"github.com/agentfs-go/agentfs/overlay/internal/host"
	"github.com/agentfs-go/agentfs/overlay/internal/state"
	"github.com/agentfs-go/agentfs/overlay/internal/tree"
	"github.com/agentfs-go/agentfs/overlay/internal/view"
)

// Report says what was not taken in as the command left it.
type Report struct {
	Refused []Refusal
	// Aside is the folder to which the refused files have been moved, if there are any.
	Aside string
}

// Refusal is a change that the overlay did not take.
type Refusal struct{ Path, Why string }

// intake is one TakeIn.
type intake struct {
	*Copy
	scanner
	caller    tree.Caller
	originals *originals
	buffer    []byte
	ahead     chan stored

	nodes map[*entry]tree.NodeID // the folders that are held
	// departed has the entries whose file is now at another name in the copy, until the view's has followed.
	departed map[host.FileID]*entry
	parked   int
	// named has an entry of each file with several names, and later the further names that are new.
	named map[host.FileID]*entry
	later []func()
	// written has the inodes that this has changed, which their other names then show.
	written map[uint64]bool
	// following has the git directories that followed the owner's when this began.
	following []*entry

	report  Report
	refused []*file  // to be set aside
	lapsed  []*entry // to be laid out anew
}

// TakeIn makes in the view, through the gate, each change that has been made in the folder. It does so all at once.
//
// While commands run, what is refused stays where it is. Once they have ended, it is reported and moved aside, and the
// next LayOut brings the view's files back.
func (c *Copy) TakeIn(ended bool) (Report, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	t := &intake{Copy: c, scanner: scanner{ended: ended}}
	if err := t.run(); err != nil {
		return Report{}, fmt.Errorf("taking in the work in %s: %w", c.Dir(), err)
	}
	return t.report, nil
}

func (t *intake) run() (err error) {
	if err := t.loadLocked(); errors.Is(err, errDamaged) {
		return t.abandon(err)
	} else if err != nil || t.manifest == nil {
		return err
	}
	if t.files, err = host.Open(t.Dir()); errors.Is(err, fs.ErrNotExist) {
		return nil // the folder has been cleared away, which no command can do
	} else if err != nil {
		return err
	}
	defer t.files.Close()
	top, err := scan(t.files, t.manifest.Top, t.ended)
	if err != nil || !top.differs {
		return err
	}
	var newest int64
	top.eachDiffering(func(f *file) { newest = max(newest, f.Ctime) })
	if err := t.outlast(newest); err != nil {
		return err
	}
	if t.originals, err = openOriginals(t.path(originalsName)); err != nil {
		return err
	}
	defer t.originals.file.Close()
	if t.ended || t.denied == nil {
		t.denied = map[string]host.Stamp{}
	}
	err = t.repos.AtNotedHead(func() error {
		return t.tree.Transact(tree.Direct(0), func(c tree.Caller) error { return t.apply(c, top) })
	})
	if err != nil {
		t.manifest = nil // it is ahead of the view
		return err
	}
	return t.conclude()
}

// apply moves files first, so that each is then found at its name, and deletes before it writes, which makes room.
func (t *intake) apply(c tree.Caller, top *file) error {
	t.caller, t.nodes, t.named = c, map[*entry]tree.NodeID{}, map[host.FileID]*entry{}
	t.written = map[uint64]bool{}
	defer func() {
		for _, node := range t.nodes {
			t.tree.Forget(c, node, 1)
		}
	}()
	t.findRepositories()
	t.findDeparted(top)
	t.arrange(top, t.manifest.Top)
	t.keepUnmoved()
	t.prune(top, t.manifest.Top)
	t.storeAhead(top)
	t.fill(top, t.manifest.Top)
	for _, link := range t.later {
		link()
	}
	return t.backdatePins(top)
}

// conclude saves the manifest before any file is moved aside, whose absence would otherwise be a deletion.
func (t *intake) conclude() error {
	if !t.ended {
		t.report = Report{}
		return t.saveLocked()
	}
	clear(t.denied)
	for _, e := range t.lapsed {
		e.forget()
	}
	if len(t.refused) == 0 {
		return t.saveLocked()
	}
	if err := t.saveDurablyLocked(); err != nil {
		return err
	}
	if err := t.makeAside(); err != nil {
		return err
	}
	for _, f := range t.refused {
		if err := t.setAside(f); err != nil && !errors.Is(err, unix.ENOENT) {
			return err
		}
	}
	return nil
}

func (t *intake) makeAside() (err error) {
	if err := os.MkdirAll(t.path(refusedName), 0o700); err != nil {
		return err
	}
	t.report.Aside, err = os.MkdirTemp(t.path(refusedName), time.Now().Format("2006-01-02T150405-"))
	return err
}

func (t *intake) setAside(f *file) error {
	dir, err := t.files.OpenDir(f.parent.path())
	if err != nil {
		return err
	}
	defer dir.Close()
	to := filepath.Join(t.report.Aside, f.path())
	if err := os.MkdirAll(filepath.Dir(to), 0o700); err != nil {
		return err
	}
	return unix.Renameat(dir.FD, f.name, unix.AT_FDCWD, to)
}

// abandon sets the whole folder aside, since nothing tells the command's work in it from the rest.
func (t *intake) abandon(why error) error {
	if err := t.makeAside(); err != nil {
		return err
	}
	t.report.Refused = []Refusal{{host.Top, why.Error()}}
	if err := unix.Rename(t.Dir(), t.report.Aside); err != nil && !errors.Is(err, unix.ENOENT) {
		return err
	}
	return t.startAfreshLocked()
}

// attempt makes one change, wholly or not at all, and reports whether it did. stamp is that of the copy's file, if any.
func (t *intake) attempt(path string, stamp host.Stamp, change func() error) bool {
	if earlier, denied := t.denied[path]; denied && earlier == stamp && !t.ended {
		return false
	}
	outer := t.caller
	err := t.tree.Transact(outer, func(c tree.Caller) error {
		t.caller = c
		return change()
	})
	t.caller = outer
	if err != nil {
		t.refuse(path, stamp, err)
	}
	return err == nil
}

func (t *intake) refuse(path string, stamp host.Stamp, why error) {
	t.denied[path] = stamp
	t.report.Refused = append(t.report.Refused, Refusal{path, why.Error()})
}

// reject has a file set aside, with all below it.
func (t *intake) reject(f *file, dir *entry) {
	f.refused, t.refused = true, append(t.refused, f)
	if e := dir.child(f.name); e != nil {
		t.lapsed = append(t.lapsed, e)
	}
}

// shown is a file that the view has now.
type shown struct {
	view.Place
	version version
	links   uint32
	masked  bool
}

// look returns nil where the view has nothing.
func (c *Copy) look(path string) (found *shown) {
	c.tree.See(func(v *view.View) {
		if place, err := v.Find(path); err == nil {
			found = &shown{place, versionOf(v, &place), statOf(v, &place).Links, v.IsStandIn(&place)}
		}
	})
	return found
}

// node returns the node of a folder, which it makes again if the owner has removed it.
// Preconditions: no attempt is under way, whose failure would take the folder back.
func (t *intake) node(dir *entry) (tree.NodeID, error) {
	if node, held := t.nodes[dir]; held {
		return node, nil
	}
	if now := t.look(dir.path()); dir.parent != nil && (now == nil || !now.IsDir()) {
		parent, err := t.node(dir.parent)
		if err != nil {
			return 0, err
		}
		err = t.tree.Transact(t.caller, func(c tree.Caller) error {
			if err := t.claim(c, parent, dir.name, dir); err != nil {
				return err
			}
			attr, err := t.tree.Create(c, parent, dir.name, tree.NewFile{Mode: dir.View.Mode})
			if err == nil {
				t.tree.Forget(c, attr.Node, 1)
			}
			return err
		})
		if err != nil {
			return 0, err
		}
	}
	attr, err := t.tree.Find(t.caller, dir.path())
	if err == nil {
		t.nodes[dir] = attr.Node
	}
	return attr.Node, err
}

// withNode runs work on the node at a path.
func (t *intake) withNode(path string, work func(tree.NodeID) error) error {
	attr, err := t.tree.Find(t.caller, path)
	if err != nil {
		return err
	}
	defer t.tree.Forget(t.caller, attr.Node, 1)
	return work(attr.Node)
}

// baseOf returns a workspace file as it was laid out. The caller releases its blob.
func (t *intake) baseOf(e *entry) (base *state.Base, err error) {
	base = &state.Base{Stamp: e.View.Host, Links: e.View.Links, Sum: e.Sum, Since: time.Now().UnixNano()}
	if base.IsSymlink() {
		base.Target = e.Target
	}
	if text, kept := t.originals.of(e); kept {
		base.Flags, base.Size = state.Kept, int64(len(text))
		base.Blob, err = t.db.PutBlob(text)
	}
	return base, err
}

// claim frees a name at which the owner has made or removed a file since the copy was laid out. e may be nil.
func (t *intake) claim(c tree.Caller, parent tree.NodeID, name string, e *entry) (err error) {
	base := &state.Base{Since: time.Now().UnixNano()}
	if e != nil && e.View.isOwners() && t.slotOf(e) == e.View.Origin {
		if base, err = t.baseOf(e); err != nil {
			return err
		}
		defer t.db.Release(base.Blob)
	}
	return t.tree.Claim(c, parent, name, base)
}

func (t *intake) slotOf(e *entry) string {
	if dir := t.look(e.parent.path()); dir != nil {
		return dir.Slot(e.name)
	}
	return ""
}

// onBase runs a change of an entry's file. The tree takes for its base what the workspace holds now, so if the owner
// has edited that meanwhile, onBase puts the version that was laid out in its place. e may be nil.
func (t *intake) onBase(e *entry, change func() error) error {
	if e == nil || !e.View.isOwners() || e.Copy.IsDir() {
		return change()
	}
	current := func() (base *state.Base) {
		t.tree.See(func(v *view.View) { base = v.Tables.Base(e.View.Origin) })
		return base
	}
	before := current()
	if err := change(); err != nil {
		return err
	}
	taken := current()
	if taken == nil || taken == before || taken.Stamp == e.View.Host && !taken.Is(state.Unseen) {
		return nil
	}
	base, err := t.baseOf(e)
	if err != nil {
		return err
	}
	defer t.db.Release(base.Blob)
	base.Flags |= taken.Flags & state.Yields
	return t.tree.SetBase(t.caller, e.View.Origin, base)
}
