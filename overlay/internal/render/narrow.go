package render

import (
	"strings"

	"github.com/agentfs-go/agentfs/policy"
)

// hides reports whether the caller is not to learn of a path, which may be a folder's.
func (df *Differ) hides(path string) bool {
	return df.Narrow.Hidden(strings.TrimSuffix(path, "/"), true) || df.Narrow.Hidden(path, false)
}

// withholds reports whether the caller's own rules keep a file's content from it.
func (df *Differ) withholds(path string) bool {
	allow, _ := df.Narrow.Rights(path, false)
	return allow&policy.Read == 0 || df.Narrow.Hidden(path, false)
}
