package workcopy

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"io"

	"golang.org/x/sys/unix"

	"github.com/agentfs-go/agentfs/overlay/internal/host"
	"github.com/agentfs-go/agentfs/overlay/internal/store"
	"github.com/agentfs-go/agentfs/overlay/internal/tree"
	"github.com/agentfs-go/agentfs/overlay/internal/view"
	"github.com/agentfs-go/agentfs/policy"
)

var (
	errStub   = errors.New("it was laid out without its content, which this would replace")
	errMasked = errors.New("it was masked when it was laid out")
)

// incoming is a file of the copy that is being taken in.
type incoming struct {
	*file
	path    string
	content host.File // of a regular file
	blob    store.ID  // that content, if it is stored already
	target  string    // of a symbolic link

	mayBeWritten bool
}

func (in *incoming) close() {
	if in.IsRegular() {
		in.content.Close()
	}
}

func (in *incoming) reader() *io.SectionReader { return io.NewSectionReader(in.content, 0, in.Size) }

// fill takes in all but the folders.
func (t *intake) fill(folder *file, dir *entry) {
	if dir.parent == nil {
		t.setFolderMode(dir, folder)
	}
	for _, f := range folder.children {
		switch e := dir.child(f.name); {
		case !f.differs || f.refused:
		case f.IsDir():
			t.fill(f, e)
		case f.links > 1 && (e == nil || e.Copy.FileID != f.FileID):
			t.later = append(t.later, func() { t.take(dir, f) }) // after the names that the file had before
		default:
			t.take(dir, f)
		}
	}
}

func (t *intake) take(dir *entry, f *file) {
	if e := dir.child(f.name); t.matches(f, e) {
		return
	}
	in, err := t.receive(f, dir.child(f.name))
	if t.canWait(err) {
		return
	}
	var parent tree.NodeID
	if err == nil {
		defer in.close()
		defer t.db.Release(in.blob)
		in.mayBeWritten = t.mayBeWritten(in) // before it is read, or its last write could come in between
		parent, err = t.node(dir)
	}
	var taken *entry
	done := t.attempt(f.path(), f.Stamp, func() error {
		if err == nil {
			taken, err = t.change(parent, dir.child(f.name), in)
		}
		return err
	})
	if !done {
		t.reject(f, dir)
		return
	}
	t.noteTaken(dir, in, taken)
}

// noteTaken gives a file that has been taken in its entry.
func (t *intake) noteTaken(dir *entry, in *incoming, taken *entry) {
	f := in.file
	taken.Copy, taken.Recheck, taken.Made = f.Stamp, in.mayBeWritten, true
	if old := dir.child(f.name); old != nil {
		taken.Marked, taken.Made = old.Marked, old.Made
	}
	dir.adopt(f.name, taken)
	if taken.View == (version{}) {
		t.recordView(taken)
		if taken.Recheck && !taken.View.isOwners() {
			taken.Sum = t.sumOf(t.look(in.path))
		}
	}
	if f.links > 1 {
		t.named[f.FileID] = taken
	}
}

// recordView notes that an entry's file is as the view has it now.
func (t *intake) recordView(e *entry) {
	if now := t.look(e.path()); now != nil {
		e.View = now.version
	}
	if e.View.isOwners() && !e.Copy.IsDir() {
		e.View = e.View.toBeLaidOut() // so that its original is kept
	}
}

// open takes the entry that the name has had so far, or nil.
func (t *intake) open(f *file, e *entry) (in *incoming, err error) {
	in = &incoming{file: f, path: f.path()}
	switch {
	case f.IsSymlink():
		in.target, err = t.files.Readlink(in.path)
	case f.IsRegular():
		in.content, _, err = t.files.OpenFile(in.path)
		if errors.Is(err, unix.EACCES) && t.ended {
			if _, err = chmod(t.files, in.path, f.Perm()|0o400); err == nil {
				in.content, _, err = t.files.OpenFile(in.path)
				_, _ = chmod(t.files, in.path, f.Perm()) // else the next look takes that for a change of mode
			}
		}
		if err == nil && e != nil && len(e.Marked) > 0 {
			if err = in.unmark(e.Marked); err != nil {
				in.close()
			}
		}
	}
	return in, err
}

// change makes the view's file as the copy's, and returns its new entry. That has no version if the view's is to be noted.
func (t *intake) change(parent tree.NodeID, e *entry, in *incoming) (*entry, error) {
	t.followLanded(e)
	now := t.look(in.path)
	if now != nil && now.links > 1 && t.leadsTo(e, now) {
		defer t.noteWritten(in.path)
	}
	isNewName := e == nil || e.Copy.FileID != in.FileID
	switch twin := t.named[in.FileID]; {
	case twin != nil && isNewName && now == nil && t.look(twin.path()) != nil:
		return new(*twin), t.link(parent, twin, in)
	case in.fillsStub(e):
		return nil, errStub
	case e != nil && (e.Role == stub || t.isAsLaidOut(e, now, in)):
		return t.keepContent(e, now, in)
	case t.hasLostMask(e):
		return nil, errMasked
	case now != nil && t.isAsShown(now, in):
		return &entry{Target: in.target}, t.setAttributes(e, in)
	case now == nil && e == nil:
		return &entry{Target: in.target}, t.create(parent, in.name, in.Perm(), in)
	case now != nil && t.leadsTo(e, now):
		return &entry{Target: in.target}, t.onBase(e, func() error { return t.overwrite(parent, e, now, in) })
	case now == nil || isOwnersDoing(e, now):
		if err := t.claim(t.caller, parent, in.name, e); err != nil {
			return nil, err
		}
		return &entry{Target: in.target}, t.create(parent, in.name, in.Perm(), in)
	}
	return t.putBeside(parent, e, in)
}

// fillsStub reports whether a command has written to a file that was laid out without its content. e may be nil.
func (in *incoming) fillsStub(e *entry) bool {
	if e == nil || e.Role != stub {
		return false
	}
	return in.Size != e.Copy.Size || in.Size > 0 && in.Mtime != e.Copy.Mtime
}

// hasLostMask reports whether the gate would now let a change of a stand-in replace the real file. e may be nil.
func (t *intake) hasLostMask(e *entry) bool {
	if e == nil || e.Role != masked {
		return false
	}
	now := t.look(e.path())
	return now != nil && !now.masked
}

// isOwnersDoing reports whether only the owner has changed what the view has in the place of an entry. e may be nil.
func isOwnersDoing(e *entry, now *shown) bool {
	return now.Inode == nil && (e == nil || e.View.isOwners())
}

func (t *intake) noteWritten(path string) {
	if now := t.look(path); now != nil && now.Inode != nil {
		t.written[now.Inode.ID] = true
	}
}

// leadsTo reports whether the view's file may take the place of an entry's. e may be nil.
func (t *intake) leadsTo(e *entry, now *shown) bool {
	if e != nil && t.isInFollowing(now.Path) {
		return e.Copy.Type() == now.Type() // a pin copies the files that it keeps
	}
	isOurs := now.Inode != nil && t.written[now.Inode.ID]
	return e != nil && (isOurs || e.View.leadsTo(now.version))
}

// isAsLaidOut reports whether a workspace file still has the content that it was laid out with.
func (t *intake) isAsLaidOut(e *entry, now *shown, in *incoming) bool {
	switch {
	case t.isStaleRefresh(e, now, in):
		return true
	case !e.View.isOwners() || in.Size != e.Copy.Size:
		return false
	case !in.IsRegular():
		return in.target == e.Target
	case e.Sum == "":
		return now != nil && now.version.Host == e.View.Host && t.isAsShown(now, in)
	}
	hash := sha256.New()
	_, err := io.CopyBuffer(hash, in.reader(), t.chunk())
	return err == nil && string(hash.Sum(nil)) == e.Sum
}

func (t *intake) isAsShown(now *shown, in *incoming) (same bool) {
	if now.Type() != in.Type() || now.version.Size != in.Size || now.version.Rights&policy.Read == 0 {
		return false
	}
	var v view.View
	t.tree.See(func(shown *view.View) { v = *shown })
	if !in.IsRegular() {
		target, _ := v.Readlink(&now.Place)
		return target == in.target
	}
	content, err := v.Open(&now.Place)
	if err != nil {
		return false
	}
	defer content.Close()
	return sameBytes(in.reader(), io.NewSectionReader(content, 0, content.Size))
}

// keepContent takes in only a file's mode and time. Its entry goes on naming the version that was laid out.
func (t *intake) keepContent(e *entry, now *shown, in *incoming) (*entry, error) {
	kept := *e
	if now == nil || !t.leadsTo(e, now) || t.isStaleRefresh(e, now, in) {
		kept.View = kept.View.toBeLaidOut()
		return &kept, nil
	}
	if in.Perm() != e.Copy.Perm() {
		kept.View.Mode = in.Mode
	}
	if !e.View.isOwners() {
		kept.View = version{}
	}
	return &kept, t.onBase(e, func() error { return t.setAttributes(e, in) })
}

// setAttributes passes on those that the command has changed. e may be nil.
func (t *intake) setAttributes(e *entry, in *incoming) error {
	if e == nil || in.IsSymlink() {
		return nil
	}
	var set tree.SetAttr
	if in.Perm() != e.Copy.Perm() {
		set.Mode = new(in.Perm())
	}
	if in.Mtime != e.Copy.Mtime {
		set.Mtime = &in.Mtime
	}
	if set == (tree.SetAttr{}) {
		return nil
	}
	return t.withNode(in.path, func(node tree.NodeID) error {
		_, err := t.tree.SetAttr(t.caller, node, set)
		return err
	})
}

func (t *intake) link(parent tree.NodeID, twin *entry, in *incoming) error {
	return t.withNode(twin.path(), func(node tree.NodeID) error {
		return t.onBase(twin, func() error {
			attr, err := t.tree.Link(t.caller, node, parent, in.name)
			if err == nil {
				t.tree.Forget(t.caller, attr.Node, 1)
			}
			return err
		})
	})
}

func (t *intake) create(parent tree.NodeID, name string, perm uint32, in *incoming) error {
	attr, err := t.tree.Create(t.caller, parent, name, tree.NewFile{Mode: in.Type() | perm, Target: in.target})
	if err != nil {
		return err
	}
	defer t.tree.Forget(t.caller, attr.Node, 1)
	if in.blob != 0 {
		return t.tree.Fill(t.caller, attr.Node, in.blob, in.Size, in.Mtime)
	}
	return t.write(attr.Node, perm, in)
}

func (t *intake) overwrite(parent tree.NodeID, e *entry, now *shown, in *incoming) error {
	perm := in.Perm()
	if perm == e.Copy.Perm() {
		perm = e.View.Mode & 0o7777
	}
	return t.withNode(in.path, func(node tree.NodeID) error {
		if leavesLinks := now.links > 1 && in.FileID != e.Copy.FileID; in.IsRegular() && !leavesLinks {
			if _, err := t.tree.SetAttr(t.caller, node, tree.SetAttr{Size: new(int64)}); err != nil {
				return err
			}
			return t.write(node, perm, in)
		}
		// As for a rename onto the name, that takes the right to write and not the right to delete.
		if err := t.tree.Access(t.caller, node, unix.O_WRONLY); err != nil {
			return err
		}
		if err := t.tree.Remove(tree.Own(t.caller), parent, in.name, false); err != nil {
			return err
		}
		return t.create(parent, in.name, perm, in)
	})
}

func (t *intake) chunk() []byte {
	if t.buffer == nil {
		t.buffer = make([]byte, chunk)
	}
	return t.buffer
}

// write fills an empty file of the view.
func (t *intake) write(node tree.NodeID, perm uint32, in *incoming) error {
	if in.IsRegular() {
		if err := t.writeData(node, in); err != nil {
			return err
		}
	}
	_, err := t.tree.SetAttr(t.caller, node, tree.SetAttr{Mode: &perm, Mtime: &in.Mtime})
	return err
}

func (t *intake) writeData(node tree.NodeID, in *incoming) error {
	isLarge := in.Size > chunk
	if isLarge {
		// A file that is past the size limit is refused before it is read, and one with holes keeps them.
		if _, err := t.tree.SetAttr(t.caller, node, tree.SetAttr{Size: &in.Size}); err != nil {
			return err
		}
	}
	for at := int64(0); at < in.Size; at += chunk {
		if isLarge {
			if data, err := unix.Seek(int(in.content), at, unix.SEEK_DATA); err == nil {
				at = data
			} else if errors.Is(err, unix.ENXIO) {
				return nil
			}
		}
		data := t.chunk()[:max(0, min(chunk, in.Size-at))]
		n, err := in.content.ReadAt(data, at)
		if err != nil && !errors.Is(err, io.EOF) { // a running command has cut it short, and so changed its stamp
			return err
		}
		if isLarge && len(bytes.TrimLeft(data[:n], "\x00")) == 0 {
			continue
		}
		if err := t.tree.Write(t.caller, node, tree.Write{Data: data[:n], Offset: at}); err != nil {
			return err
		}
	}
	return nil
}
