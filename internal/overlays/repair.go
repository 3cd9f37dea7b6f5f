package overlays

import (
	"context"
	"errors"
	"os"
	"path/filepath"

	"github.com/agentfs-go/agentfs/internal/layout"
	"github.com/agentfs-go/agentfs/internal/problem"
	"github.com/agentfs-go/agentfs/internal/settings"
	"github.com/agentfs-go/agentfs/overlay"
)

// Repaired is what a repair did to one root of an overlay.
type Repaired struct {
	Overlay string `json:"overlay"`
	// Aside is the folder that has the damaged files.
	Aside string   `json:"aside"`
	Lost  []string `json:"lost"`
}

// Verify checks all that is stored of an overlay, in every root.
func Verify(place layout.Place) error {
	for _, part := range partsOf(place) {
		if err := overlay.Verify(part.stateDir, place.Name); err != nil {
			return err
		}
	}
	if _, err := settings.Read(place); err != nil {
		const fix = "`agentfs doctor --repair` keeps the changes, and forgets the overlay's policy flags and approvals"
		return problem.New(overlay.ErrDamaged, fix, "%v", err)
	}
	return nil
}

// Repair makes an overlay sound, if it is damaged. That ends its daemon.
func Repair(ctx context.Context, place layout.Place) (done []Repaired, err error) {
	if !errors.Is(Verify(place), overlay.ErrDamaged) {
		return nil, nil
	}
	release, err := seize(ctx, place)
	if err != nil {
		return nil, err
	}
	defer release()
	for _, part := range partsOf(place) {
		aside, lost, err := overlay.Repair(part.stateDir, place.Name)
		if err != nil {
			return done, err
		}
		if aside != "" {
			done = append(done, Repaired{place.Name, aside, append([]string{}, lost...)})
		}
	}
	if _, err := settings.Read(place); err == nil {
		return done, nil
	}
	aside, err := setSettingsAside(place)
	if err != nil {
		return done, err
	}
	const lost = "its --blacklist, --reveal, --config and approvals: give them again before an agent runs"
	return append(done, Repaired{place.Name, aside, []string{lost}}), nil
}

func setSettingsAside(place layout.Place) (aside string, err error) {
	parent := filepath.Join(place.Dir(), "damaged")
	if err := os.MkdirAll(parent, 0o700); err != nil {
		return "", err
	}
	if aside, err = os.MkdirTemp(parent, place.Name+"-settings-"); err != nil {
		return "", err
	}
	for _, file := range []string{settings.Path(place), place.ConfigChoice()} {
		if err := os.Rename(file, filepath.Join(aside, filepath.Base(file))); err != nil && !os.IsNotExist(err) {
			return "", err
		}
	}
	return aside, nil
}
