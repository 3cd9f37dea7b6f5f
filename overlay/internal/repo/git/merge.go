package git

import (
	"bytes"
	"cmp"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
)

// Side is whose lines win where a merge conflicts.
type Side string

// With Neither, the result has conflict markers.
const (
	Neither Side = ""
	Ours    Side = "--ours"
	Theirs  Side = "--theirs"
	Union   Side = "--union"
)

// Merge merges text three ways. Ours is the overlay's side, and theirs the workspace's.
func Merge(base, ours, theirs []byte, prefer Side) (merged []byte, clean bool, err error) {
	args := []string{"merge-file", "-p", "-L", "overlay", "-L", "base", "-L", "workspace"}
	if prefer != Neither {
		args = append(args, string(prefer))
	}
	cmd := Git{}.command(append(args, "/proc/self/fd/3", "/proc/self/fd/4", "/proc/self/fd/5")...)
	for _, text := range [][]byte{ours, base, theirs} {
		file, err := memoryFile(text)
		if err != nil {
			return nil, false, err
		}
		defer file.Close()
		cmd.ExtraFiles = append(cmd.ExtraFiles, file)
	}
	merged, err = cmd.Output()
	// The status is the number of conflicts, up to 127.
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.ExitCode() > 0 && exit.ExitCode() < 128 {
		return merged, false, nil
	}
	return merged, err == nil, err
}

// CountMarkers counts the lines that open or close a conflict as Merge marks it, or a Rebase.
func CountMarkers(text []byte) (count int) {
	for line := range bytes.Lines(text) {
		switch string(bytes.TrimRight(line, "\r\n")) {
		case "<<<<<<< overlay", ">>>>>>> workspace", "<<<<<<< HEAD", "<<<<<<< Updated upstream":
			count++
		}
	}
	return count
}

func memoryFile(data []byte) (*os.File, error) {
	fd, err := unix.MemfdCreate("agentfs", unix.MFD_CLOEXEC)
	if err != nil {
		return nil, err
	}
	file := os.NewFile(uintptr(fd), "memory")
	if _, err := file.Write(data); err != nil {
		file.Close()
		return nil, err
	}
	return file, nil
}

// Driver says how a file merges; see "Performing a three-way merge" in gitattributes(5).
type Driver uint8

// A driver of the owner's own is NoMerge, since running it could run the agent's code.
const (
	TextMerge Driver = iota
	UnionMerge
	NoMerge
)

// Drivers returns the drivers that the owner's attributes give some paths of a workspace.
func Drivers(workspace string, paths []string) (map[string]Driver, error) {
	repos, groups := map[string]Repo{}, map[Repo][]string{}
	for _, path := range paths {
		dir := filepath.Dir(filepath.Join(workspace, path))
		if _, known := repos[dir]; !known {
			repos[dir], _ = Find(dir)
		}
		if !AtDir(path) {
			groups[repos[dir]] = append(groups[repos[dir]], path)
		}
	}
	drivers := map[string]Driver{}
	for repo, group := range groups {
		err := repo.findDrivers(workspace, group, drivers)
		if err != nil {
			// There is no repository, or none that git accepts. An empty one does to read the work tree's attributes.
			err = withEmptyRepo(cmp.Or(repo.Work, workspace), func(empty Repo) error {
				return empty.findDrivers(workspace, group, drivers)
			})
		}
		if err != nil {
			return nil, err
		}
	}
	return drivers, nil
}

func withEmptyRepo(work string, use func(Repo) error) error {
	dir, err := os.MkdirTemp("", "agentfs")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir) //nolint:errcheck // it holds nothing
	repo, err := Blank(dir, func(string) ([]byte, error) { return nil, os.ErrNotExist })
	if err != nil {
		return err
	}
	repo.Work = work
	return use(repo)
}

func (r Repo) findDrivers(workspace string, paths []string, drivers map[string]Driver) error {
	if r.Dir == "" {
		return os.ErrNotExist
	}
	var names strings.Builder
	for _, path := range paths {
		names.WriteString(r.Rel(filepath.Join(workspace, path)) + "\x00")
	}
	g := r.Git().with("GIT_WORK_TREE=" + r.Work)
	out, err := g.feed(names.String(), "check-attr", "-z", "--stdin", "merge")
	answers := strings.Split(out, "\x00") // path, attribute and value, for each in turn
	if err != nil || len(answers) < 3*len(paths) {
		return cmp.Or(err, errors.New("git check-attr left paths out"))
	}
	named, unspecified := map[string]Driver{"unset": NoMerge, "binary": NoMerge, "union": UnionMerge}, ""
	settings, _ := g.run("config", "-z", "--get-regexp", `^merge\.(default|.*\.driver)$`) // it fails if there are none
	for _, setting := range fields(settings, "\x00") {
		if name, value, _ := strings.Cut(setting, "\n"); name == "merge.default" {
			unspecified = value
		} else {
			named[strings.TrimSuffix(strings.TrimPrefix(name, "merge."), ".driver")] = NoMerge
		}
	}
	named["unspecified"] = named[unspecified]
	for i, path := range paths {
		drivers[path] = named[answers[3*i+2]]
	}
	return nil
}
