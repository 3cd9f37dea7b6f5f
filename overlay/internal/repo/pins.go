package repo

import (
	"encoding/gob"
	"errors"
	"hash/fnv"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/agentfs-go/agentfs/overlay/internal/change"
	"github.com/agentfs-go/agentfs/overlay/internal/host"
	"github.com/agentfs-go/agentfs/overlay/internal/repo/git"
	"github.com/agentfs-go/agentfs/overlay/internal/state"
	"github.com/agentfs-go/agentfs/overlay/internal/tree"
	"github.com/agentfs-go/agentfs/overlay/internal/view"
)

// Hooks returns what the tree must call, so that git's state is pinned in time.
func (k *Keeper) Hooks() tree.Hooks {
	var rootIsGit bool
	k.Tree.Look(func(v *view.View) { rootIsGit = change.IsGitDir(v, host.Top, false) })
	return tree.Hooks{
		Changed: func(c tree.Caller, path string, began int64) {
			at := strings.Index("/"+path, "/.git/")
			switch {
			case rootIsGit:
				k.gitChanged(c, path, host.Top)
			case at < 0:
				k.pinJujutsu(c, path)
				k.noteHead(c, began)
			default:
				k.gitChanged(c, path, path[:at+len(".git")])
			}
		},
		HostChanged: func(path string) {
			if path == ".git/index" || path == host.Top {
				k.WatchSecrets()
			}
		},
	}
}

// gitChanged finds the git directory, outermost or a submodule's within it, in which a path pins.
func (k *Keeper) gitChanged(c tree.Caller, path, outermost string) {
	for dir := host.Parent(path); ; dir = host.Parent(dir) {
		name := git.NameIn(dir, path)
		mayBeGitDir := dir == outermost || strings.Contains("/"+dir, "/modules/")
		if mayBeGitDir && (git.Pins(name) || git.ObjectDir(name)) {
			// If this fails, status and commit try again.
			_ = k.pinIfChanged(tree.Own(c), dir)
		}
		if dir == outermost || dir == host.Top {
			return
		}
	}
}

func pinName(dir *view.Place) string { return notePin + strconv.FormatUint(dir.Inode.ID, 10) }

// pinOf returns the pin of a git directory, or nil.
func pinOf(v *view.View, dir *view.Place) *git.Pin {
	if dir.Inode == nil || v.Tables.Note(pinName(dir)) == "" {
		return nil
	}
	pin := &git.Pin{}
	_ = gob.NewDecoder(strings.NewReader(v.Tables.Note(pinName(dir)))).Decode(pin) // an empty pin lands nothing in place
	return pin
}

// AnyPinned reports whether the agent has refs or an index of its own in any of some repositories.
func AnyPinned(v *view.View, repos []*change.Repo) bool {
	return slices.ContainsFunc(repos, func(repo *change.Repo) bool { return pinOf(v, &repo.Place) != nil })
}

// trees lists the directories, within a git directory, that hold a HEAD and an index.
func trees(v *view.View, dir *view.Place) []string {
	names := []string{""}
	if dir.Path == host.Top {
		entries, _ := v.Host.List("worktrees")
		for _, entry := range entries {
			names = append(names, "worktrees/"+entry.Name)
		}
	}
	return names
}

func below(dir string, names ...string) string {
	for _, name := range names {
		if name != "" {
			dir = host.Join(dir, name)
		}
	}
	return dir
}

// PinChanged pins each git directory that is due. The agent's change may have come just before the pause, or a kill.
func (k *Keeper) PinChanged(p *tree.Paused) (err error) {
	tables := p.View.Tables
	var walk func(dir *state.Inode, path string, inGit bool)
	walk = func(dir *state.Inode, path string, inGit bool) {
		if !dir.Owns(state.OwnContent) && change.IsGitDir(p.View, dir.Origin, inGit) {
			err, inGit = errors.Join(err, k.pinIfChanged(p.Caller(), path)), true
		}
		for name, entry := range tables.Entries(dir.ID) {
			if inode := tables.Inode(entry.Inode); inode != nil && inode.IsDir() && (!inGit || name != "objects") {
				walk(inode, host.Join(path, name), inGit)
			}
		}
	}
	walk(tables.Inode(state.RootID), host.Top, false)
	return err
}

// Versions returns a number for each pinned repository, which differs whenever its refs, HEAD or index do.
func Versions(set *change.Set) map[string]uint64 {
	versions := map[string]uint64{}
	for _, repo := range set.Repos {
		if pinOf(set.Overlay, &repo.Place) != nil {
			versions[repo.Place.Path] = repoVersion(set.Overlay, &repo.Place)
		}
	}
	return versions
}

// RefLocked reports whether the agent's git is moving a ref.
func RefLocked(set *change.Set) bool {
	return slices.ContainsFunc(set.Repos, func(repo *change.Repo) bool { return refLocked(set.Overlay, &repo.Place) })
}

// pinIfChanged pins a real git directory if the agent has made a real change to its index, HEAD or refs.
func (k *Keeper) pinIfChanged(c tree.Caller, path string) error {
	var dir view.Place
	var refreshed []string
	changed := false
	k.Tree.Look(func(v *view.View) {
		var err error
		if dir, err = v.Find(path); err != nil || dir.Inode == nil || !dir.Backed() || v.Tables.Note(pinName(&dir)) != "" ||
			!change.IsGitDir(v, dir.Origin, true) {
			return
		}
		changed = hidesObjects(v, &dir)
		walkOverrides(v, &dir, func(name string, place *view.Place) {
			origin := host.Join(dir.Origin, name)
			switch own := git.NameIn(host.Top, name); {
			case !git.Pins(own) || place != nil && (place.Backed() || place.IsDir()) || v.Tables.Base(origin).Is(state.Yields):
			case own == "index" && place != nil && k.onlyRefreshed(v, host.Parent(place.Path), host.Parent(origin)):
				refreshed = append(refreshed, origin)
			default:
				changed = true
			}
		})
	})
	if changed {
		return k.pin(c, path)
	}
	var err error
	for _, origin := range refreshed {
		err = errors.Join(err, k.Tree.SetYields(c, origin, true))
	}
	return err
}

// hidesObjects reports whether the agent has made or removed a folder of loose objects. The
// view does not show what the owner then puts in one of that name, so it cannot follow the owner's refs.
func hidesObjects(v *view.View, dir *view.Place) bool {
	objects, err := v.Child(dir, "objects")
	if err != nil || objects.Inode == nil {
		return false
	}
	for name, entry := range v.Tables.Entries(objects.Inode.ID) {
		if git.ObjectDir("objects/"+name) && v.Tables.Inode(entry.Inode).Owns(state.OwnContent) {
			return true
		}
	}
	for name := range v.Tables.BasesIn(objects.Origin) {
		if git.ObjectDir("objects/" + name) {
			return true
		}
	}
	return false
}

func (k *Keeper) onlyRefreshed(v *view.View, path, origin string) bool {
	index, err := git.ReadIndex(func(name string) ([]byte, error) { return v.ReadFile(host.Join(path, name), git.FileMax) })
	return err == nil && k.indexWas(v, origin, index.Sum())
}

// walkOverrides visits the overridden names that may pin a git directory. For a deleted file the place is nil.
func walkOverrides(v *view.View, top *view.Place, visit func(name string, place *view.Place)) {
	var walk func(dir *view.Place, prefix string)
	walk = func(dir *view.Place, prefix string) {
		entries := v.Tables.Entries(dir.Inode.ID)
		for _, name := range slices.Sorted(maps.Keys(entries)) {
			path := host.Join(prefix, name)
			if !git.Pins(git.NameIn(host.Top, path)) && (top.Path != host.Top || !host.Within(path, "worktrees")) {
				continue
			}
			inode := v.Tables.Inode(entries[name].Inode)
			place := &view.Place{Path: host.Join(dir.Path, name), Origin: inode.Origin, Inode: inode}
			if visit(path, place); inode.IsDir() {
				walk(place, path)
			}
		}
		for name, base := range v.Tables.BasesIn(dir.Origin) {
			if _, bound := entries[name]; !bound && dir.Backed() && !base.IsDir() {
				visit(host.Join(prefix, name), nil)
			}
		}
	}
	walk(top, host.Top)
}

// refLocked reports whether the agent has a lock file among a git directory's refs.
func refLocked(v *view.View, dir *view.Place) bool {
	locked := false
	walkOverrides(v, dir, func(name string, place *view.Place) {
		if place != nil && place.IsDir() && git.Pins(name) {
			for child := range v.Tables.Entries(place.Inode.ID) {
				locked = locked || strings.HasSuffix(child, ".lock")
			}
		}
	})
	return locked
}

// repoVersion differs whenever the agent changes a pinned repository's refs, HEAD or index.
func repoVersion(v *view.View, dir *view.Place) uint64 {
	hash := fnv.New64a()
	walkOverrides(v, dir, func(name string, place *view.Place) {
		switch own := git.NameIn(host.Top, name); {
		case place == nil || place.IsDir() || !git.Pins(own):
		case own == "index":
			index, _ := git.ReadIndex(func(name string) ([]byte, error) {
				return v.ReadFile(host.Join(host.Parent(place.Path), name), git.FileMax)
			})
			hash.Write([]byte(index.Sum()))
		default:
			hash.Write(strconv.AppendInt([]byte(name), place.Inode.Ctime, 16))
		}
	})
	return hash.Sum64()
}

// pin stops a git directory's index, HEAD and refs from following the owner's, and notes how those were.
func (k *Keeper) pin(c tree.Caller, path string) error {
	return k.Tree.Transact(c, func(c tree.Caller) error {
		var dir view.Place
		var names []string
		var seen view.View
		var err error
		look := func(v *view.View) {
			seen = *v
			if dir, err = v.Find(path); err == nil && pinOf(v, &dir) == nil {
				names = trees(v, &dir)
			}
		}
		if k.Tree.Look(look); len(names) == 0 {
			return err
		}
		for _, tree := range names {
			for _, name := range k.toFreeze(below(path, tree), below(dir.Origin, tree)) {
				err = errors.Join(err, k.Tree.Freeze(c, below(path, tree, name)))
			}
			err = errors.Join(err, k.Tree.SetYields(c, below(dir.Origin, tree, "index"), false))
		}
		if err != nil {
			return err
		}
		k.Tree.Look(look)
		return k.notePin(c, &dir, k.ownersThen(&seen, &dir, names))
	})
}

// toFreeze lists what stops following the owner's in a directory that holds a HEAD and an index.
func (k *Keeper) toFreeze(path, origin string) []string {
	names := slices.Clone(git.Pinned)
	// Else the agent's next commit would conclude a merge that the owner begins, without its changes.
	k.Tree.Look(func(v *view.View) {
		for _, name := range git.Unfinished() {
			if _, err := v.Find(host.Join(path, name)); err != nil {
				names = append(names, name)
			}
		}
	})
	// The owner's git deletes the shared part of a split index that it no longer needs.
	k.Tree.Look(func(v *view.View) { names = append(names, sharedIndexes(v.Host, origin, "")...) })
	return names
}

func (k *Keeper) ownersNow(dir *view.Place, trees []string) *git.Pin {
	pin := &git.Pin{Trees: map[string]git.Tree{}}
	// Without git there are no refs to note, and none will land.
	pin.Refs, _ = git.At(k.Host.Abs(dir.Origin)).Git().Refs()
	for _, tree := range trees {
		pin.Trees[tree] = git.At(k.Host.Abs(below(dir.Origin, tree))).Tree()
	}
	return pin
}

func (k *Keeper) notePin(c tree.Caller, dir *view.Place, pin *git.Pin) error {
	return k.Tree.SetNote(c, pinName(dir), formatPin(pin))
}

func formatPin(pin *git.Pin) string {
	var note strings.Builder
	_ = gob.NewEncoder(&note).Encode(pin) // it holds only strings
	return note.String()
}
