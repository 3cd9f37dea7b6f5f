package rewrite

import (
	"fmt"

	"github.com/agentfs-go/agentfs/overlay/internal/change"
	"github.com/agentfs-go/agentfs/overlay/internal/host"
	"github.com/agentfs-go/agentfs/overlay/internal/merge"
	"github.com/agentfs-go/agentfs/overlay/internal/state"
	"github.com/agentfs-go/agentfs/overlay/internal/view"
)

// Draft is the records for a plan's bases and view. It is made while the workspace is still as the picture has it,
// since it copies what the view is about to lose there.
type Draft struct {
	*Editor
	picture *change.Picture
	plan    *merge.Plan
	// inodes are by their path in the view, and bases by theirs in the workspace.
	inodes map[string]*state.Inode
	bases  map[string]*state.Base
}

// Draft makes the records that take the place of a picture's.
func (e *Editor) Draft(picture *change.Picture, plan *merge.Plan) (*Draft, error) {
	e.Add(picture.Rehomed)
	d := &Draft{e, picture, plan, map[string]*state.Inode{}, map[string]*state.Base{}}
	names := map[uint64]int{}
	for _, file := range plan.View {
		names[file.ID]++
	}
	first := map[identity]string{} // of each file's names
	d.inodes[host.Top] = d.folder(plan.View[host.Top])
	for _, path := range plan.View.Paths() {
		file := plan.View[path]
		id := d.identify(file)
		other, linked := first[id]
		var err error
		switch {
		case file.IsDir():
			d.inodes[path] = d.folder(file)
		case linked && stayLinked(file, plan.View[other]):
			d.inodes[path] = d.inodes[other]
		default:
			d.inodes[path], err = d.file(file, linked, names[file.ID])
		}
		if err != nil {
			return nil, fmt.Errorf("keeping %s in the view: %w", path, err)
		}
		if id != (identity{}) && !linked {
			first[id] = path
		}
	}
	for path, file := range plan.Base {
		var err error
		if d.bases[path], err = d.base(file); err != nil {
			return nil, fmt.Errorf("keeping the base of %s: %w", path, err)
		}
	}
	for path, file := range plan.View {
		if file.IsDir() && !d.isPlaced(path) {
			delete(d.bases, file.From) // it hides nothing
		}
	}
	return d, nil
}

// An identity is what the hard links of one file share: an inode, or the workspace file that they are to keep a copy of.
type identity struct {
	inode uint64
	real  host.FileID
}

func (d *Draft) identify(file merge.File) identity {
	if content := change.ContentOf(file); file.ID == 0 && !file.Is(merge.Live) && content != nil && content.IsReal() {
		return identity{real: d.picture.Stats[content.Place.Origin].FileID}
	}
	return identity{inode: file.ID}
}

func stayLinked(a, b merge.File) bool {
	return a.Mode == b.Mode && a.Is(merge.Live) == b.Is(merge.Live) && (a.Content == b.Content || a.Same(b))
}

// isPlaced reports whether the agent made or moved a folder of the view, rather than only worked in it.
func (d *Draft) isPlaced(path string) bool {
	dir, name := host.Split(path)
	file := d.plan.View[path]
	return path != host.Top && (file.Is(merge.Made) || file.From != host.Join(d.plan.View[dir].From, name))
}

// shown returns an inode that shows a file as the view does now, for the caller to change. An untouched file gets a
// new one, unless its times or attributes have one.
func (d *Draft) shown(id uint64, origin string) *state.Inode {
	inode := d.Tables.Inode(id)
	if other := d.Tables.ByOrigin(origin); inode == nil && other != nil && d.Tables.Base(origin) == nil {
		if !other.Owns(state.OwnContent) && d.Tables.Names(other.ID) == 1 {
			inode = other
		}
	}
	if inode != nil {
		origin = inode.Origin
	}
	place := view.Place{Origin: origin, Inode: inode}
	if st := d.picture.Stats[origin]; place.Backed() && (inode == nil || st.Type() == inode.Type()) {
		place.Host = st
	}
	if inode != nil {
		return d.Snapshot(&place, 0)
	}
	inode = d.Snapshot(&place, d.db.NewID())
	inode.HostLinks = 0 // of a workspace file's several names, only this one is meant
	return inode
}

func (d *Draft) folder(file merge.File) *state.Inode {
	inode := d.shown(file.ID, file.Origin)
	inode.Mode = file.Mode
	switch {
	case file.From == "" && !inode.Owns(state.OwnContent):
		inode.Origin, inode.Own, inode.Since = "", state.OwnAll, d.Now
	case file.From == "":
	case inode.Origin != file.From || inode.Owns(state.OwnContent):
		inode.Origin, inode.Own, inode.Xattrs = file.From, 0, nil
		fallthrough
	default:
		d.ownMode(inode, file)
	}
	return inode
}

// ownMode lets an inode's mode follow the owner's, unless the agent has changed it.
func (d *Draft) ownMode(inode *state.Inode, file merge.File) {
	inode.Own &^= state.OwnMode
	if file.Mode != d.plan.Base[file.From].Mode {
		inode.Own |= state.OwnMode
	}
}

// file returns the inode for a file that keeps some number of names. It is apart if another has taken its id.
func (d *Draft) file(file merge.File, apart bool, names int) (*state.Inode, error) {
	content, origin := change.ContentOf(file), ""
	if content != nil && content.IsReal() {
		origin = content.Place.Origin
	}
	inode := d.shown(file.ID, origin)
	inode.Mode = file.Mode
	held := content != nil && content.Place != nil && content.Place.Inode != nil && content.Place.Inode.ID == file.ID
	switch {
	case file.Follows():
		d.ownMode(inode, file)
	case file.Is(merge.Live) || held:
	default:
		if inode.Owns(state.OwnContent) || inode.Origin != origin {
			inode.Mtime, inode.Ctime = d.Now, d.Now
		}
		if err := d.own(inode, content); err != nil {
			return nil, err
		}
		inode.HostLinks = 0
	}
	// A name in the workspace that is no longer claimed must not show the agent's change.
	if names != d.Tables.Names(inode.ID) || inode.Origin != file.Origin || d.plan.Verb == merge.Undo {
		inode.HostLinks = 0
	}
	if apart {
		inode.ID = d.db.NewID()
		inode.File.Ino = state.NewInos + inode.ID
	}
	if file.Origin == "" && inode.Origin != "" {
		disown(inode)
	}
	inode.Origin = file.Origin
	return inode, nil
}

// base returns the record for a base. If it is a new one, Apply completes its stamp.
func (d *Draft) base(file merge.File) (base *state.Base, err error) {
	base = &state.Base{Links: 1, Since: d.Now}
	content := change.ContentOf(file)
	switch {
	case content == nil:
	case content.Base != nil:
		base = content.Base.Clone()
	default:
		base.Size, base.Target = content.Size, content.Target
		if _, textErr := content.Text(); textErr == nil {
			base.Flags = state.Kept
			base.Blob, err = d.store(content)
		}
		if file.IsRegular() && content.Size <= view.SumMax {
			base.Sum = content.Sum()
		}
		content.Forget()
	}
	base.Mode, base.Flags = file.Mode, base.Flags&^(state.Unseen|state.Leftover)
	if file.Is(merge.Unseen) {
		base.Flags |= state.Unseen
	}
	return base, err
}

// Apply puts the records in the tables, once the workspace is as the plan has it. It is told the stamps of what has
// landed, and the folders that stayed for their hidden files.
func (d *Draft) Apply(landed map[string]host.Stamp, spared []string) {
	old := map[uint64]bool{}
	for path, name := range d.picture.Names {
		if _, base := host.Split(path); path != host.Top {
			old[name.Inode.ID] = true
			d.DropEntry(name.Dir, base)
		}
	}
	claims := map[string]*state.Base{}
	for _, path := range d.picture.Claims {
		claims[path] = d.Tables.Base(path)
		d.DropBase(path)
	}
	// This is for the records that the picture leaves out. All others are made anew.
	d.remap(d.plan.Moved)
	for path, inode := range d.inodes {
		d.bind(path, inode)
	}
	for id := range old {
		d.dropIfNameless(id)
	}
	for _, file := range d.plan.View {
		if d.Tables.Base(file.From).Is(state.Leftover) {
			d.DropBase(file.From)
		}
	}
	for path, base := range d.bases {
		d.stamp(path, base, landed)
		if was := claims[path]; was != nil && *was == *base {
			base = was // so that the journal is spared it
		}
		d.PutBase(path, base)
	}
	d.leave(spared)
}

func (d *Draft) bind(path string, inode *state.Inode) {
	if was := d.Tables.Inode(inode.ID); was == nil || !was.Equal(inode) {
		d.PutInode(inode)
	}
	if dir, name := host.Split(path); path != host.Top {
		d.Bind(d.inodes[dir].ID, name, state.Entry{Inode: inode.ID, Subdir: inode.IsDir() && d.isPlaced(path)})
	}
}

func (d *Draft) dropIfNameless(id uint64) {
	if d.Tables.Names(id) > 0 {
		return
	}
	for name := range d.Tables.Entries(id) {
		d.Unbind(id, name)
	}
	d.DropInode(id)
}

// stamp gives a base the stamp of its path, if that still holds the very file that the base stands for.
func (d *Draft) stamp(path string, base *state.Base, landed map[string]host.Stamp) {
	expected, wrote := landed[path]
	content := d.plan.Base[path].Content
	switch {
	case content != nil && content != d.plan.Workspace[path].Content:
		if !wrote {
			return
		}
		expected = base.Stamp // it may have moved with its folder
	case !wrote:
		expected = d.picture.Stats[path].Stamp
	}
	if st, _ := d.Host.Stat(path); st.Mode == base.Mode && (st.Moved(expected) || st.IsDir()) {
		base.Stamp, base.Links = st.Stamp, st.Links
	}
}

// KeepTimes follows a commit. Where an override has gone without landing, the view shows the owner's file, which may
// look older than a build. It keeps the override's mtime if its bytes are the same, and else gets the present.
func (d *Draft) KeepTimes(landed map[string]host.Stamp) {
	for path, was := range d.picture.View {
		if _, wrote := landed[path]; wrote || !was.IsRegular() || d.plan.View[path].Exists() {
			continue
		}
		mtime := d.Now
		if d.plan.Shown(path).Same(was) {
			mtime = d.picture.Overlay.Stat(&d.picture.Names[path].Place).Mtime
		}
		d.Touch(path, mtime)
	}
}

// leave keeps the folders that stayed for their hidden files out of the view.
func (d *Draft) leave(spared []string) {
	for _, dir := range spared {
		if st, _ := d.Host.Stat(dir); st.IsDir() {
			d.PutBase(dir, &state.Base{Stamp: st.Stamp, Since: d.Now, Flags: state.Leftover})
		}
	}
	for _, dir := range spared {
		_, _ = d.override(host.Parent(dir)) // it fails below another leftover
	}
}
