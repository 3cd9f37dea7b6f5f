package jail

import (
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// leftoverGrace lets what a command leaves running clear up, as git removes its index.lock.
	leftoverGrace = 2 * time.Second
	// lookEvery spaces the looks at processes that have been told to end.
	lookEvery = 5 * time.Millisecond

	// maxTmpLooks and maxTmpNamed bound the search for work in /tmp.
	maxTmpLooks = 2000
	maxTmpNamed = 20
)

// scratchNames are what programs leave at the top of /tmp for themselves.
var scratchNames = [...]string{
	".*", "*.lock", "*.pid", "*-cache", "*-cache-*", "claude-*", "codex-*", "go-build*", "hsperfdata_*", "jest_*",
	"pytest-of-*", "tsx-*",
}

// Report is what init has to say of a jail that has ended.
type Report struct {
	// Lost names files and folders of /tmp that looked like work.
	Lost []string
}

// emptyJail ends every process but init, with SIGTERM and after grace with SIGKILL, and reaps them.
func emptyJail(grace time.Duration, reaped func(int, unix.WaitStatus)) {
	signalJail(unix.SIGTERM)
	signalJail(unix.SIGCONT)
	for deadline := time.Now().Add(grace); reapEnded(reaped); time.Sleep(lookEvery) {
		if time.Now().After(deadline) {
			signalJail(unix.SIGKILL)
		}
	}
}

// reapEnded tells of each child that has ended or stopped. It reports whether any is left.
func reapEnded(reaped func(int, unix.WaitStatus)) (left bool) {
	for {
		var how unix.WaitStatus
		pid, err := unix.Wait4(-1, &how, unix.WNOHANG|unix.WUNTRACED|unix.WALL, nil)
		if pid <= 0 {
			return !errors.Is(err, unix.ECHILD)
		}
		reaped(pid, how)
	}
}

func statusOf(how unix.WaitStatus) int {
	if how.Signaled() {
		return 128 + int(how.Signal())
	}
	return how.ExitStatus()
}

// workInTmp returns the entries of the jail's /tmp that are or hold a regular file. What is bound there does not count.
func workInTmp() (paths []string) {
	var tmp unix.Stat_t
	if ownWalls != Namespaces || unix.Stat("/tmp", &tmp) != nil {
		return nil
	}
	entries, _ := filepath.Glob("/tmp/*")
	looks := 0
	for _, top := range entries {
		isScratch := slices.ContainsFunc(scratchNames[:], func(pattern string) bool {
			matched, _ := filepath.Match(pattern, filepath.Base(top))
			return matched
		})
		if isScratch || len(paths) == maxTmpNamed {
			continue
		}
		_ = filepath.WalkDir(top, func(_ string, entry fs.DirEntry, err error) error {
			if looks++; err != nil || looks > maxTmpLooks {
				return fs.SkipAll
			}
			info, err := entry.Info()
			isOurs := err == nil && info.Sys().(*syscall.Stat_t).Dev == tmp.Dev
			switch {
			case isOurs && entry.Type().IsRegular():
				paths = append(paths, top)
				return fs.SkipAll
			case !isOurs && entry.IsDir():
				return fs.SkipDir
			}
			return nil
		})
	}
	return paths
}
