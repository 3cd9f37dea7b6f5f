package repo

import (
	"encoding/hex"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/agentfs-go/agentfs/internal/durable"
	"github.com/agentfs-go/agentfs/overlay/internal/host"
	"github.com/agentfs-go/agentfs/overlay/internal/repo/git"
	"github.com/agentfs-go/agentfs/overlay/internal/state"
	"github.com/agentfs-go/agentfs/overlay/internal/view"
	"golang.org/x/sys/unix"
)

// A repository is a pinned git directory, seen from one work tree.
type repository struct {
	dir    *view.Place
	pin    *git.Pin
	tree   string // the key in pin.Trees
	owners git.Repo
	// work is the work tree's path in the view.
	work string
	// made is set if the agent has made the repository, so that the owner has none.
	made bool
}

// open returns nil for a git directory that is not pinned.
func (k *Keeper) open(v *view.View, dir *view.Place, workTree *Keeper) *repository {
	r := &repository{dir: dir, pin: pinOf(v, dir), work: host.Parent(dir.Path)}
	if r.pin == nil {
		return nil
	}
	if workTree != nil {
		if linked, found := workTree.owners(); found {
			r.tree = strings.TrimPrefix(strings.TrimPrefix(linked.Dir, k.Host.Abs(host.Top)), "/")
		}
	} else if dir.Path == host.Top {
		// The work tree in use is the one whose HEAD or index the agent has written.
		walkOverrides(v, dir, func(name string, place *view.Place) {
			own := git.NameIn(host.Top, name)
			written := place != nil && place.Inode.File.Ino >= state.NewInos
			if written && own != name && git.Pins(own) {
				r.tree = strings.TrimSuffix(name, "/"+own)
			}
		})
	}
	r.owners = git.At(k.Host.Abs(below(dir.Origin, r.tree)))
	if work, inside := strings.CutPrefix(r.owners.WorkTree(), k.Host.Abs(host.Top)+"/"); inside && r.owners.Work == "" && dir.Path != host.Top {
		r.work = work // a submodule
	}
	return r
}

// midway names what the agent's git is in the middle of, or returns the empty string.
func (r *repository) midway(v *view.View) string {
	return git.Midway(func(name string) bool {
		place, err := v.Find(below(r.dir.Path, r.tree, name))
		// The agent may have carried on what the owner began.
		return err == nil && (!place.Backed() || place.IsDir() && place.Inode != nil && len(v.Tables.Entries(place.Inode.ID)) > 0)
	})
}

// in names a work tree for a note, unless it is the workspace's own.
func in(work string) string {
	if work == host.Top {
		return ""
	}
	return fmt.Sprintf(" in %q", work)
}

func (k *Keeper) scratchDir() string { return filepath.Join(state.Dir(k.StateDir, k.Name), "scratch") }

// scratch returns an empty folder in the state directory. It is the caller's alone until it is removed.
func (k *Keeper) scratch() (dir string, remove func(), err error) {
	k.scratchMu.Lock()
	dir = k.scratchDir()
	_ = os.RemoveAll(dir) // a kill may have left it
	return dir, func() {
		_ = os.RemoveAll(dir)
		k.scratchMu.Unlock()
	}, os.Mkdir(dir, 0o700)
}

// exportFile copies a regular file of the view to a new one of the host.
func exportFile(v *view.View, place *view.Place, path string, perm os.FileMode) error {
	content, err := v.Open(place)
	if err != nil {
		return err
	}
	defer content.Close()
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, perm)
	if err != nil {
		return err
	}
	return errors.Join(content.CopyTo(host.File(file.Fd()), content.Size), file.Close())
}

// ownFiles visits the regular files that the agent wrote at or below a name of the git directory.
func (r *repository) ownFiles(v *view.View, name string, visit func(name string, place *view.Place) error) error {
	var walk func(name string, place *view.Place) error
	walk = func(name string, place *view.Place) error {
		if place.Inode.Type() == unix.S_IFREG && !place.Backed() {
			return visit(name, place)
		}
		for child, entry := range v.Tables.Entries(place.Inode.ID) {
			if err := walk(name+"/"+child, &view.Place{Inode: v.Tables.Inode(entry.Inode)}); err != nil {
				return err
			}
		}
		return nil
	}
	place, err := v.Find(below(r.dir.Path, name))
	if err != nil || place.Inode == nil {
		return nil //nolint:nilerr // there are none
	}
	return walk(name, &place)
}

func (r *repository) shadow(v *view.View, dir string) (*git.Shadow, error) {
	if r.made {
		return r.shadowOfMade(v, dir)
	}
	export := func(name string, place *view.Place) error {
		name = shadowName(r.tree, name)
		// The indexes over objects are left out: they could say anything.
		if strings.HasSuffix(name, ".lock") || strings.HasPrefix(name, "objects/info/") || strings.Contains(name, "multi-pack-index") {
			return nil
		}
		return exportFile(v, place, filepath.Join(dir, name), 0o600)
	}
	return git.NewShadow(dir, r.owners, r.pin, r.tree, func() (err error) {
		for _, name := range append(shadowed(r.tree), "objects") {
			err = errors.Join(err, r.ownFiles(v, name, export))
		}
		if own, findErr := v.Find(below(r.dir.Path, r.tree)); findErr == nil {
			entries, _ := v.List(&own)
			for _, entry := range entries {
				if place, findErr := v.Child(&own, entry.Name); findErr == nil && strings.HasPrefix(entry.Name, "sharedindex.") && entry.Type == unix.S_IFREG {
					err = errors.Join(err, export(entry.Name, &place))
				}
			}
		}
		return errors.Join(err, linkPruned(v, r.dir.Origin, dir))
	})
}

// shadowed lists the names in a git directory that hold the refs, and a work tree's HEAD and index.
func shadowed(tree string) []string {
	names := []string{"refs", "packed-refs", "reftable", "logs/refs/stash", filepath.Join(tree, "HEAD"), filepath.Join(tree, "index")}
	if tree != "" {
		names = append(names, tree+"/reftable")
	}
	return names
}

// shadowName returns the name that a file of a git directory has in the shadow of one work tree.
func shadowName(tree, name string) string {
	own, linked := strings.CutPrefix(name, tree+"/")
	if linked && host.Within(own, "reftable") {
		return git.LinkedDir + "/" + own
	}
	return own
}

// withShadow runs work on a shadow of the repository.
func (k *Keeper) withShadow(v *view.View, r *repository, work func(*git.Shadow) error) error {
	dir, remove, err := k.scratch()
	defer remove()
	if err != nil {
		return err
	}
	shadow, err := r.shadow(v, dir)
	if err != nil {
		return err
	}
	return work(shadow)
}

// importLFS adds the large files that the agent's pointers name, if they are what their names say.
func (r *repository) importLFS(v *view.View) error {
	return r.ownFiles(v, "lfs/objects", func(name string, place *view.Place) error {
		content, err := v.Open(place)
		if err != nil {
			return err
		}
		defer content.Close()
		sum, err := content.Sum()
		id, path := hex.EncodeToString([]byte(sum)), filepath.Join(r.owners.Common, name)
		if _, exists := os.Lstat(path); err != nil || exists == nil || name != "lfs/objects/"+id[:2]+"/"+id[2:4]+"/"+id {
			return err
		}
		_ = os.Remove(path + ".new")
		if err := exportFile(v, place, path+".new", 0o644); err != nil {
			_ = os.Remove(path + ".new") // it may fill the disk
			return err
		}
		// The overlay's copy is about to go, and a later import would take a torn file for whole.
		if err := syncFile(path + ".new"); err != nil {
			return err
		}
		if err := os.Rename(path+".new", path); err != nil {
			return err
		}
		return durable.SyncDir(filepath.Dir(path))
	})
}

func syncFile(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(file.Sync(), file.Close())
}
