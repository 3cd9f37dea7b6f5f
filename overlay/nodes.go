package overlay

import (
	"golang.org/x/sys/unix"

	"github.com/agentfs-go/agentfs/overlay/internal/tree"
	"github.com/agentfs-go/agentfs/overlay/internal/view"
	"github.com/agentfs-go/agentfs/policy"
)

// These belong to the face that package fs mounts, which follows the FUSE protocol closely.
type (
	// Caller is the process behind a request.
	Caller = tree.Caller
	// Attr is a node and its attributes.
	Attr = tree.Attr
	// SetAttr lists attributes to change.
	SetAttr = tree.SetAttr
	// NewFile describes a file to make.
	NewFile = tree.NewFile
	// Write is one write to a file.
	Write = tree.Write
	// Watch tells whether a warmed file has been read.
	Watch = tree.Watch
	// DirEntry is one name of a listing.
	DirEntry = tree.DirEntry
	// News is a change to tell the watchers in the view of.
	News = tree.News
)

// Kernel is a mount, whose caches the overlay keeps true.
type Kernel = tree.Kernel

// Nodes is the view by node, for a FUSE server. Programs want package fs, or [Overlay.Fs].
type Nodes struct {
	mountable
	overlay *Overlay
}

// mountable is as much of the tree as a mount needs, and so as much as is exported.
type mountable interface {
	Attach(Kernel) error
	Detach()
	Statfs() (unix.Statfs_t, error)
	Sync() error
	Restricts() bool
	Known() int

	Lookup(c Caller, parent uint64, name string) (Attr, error)
	Forget(c Caller, node, count uint64)
	ReadDir(c Caller, node, offset uint64, fits func(name string) bool, add func(DirEntry)) error
	Create(c Caller, parent uint64, name string, file NewFile) (Attr, error)
	Tmpfile(c Caller, parent uint64, mode uint32) (Attr, error)
	Link(c Caller, node, parent uint64, name string) (Attr, error)
	Remove(c Caller, parent uint64, name string, dir bool) error
	Rename(c Caller, oldParent uint64, oldName string, newParent uint64, newName string, flags uint32) error

	GetAttr(c Caller, node uint64) (Attr, error)
	SetAttr(c Caller, node uint64, set SetAttr) (Attr, error)
	Readlink(node uint64) (string, error)
	Xattrs(node uint64) (map[string]string, error)
	SetXattr(c Caller, node uint64, name string, value *string, flags int) error

	Access(c Caller, node uint64, flags int) error
	Read(c Caller, node uint64, p []byte, offset int64) (int, error)
	Seek(c Caller, node uint64, offset int64, whence int) (int64, error)
	Write(c Caller, node uint64, write Write) error
	Fallocate(c Caller, node uint64, mode uint32, offset, length int64) error

	Announce(func(News))
	StandIn(node uint64) (Attr, bool)

	SetWarmer(pid int, unread func(Watch) bool)
	Warmed(path string, watch Watch)
	Cooled(unread map[Watch]bool)
}

// Nodes returns the view by node, for package fs.
func (o *Overlay) Nodes() *Nodes {
	o.repos.WatchSecrets()
	return &Nodes{o.tree, o}
}

// Folders yields the workspace's folders that are neither ignored nor hidden, shallowest first, with their number of entries.
func (n *Nodes) Folders(yield func(path string, entries int) bool) {
	for path, entries := range n.overlay.folders(n.overlay.workspaceView()) {
		if !yield(path, len(entries)) {
			return
		}
	}
}

// Warmable maps the files of a workspace folder whose content may be put in the kernel's cache to their sizes.
func (n *Nodes) Warmable(folder string) map[string]int64 {
	sizes := map[string]int64{}
	v := n.overlay.workspaceView()
	_ = v.Walk(&view.Place{Path: folder, Origin: folder}, func(file *view.Place) (bool, error) {
		if allow, _ := v.Rights(file); file.Host.IsRegular() && allow&policy.Read != 0 && n.overlay.tree.MayWarm(file.Path, file.Host.Stamp) {
			sizes[file.Path] = file.Host.Size
		}
		return false, nil
	})
	return sizes
}
