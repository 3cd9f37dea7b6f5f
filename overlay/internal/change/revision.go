package change

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/agentfs-go/agentfs/overlay/internal/merge"
)

const (
	// revisionsKept is how many revisions can be compared change by change. For an older one, all must be the same.
	revisionsKept = 8
	// A revision's name has this many digits for the files that git sees, and then some for the ignored.
	plainDigits = 16
)

// Revision is the version of each change, at a moment when the owner looked.
type Revision struct {
	Name     string
	versions map[subject]version
}

// A subject is a change or, with no kind, a repository.
type subject struct {
	kind merge.Kind
	path string
}

type version struct {
	number  uint64
	ignored bool
}

// Revision returns the present one, given the version of each pinned repository by its path.
func (s *Set) Revision(repos map[string]uint64) *Revision {
	r := &Revision{versions: map[subject]version{}}
	plain, ignored := sha256.New(), sha256.New()
	add := func(of subject, v version) {
		hash := plain
		if v.ignored {
			hash = ignored
		}
		r.versions[of] = v
		fmt.Fprintf(hash, "%s\x00%s\x00%x\x00", of.kind, of.path, v.number)
	}
	for _, c := range s.Listed(s.Diff.Changes) {
		add(subject{c.Kind, c.Path}, version{c.Version(), c.Ignored})
	}
	for _, path := range slices.Sorted(maps.Keys(repos)) {
		add(subject{path: path}, version{number: repos[path]})
	}
	r.Name = hex.EncodeToString(plain.Sum(nil))[:plainDigits] + hex.EncodeToString(ignored.Sum(nil)[:4])
	return r
}

// Revisions are the last that the owner was given. It is safe for concurrent use.
type Revisions struct {
	mu     sync.Mutex
	recent []*Revision
}

// Remember adds a revision, and returns its name.
func (rs *Revisions) Remember(r *Revision) string {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	rs.recent = append(slices.DeleteFunc(rs.recent, func(old *Revision) bool { return old.Name == r.Name }), r)
	rs.recent = slices.Delete(rs.recent, 0, max(0, len(rs.recent)-revisionsKept))
	return r.Name
}

// Expect makes sure that the chosen changes are now as they were in the revision of a name,
// and the history too if that lands with them.
func (rs *Revisions) Expect(name string, now *Revision, paths Paths, chosen []*Change, history bool) error {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	at := slices.IndexFunc(rs.recent, func(r *Revision) bool { return r.Name == name })
	if at >= 0 {
		return rs.recent[at].compare(now, paths, chosen, history)
	}
	samePlain := len(name) == len(now.Name) && name[:plainDigits] == now.Name[:plainDigits]
	if name == now.Name || samePlain && !slices.ContainsFunc(chosen, func(c *Change) bool { return c.Ignored }) {
		return nil
	}
	return merge.Refuse(merge.Top, merge.Revision.With(fmt.Sprintf("the changes are not those of revision %q", name)))
}

func (r *Revision) compare(now *Revision, paths Paths, chosen []*Change, history bool) error {
	differ := map[string]bool{}
	for _, c := range chosen {
		if of := (subject{c.Kind, c.Path}); r.versions[of] != now.versions[of] {
			differ[c.Path] = true
		}
	}
	for _, versions := range []map[subject]version{r.versions, now.versions} {
		for of, v := range versions {
			_, stays := now.versions[of]
			historyDiffers := of.kind == "" && history && r.versions[of] != now.versions[of]
			changeIsGone := of.kind != "" && !stays && !v.ignored && paths.Cover(of.path)
			if historyDiffers || changeIsGone {
				differ[of.path] = true
			}
		}
	}
	if len(differ) == 0 {
		return nil
	}
	refusal := &merge.Refusal{}
	for _, path := range slices.Sorted(maps.Keys(differ)) {
		conflict := merge.Revision.With("it has changed since revision " + r.Name)
		refusal.Conflicts = append(refusal.Conflicts, merge.Finding{Path: path, Conflict: conflict})
	}
	return refusal
}
