package repo

import (
	"fmt"
	"path/filepath"

	"github.com/agentfs-go/agentfs/overlay/internal/change"
	"github.com/agentfs-go/agentfs/overlay/internal/host"
	"github.com/agentfs-go/agentfs/overlay/internal/repo/git"
	"github.com/agentfs-go/agentfs/overlay/internal/view"
)

// A repository that the agent has made lands as files, but its history can carry as much as any other.

// madeAmong returns the repositories that some changes add.
func madeAmong(set *change.Set, changes []*change.Change) (made []*repository) {
	for _, c := range changes {
		if c.MakesRepo() && set.Shows(host.Join(c.Path, "HEAD")) {
			made = append(made, &repository{dir: c.Place, pin: &git.Pin{}, work: host.Parent(c.Path), made: true})
		}
	}
	return made
}

// shown returns the repositories whose history the owner is shown: the pinned, and the made that are not ignored.
func (k *Keeper) shown(set *change.Set, workTree *Keeper) (all []*repository) {
	for _, repo := range set.Repos {
		if r := k.open(set.Overlay, &repo.Place, workTree); r != nil {
			all = append(all, r)
		}
	}
	for _, r := range madeAmong(set, set.All) {
		if !set.Ignores(r.work, true) {
			all = append(all, r)
		}
	}
	return all
}

// shadowOfMade sets a made repository against an empty one of the owner's.
func (r *repository) shadowOfMade(v *view.View, dir string) (*git.Shadow, error) {
	blank, err := git.Blank(filepath.Join(dir, "blank"), func(name string) ([]byte, error) {
		return v.ReadFile(host.Join(r.dir.Path, name), git.FileMax)
	})
	if err != nil {
		return nil, err
	}
	against := *r
	against.owners, against.made = blank, false
	shadow, err := against.shadow(v, dir)
	if err == nil {
		shadow.KnowFetched()
	}
	return shadow, err
}

// describeMade lists what the history of each made repository carries. One that git cannot read lands all the same.
func (c *Commit) describeMade(release *Release) {
	for _, r := range madeAmong(c.Set, c.Chosen) {
		found := c.Keeper.reportRepo(c.Overlay, r)
		if found.Fault != "" {
			release.Notes = append(release.Notes, fmt.Sprintf("the history%s lands unread: %s", in(r.work), found.Fault))
		}
		// A folder that cannot be read only makes the list longer.
		carried, _ := found.against(c.Set, r.work).carried(c.Chosen)
		release.Carried = append(release.Carried, carried...)
	}
}
