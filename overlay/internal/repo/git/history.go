package git

import (
	"cmp"
	"io"
	"slices"
	"strconv"
	"strings"
)

// The modes that git gives to files.
const (
	modePlain      = "100644"
	modeExecutable = "100755"
	modeLink       = "120000"
	modeSubmodule  = "160000"
)

// Version is a file in a commit. The zero one stands for no file.
type Version struct{ Blob, Mode string }

func newVersion(mode, blob string) Version {
	if strings.Trim(blob, "0") == "" {
		return Version{}
	}
	return Version{blob, mode}
}

// Exists reports whether there is a file.
func (v Version) Exists() bool { return v.Blob != "" }

// Executable reports whether the file is a program.
func (v Version) Executable() bool { return v.Mode == modeExecutable }

// IsLink reports whether the file is a symbolic link.
func (v Version) IsLink() bool { return v.Mode == modeLink }

// IsSubmodule reports whether the version names a commit of another repository.
func (v Version) IsSubmodule() bool { return v.Mode == modeSubmodule }

// FileMode returns the mode that the file has in a work tree.
func (v Version) FileMode() uint32 {
	mode, _ := strconv.ParseUint(v.Mode, 8, 32) // git wrote it
	return uint32(mode)
}

func (v Version) isRegular() bool { return v.Mode == modePlain || v.Mode == modeExecutable }

// Files are those of a commit, by path.
type Files map[string]Version

// Set puts a version at a path, or takes the path out.
func (f Files) Set(path string, version Version) {
	if version.Exists() {
		f[path] = version
	} else {
		delete(f, path)
	}
}

// Files lists a commit. The empty one has none.
func (g Git) Files(commit string) (Files, error) {
	files := Files{}
	if commit == "" {
		return files, nil
	}
	out, err := g.run("ls-tree", "-r", "-z", "--full-tree", commit)
	for _, record := range fields(out, "\x00") {
		facts, path, _ := strings.Cut(record, "\t")
		if words := strings.Fields(facts); len(words) == 3 { // mode, type and object
			files[path] = Version{words[2], words[0]}
		}
	}
	return files, err
}

// Blob returns the content of a version.
func (g Git) Blob(version Version) ([]byte, error) {
	var content strings.Builder
	err := g.pipe(nil, &content, "cat-file", "blob", version.Blob)
	return []byte(content.String()), err
}

// eachDifference reads git's raw diff format. A merge's record has a colon, a mode and a blob for each parent.
func eachDifference(raw string, visit func(path string, old, now Version)) {
	for pair := range slices.Chunk(fields(raw, "\x00"), 2) {
		facts := strings.TrimLeft(pair[0], ":")
		parents, words := len(pair[0])-len(facts), strings.Fields(facts)
		if len(pair) == 2 && len(words) == 2*parents+3 {
			visit(pair[1], newVersion(words[0], words[parents+1]), newVersion(words[parents], words[2*parents+1]))
		}
	}
}

// Differences maps each path that differs between two commits to its version in each. An empty old one has no files.
func (g Git) Differences(old, now string) (map[string][2]Version, error) {
	if now == "" || now == old {
		return nil, nil
	}
	out, err := g.run("diff-tree", "-r", "-z", "--no-renames", cmp.Or(old, objectName("tree", nil, len(now))), now)
	differences := map[string][2]Version{}
	eachDifference(out, func(path string, old, now Version) { differences[path] = [2]Version{old, now} })
	return differences, err
}

func (g Git) revList(history Range, options ...string) (string, error) {
	input, err := g.input(history)
	if err != nil || input == "" {
		return "", err
	}
	return g.feed(input, append(append([]string{"rev-list"}, options...), "--stdin")...)
}

// commitsIn lists some history, parents first.
func (g Git) commitsIn(history Range) ([]string, error) {
	out, err := g.revList(history, "--topo-order", "--reverse")
	return fields(out, "\n"), err
}

// diffEach compares each commit of some history with its parents.
func (g Git) diffEach(w io.Writer, history Range, options ...string) error {
	commits, err := g.commitsIn(history)
	if err != nil || len(commits) == 0 {
		return err
	}
	args := append([]string{"diff-tree", "--stdin", "-r", "--root", "--no-ext-diff", "--no-textconv"}, options...)
	return g.with("GIT_LITERAL_PATHSPECS=1").pipe(strings.NewReader(strings.Join(commits, "\n")+"\n"), w, args...)
}

// Trace is what some history holds of one path.
type Trace struct {
	// Before is the version that the history began from.
	Before Version
	// All are the versions that it brings. Latest are those of them in its HEAD or its index.
	All, Latest []Version
	// Overtaken is set if the owner has committed to the path since the history began.
	Overtaken bool
}

// Traces are by path.
type Traces map[string]*Trace

func (t Traces) add(path string, version Version, latest bool) {
	trace := t[path]
	if trace == nil {
		trace = &Trace{}
		t[path] = trace
	}
	if !slices.Contains(trace.All, version) {
		trace.All = append(trace.All, version)
	}
	if latest {
		trace.Latest = append(trace.Latest, version)
	}
}

// Traces follows every path through some history, which leads from the commit start to the commit head, and beyond.
// owners is the owner's HEAD, and staged are the versions that arrive in the index.
func (g Git) Traces(history []Range, start, head, owners string, staged Files) (Traces, error) {
	var raw strings.Builder
	for _, part := range history {
		if err := g.diffEach(&raw, part, "-z", "-c", "--raw", "--no-renames", "--no-commit-id"); err != nil {
			return nil, err
		}
	}
	traces := Traces{}
	eachDifference(raw.String(), func(path string, _, now Version) { traces.add(path, now, false) })
	for path, version := range staged {
		traces.add(path, version, true)
	}
	if len(traces) == 0 {
		return traces, nil
	}
	// The owner may have pruned the start. Then every file counts as new.
	before, _ := g.Files(start)
	overtaken, _ := g.Differences(start, owners)
	after, err := g.Files(head)
	for path, trace := range traces {
		trace.Before = before[path]
		_, trace.Overtaken = overtaken[path]
		if after[path] != trace.Before && slices.Contains(trace.All, after[path]) {
			traces.add(path, after[path], true)
		}
	}
	return traces, err
}

// FileCount is how many lines of a file some commits add and remove.
type FileCount struct {
	Path           string
	Added, Removed int
	Binary         bool
}

// LogOptions say how to show commits.
type LogOptions struct {
	// Paths, if any, limit the patches. Prefix goes before each path.
	Paths  []string
	Prefix string
	Binary bool
}

// Log writes each commit with its patch, oldest first, and returns the counts of each file in each.
// Git indents a message, so none can pass for a patch.
func (g Git) Log(w io.Writer, history Range, options LogOptions) (counts []FileCount, err error) {
	paths := append([]string{"--"}, options.Paths...)
	format := []string{"--cc", "-M", "--pretty=medium"}
	format = append(format, "--src-prefix=a/"+options.Prefix, "--dst-prefix=b/"+options.Prefix)
	if len(options.Paths) == 0 {
		format = append(format, "--always")
	}
	if options.Binary {
		format = append(format, "--binary")
	}
	if err := g.diffEach(w, history, append(format, paths...)...); err != nil {
		return nil, err
	}
	var numbers strings.Builder
	format = []string{"-z", "--numstat", "--no-renames", "--no-commit-id"}
	err = g.diffEach(&numbers, history, append(format, paths...)...)
	for _, record := range fields(numbers.String(), "\x00") {
		if words := strings.SplitN(record, "\t", 3); len(words) == 3 {
			added, _ := strconv.Atoi(words[0]) // a binary file has dashes
			removed, _ := strconv.Atoi(words[1])
			counts = append(counts, FileCount{options.Prefix + words[2], added, removed, words[0] == "-"})
		}
	}
	return counts, err
}

// Signs reports whether the owner's configuration asks for signed commits.
func (r Repo) Signs() bool {
	signs, _ := r.Git().run("config", "--type=bool", "commit.gpgSign")
	return signs == "true"
}

// Unsigned counts the commits of some history that have no signature. It checks none, which would run a program.
func (g Git) Unsigned(history Range) (count int, err error) {
	out, err := g.revList(history, "--header")
	for _, commit := range fields(out, "\x00") {
		if header, _, _ := strings.Cut(commit, "\n\n"); !strings.Contains(header, "\ngpgsig") {
			count++
		}
	}
	return count, err
}

// Has reports whether a commit is in the history of another. All history has the empty one.
func (g Git) Has(history, commit string) bool {
	return history == commit || commit == "" || g.isAncestor(commit, history)
}

// MergeBase returns the newest commit that one has in common with any of some others, or the empty string.
func (g Git) MergeBase(one string, others ...string) string {
	base, _ := g.run(append([]string{"merge-base", one}, others...)...)
	return base
}

// Fork returns the newest commit that the one tip of some history builds on, and that is no part of it.
func (g Git) Fork(history Range) (string, error) {
	out, err := g.revList(history, "--boundary")
	if out == "" {
		return history.Tips[0], err
	}
	var below []string
	for _, line := range fields(out, "\n") {
		if id, isBoundary := strings.CutPrefix(line, "-"); isBoundary {
			below = append(below, id)
		}
	}
	if len(below) == 0 {
		return "", err
	}
	return g.MergeBase(history.Tips[0], below...), err
}
