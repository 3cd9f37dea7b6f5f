package workcopy

import (
	"bytes"
	"encoding/gob"
	"errors"
	"io/fs"
	"os"
	"sync"

	"github.com/agentfs-go/agentfs/internal/durable"
	"github.com/agentfs-go/agentfs/overlay/internal/fault"
	"github.com/agentfs-go/agentfs/overlay/internal/host"
	"github.com/agentfs-go/agentfs/overlay/internal/repo/git"
	"github.com/agentfs-go/agentfs/overlay/internal/store"
	"github.com/agentfs-go/agentfs/overlay/internal/view"
	"github.com/agentfs-go/agentfs/policy"
)

// manifest says what the copy held when it last agreed with the view.
type manifest struct {
	Top *entry
	// Boot names the machine's run in which it was written.
	Boot string
}

// entry is one file of the copy. A name with no entry was not laid out, so its absence is no deletion.
type entry struct {
	Copy host.Stamp
	View version
	Role role
	// These describe the content of a workspace file as it was laid out. Sum is empty for a large file.
	// A file of the agent's has a Sum only once it could land under a program's hands.
	Sum      string
	Original span
	// Target is a symbolic link's, or the text of a stub.
	Target string
	// Marked has the paths that only the copy of a git index takes for unchanged.
	Marked []string
	// Recheck marks a file that was read under a program's hands. That can write through a mapping and leave no stamp.
	Recheck bool
	// Made marks what a command has made, which is never omitted.
	Made     bool
	Beside   *beside
	Children map[string]*entry
	// Pin is how the owner's repository was, in a git directory that was laid out while it followed that.
	Pin *git.Pin

	parent *entry
	name   string
}

type role uint8

const (
	plain  role = iota
	stub        // it does not have the view's content, so no change of its content is taken in
	anchor      // something else is shown in its place, and nothing of it is taken in
	masked      // it shows a stand-in, so no change of it is taken in, even when the mask has gone
)

// version is a file of the view at one time.
type version struct {
	// Origin, Host and Links are set if the content is that of a workspace file.
	Origin string
	Host   host.Stamp
	Links  uint32

	Blob               store.ID
	Mode               uint32
	Size, Mtime, Ctime int64
	Rights             policy.Rights
}

// statOf is View.Stat without the count of blocks, for which that would ask the store.
func statOf(v *view.View, place *view.Place) host.Stat {
	if place.Inode == nil || place.Inode.Blob == 0 {
		return v.Stat(place)
	}
	bare := *place
	bare.Inode = place.Inode.Clone()
	bare.Inode.Blob = 0
	return v.Stat(&bare)
}

func versionOf(v *view.View, place *view.Place) version {
	st := statOf(v, place)
	found := version{Mode: st.Mode}
	if place.Backed() {
		found.Origin, found.Host, found.Links = place.Origin, place.Host.Stamp, place.Host.Links
	} else if place.Inode != nil {
		found.Blob = place.Inode.Blob
	}
	if st.IsDir() {
		found.Host, found.Links = host.Stamp{FileID: found.Host.FileID, Mode: found.Host.Mode}, 0
		return found
	}
	allow, ask := v.Rights(place)
	found.Size, found.Mtime, found.Ctime, found.Rights = st.Size, st.Mtime, st.Ctime, allow|ask&^policy.Read
	return found
}

func (v version) isOwners() bool { return v.Origin != "" }

// toBeLaidOut returns the version in a form that the next LayOut finds out of date, and that still leads to itself.
func (v version) toBeLaidOut() version {
	v.Ctime = 0
	return v
}

func (v version) kind() uint32 { return host.Stamp{Mode: v.Mode}.Type() }

// leadsTo reports whether a change of v can be made to the file that the view has now: nobody but the owner has
// written that since.
func (v version) leadsTo(now version) bool {
	// Which of its names in the workspace a file counts as having come from changes as those move.
	otherName := v.Links > 1 && v.Host.FileID == now.Host.FileID
	if v.kind() != now.kind() || v.Origin != now.Origin && !otherName {
		return false
	}
	return v.isOwners() || v.Blob == now.Blob && v.Size == now.Size && v.Mtime == now.Mtime
}

func (e *entry) path() string {
	if e.parent == nil {
		return host.Top
	}
	return host.Join(e.parent.path(), e.name)
}

// child may be asked of a nil entry.
func (e *entry) child(name string) *entry {
	if e == nil {
		return nil
	}
	return e.Children[name]
}

func (e *entry) adopt(name string, child *entry) {
	if e.Children == nil {
		e.Children = map[string]*entry{}
	}
	e.Children[name], child.parent, child.name = child, e, name
}

func (e *entry) forget() {
	if e.parent.child(e.name) == e {
		delete(e.parent.Children, e.name)
	}
}

// each visits an entry and all below it.
func (e *entry) each(visit func(*entry)) {
	visit(e)
	for _, child := range e.Children {
		child.each(visit)
	}
}

var bootID = sync.OnceValue(func() string {
	id, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	return string(id)
})

var errDamaged = errors.New("the list of what was laid out is damaged")

func readManifest(path string) (*manifest, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	m := new(manifest)
	if gob.NewDecoder(bytes.NewReader(data)).Decode(m) != nil || m.Top == nil {
		return nil, errDamaged
	}
	m.Top.each(func(dir *entry) {
		for name, child := range dir.Children {
			child.parent, child.name = dir, name
		}
	})
	return m, nil
}

// loadLocked leaves the manifest nil if nothing has been laid out. The recent one may be ahead of what a power cut
// has left of the journal, so it counts only until the machine starts again.
func (c *Copy) loadLocked() error {
	if c.manifest != nil {
		return nil
	}
	m, err := readManifest(c.path(recentName))
	if err == nil && m.Boot == bootID() {
		c.unsynced = true
	} else if m, err = readManifest(c.path(manifestName)); errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	if err := c.replayLocked(m); err != nil {
		return err
	}
	c.manifest = m
	return nil
}

func (m *manifest) encode() []byte {
	var data bytes.Buffer
	m.Boot = bootID()
	_ = gob.NewEncoder(&data).Encode(m) // it holds only strings and numbers
	return data.Bytes()
}

// saveLocked saves the manifest against a kill, and waits for no disk.
func (c *Copy) saveLocked() error {
	if c.stepped { // they must not be replayed on a later manifest
		return c.saveDurablyLocked()
	}
	c.unsynced = true
	return durable.ReplaceUnsynced(c.path(recentName), c.manifest.encode())
}

func (c *Copy) saveDurablyLocked() error {
	if err := c.loadLocked(); err != nil || c.manifest == nil {
		return err
	}
	c.unsynced = true
	if err := errors.Join(c.db.Flush(), fault.At("save manifest")); err != nil {
		return err
	}
	if err := durable.Replace(c.path(manifestName), c.manifest.encode()); err != nil {
		return err
	}
	for _, name := range []string{recentName, stepsName} {
		if err := c.removeOwn(name); err != nil {
			return err
		}
	}
	c.unsynced, c.stepped = false, false
	return nil
}
