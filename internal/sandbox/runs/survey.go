package runs

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/agentfs-go/agentfs/internal/layout"
	"github.com/agentfs-go/agentfs/internal/sandbox"
)

// A home is too large to copy whole. These bound one of its folders, and all that are copied.
const (
	folderFiles, folderBytes = 500, 16 << 20
	homeFiles, homeBytes     = 5000, 128 << 20
)

var (
	// sharedFolders hold the folders of many programs, each of which is judged by itself.
	sharedFolders = []string{".config", ".local", ".local/share", ".local/state", ".cache", ".cargo", "go"}
	// programFolders hold what the programs on PATH need, without being on it.
	programFolders = []string{".rustup", ".local/lib"}
)

// survey says which folders of a home are not to be copied. Its paths are absolute.
type survey struct {
	programs []string // to be shown read-only
	omitted  []string

	home         string
	mountPoints  []string
	closed       []string // those, and what is hidden
	wanted       []string // the folders of programs, and what links in those lead to
	files, bytes int64    // that may still be copied
}

func surveyHome(home string, request *sandbox.Request, mountPoints []string) *survey {
	s := &survey{home: home, mountPoints: mountPoints, files: homeFiles, bytes: homeBytes}
	s.closed = slices.Concat(request.Hide, mountPoints)
	for _, name := range programFolders {
		s.wanted = append(s.wanted, filepath.Join(home, name))
	}
	for _, dir := range request.Copy.Programs {
		if layout.Holds(home, dir) {
			s.wantPrograms(dir)
		}
	}
	s.judgeEntries(home)
	return s
}

func (s *survey) wantPrograms(dir string) {
	s.wanted = append(s.wanted, dir)
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if entry.Type() == fs.ModeSymlink {
			if target, err := filepath.EvalSymlinks(filepath.Join(dir, entry.Name())); err == nil {
				s.wanted = append(s.wanted, target)
			}
		}
	}
}

func holdsAny(dir string, paths []string) bool {
	return slices.ContainsFunc(paths, func(path string) bool { return layout.Holds(dir, path) })
}

// judgeEntries takes a folder's files before its folders, since those are the settings.
func (s *survey) judgeEntries(dir string) {
	entries, _ := os.ReadDir(dir) // what cannot be listed is not in the view either
	for _, folders := range []bool{false, true} {
		for _, entry := range entries {
			if path := filepath.Join(dir, entry.Name()); entry.IsDir() == folders && !slices.Contains(s.closed, path) {
				s.judge(path, folders)
			}
		}
	}
}

func (s *survey) judge(path string, isDir bool) {
	name, _ := layout.Within(s.home, path)
	switch {
	case isDir && slices.Contains(sharedFolders, name):
		s.judgeEntries(path)
	case s.fits(path):
	case isDir && holdsAny(path, s.wanted) && !holdsAny(path, s.mountPoints):
		s.programs = append(s.programs, path)
	case isDir && (holdsAny(path, s.wanted) || isSettings(name)):
		s.judgeEntries(path)
	default:
		s.omitted = append(s.omitted, path)
	}
}

// isSettings reports whether a folder is a program's own in home, which has its settings beside its large data.
func isSettings(name string) bool {
	return strings.HasPrefix(name, ".") && !strings.Contains(name, "/")
}

// fits reports whether a file or folder is small enough, and then counts it.
func (s *survey) fits(top string) bool {
	files, bytes := min(s.files, folderFiles), min(s.bytes, folderBytes)
	var usedFiles, usedBytes int64
	_ = filepath.WalkDir(top, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return nil //nolint:nilerr // it is not in the view either
		}
		if entry.IsDir() && slices.Contains(s.closed, path) {
			return fs.SkipDir
		}
		if info, err := entry.Info(); err == nil && info.Mode().IsRegular() {
			usedBytes += info.Size()
		}
		if usedFiles++; usedFiles > files || usedBytes > bytes {
			return fs.SkipAll
		}
		return nil
	})
	if usedFiles > files || usedBytes > bytes {
		return false
	}
	s.files, s.bytes = s.files-usedFiles, s.bytes-usedBytes
	return true
}
