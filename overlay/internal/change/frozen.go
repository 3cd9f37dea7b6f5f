package change

import (
	"context"

	"github.com/agentfs-go/agentfs/overlay/internal/host"
	"github.com/agentfs-go/agentfs/overlay/internal/repo/git"
	"github.com/agentfs-go/agentfs/overlay/internal/state"
	"github.com/agentfs-go/agentfs/overlay/internal/view"
)

// Following lists the files of a frozen view that the agent has moved or given a mode, and so that have the snapshot's
// content, where another layer has something else. Over that layer they would pass for its files. A moved folder that the
// layer has in neither place is listed whole.
func Following(v *view.View, other host.Layer) (paths []string) {
	var walk func(dir *view.Place, moved bool)
	visit := func(dir *view.Place, name string, moved bool) {
		child, err := v.Child(dir, name)
		if err != nil {
			return
		}
		moved = child.Backed() && (moved || child.Origin != dir.Slot(name))
		isMovedFolder := child.IsDir() && moved && !v.IsLive(child.Origin)
		switch {
		case isMovedFolder && !isDir(other, child.Origin) && !isDir(other, dir.Slot(name)):
			paths = append(paths, child.Path)
		case child.IsDir():
			walk(&child, moved)
		case child.Backed() && (moved || v.Tables.Base(child.Origin) != nil) && !v.IsLive(child.Origin):
			if now, _ := other.Stat(child.Origin); now.Stamp != child.Host.Stamp {
				paths = append(paths, child.Path)
			}
		}
	}
	walk = func(dir *view.Place, moved bool) {
		if moved && !v.IsLive(dir.Origin) {
			entries, _ := v.List(dir) // what cannot be listed, the agent has not seen
			for _, entry := range entries {
				visit(dir, entry.Name, true)
			}
		} else if dir.Inode != nil {
			for name := range v.Tables.Entries(dir.Inode.ID) {
				visit(dir, name, false)
			}
		}
	}
	if root, err := v.Root(); err == nil {
		walk(&root, false)
	}
	return paths
}

func isDir(layer host.Layer, path string) bool {
	st, _ := layer.Stat(path) // what is out of reach is none
	return st.IsDir()
}

// Outdated lists what a frozen view shows of its snapshot and the workspace no longer has, at or below some paths of
// that, and the folders above those.
func Outdated(v *view.View, origins []string) (files, folders []string) {
	named, above := PathSet(origins), map[string]bool{}
	for _, origin := range origins {
		for dir := host.Parent(origin); !above[dir]; dir = host.Parent(dir) {
			above[dir] = true
		}
	}
	root, _ := v.Root()
	// What cannot be read, the agent has not seen.
	_ = v.Walk(&root, func(place *view.Place) (enter bool, _ error) {
		concerned := above[place.Origin] || named.Cover(place.Origin)
		if !place.Backed() || !concerned || v.IsLive(place.Origin) {
			return place.Inode != nil, nil
		}
		switch now, _ := v.Workspace.Stat(place.Origin); {
		case place.IsDir() && !now.IsDir():
			folders = append(folders, place.Path)
		case !place.IsDir() && now.Stamp != place.Host.Stamp:
			files = append(files, place.Path)
		}
		return true, nil
	})
	return files, folders
}

// Drift counts the files that the workspace has otherwise than a frozen view's snapshot, but for git's and the ignored.
func Drift(ctx context.Context, v *view.View, indexes *git.Indexes) (files int) {
	then := v.Shown()
	then.Tables, then.Anchors = state.NewTables(), nil
	now := then.Thawed()
	ignorer := NewIgnorer(now, indexes)
	var walk func(path string, dirs [2]*view.Place)
	walk = func(path string, dirs [2]*view.Place) {
		names, _ := DifferingNames([2]*view.View{then, now}, dirs) // what cannot be listed is not counted
		if dirs[1] != nil {
			defer now.Enter(dirs[1])()
		}
		for _, name := range names {
			below := host.Join(path, name)
			if name == git.DotGit || ctx.Err() != nil || then.IsLive(below) {
				continue
			}
			oldFile, oldDir := childOf(then, dirs[0], name)
			file, dir := childOf(now, dirs[1], name)
			if subdirs := [2]*view.Place{oldDir, dir}; subdirs != [2]*view.Place{} && !ignorer.ignores(below, true) {
				walk(below, subdirs)
			}
			unchanged := oldFile == file || oldFile != nil && file != nil && oldFile.Host.Stamp == file.Host.Stamp
			if unchanged || ignorer.ignores(below, false) {
				continue
			}
			sameMode := oldFile != nil && file != nil && oldFile.Host.Mode == file.Host.Mode
			if !sameMode || !SameContent(then, oldFile, now, file) {
				files++
			}
		}
	}
	top := view.Place{Path: host.Top, Origin: host.Top}
	walk(host.Top, [2]*view.Place{new(top), new(top)})
	return files
}

// childOf returns what a directory, which may be nil, has under a name.
func childOf(v *view.View, in *view.Place, name string) (file, dir *view.Place) {
	if in == nil {
		return nil, nil
	}
	switch child, err := v.Child(in, name); {
	case err != nil:
		return nil, nil
	case child.IsDir():
		return nil, &child
	default:
		return &child, nil
	}
}
