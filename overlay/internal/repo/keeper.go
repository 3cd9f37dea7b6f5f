// Package repo keeps the agent's git repositories apart from the owner's, and lands their history.
package repo

import (
	"sync"

	"github.com/agentfs-go/agentfs/overlay/internal/host"
	"github.com/agentfs-go/agentfs/overlay/internal/repo/git"
	"github.com/agentfs-go/agentfs/overlay/internal/tree"
)

// The overlay's notes about git.
const (
	noteHeads     = "heads"     // where the owner's HEAD was while the agent worked
	noteLinked    = "linked"    // in a linked worktree, the owner's commit when the agent's git may first have been pinned
	noteDiscarded = "discarded" // the paths that were discarded while the agent had history of its own
	notePin       = "pin:"      // and the inode of a git directory
)

// Keeper looks after the repositories of one overlay. It is safe for concurrent use.
//
// Lock order: the tree's pause, reportsMu, scratchMu.
type Keeper struct {
	// All of these are immutable.
	Tree           *tree.Tree
	Host           *host.Root
	Indexes        *git.Indexes
	StateDir, Name string

	heads headLog

	reportsMu sync.Mutex
	reports   map[string]*Status // by the version of the repository

	scratchMu sync.Mutex

	secretsMu sync.Mutex
	secrets   []string // the tracked files with secret names
}
