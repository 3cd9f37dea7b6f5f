package overlay

import "github.com/agentfs-go/agentfs/overlay/internal/tree"

// These are the face that package fs mounts. They follow the FUSE protocol
// closely and change with it: they are no part of the API that is kept stable.
type (
	// Nodes is the view by node.
	Nodes = tree.Tree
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
	// DirEntry is one name of a listing.
	DirEntry = tree.DirEntry
)

// Nodes returns the view by node, for package fs.
func (o *Overlay) Nodes() *Nodes {
	o.desk.WatchSecrets()
	return o.tree
}
