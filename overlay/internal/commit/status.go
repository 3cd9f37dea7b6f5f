package commit

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/agentfs-go/agentfs/overlay/internal/change"
	"github.com/agentfs-go/agentfs/overlay/internal/tree"
)

// Status is an overlay's changes at one moment.
type Status struct {
	Revision string
	Changes  []*change.Change
	Repos    []RepoStatus
}

// Status lists the changes.
func (d *Desk) Status(ctx context.Context) (*Status, error) {
	status := &Status{}
	return status, d.Tree.Pause(false, func(p *tree.Paused) error {
		set, err := d.scan(ctx, p)
		if err != nil {
			return err
		}
		status.Revision, status.Changes = d.remember(set), listed(set.All)
		status.Repos = d.reportRepos(p, set)
		return nil
	})
}

// A revision is the version of each change, at a moment when the owner looked.
type revision struct {
	name     string
	versions map[string]version // by Change.Key
}

type version struct {
	number  uint64
	ignored bool
}

const (
	// revisionsKept is how many revisions can be compared change by change. For an older one, all must be the same.
	revisionsKept = 8
	// A revision's name has this many digits for the files that git sees, and then some for the ignored.
	plainDigits = 16
	// repoKey starts the key of a repository, which no kind of change does.
	repoKey = "g"
)

func newRevision(set *change.Set) *revision {
	r := &revision{versions: map[string]version{}}
	plain, ignored := sha256.New(), sha256.New()
	add := func(key string, v version) {
		hash := plain
		if r.versions[key] = v; v.ignored {
			hash = ignored
		}
		fmt.Fprintf(hash, "%s\x00%x\x00", key, v.number)
	}
	for _, c := range listed(set.All) {
		add(c.Key(), version{c.Version(), c.Ignored})
	}
	for _, repo := range set.Repos {
		if pinOf(set.View, &repo.Place) != nil {
			add(repoKey+repo.Place.Path, version{number: repoVersion(set.View, &repo.Place)})
		}
	}
	r.name = hex.EncodeToString(plain.Sum(nil))[:plainDigits] + hex.EncodeToString(ignored.Sum(nil)[:4])
	return r
}

func (d *Desk) remember(set *change.Set) string {
	r := newRevision(set)
	d.revisions = append(slices.DeleteFunc(d.revisions, func(old *revision) bool { return old.name == r.name }), r)
	d.revisions = slices.Delete(d.revisions, 0, max(0, len(d.revisions)-revisionsKept))
	return r.name
}

// expect makes sure that the chosen changes are those of a revision.
func (d *Desk) expect(set *change.Set, name string, paths change.Paths, chosen []*change.Change) error {
	if name == "" {
		return nil
	}
	now := newRevision(set)
	chosen = listed(chosen)
	at := slices.IndexFunc(d.revisions, func(r *revision) bool { return r.name == name })
	if at < 0 {
		anyIgnored := slices.ContainsFunc(chosen, func(c *change.Change) bool { return c.Ignored })
		if name == now.name || len(name) == len(now.name) && name[:plainDigits] == now.name[:plainDigits] && !anyIgnored {
			return nil
		}
		return &ConflictError{[]Note{{".", fmt.Sprintf("the changes are not those of revision %q", name)}}}
	}
	then, differ := d.revisions[at].versions, map[string]bool{}
	for _, c := range chosen {
		if then[c.Key()] != now.versions[c.Key()] {
			differ[c.Path] = true
		}
	}
	for _, versions := range []map[string]version{then, now.versions} {
		for key, v := range versions {
			_, stays := now.versions[key]
			if strings.HasPrefix(key, repoKey) && len(paths) == 0 && then[key] != now.versions[key] ||
				!strings.HasPrefix(key, repoKey) && !stays && !v.ignored && paths.Cover(key[1:]) {
				differ[key[1:]] = true
			}
		}
	}
	if len(differ) == 0 {
		return nil
	}
	conflict := &ConflictError{}
	for _, path := range slices.Sorted(maps.Keys(differ)) {
		conflict.Conflicts = append(conflict.Conflicts, Note{path, "it has changed since revision " + name})
	}
	return conflict
}
