package change

import (
	"errors"
	"fmt"

	"github.com/agentfs-go/agentfs/overlay/internal/host"
	"github.com/agentfs-go/agentfs/overlay/internal/merge"
	"github.com/agentfs-go/agentfs/overlay/internal/state"
	"github.com/agentfs-go/agentfs/overlay/internal/view"
	"golang.org/x/sys/unix"
)

// Picture is the three trees of an overlay, and the records that they were read from.
//
// It leaves out what is no change: git's own files in a repository of the owner's, overrides of times and
// attributes alone, and whatever policy hides. A verb leaves those records as they are.
type Picture struct {
	merge.Trees
	Overlay *view.View
	// Rehomed leads from the stored tables to those of Overlay. The caller of Scan sets it.
	Rehomed *state.Batch
	// Names are the entries that the trees stand for, by their path in the view, and Claims the bases.
	Names  map[string]*Name
	Claims []string
	// Stats describes each workspace path that was looked at.
	Stats map[string]host.Stat
	Repos []*Repo
	// Hidden are the paths of the view at which policy now hides something that the agent changed.
	Hidden []string

	// obstacles says why nothing can land at a workspace path, or in the place of a folder.
	obstacles, inFolders map[string]string
	expanded             map[string]bool
	err                  error
}

// Name is an entry of the tables.
type Name struct {
	Dir uint64
	view.Place
}

const hiddenHere = "a hidden file has this path, and is never overwritten"

// real adds what a workspace path holds to the picture, with its folders, and returns that.
func (p *Picture) real(path string) merge.File {
	if _, seen := p.Stats[path]; seen {
		return p.Workspace[path]
	}
	if dir := host.Parent(path); path != host.Top && (!p.real(dir).IsDir() || p.unreadable(dir) != "") {
		if why := p.unreadable(dir); why != "" {
			p.obstruct(path, why)
		}
		return merge.File{}
	}
	st, err := p.Overlay.Host.Stat(path)
	p.Stats[path] = st
	if err != nil {
		p.cannotRead(host.Parent(path), path, err)
	}
	if !st.Exists() {
		return merge.File{}
	}
	if path != host.Top && p.Overlay.HidesOrigin(path, st.Type()) {
		p.obstruct(path, hiddenHere)
		return merge.File{}
	}
	return p.addReal(path, st)
}

func (p *Picture) addReal(path string, st host.Stat) merge.File {
	file := merge.File{Mode: st.Mode}
	if !st.IsDir() {
		// A link that has just gone has no target, and so differs from any other.
		file.Content, _ = ContentAt(p.Overlay, Real(path, st))
	}
	if p.Overlay.Covers(path) || p.isNewSinceSnapshot(path, st) {
		file.Facts = merge.Covered
	}
	p.Workspace[path] = file
	return file
}

// isNewSinceSnapshot reports whether a frozen view has nothing like a workspace file below its tables.
func (p *Picture) isNewSinceSnapshot(path string, st host.Stat) bool {
	snapshot := p.Overlay.Frozen()
	if snapshot == nil {
		return false
	}
	then, _ := snapshot.Stat(path) // what cannot be read does not show
	return !then.Exists() || then.IsDir() != st.IsDir()
}

// expand adds all that lies in a workspace folder.
func (p *Picture) expand(dir string) {
	if p.expanded[dir] || !p.real(dir).IsDir() || p.unreadable(dir) != "" {
		return
	}
	p.expanded[dir] = true
	entries, err := p.Overlay.Host.List(dir)
	if err != nil {
		p.cannotRead(dir, dir, err)
	}
	for _, entry := range entries {
		path := host.Join(dir, entry.Name)
		if p.Overlay.Tables.Base(path).Is(state.Leftover) && p.Overlay.Covers(path) {
			p.obstruct(path, hiddenHere)
		} else {
			p.expand(path)
		}
	}
}

// cannotRead notes that a path is out of reach, because a file or folder cannot be read.
func (p *Picture) cannotRead(culprit, path string, err error) {
	if !errors.Is(err, unix.EACCES) {
		p.err = errors.Join(p.err, fmt.Errorf("reading %s: %w", p.Overlay.Host.Abs(path), err))
	}
	p.obstruct(path, fmt.Sprintf("%q cannot be read in the workspace: permission denied", culprit))
}

func (p *Picture) obstruct(path, why string) {
	p.obstacles[path] = why
	for dir := host.Parent(path); dir != host.Top; dir = host.Parent(dir) {
		if known := p.inFolders[dir]; known == "" || known == hiddenHere {
			p.inFolders[dir] = why
		}
	}
}

// unreadable says why a workspace path cannot be judged, or returns the empty string.
func (p *Picture) unreadable(path string) string {
	if why := p.obstacles[path]; why != hiddenHere {
		return why
	}
	return ""
}

// claimed returns a claim that stands for a change.
func (p *Picture) claimed(path string) *state.Base {
	if base := p.Overlay.Tables.Base(path); path != "" && base != nil && base.Exists() && !base.Is(state.Leftover) {
		return base
	}
	return nil
}

// addBase adds a claim to the bases, with what its path holds now.
func (p *Picture) addBase(path string, base *state.Base) {
	now := p.real(path)
	file := merge.File{Mode: base.Mode, Content: baseContent(p.Overlay, base, ContentOf(now))}
	if base.Is(state.Unseen) {
		file.Facts = merge.Unseen
	}
	if file.IsDir() && now.IsDir() {
		file.Mode = now.Mode // a folder's mode has no base
	}
	p.Base[path], p.Claims = file, append(p.Claims, path)
	if now.IsRegular() && p.Stats[path].Stamp != base.Stamp {
		p.mustRead(path)
	}
	p.assumeUnchanged(path)
}

// mustRead makes sure that a regular file of the workspace can be read.
func (p *Picture) mustRead(path string) {
	err := ContentOf(p.Workspace[path]).read(func(*view.Content) error { return nil })
	if errors.Is(err, unix.EACCES) {
		p.cannotRead(path, path, err)
	}
}

// assumeUnchanged lets the base stand in for what cannot be read. Its change is blocked, and so nothing comes of that.
func (p *Picture) assumeUnchanged(path string) {
	if base := p.Base[path]; p.unreadable(path) != "" {
		p.Workspace[path] = merge.File{Mode: base.Mode, Content: base.Content}
		p.Stats[path] = host.Stat{Stamp: host.Stamp{Mode: base.Mode}}
	}
}
