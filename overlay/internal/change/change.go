// Package change works out what the agent has changed: how the overrides
// differ from their bases, what the owner has done to the same paths, and
// which changes are held back. Its cost follows the number of overrides.
package change

import (
	"encoding/binary"
	"hash/fnv"

	"github.com/agentfs-go/agentfs/overlay/internal/host"
	"github.com/agentfs-go/agentfs/overlay/internal/state"
	"github.com/agentfs-go/agentfs/overlay/internal/view"
)

// Kind says what happened to a path.
type Kind string

// The kinds of change.
const (
	Added    Kind = "added"
	Modified Kind = "modified"
	Deleted  Kind = "deleted"
	Renamed  Kind = "renamed"
)

// Change is one difference between the view and the workspace as the agent found it.
type Change struct {
	Kind Kind
	// Path is in the view.
	Path string
	// Source is the workspace path that is changed, moved or deleted. Base is
	// what it held then, unless it is a directory that only changed mode, and Now what it holds.
	Source string
	Base   *state.Base
	Now    host.Stat
	// Slot is the workspace path that an added or renamed file covers, and
	// Twin what the owner has put there.
	Slot string
	Twin host.Stat

	// Dir and Name are the entry, and Place and Stat the file. A deletion has none.
	Dir   uint64
	Name  string
	Place view.Place
	Stat  host.Stat

	// Parent is the change that adds or renames the nearest such directory above.
	Parent *Change
	// needs must land for this to land: they vacate its name or, for a deleted directory, empty it.
	needs []*Change
	// tied are the other halves of the same act, such as a rename over a file.
	tied []*Change
	// children counts the real changes in an added or deleted directory.
	children int

	// Void marks an override that makes no difference.
	Void bool
	// Writes is set if the content differs. Mode is the mode that would land.
	Writes bool
	Mode   uint32
	// Merged is the content that would land, if the owner's edits are merged into it.
	Merged []byte
	// Conflict and Blocked say why it cannot land as things are: for what the owner did, or for policy.
	Conflict, Blocked  string
	Ignored, Sensitive bool
	// IgnoredUnder is the topmost ignored directory that holds it.
	IgnoredUnder string

	// folded marks an object of a new repository.
	folded bool
}

// Type returns the S_IFMT bits.
func (c *Change) Type() uint32 {
	if c.Kind == Deleted {
		return c.Base.Type()
	}
	return c.Place.Type()
}

// IsDir reports whether the change is to a directory.
func (c *Change) IsDir() bool { return host.Stamp{Mode: c.Type()}.IsDir() }

// Implied reports whether the change goes without saying, given those below it.
func (c *Change) Implied() bool {
	return c.Void || c.Conflict == "" && c.Kind != Renamed && (c.children > 0 || c.folded || c.IsDir() && c.Twin.IsDir())
}

// Since returns when the agent began the change.
func (c *Change) Since() int64 {
	if c.Base != nil {
		return c.Base.Since
	}
	return c.Place.Inode.Since
}

// Key names the change among those of its set.
func (c *Change) Key() string { return string(c.Kind[0]) + c.Path }

// Version differs whenever what would land does.
func (c *Change) Version() uint64 {
	hash := fnv.New64a()
	hash.Write([]byte(c.Source))
	words := []uint64{uint64(c.Stat.Mode)}
	if c.Kind != Deleted && !c.IsDir() {
		// Every write sets the ctime, and nothing can set it back.
		words = append(words, uint64(c.Stat.Size), uint64(c.Stat.Ctime), c.Place.Inode.ID)
	}
	_ = binary.Write(hash, binary.LittleEndian, words)
	return hash.Sum64()
}

// Repo is a real git directory that has overrides.
type Repo struct {
	Place view.Place
	// Parent is as for a Change.
	Parent *Change
}

// Set is all changes of an overlay at one moment.
type Set struct {
	View *view.View
	// All are sorted by path, and include the void and the implied.
	All   []*Change
	Repos []*Repo
	// Sensitive judges any path of a file as it does a change's.
	Sensitive func(path string) bool
	// Ignores is set if there are any changes.
	Ignores func(path string, dir bool) bool

	bySource map[string]*Change
}

// BySource returns the change that claims a workspace path, or nil.
func (s *Set) BySource(path string) *Change { return s.bySource[path] }
