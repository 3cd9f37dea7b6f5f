package overlays

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/agentfs-go/agentfs/internal/layout"
)

// Reserve returns the place of a new overlay, named after a program, as in claude-3. No other caller gets that name,
// and no overlay of this workspace has had it: the folder of an overlay's locks is never removed.
func Reserve(place layout.Place, program string) (layout.Place, error) {
	const maxProgram = 24
	if layout.CheckName(program) != nil || len(program) > maxProgram {
		program = "task"
	}
	if err := place.Check(); err != nil {
		return place, err
	}
	if err := os.MkdirAll(filepath.Dir(place.RunDir()), 0o700); err != nil {
		return place, cmp.Or(place.Make(), err) // which has a hint
	}
	for n := 1; ; n++ {
		fresh := place.Named(fmt.Sprint(program, "-", n))
		if fresh.Exists() {
			continue
		}
		if err := os.Mkdir(fresh.RunDir(), 0o700); !errors.Is(err, fs.ErrExist) {
			return fresh, err
		}
	}
}
