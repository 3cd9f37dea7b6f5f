package change

import (
	"cmp"
	"maps"
	"os"

	"github.com/agentfs-go/agentfs/overlay/internal/host"
	"github.com/agentfs-go/agentfs/overlay/internal/land"
	"github.com/agentfs-go/agentfs/overlay/internal/merge"
	"github.com/agentfs-go/agentfs/overlay/internal/state"
	"golang.org/x/sys/unix"
)

// Describe gives a file that is about to land what is no part of a change: its owner, group, ACL and attributes.
// It returns a number that the hard links of one file share, or zero.
type Describe func(steps *land.Plan, path string, next merge.File, file *land.File) (group uint64, err error)

// Steps says what each path of the workspace is to hold, so that it becomes a plan's.
func (p *Picture) Steps(plan *merge.Plan, describe Describe) (*land.Plan, error) {
	steps := land.NewPlan(p.Overlay.Workspace)
	for path := range p.Workspace {
		if !plan.Workspace[path].Exists() {
			steps.Remove(path, p.Stats[path])
		}
	}
	groups := map[uint64]merge.File{}
	for path, next := range plan.Workspace {
		now := p.Workspace[path]
		stays := next.From == path && (next.Content == now.Content || next.Same(now))
		if stays && next.Mode == now.Mode {
			continue
		}
		if stays {
			next.Content = now.Content
		}
		file := p.newFile(path, next)
		group, err := describe(steps, path, next, file)
		if err != nil {
			return nil, err
		}
		if first, linked := groups[group]; group != 0 && !linked {
			groups[group], file.Group = next, group
		} else if linked && first.Mode == next.Mode && first.Same(next) {
			file.Group = group
		}
		if !stays || !next.IsDir() {
			steps.Remove(path, p.Stats[path])
		}
		steps.Put(path, file)
	}
	return steps, nil
}

func (p *Picture) newFile(path string, next merge.File) *land.File {
	file := &land.File{Mode: next.Mode, UID: uint32(os.Geteuid()), GID: uint32(os.Getegid())}
	if next.From != path {
		file.Source = next.From
	}
	content := ContentOf(next)
	switch {
	case content == nil:
	case content.IsReal() && content.Place.Origin == next.From:
		st := content.Place.Host
		file.From, file.UID, file.GID, file.Rdev = next.From, st.UID, st.GID, st.Rdev
	case next.IsRegular():
		file.Fill = content.CopyTo
	default:
		file.Target = content.Target
	}
	return file
}

// Describe is the Describe of a commit. A file carries on the workspace file that it is a version of. The view's own
// attributes stand only if they began as that file's, and the owner has left it alone.
func (s *Set) Describe(steps *land.Plan, path string, next merge.File, file *land.File) (group uint64, err error) {
	inode := s.Overlay.Tables.Inode(next.ID)
	if inode != nil && s.Overlay.Tables.Names(inode.ID) > 1 && (file.From == "" || file.From == path) {
		group = inode.ID
	}
	if file.From != "" {
		return group, nil
	}
	if inode != nil {
		place, err := s.Overlay.Override(path, state.Entry{Inode: inode.ID})
		if err == nil {
			file.Xattrs, err = s.Overlay.Xattrs(&place)
		}
		if err != nil {
			return 0, err
		}
		st := s.Overlay.Stat(&place)
		file.UID, file.GID, file.Rdev = st.UID, st.GID, st.Rdev
	}
	for _, source := range []string{next.Origin, next.From, path} {
		st := s.Stats[source]
		if st.Type() != next.Type() || !s.Workspace[source].Exists() {
			continue
		}
		base := s.Overlay.Tables.Base(source)
		current := inode != nil && inode.File == st.FileID && (base == nil || base.Stamp == st.Stamp)
		// A set-id file runs as whom the view showed.
		if !current && (next.IsDir() || next.Mode&(unix.S_ISUID|unix.S_ISGID) == 0) {
			file.UID, file.GID = st.UID, st.GID
		}
		return group, steps.Inherit(file, source, !current)
	}
	file.New = true
	s.giveToOwner(file)
	return group, nil
}

// giveToOwner makes a new file of root's that of the workspace's owner, for whom root works, as in a container.
func (s *Set) giveToOwner(file *land.File) {
	if file.UID != 0 {
		return
	}
	if top, _ := s.Overlay.Workspace.Stat(host.Top); top.UID != 0 {
		file.UID, file.GID = top.UID, cmp.Or(file.GID, top.GID)
	}
}

// DescribeUndo returns the Describe of an undo. A file comes back as the record has it, but for the owner, group
// and attributes that the landed one has been given since.
func (p *Picture) DescribeUndo(record *land.Record) Describe {
	return func(steps *land.Plan, _ string, next merge.File, file *land.File) (group uint64, err error) {
		now := p.Stats[next.From]
		if file.From != "" {
			return 0, nil
		}
		if next.ID == 0 {
			file.New = !now.Exists()
			if now.Exists() {
				file.UID, file.GID = now.UID, now.GID
				file.Xattrs, err = steps.Xattrs(next.From)
			}
			return 0, err
		}
		entry := &record.Entries[next.ID-1]
		before := &entry.Before
		file.UID, file.GID, file.Rdev, file.Xattrs = before.UID, before.GID, before.Rdev, before.Xattrs
		if before.Links > 1 && !before.IsDir() {
			group = before.Ino
		}
		if next.From != entry.Path || !now.IsRegular() || !entry.After.IsRegular() {
			return group, nil
		}
		if now.UID != entry.After.UID || now.GID != entry.After.GID {
			file.UID, file.GID = now.UID, now.GID
		}
		attrs, err := steps.Xattrs(entry.Path)
		if !maps.Equal(attrs, entry.After.Xattrs) {
			file.Xattrs = attrs
		}
		return group, err
	}
}

// Replaced lists the paths of the view that have other bytes after a plan, or none.
func (p *Picture) Replaced(plan *merge.Plan) (paths []string) {
	for path, ours := range p.View {
		if next := plan.Shown(path); ours.Content != nil && next.Content != ours.Content && !next.Same(ours) {
			paths = append(paths, path)
		}
	}
	return paths
}

// Unlinked lists the paths at which a commit replaces a workspace file whose other hard links keep the old one.
func (p *Picture) Unlinked(plan *merge.Plan) (paths []string) {
	var replaced []*merge.Change
	names := map[host.FileID]uint32{}
	for _, c := range plan.Done {
		differs := c.Writes() || c.Result().Mode != c.Now.Mode
		if st := p.Stats[c.Source]; st.IsRegular() && st.Links > 1 && !c.Void && differs {
			names[st.FileID]++
			replaced = append(replaced, c)
		}
	}
	for _, c := range replaced {
		if st := p.Stats[c.Source]; c.Kind != merge.Deleted && names[st.FileID] < st.Links {
			paths = append(paths, c.Path)
		}
	}
	return paths
}
