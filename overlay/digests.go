package overlay

import (
	"context"
	"fmt"

	"github.com/agentfs-go/agentfs/overlay/internal/change"
	"github.com/agentfs-go/agentfs/overlay/internal/merge"
	"github.com/agentfs-go/agentfs/overlay/internal/view"
	"golang.org/x/sys/unix"
)

// Digest knows a change by its bytes. Unlike the Stamp, it outlasts a rewrite to the same bytes, a restore and a
// move to another clone.
type Digest struct {
	Change
	// Before stands for the base, and After for the agent's version.
	Before, After string
}

// Digests returns those of the changes that are wanted, and the revision of all.
func (o *Overlay) Digests(ctx context.Context, wanted func(Change) bool) (all []Digest, revision string, err error) {
	err = o.look(ctx, func(set *change.Set) error {
		revision = o.remember(set)
		for _, c := range set.Listed(set.Diff.Changes) {
			if public := newChange(c); wanted(public) {
				before := digest(c.Base.Mode, c.Before(), public.Stamp)
				if c.Kind == merge.Renamed {
					before += fmt.Sprintf("-%.8x", view.Sum([]byte(c.Source)))
				}
				all = append(all, Digest{public, before, digest(c.Ours.Mode, change.ContentOf(c.Ours), public.Stamp)})
			}
		}
		return nil
	})
	return all, revision, err
}

// digest falls back on the stamp for what is too large to read for this.
func digest(mode uint32, content *change.Content, stamp string) string {
	switch {
	case content == nil || mode&unix.S_IFMT == unix.S_IFDIR:
		return fmt.Sprintf("%o", mode)
	case mode&unix.S_IFMT != unix.S_IFREG:
		return fmt.Sprintf("%o-%.16x", mode, view.Sum([]byte(content.Target)))
	case content.Size > view.MergeMax || content.Sum() == "":
		return stamp
	}
	return fmt.Sprintf("%o-%.16x", mode, content.Sum())
}
