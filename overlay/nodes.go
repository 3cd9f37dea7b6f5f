package overlay

import (
	"github.com/agentfs-go/agentfs/overlay/internal/tree"
	"github.com/agentfs-go/agentfs/overlay/internal/view"
	"github.com/agentfs-go/agentfs/policy"
)

// These are the face that package fs mounts. They follow the FUSE protocol
// closely and change with it: they are no part of the API that is kept stable.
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
)

// Nodes is the view by node. Like the types above, it is for package fs alone.
type Nodes struct {
	*tree.Tree
	overlay *Overlay
}

// Nodes returns the view by node, for package fs.
func (o *Overlay) Nodes() *Nodes {
	o.desk.WatchSecrets()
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
		if allow, _ := v.Rights(file); file.Host.IsRegular() && allow&policy.Read != 0 && n.MayWarm(file.Path, file.Host.Stamp) {
			sizes[file.Path] = file.Host.Size
		}
		return false, nil
	})
	return sizes
}
