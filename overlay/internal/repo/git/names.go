package git

import (
	"bytes"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"

	"github.com/agentfs-go/agentfs/overlay/internal/host"
)

// DotGit is the name, in a work tree, of its git directory or of the file that points to that.
const DotGit = ".git"

// Jujutsu is the name of the folder that jj keeps beside a .git.
const Jujutsu = ".jj"

// InDir reports whether a path lies below a git directory.
func InDir(path string) bool {
	return strings.HasPrefix(path, ".git/") || strings.Contains(path, "/.git/")
}

// AtDir reports whether a path is a .git, or lies below one.
func AtDir(path string) bool { return InDir(path + "/") }

// NameIn returns the name within a git directory of a path below it. If the
// whole root is one, that of a linked worktree, each worktree's own files count as the directory's.
func NameIn(gitDir, path string) string {
	if gitDir != host.Top {
		return path[len(gitDir)+1:]
	}
	if parts := strings.SplitN(path, "/", 3); len(parts) == 3 && parts[0] == "worktrees" {
		return parts[2]
	}
	return path
}

func first(name string) string {
	top, _, _ := strings.Cut(name, "/")
	return top
}

// Pins reports whether a name in a git directory is the index, HEAD or part of the refs.
func Pins(name string) bool {
	return !strings.HasSuffix(name, ".lock") && slices.Contains(Pinned, first(name))
}

// Pinned are the names in a git directory that stop following the owner's together.
var Pinned = []string{"HEAD", "index", "refs", "packed-refs", "reftable"}

// ObjectDir reports whether a name in a git directory is that of a folder of loose objects.
func ObjectDir(name string) bool {
	return len(name) == len("objects/ab") && strings.HasPrefix(name, "objects/")
}

// Inert reports whether a name in a git directory is part of its objects, refs, HEAD or index, and holds nothing that git would run.
func Inert(name string) bool {
	switch top := first(name); {
	case top == "objects":
		return !strings.HasSuffix(name, "alternates")
	case name == "shallow", name == "logs/refs/stash", name == "lfs", strings.HasPrefix(name+"/", "lfs/objects/"):
		return true
	default:
		return slices.Contains(Pinned, top) || strings.HasPrefix(top, "sharedindex.")
	}
}

// Bookkeeping reports whether a name in a git directory is git's own business: never a change, and never landed as a file.
func Bookkeeping(name string) bool {
	switch top := first(name); top {
	case "objects", "logs", "lfs", "rr-cache", "gc.pid", "gc.log", "packed-refs.new", "rebase-merge", "rebase-apply", "sequencer":
		return true
	default:
		// Such as ORIG_HEAD and COMMIT_EDITMSG.
		shouted := top == name && top == strings.ToUpper(top)
		return shouted || Inert(name) || name == "info/refs" || top == name && strings.HasSuffix(name, ".lock")
	}
}

// BlobID returns the name that git gives to content, in a repository whose names have this many digits.
func BlobID(content []byte, digits int) string { return objectName("blob", content, digits) }

func objectName(kind string, content []byte, digits int) string {
	hash := sha1.New()
	if digits > 2*sha1.Size {
		hash = sha256.New()
	}
	fmt.Fprintf(hash, "%s %d\x00", kind, len(content))
	hash.Write(content)
	return hex.EncodeToString(hash.Sum(nil))
}

// Holds reports whether a file's content is that of the version: as it is, with its line ends converted, or by way of an LFS pointer.
func (v Version) Holds(content []byte) bool {
	is := func(stored []byte) bool { return BlobID(stored, len(v.Blob)) == v.Blob }
	return is(content) || is(bytes.ReplaceAll(content, []byte("\r\n"), []byte("\n"))) ||
		is(fmt.Appendf(nil, "version https://git-lfs.github.com/spec/v1\noid sha256:%x\nsize %d\n", sha256.Sum256(content), len(content)))
}
