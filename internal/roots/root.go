package roots

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/spf13/afero"

	"github.com/agentfs-go/agentfs/overlay"
	"github.com/agentfs-go/agentfs/policy"
)

// Kind says who reaches a root, and how its changes land.
type Kind string

const (
	// Workspace is the first root.
	Workspace Kind = "workspace"
	// Extra is a [[root]] of the owner's config. Tools reach it, and `commit --root` lands it.
	Extra Kind = "extra"
	// Follower is out of the tools' reach. It is committed, discarded, synced and undone
	// whenever the whole workspace is.
	Follower Kind = "follower"
	// Private is out of reach of the tools and the agent socket, and only what the owner names lands from it.
	Private Kind = "private"
)

// Spec says which folder a root is.
type Spec struct {
	Slug string // empty for the workspace
	Path string
	Kind Kind
}

// Root is one folder under the overlay. It stays open until its Set is closed.
type Root struct {
	Spec                     // immutable
	Overlay *overlay.Overlay // immutable

	mount   atomic.Pointer[Mount] // changed under Mounts.mu
	retired atomic.Bool           // its slug has left the config, or has gone to another folder

	mu          sync.Mutex
	policy      *policy.Policy
	sources     []*policy.Source
	subscribers []*func(overlay.Event) // replaced, never changed
	aliases     []string               // paths that lead to it through a symlink
}

// Policy returns the root's policy.
func (r *Root) Policy() *policy.Policy {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.policy
}

// Sources returns what the root's policy is built of, approvals apart. Some may be nil.
func (r *Root) Sources() []*policy.Source {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.sources
}

// Files is what the engine's afero face offers. A wrapper must embed this, or the tools
// would find only the methods of afero.Fs.
type Files interface {
	afero.Fs
	afero.Symlinker
	Transact(func(afero.Fs) error) error
	Rights(name string) (read, write, remove bool)
	DeniedBy(name, right string) string
	Peek(name string) (afero.File, error)
	Version(name string) uint64
	Status(context.Context) (*overlay.Status, error)
}

// Files returns the root's view by path, for the process with this id.
func (r *Root) Files(pid int) Files { return r.Overlay.Fs(pid).(Files) }

// Status returns the root's changes. An agent is not told of those whose names are now hidden.
func (r *Root) Status(ctx context.Context, owner bool) (*overlay.Status, error) {
	if owner {
		return r.Overlay.Status(ctx)
	}
	return r.Files(0).Status(ctx)
}
