package overlays

import (
	"context"
	"errors"
	"io"

	"github.com/agentfs-go/agentfs/ctl"
	"github.com/agentfs-go/agentfs/internal/layout"
	"github.com/agentfs-go/agentfs/internal/problem"
	"github.com/agentfs-go/agentfs/internal/review"
	"github.com/agentfs-go/agentfs/internal/roots"
	"github.com/agentfs-go/agentfs/internal/rules"
	"github.com/agentfs-go/agentfs/internal/verbs"
)

// Import makes an archive an overlay: a new one, or one that holds no pending work. If it fails, it leaves no new one.
// prepare, unless nil, gives the overlay its base first, and may start its daemon.
func Import(ctx context.Context, place layout.Place, flags rules.Flags, from io.Reader, prepare func(context.Context) error) (Summary, error) {
	if err := place.Check(); err != nil {
		return Summary{}, err
	}
	isNew := !place.Exists()
	if !isNew {
		if why := summarize(ctx, place).pending(); why != "" {
			return Summary{}, problem.Busy.New("import it under a new name, with -n", "the overlay %s %s", place.Name, why)
		}
	}
	if prepare != nil {
		if err := prepare(ctx); err != nil {
			if isNew && place.Exists() {
				err = errors.Join(err, remove(ctx, place, false))
			}
			return Summary{}, err
		}
	}
	release, err := seize(ctx, place)
	if err != nil {
		return Summary{}, err
	}
	defer release()
	if isNew && place.Exists() { // by prepare, or else by another command
		isNew = summarizeBy(ctx, place, inspectClosed).pending() == ""
	}
	opened, err := verbs.Open(place, flags)
	if err == nil {
		var comments review.Arrival
		if err = opened.Roots.Workspace().Overlay.ImportWith(ctx, from, comments.Read); err == nil {
			err = opened.Review.Import(comments)
			opened.Log.Add(ctl.Event{Kind: ctl.EventCommand, Op: "import"})
		}
		err = errors.Join(err, opened.Close())
	}
	if err != nil && isNew {
		return Summary{}, errors.Join(err, roots.Erase(place))
	}
	summary := summarizeBy(ctx, place, inspectClosed)
	summary.Disk = measure(place)
	return summary, err
}
