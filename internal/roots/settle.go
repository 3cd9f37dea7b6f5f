package roots

import (
	"context"

	"github.com/agentfs-go/agentfs/overlay"
)

// Settle ends one conflict of a root in the overlay.
func (h *History) Settle(ctx context.Context, r *Root, options overlay.SettleOptions) (Rewritten, error) {
	inRoot := func(ctx context.Context, o *overlay.Overlay) (*overlay.Result, error) { return o.Settle(ctx, options) }
	inFollower := func(context.Context, *overlay.Overlay) (*overlay.Result, error) { return new(overlay.Result), nil }
	return h.rewrite(ctx, "settle", r, inRoot, inFollower)
}
