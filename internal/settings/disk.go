package settings

import (
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/agentfs-go/agentfs/internal/durable"
	"github.com/agentfs-go/agentfs/internal/layout"
	"github.com/agentfs-go/agentfs/internal/problem"
)

func isAbsent(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)
}

func readConfigChoice(place layout.Place) (string, error) {
	chosen, err := os.ReadFile(place.ConfigChoice())
	if isAbsent(err) {
		return "", nil
	}
	if err == nil && !filepath.IsAbs(string(chosen)) {
		err = errors.New("it holds no absolute path")
	}
	if err != nil {
		const fix = "removing it keeps the changes, and forgets the overlay's --config"
		return "", problem.Failed.New(fix, "cannot read %s: %v", place.ConfigChoice(), err)
	}
	return string(chosen), nil
}

// write replaces the files durably. Neither is replaced until both have been written, so a full disk changes nothing.
func (s Settings) write(place layout.Place) error {
	data, err := json.Marshal(s)
	if err != nil {
		return err
	}
	path := Path(place)
	if err := durable.Stage(path, append(data, '\n')); err != nil {
		return err
	}
	if err := writeConfigChoice(place, s.Config); err != nil {
		return err
	}
	return durable.Publish(path)
}

func writeConfigChoice(place layout.Place, chosen string) error {
	if saved, err := readConfigChoice(place); err == nil && saved == chosen {
		return nil
	}
	path := place.ConfigChoice()
	if chosen == "" {
		return os.Remove(path)
	}
	return durable.Replace(path, []byte(chosen))
}
