package ctl

import "unicode/utf8"

// Name is a slash-separated path from the top of a root.
type Name struct {
	Path       string `json:"path"`
	PathBase64 []byte `json:"path_base64,omitempty"` // set if the path is not UTF-8
}

// NameOf returns the Name of a path made of any bytes.
func NameOf(path string) Name {
	if utf8.ValidString(path) {
		return Name{Path: path}
	}
	return Name{Path: path, PathBase64: []byte(path)}
}

// Raw returns the path's exact bytes.
func (n Name) Raw() string {
	if n.PathBase64 != nil {
		return string(n.PathBase64)
	}
	return n.Path
}

// Note says something about a path.
type Note struct {
	Name
	Why          string `json:"why"`
	ConflictKind string `json:"conflict_kind,omitempty"` // as in a [Change], if the note is about a conflict
}

// Selection chooses a root, and some paths in it or else all of it. A path is relative to the
// top of the root, or absolute and under the root or its mount.
type Selection struct {
	Root        string   `json:"root,omitempty"` // a slug; empty for the workspace
	Paths       []string `json:"paths,omitempty"`
	PathsBase64 [][]byte `json:"paths_base64,omitempty"` // further paths, which need not be UTF-8
}

// Select returns the Selection of paths made of any bytes.
func Select(root string, paths ...string) Selection {
	s := Selection{Root: root}
	for _, path := range paths {
		if utf8.ValidString(path) {
			s.Paths = append(s.Paths, path)
		} else {
			s.PathsBase64 = append(s.PathsBase64, []byte(path))
		}
	}
	return s
}

// RawPaths returns the exact bytes of every chosen path.
func (s Selection) RawPaths() []string {
	paths := append([]string(nil), s.Paths...)
	for _, path := range s.PathsBase64 {
		paths = append(paths, string(path))
	}
	return paths
}
