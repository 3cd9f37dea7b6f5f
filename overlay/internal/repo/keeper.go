// Package repo keeps the agent's git repositories apart from the owner's, and lands their history.
//
// The agent's git works in the view like any program. Its first real change pins a git directory: the refs, HEAD and
// index stop following the owner's, and a note says how those were. The host's git never reads the view. It reads a
// shadow, a scratch copy of the agent's refs and new objects with a config of ours, from which a status is reported
// and a landing is planned. A landing is stored with its commit's record, and applied after the files.
//
// Package git, below this one, has git's names, files and commands, and knows nothing of overlays.
package repo

import (
	"os"
	"path/filepath"
	"sync"

	"github.com/agentfs-go/agentfs/overlay/internal/host"
	"github.com/agentfs-go/agentfs/overlay/internal/repo/git"
	"github.com/agentfs-go/agentfs/overlay/internal/tree"
)

// The overlay's notes about git.
const (
	noteHeads     = "heads"     // where the owner's HEAD was while the agent worked
	noteLinked    = "linked"    // in a linked worktree, the owner's commit when the agent's git may first have been pinned
	noteRebased   = "rebased"   // the commit that the agent's history began on before a sync's rebase that has stopped
	noteDiscarded = "discarded" // the paths that were discarded while the agent had history of its own
	noteLanded    = "landed"    // the files that have landed ahead of the history, or since a round
	noteRounds    = "rounds:"   // and a branch's ref: the overlay's name, and the commits that it put the branch at
	noteSent      = "sent:"     // and one of those commits: the agent's side of it
	notePin       = "pin:"      // and the inode of a git directory
)

// Keeper looks after the repositories of one overlay. It is safe for concurrent use.
//
// Lock order: the tree's pause, reportsMu, scratchMu, pastMu.
type Keeper struct {
	// All of these are immutable.
	Tree           *tree.Tree
	Host           *host.Root
	Indexes        *git.Indexes
	StateDir, Name string

	heads headLog

	reportsMu sync.Mutex
	reports   map[string]*report // by the version of the repository

	scratchMu sync.Mutex
	pastMu    sync.Mutex

	secretsMu sync.Mutex
	secrets   []string // the tracked files with secret names
}

// NewKeeper returns the keeper of an overlay.
func NewKeeper(t *tree.Tree, root *host.Root, indexes *git.Indexes, stateDir, name string) *Keeper {
	// An overlay of the home folder never lands, and the owner's own git may well lie there.
	if home, _ := filepath.EvalSymlinks(os.Getenv("HOME")); home != root.Abs(host.Top) {
		git.Distrust(root.Abs(host.Top))
	}
	return &Keeper{Tree: t, Host: root, Indexes: indexes, StateDir: stateDir, Name: name}
}
