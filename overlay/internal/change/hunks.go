package change

import (
	"errors"
	"slices"

	"github.com/agentfs-go/agentfs/internal/problem"
	"github.com/agentfs-go/agentfs/overlay/internal/merge"
	"github.com/agentfs-go/agentfs/overlay/internal/patch"
)

// byPath finds the change to the file at a path of the view.
func (s *Set) byPath(path string) *Change {
	at := slices.IndexFunc(s.All, func(c *Change) bool { return c.Path == path && !c.IsDir() && !c.Void })
	if at < 0 {
		return nil
	}
	return s.All[at]
}

// Hunks returns the change to a file, and its base with some hunks applied: those that were picked, or all others.
// The content is nil if that is the whole change, or if the change has no parts.
func (s *Set) Hunks(path string, picked []int, applyPicked bool) (*Change, merge.Content, error) {
	c := s.byPath(path)
	switch {
	case c == nil:
		return nil, nil, problem.Usage("`agentfs status` lists the changed files", "%q has no hunks", path)
	case c.Kind != merge.Added && c.Kind != merge.Deleted:
	case slices.Equal(picked, []int{0}):
		return c, nil, nil
	default:
		return nil, nil, problem.Usage("name the file instead", "%q has just hunk 0", path)
	}
	base, baseErr := c.Before().Text()
	ours, oursErr := base, baseErr
	if c.Ours.Content != nil {
		ours, oursErr = ContentOf(c.Ours).Text()
	}
	if err := errors.Join(baseErr, oursErr); errors.Is(err, ErrNoText) {
		return nil, nil, problem.Usage("name the file instead", "%q cannot be taken by hunk", path)
	} else if err != nil {
		return nil, nil, err
	}
	text, count := patch.Apply(base, ours, func(hunk int) bool { return slices.Contains(picked, hunk) == applyPicked })
	if slices.ContainsFunc(picked, func(hunk int) bool { return hunk < 0 || hunk >= count }) {
		return nil, nil, problem.Usage("hunks count from 0", "%q has %d hunks", path, count)
	}
	if string(text) == string(ours) {
		return c, nil, nil
	}
	return c, NewText(text), nil
}

// Before returns the content that a change is shown against: its base, unless the file follows the owner's edits.
func (c *Change) Before() *Content {
	if c.Ours.Follows() && c.Ours.Content != nil {
		return ContentOf(c.Ours)
	}
	return ContentOf(c.Base)
}

// Narrow has a commit land only the picked hunks of a file.
func (s *Set) Narrow(path string, picked []int) error {
	c, part, err := s.Hunks(path, picked, true)
	if err != nil || part == nil {
		return err
	}
	for _, name := range s.NamesOf(c) {
		if name.Suspicion.Kind == merge.Markers && !gainsMarkers(name.Base, part) {
			name.Suspicion = merge.Conflict{}
		}
		err = errors.Join(err, s.Diff.Narrow(name.Change, part))
	}
	return err
}

// NamesOf returns a change, and the same change under the file's other hard links.
func (s *Set) NamesOf(c *Change) []*Change {
	return slices.DeleteFunc(slices.Clone(s.All), func(other *Change) bool {
		linked := other.Kind == merge.Modified && !other.Void && other.Ours.ID == c.Ours.ID && other.Base.Same(c.Base)
		return other != c && !linked
	})
}
