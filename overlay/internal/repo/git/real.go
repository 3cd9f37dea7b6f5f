// Package git knows git's names and files, and runs the host's git on the owner's repository or on a copy of the
// agent's that holds no config and no hooks. It knows nothing of overlays, so every package may ask it.
package git

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/agentfs-go/agentfs/overlay/internal/host"
	"golang.org/x/sys/unix"
)

// FileMax is the size of the largest index or list of refs that is read.
const FileMax = 1 << 30

// ReadFile reads a file of a git directory.
type ReadFile func(name string) ([]byte, error)

// ReadReal reads a regular file of the host, and never blocks on one of another type.
func ReadReal(path string) ([]byte, error) {
	fd, err := unix.Open(path, unix.O_RDONLY|unix.O_NONBLOCK|unix.O_NOCTTY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	defer unix.Close(fd)
	st, err := host.StatAt(fd, "")
	if err != nil || !st.IsRegular() || st.Size > FileMax {
		return nil, unix.EINVAL
	}
	return host.ReadAll(host.File(fd), st.Size)
}

// Repo is a real repository, by absolute paths.
type Repo struct {
	// Dir holds HEAD and the index. Common holds the rest, and differs for a linked worktree.
	Dir, Common string
	// Work is the top of the work tree, where that is known.
	Work string
}

// At returns the repository with this git directory.
func At(dir string) Repo {
	repo := Repo{Dir: dir, Common: dir}
	if filepath.Base(dir) == ".git" {
		repo.Work = filepath.Dir(dir)
	}
	if common, err := ReadReal(dir + "/commondir"); err == nil {
		repo.Common = relativeTo(dir, string(common))
	}
	return repo
}

func relativeTo(dir, path string) string {
	if path = strings.TrimRight(path, "\r\n"); filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(dir, path)
}

// Find returns the repository whose work tree holds a directory.
func Find(dir string) (Repo, bool) {
	for ; ; dir = filepath.Dir(dir) {
		gitDir := filepath.Join(dir, ".git")
		if info, err := os.Stat(gitDir); err == nil {
			if !info.IsDir() {
				pointer, _ := ReadReal(gitDir)
				gitDir = relativeTo(dir, strings.TrimPrefix(string(pointer), "gitdir: "))
			} else if _, err := os.Readlink(gitDir); err == nil {
				gitDir, _ = filepath.EvalSymlinks(gitDir) // Stat has just followed it
			}
			if _, err := os.Lstat(gitDir + "/HEAD"); err == nil {
				repo := At(gitDir)
				repo.Work = dir
				return repo, true
			}
		}
		if dir == "/" {
			return Repo{}, false
		}
	}
}

// Rel returns an absolute path of the work tree as git names it.
func (r Repo) Rel(abs string) string { return strings.TrimPrefix(strings.TrimPrefix(abs, r.Work), "/") }

// Read reads a file of the git directory.
func (r Repo) Read(name string) ([]byte, error) {
	if name == "HEAD" || name == "index" || strings.HasPrefix(name, "sharedindex.") {
		return ReadReal(r.Dir + "/" + name)
	}
	return ReadReal(r.Common + "/" + name)
}

// Head is where HEAD points.
type Head struct {
	// Branch is a full ref name, or empty if HEAD is detached.
	Branch string
	// Commit is empty before the first commit.
	Commit string
}

// Name returns the branch's short name, or HEAD.
func (h Head) Name() string {
	if h.Branch == "" {
		return "HEAD"
	}
	return strings.TrimPrefix(h.Branch, "refs/heads/")
}

// reftableHead is what the file HEAD names where the refs are in a reftable.
const reftableHead = "refs/heads/.invalid"

// Head reads HEAD from the files where it can, since it is asked for often.
func (r Repo) Head() Head {
	data, _ := r.Read("HEAD")
	text := strings.TrimSpace(string(data))
	branch, symbolic := strings.CutPrefix(text, "ref: ")
	switch {
	case !symbolic:
		return Head{Commit: objectID(text)}
	case branch == reftableHead || !filepath.IsLocal(branch):
		return r.Git().Head()
	}
	if data, err := r.Read(branch); err == nil {
		return Head{branch, objectID(strings.TrimSpace(string(data)))}
	}
	packed, _ := r.Read("packed-refs")
	before, _, found := strings.Cut(string(packed), " "+branch+"\n")
	if !found {
		return Head{Branch: branch}
	}
	return Head{branch, objectID(before[strings.LastIndexByte(before, '\n')+1:])}
}

// objectID passes only what can safely be handed to git as one.
func objectID(text string) string {
	if len(text) < 40 || strings.Trim(text, "0123456789abcdef") != "" {
		return ""
	}
	return text
}

// Indexes reads real indexes, again only when they change. It is safe for concurrent use.
type Indexes struct {
	mu    sync.Mutex
	known map[string]knownIndex
}

type knownIndex struct {
	stamp host.Stamp
	index *Index
	// recent are the digests of the last few.
	recent []string
}

// Of returns a repository's index. One that cannot be read tracks nothing.
func (x *Indexes) Of(repo Repo) *Index {
	st, _ := host.StatAt(unix.AT_FDCWD, repo.Dir+"/index")
	x.mu.Lock()
	defer x.mu.Unlock()
	if known, ok := x.known[repo.Dir]; ok && known.stamp == st.Stamp {
		return known.index
	}
	const most = 64
	if x.known == nil || len(x.known) > most {
		x.known = map[string]knownIndex{}
	}
	index, _ := ReadIndex(repo.Read)
	recent := append(x.known[repo.Dir].recent, index.Sum())
	x.known[repo.Dir] = knownIndex{st.Stamp, index, recent[max(0, len(recent)-4):]}
	return index
}

// Had reports whether a repository's index has this digest, or had it a moment ago.
func (x *Indexes) Had(repo Repo, digest string) bool {
	x.Of(repo)
	x.mu.Lock()
	defer x.mu.Unlock()
	return slices.Contains(x.known[repo.Dir].recent, digest)
}

// Tracks reports whether the nearest repository tracks the file at an absolute path.
func (x *Indexes) Tracks(abs string) bool {
	repo, found := Find(filepath.Dir(abs))
	return found && x.Of(repo).Has(repo.Rel(abs))
}
