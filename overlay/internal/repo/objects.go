package repo

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/agentfs-go/agentfs/overlay/internal/host"
	"github.com/agentfs-go/agentfs/overlay/internal/paths"
	"github.com/agentfs-go/agentfs/overlay/internal/repo/git"
	"github.com/agentfs-go/agentfs/overlay/internal/tree"
	"github.com/spf13/afero"
)

// pathOf returns where the overlay has a repository's objects and refs, if it has them.
func (k *Keeper) pathOf(owners git.Repo) (path string, inside bool) {
	rest, inside := strings.CutPrefix(owners.Common+"/", k.Host.Abs(host.Top)+"/")
	return below(host.Top, strings.TrimSuffix(rest, "/")), inside
}

// keep gives the overlay a copy of its own of some history in the owner's repository. The agent's git writes no object
// that it finds there, and the owner's gc may prune what only the agent still needs.
func (k *Keeper) keep(p *tree.Paused, owners git.Repo, history git.Range) error {
	gitDir, inside := k.pathOf(owners)
	if objects, err := p.View.Find(host.Join(gitDir, "objects")); !inside || err != nil || !objects.IsDir() {
		return nil //nolint:nilerr // the agent has no such repository
	}
	scratch, remove, err := k.scratch()
	defer remove()
	if err != nil {
		return err
	}
	files, err := owners.Pack(history, scratch)
	if err != nil || len(files) == 0 {
		return err
	}
	return k.Tree.Transact(p.Caller(), func(c tree.Caller) error {
		overlay, packs := paths.New(k.Tree, c), host.Join(gitDir, "objects/pack")
		err := overlay.MkdirAll(packs, 0o755)
		for _, file := range files {
			// Under git's own name for it, the pack could be one that the owner has, and is about to lose.
			name := strings.Replace(filepath.Base(file), "pack-", "pack-agentfs-", 1)
			err = errors.Join(err, copyIn(overlay, file, host.Join(packs, name)))
		}
		return err
	})
}

func copyIn(overlay afero.Fs, from, to string) error {
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	defer source.Close()
	target, err := overlay.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if errors.Is(err, fs.ErrExist) {
		return nil // its name says what it holds
	}
	if err != nil {
		return err
	}
	_, err = io.Copy(target, source)
	return errors.Join(err, target.Close())
}
