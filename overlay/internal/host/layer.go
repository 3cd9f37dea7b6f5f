package host

// Layer is what lies below an overlay's changes: the workspace itself, or a snapshot of it. Its methods are as Root's.
type Layer interface {
	Abs(path string) string
	Stat(path string) (Stat, error)
	Glance(path string) Stat
	List(path string) ([]Entry, error)
	OpenFile(path string) (File, Stat, error)
	Readlink(path string) (string, error)
	Xattrs(path string) (map[string]string, error)
	// Version is the same in two layers only if they have the same files at and below a directory.
	Version(dir string) string
}

// Version implements Layer.
func (r *Root) Version(string) string { return "" }
