package change

import (
	"bytes"
	"errors"
	"io"
	"time"

	"github.com/agentfs-go/agentfs/overlay/internal/git"
	"github.com/agentfs-go/agentfs/overlay/internal/host"
	"github.com/agentfs-go/agentfs/overlay/internal/state"
	"github.com/agentfs-go/agentfs/overlay/internal/view"
	"golang.org/x/sys/unix"
)

// Why a change conflicts.
const (
	Overlap      = "the owner and the agent changed the same lines"
	Unmergeable  = "both changed it, and it cannot be merged by line"
	OwnerDeleted = "the agent changed it, and the owner deleted it"
	OwnerChanged = "the agent deleted it, and the owner changed it"
	BothAdded    = "the owner has put something else at this path"
	TypeChanged  = "one side changed its type, and the other changed it too"
	OwnerAdded   = "the agent deleted this folder, and the owner has added "
	Unseen       = "the agent overwrote it without having read the owner's last change"
	Vanished     = "the file that it was made from is gone from the workspace"
)

// racy is how close to a file's last change a stamp must have been taken to miss the next.
const racy = int64(20 * time.Millisecond)

// judge compares the three sides of a change.
func (s *scanner) judge(c *Change) (err error) {
	if c.Source != "" {
		if c.Now, err = s.View.Host.Stat(c.Source); err != nil {
			return err
		}
	}
	if c.Kind == Deleted {
		return s.judgeDeletion(c)
	}
	c.Stat = s.View.Stat(&c.Place)
	c.Mode, c.Writes = c.Stat.Mode, !c.IsDir()
	if c.Kind != Modified && c.Slot != "" && s.bySource[c.Slot] == nil && (c.Parent == nil || c.Parent.Kind != Added || c.Parent.Twin.IsDir()) {
		if c.Twin, err = s.View.Host.Stat(c.Slot); err != nil {
			return err
		}
	}
	gone := c.Place.Backed() && !c.Place.Host.Exists()
	switch {
	case gone && c.Kind == Renamed && !c.IsDir() && s.holds(c.Slot, c.Twin, c.Base):
		c.Void = true // the owner has made the same move
	case gone && (c.Kind == Renamed || !c.IsDir()):
		c.Conflict = Vanished
	case c.Kind == Renamed && !c.Now.Exists() && s.same(&c.Place, c.Slot, c.Twin):
		c.Void = true
	case c.Twin.Exists():
		s.judgeTwin(c)
	}
	if c.Void || c.Conflict == Vanished || c.Kind == Added || c.IsDir() {
		return nil
	}
	twin := c.Conflict
	if err := s.judgeEdit(c); err != nil {
		return err
	}
	if twin != "" {
		c.Conflict = twin
	}
	return nil
}

func (s *scanner) judgeTwin(c *Change) {
	switch {
	case s.View.HidesOrigin(c.Slot, c.Twin.Type()):
		c.Blocked = "a hidden file has this path, and is never overwritten"
	case c.IsDir() && c.Twin.IsDir() && (c.Kind == Added || s.View.Tables.Base(c.Slot).Is(state.Leftover)):
	case c.Kind == Added && s.same(&c.Place, c.Slot, c.Twin) && (c.Mode^c.Twin.Mode)&0o100 == 0:
		c.Void = true
	default:
		c.Conflict = BothAdded
	}
}

func (s *scanner) judgeDeletion(c *Change) error {
	switch {
	case !c.Now.Exists():
		c.Void = true
	case c.Base.IsDir() && c.Now.IsDir():
		entries, err := s.View.Host.List(c.Source)
		for _, entry := range entries {
			path := host.Join(c.Source, entry.Name)
			if s.View.Tables.Base(path) == nil && !s.View.HidesOrigin(path, entry.Type) {
				c.Conflict = OwnerAdded + path
			}
		}
		return err
	case c.Base.Is(state.Unseen) || !s.holds(c.Source, c.Now, c.Base):
		c.Conflict = OwnerChanged
	}
	return nil
}

func (s *scanner) judgeEdit(c *Change) error {
	ownerEdited := !s.holds(c.Source, c.Now, c.Base)
	var chmod uint32
	if c.Place.Inode.Owns(state.OwnMode) {
		chmod = (c.Stat.Mode ^ c.Base.Mode) & 0o7777
	}
	retyped := c.Stat.Type() != c.Base.Type()
	if !retyped && c.Now.Type() == c.Base.Type() {
		c.Mode = c.Now.Mode&^chmod | c.Stat.Mode&chmod
	}
	agentEdited := s.agentEdited(c, ownerEdited)
	c.Writes = agentEdited && (!ownerEdited || !s.same(&c.Place, c.Source, c.Now))
	switch {
	case c.Kind == Modified && !c.Writes && (c.Mode == c.Now.Mode || !agentEdited && chmod == 0):
		c.Void = true
	case !c.Now.Exists():
		c.Conflict, c.Writes = OwnerDeleted, true
	case c.Now.Type() != c.Base.Type() && c.Now.Type() != c.Stat.Type() || c.Writes && retyped && (ownerEdited || c.Now.Mode != c.Base.Mode):
		c.Conflict, c.Writes = TypeChanged, true
	case c.Writes && c.Base.Is(state.Unseen):
		c.Conflict = Unseen
	case c.Writes && ownerEdited:
		merged, clean, err := s.Merge(c, nil, git.Neither)
		switch {
		case errors.Is(err, ErrUnmergeable):
			c.Conflict = Unmergeable
		case err != nil:
			return err
		case !clean:
			c.Conflict = Overlap
		default:
			c.Merged = merged
		}
	}
	return nil
}

func (s *scanner) agentEdited(c *Change, ownerEdited bool) bool {
	switch {
	case c.Place.Backed() && c.Place.Origin == c.Source:
		return false
	case c.Stat.Type() != c.Base.Type() || c.Stat.Size != c.Base.Size:
		return true
	case !ownerEdited:
		return !s.same(&c.Place, c.Source, c.Now)
	case c.Stat.IsSymlink():
		target, err := s.View.Readlink(&c.Place)
		return err != nil || target != c.Base.Target
	}
	sum, err := s.sum(&c.Place)
	return err != nil || sum != c.Base.Sum
}

func (s *Set) sum(place *view.Place) (string, error) {
	content, err := s.View.Open(place)
	if err != nil {
		return "", err
	}
	defer content.Close()
	return content.Sum()
}

// holds reports whether a workspace path has the content of a base.
func (s *Set) holds(path string, now host.Stat, base *state.Base) bool {
	return Holds(s.View, path, now, base)
}

// Holds reports whether a workspace path has the type and content of a base. When in doubt, it has not.
func Holds(v *view.View, path string, now host.Stat, base *state.Base) bool {
	switch {
	case base == nil || now.Type() != base.Type():
		return false
	case now.IsSymlink():
		target, err := v.Host.Readlink(path)
		return err == nil && target == base.Target
	case !now.IsRegular():
		return true
	case now.Size != base.Size:
		return false
	case now.Stamp == base.Stamp && (base.Sum == "" || base.Since-base.Ctime > racy):
		return true
	}
	sum, err := (&Set{View: v}).sum(&view.Place{Origin: path})
	return err == nil && sum == base.Sum
}

// same reports whether a file of the view has the type and content of a workspace file.
func (s *Set) same(place *view.Place, path string, st host.Stat) bool {
	return SameContent(s.View, place, s.View, &view.Place{Path: path, Origin: path, Host: st})
}

// SameContent reports whether two files have one type and content. When in doubt, they have not.
func SameContent(av *view.View, a *view.Place, bv *view.View, b *view.Place) bool {
	as, bs := av.Stat(a), bv.Stat(b)
	switch {
	case as.Type() != bs.Type() || as.IsDir():
		return false
	case a.Backed() && b.Backed() && a.Host.FileID == b.Host.FileID:
		return true
	case as.IsSymlink():
		at, aErr := av.Readlink(a)
		bt, bErr := bv.Readlink(b)
		return aErr == nil && bErr == nil && at == bt
	case !as.IsRegular() || as.Size != bs.Size:
		return !as.IsRegular() && as.Rdev == bs.Rdev
	case !a.Backed() && !b.Backed() && a.Inode.Blob == b.Inode.Blob:
		return true
	}
	ac, err := av.Open(a)
	if err != nil {
		return false
	}
	defer ac.Close()
	bc, err := bv.Open(b)
	if err != nil {
		return false
	}
	defer bc.Close()
	return equal(ac, bc)
}

func equal(a, b *view.Content) bool {
	step := min(a.Size, 256<<10)
	left, right := make([]byte, step), make([]byte, step)
	for at := int64(0); at < a.Size; at += step {
		n, aErr := a.ReadAt(left, at)
		m, bErr := b.ReadAt(right, at)
		if aErr != nil && !errors.Is(aErr, io.EOF) || bErr != nil && !errors.Is(bErr, io.EOF) || !bytes.Equal(left[:n], right[:m]) {
			return false
		}
	}
	return a.Size == b.Size
}

// ErrUnmergeable says that a side is not text of mergeable size, or that there is no git to merge with.
var ErrUnmergeable = errors.New("not mergeable")

// Text returns a file's content, or ErrUnmergeable.
func Text(v *view.View, place *view.Place) ([]byte, error) {
	data, err := v.Read(place, view.MergeMax)
	if errors.Is(err, unix.EFBIG) || errors.Is(err, unix.ENXIO) || err == nil && !view.IsText(data) {
		return nil, ErrUnmergeable
	}
	return data, err
}

// Real returns the place of a workspace file, as if nothing overrode it.
func Real(path string, st host.Stat) *view.Place {
	return &view.Place{Path: path, Origin: path, Host: st}
}

// BaseText returns what a changed file held when the agent began, or ErrUnmergeable.
func (s *Set) BaseText(c *Change) ([]byte, error) {
	if c.Base.Is(state.Kept) {
		return Text(s.View, BasePlace(c.Base))
	}
	if s.holds(c.Source, c.Now, c.Base) {
		return Text(s.View, Real(c.Source, c.Now))
	}
	return nil, ErrUnmergeable
}

// BasePlace returns a place that shows a kept base, or that of a symbolic link.
func BasePlace(base *state.Base) *view.Place {
	return &view.Place{Inode: &state.Inode{Own: state.OwnAll, Mode: base.Mode, Size: base.Size, Blob: base.Blob, Target: base.Target}}
}

// Merge merges the owner's edits with the agent's: with ours, or if that is nil with the whole file.
func (s *Set) Merge(c *Change, ours []byte, prefer git.Side) (merged []byte, clean bool, err error) {
	base, err := s.BaseText(c)
	if err == nil && ours == nil {
		ours, err = Text(s.View, &c.Place)
	}
	if err != nil {
		return nil, false, err
	}
	return MergeInto(s.View, base, ours, Real(c.Source, c.Now), prefer)
}

// MergeInto merges a change from base to ours into a workspace file. The result is never nil.
func MergeInto(v *view.View, base, ours []byte, into *view.Place, prefer git.Side) (merged []byte, clean bool, err error) {
	theirs, err := Text(v, into)
	switch {
	case err != nil:
		return nil, false, err
	case bytes.Equal(base, theirs):
		merged, clean = ours, true
	case !git.Installed():
		return nil, false, ErrUnmergeable
	default:
		merged, clean, err = git.Merge(base, ours, theirs, prefer)
	}
	return append([]byte{}, merged...), clean, err
}
