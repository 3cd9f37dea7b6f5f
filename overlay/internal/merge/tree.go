// Package merge plans commit, sync, undo and discard. It does no I/O.
//
// Its input is three trees over the paths in question: the bases, the agent's view and the workspace. A verb takes
// the difference between two trees and merges it into the third, and its plan gives all three anew:
//
//	verb     takes the difference                and merges it into
//	commit   from the bases to the view          the workspace
//	sync     from the bases to the workspace     the view
//	undo     from after a commit to before it    the workspace, and the bases
//	discard  from the view to the bases          the view
//
// A merge has two steps. The first judges each file alone, by its three versions (judge.go). The second gives the
// results their places, where two may want one name or one may lack its folder (place.go). Either can find a
// conflict, and the table in conflict.go says what then happens. [Check] holds each plan to the laws, by code that
// shares nothing with the planner.
package merge

import (
	"maps"
	"slices"
	"strings"
)

// Top is the path of the root. All other paths are relative and clean.
const Top = "."

// The bits of a mode, as in stat(2).
const (
	typeBits    = 0o170000
	typeDir     = 0o040000
	typeRegular = 0o100000
	permBits    = 0o7777
	executable  = 0o100
)

// Content is the bytes of a file, or the target of a link. Values are compared with ==, so a pointer will do.
type Content interface {
	// Same reports whether two contents are equal. When in doubt, they are not.
	Same(Content) bool
	// Resembles reports whether this could be an edited copy of another.
	Resembles(source Content) bool
	// Includes returns the contents that a merge took whole into this one.
	Includes() []Content
}

// Side is whose version wins a conflict.
type Side string

// With Neither, a conflict stops a commit, and a text gets markers.
const (
	Neither   Side = ""
	Overlay   Side = "overlay"
	Workspace Side = "workspace"
)

// Texts merges the texts of a workspace path by line. The base is nil if ours and theirs have none in common.
// The result is nil if they cannot be merged.
type Texts func(path string, base, ours, theirs Content, prefer Side) (merged Content, clean bool, err error)

// Facts are what is known of a file beside its mode and content.
type Facts uint8

const (
	// Unseen marks a base that the agent replaced without having read it.
	Unseen Facts = 1 << iota
	// Live marks a file of the view that shows whatever the workspace has at its Origin. If that is gone, its
	// Content is nil.
	Live
	// Made marks a folder of the view that shows even when it is empty and the workspace has lost it.
	Made
	// Occupied marks a folder of the view that holds something which the trees leave out.
	Occupied
	// Covered marks a file of the workspace that the view does not show, though no base stands for it.
	Covered
)

// File is a folder, a link or a file of any other type. The zero File is nothing.
type File struct {
	// Mode has the type too.
	Mode    uint32
	Content Content
	Facts   Facts
	// From is the path of which this is a later version, or empty for a new file. In a view it is a path of the
	// bases. In a planned workspace it is a path of the present one.
	From string
	// Origin is the workspace path that the content came from. After `mv draft main`, the view's main is From main
	// and has the Origin draft.
	Origin string
	// ID is the gatherer's own name for the file. It is only passed on.
	ID uint64
}

// Exists reports whether there is a file.
func (f File) Exists() bool { return f.Mode != 0 }

// Type returns the S_IFMT bits.
func (f File) Type() uint32 { return f.Mode & typeBits }

// IsDir reports whether the file is a folder.
func (f File) IsDir() bool { return f.Type() == typeDir }

// IsRegular reports whether the file is a regular one.
func (f File) IsRegular() bool { return f.Type() == typeRegular }

// Is reports whether a fact holds.
func (f File) Is(fact Facts) bool { return f.Facts&fact != 0 }

// Follows reports whether a file of the view shows the very file that it is a version of.
func (f File) Follows() bool { return f.Is(Live) && f.Origin == f.From }

// movedIn reports whether a file of the view has the content of another than the one that it is a version of.
func (f File) movedIn() bool { return f.Origin != "" && f.Origin != f.From }

// Same reports whether two files that are not folders have one type and content.
func (f File) Same(other File) bool {
	if f.Type() != other.Type() || f.Content == nil || other.Content == nil {
		return false
	}
	return f.Content == other.Content || f.Content.Same(other.Content)
}

// Tree maps paths to files. It has Top, and the folder of each path that it has.
type Tree map[string]File

// Paths lists all but Top, each folder before what is in it.
func (t Tree) Paths() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(t)), func(path string) bool { return path == Top })
}

// Trees is an overlay at one moment, over the paths in question.
//
// A file of the workspace that has no base is untouched: the view shows it, wherever its folder now is, unless
// something of the agent's has its name. A base that no file of the view is From is deleted. The workspace has all
// that lies in a folder which the agent moved, deleted or covered.
type Trees struct{ Base, View, Workspace Tree }

func join(dir, name string) string {
	if dir == Top {
		return name
	}
	return dir + "/" + name
}

func split(path string) (dir, name string) {
	if at := strings.LastIndexByte(path, '/'); at >= 0 {
		return path[:at], path[at+1:]
	}
	return Top, path
}
