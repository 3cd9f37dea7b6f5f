package workcopy

import (
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/agentfs-go/agentfs/overlay/internal/host"
	"github.com/agentfs-go/agentfs/overlay/internal/repo/git"
	"github.com/agentfs-go/agentfs/overlay/internal/view"
	"github.com/agentfs-go/agentfs/policy"
)

// A file that may not be read is laid out empty, and `git commit -a` would record it so. In the copy's index, and only
// there, such files are therefore marked as unchanged.

// markedIndex returns the index at a place with those marks, and the paths that got one. Any other file has none.
func (l *layout) markedIndex(place *view.Place) (index []byte, marked []string) {
	workTree, isIndex := strings.CutSuffix("/"+place.Path, "/"+git.DotGit+"/index")
	rules := l.view.Policy
	if place.Path == l.Index {
		workTree, isIndex, rules = "", true, l.WorkTreeRules()
	}
	if !isIndex || !rules.Restricts(policy.Read) {
		return nil, nil
	}
	index, _ = l.view.Read(place, git.FileMax) // then it is laid out as it is, if at all
	marked = git.Assume(index, true, func(path string) bool {
		allow, _ := rules.Rights((workTree + "/" + path)[1:], false)
		return allow&policy.Read == 0
	})
	return index, marked
}

// unmark gives an incoming index the content that it would have without the marks.
func (in *incoming) unmark(marked []string) error {
	if in.Size > git.FileMax {
		return unix.EFBIG
	}
	index, err := host.ReadAll(in.content, in.Size)
	if err != nil {
		return err
	}
	git.Assume(index, false, func(path string) bool { return slices.Contains(marked, path) })
	fd, err := unix.MemfdCreate("index", unix.MFD_CLOEXEC)
	if err != nil {
		return err
	}
	in.content.Close()
	in.content = host.File(fd)
	_, err = in.content.WriteAt(index, 0)
	return err
}
