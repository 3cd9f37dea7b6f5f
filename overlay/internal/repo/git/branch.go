package git

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
)

// Errors of FindBranch.
var (
	ErrBranchName   = errors.New("not a valid name for a branch")
	ErrBranchExists = errors.New("the branch exists already")
)

// Branch is one of the owner's, or one that can be made.
type Branch struct {
	Ref string
	// Tip is empty if there is no such branch yet.
	Tip string
	// Busy says why it must not move, if it must not.
	Busy string
}

// FindBranch looks a branch up by its short name.
func (r Repo) FindBranch(name string) (Branch, error) {
	ref := "refs/heads/" + name
	if _, err := r.Git().run("check-ref-format", ref); err != nil || strings.HasPrefix(name, "-") || name == "HEAD" {
		return Branch{}, ErrBranchName
	}
	refs, err := r.Git().Refs()
	branch := Branch{Ref: ref, Tip: refs[ref], Busy: r.busy()[ref]}
	if r.Head().Branch == ref {
		branch.Busy = "it is checked out"
	}
	// HEAD may be on a branch that has no commit yet.
	if clash(refs, ref) != "" || branch.Tip == "" && branch.Busy != "" {
		return Branch{}, ErrBranchExists
	}
	return branch, err
}

// Rewritten returns the commits that a branch was at before it was amended or rebased, newest first.
// The list ends where the branch was made, or was put somewhere else outright.
func (r Repo) Rewritten(branch Branch) (earlier []string) {
	log, _ := r.Git().run("log", "--walk-reflogs", "--format=%H %gs", branch.Ref, "--") // there may be none
	for _, line := range fields(log, "\n") {
		id, action, _ := strings.Cut(line, " ")
		earlier = append(earlier, id)
		continues := func(verb string) bool { return strings.HasPrefix(action, verb) }
		if !slices.ContainsFunc([]string{"commit", "rebase", "pull", "merge", "cherry-pick", "revert"}, continues) {
			break
		}
	}
	return earlier
}

// Builder makes commits under the owner's configuration, but in a scratch folder. Only Deliver writes to the owner's
// repository, so that gets nothing but what the last commit reaches.
type Builder struct {
	Git
	owners Repo
	dir    string
	sign   bool
}

// NewBuilder works in a scratch folder. If that is a shadow's, it can build on the agent's commits.
func NewBuilder(dir string, owners Repo, dryRun bool) (*Builder, error) {
	g, err := owners.borrowing(dir + "/objects")
	// Writing a split index can delete the shared part of the owner's.
	g = g.with("GIT_INDEX_FILE="+dir+"/built").set("core.splitIndex", "false").set("core.sparseCheckout", "false")
	if dryRun {
		g = g.set("lfs.storage", dir+"/lfs")
	}
	// Nothing here has to outlast a crash.
	return &Builder{Git: g.set("core.fsync", "none"), owners: owners, dir: dir, sign: !dryRun && owners.Signs()}, err
}

// load makes the scratch index hold some files.
func (b *Builder) load(files Files) error {
	if err := os.RemoveAll(b.dir + "/built"); err != nil {
		return err
	}
	var entries strings.Builder
	for _, path := range slices.Sorted(maps.Keys(files)) {
		fmt.Fprintf(&entries, "%s %s\t%s\x00", files[path].Mode, files[path].Blob, path)
	}
	_, err := b.feed(entries.String(), "update-index", "-z", "--index-info")
	return err
}

// Store adds some files of a scratch work tree, through the owner's filters, and returns their versions.
// The attributes that the work tree lacks come from the files around.
func (b *Builder) Store(work string, paths []string, around Files) (Files, error) {
	stored := Files{}
	if len(paths) == 0 {
		return stored, nil
	}
	if err := b.load(around); err != nil {
		return nil, err
	}
	g := b.with("GIT_WORK_TREE=" + work)
	g.work, g.filtersIn = work, b.owners.Work
	_, err := g.feed(nulled(paths), "update-index", "--add", "--replace", "-z", "--stdin")
	if err != nil {
		return nil, err
	}
	out, err := g.run("ls-files", "-z", "--stage")
	all := Files{}
	for _, record := range fields(out, "\x00") {
		line, path, _ := strings.Cut(record, "\t")
		all[path] = entryVersion(line)
	}
	for _, path := range paths {
		stored.Set(path, all[path])
	}
	return stored, err
}

// mergeMax is the size of the largest text that is merged.
const mergeMax = 8 << 20

// Merge merges one file three ways, as the owner's attributes say. Where that conflicts, the result is that of the
// preferred side, and for Neither it is ours.
func (b *Builder) Merge(path string, base, ours, theirs Version, prefer Side) (merged Version, clean bool, err error) {
	switch {
	case base == theirs || ours == theirs:
		return ours, true, nil
	case base == ours:
		return theirs, true, nil
	}
	whole := ours
	if prefer == Theirs {
		whole = theirs
	}
	if !base.isRegular() || !ours.isRegular() || !theirs.isRegular() {
		return whole, false, nil
	}
	merged = Version{pick(base.Blob, ours.Blob, theirs.Blob), pick(base.Mode, ours.Mode, theirs.Mode)}
	if merged.Exists() {
		return merged, true, nil
	}
	text, clean, err := b.mergeText(path, [3]Version{base, ours, theirs}, prefer)
	if err != nil || text == nil {
		return whole, false, err
	}
	merged.Blob, err = b.storeText(text)
	return merged, clean, err
}

// Texts returns the content of those of some files that are merged by line.
func (b *Builder) Texts(files Files) (texts [][]byte) {
	for _, version := range files {
		if !version.isRegular() {
			continue
		}
		if text, ok := b.text(version); ok {
			texts = append(texts, text)
		}
	}
	return texts
}

// Recall puts back what Texts returned to an earlier builder.
func (b *Builder) Recall(texts [][]byte) error {
	for _, text := range texts {
		if _, err := b.storeText(text); err != nil {
			return err
		}
	}
	return nil
}

func (b *Builder) storeText(text []byte) (blob string, err error) {
	return b.feed(string(text), "hash-object", "-w", "--stdin", "--no-filters")
}

// text fails for a file that does not merge by line, and for one that the owner has pruned.
func (b *Builder) text(version Version) (text []byte, ok bool) {
	text, err := b.Blob(version)
	return text, err == nil && len(text) <= mergeMax && !slices.Contains(text, 0)
}

// pick returns the side that has changed, or the empty string if both have.
func pick(base, ours, theirs string) string {
	switch {
	case base == theirs || ours == theirs:
		return ours
	case base == ours:
		return theirs
	}
	return ""
}

// mergeText returns nil for files that do not merge by line, and for a conflict that no side is to win.
func (b *Builder) mergeText(path string, versions [3]Version, prefer Side) (text []byte, clean bool, err error) {
	drivers, err := Drivers(b.owners.Work, []string{path})
	if err != nil || drivers[path] == NoMerge {
		return nil, false, err
	}
	var texts [3][]byte
	for i, version := range versions {
		var ok bool
		if texts[i], ok = b.text(version); !ok {
			return nil, false, nil
		}
	}
	first := Neither
	if drivers[path] == UnionMerge {
		first = Union
	}
	text, clean, err = Merge(texts[0], texts[1], texts[2], first)
	switch {
	case err != nil || !clean && prefer == Neither:
		return nil, false, err
	case !clean:
		text, _, err = Merge(texts[0], texts[1], texts[2], prefer)
	}
	return append([]byte{}, text...), clean, err
}

// ErrSigning marks a commit that could not be signed.
var ErrSigning = errors.New("the commit cannot be signed")

// Commit makes a commit of some files. An empty parent is none.
func (b *Builder) Commit(files Files, message string, parents ...string) (string, error) {
	if err := b.load(files); err != nil {
		return "", err
	}
	tree, err := b.run("write-tree", "--missing-ok") // Deliver checks that
	if err != nil {
		return "", err
	}
	args := []string{"commit-tree", tree, "--no-gpg-sign"}
	if b.sign {
		args[2] = "--gpg-sign"
	}
	for _, parent := range parents {
		if parent != "" {
			args = append(args, "-p", parent)
		}
	}
	g := b.Git
	if _, err := g.run("var", "GIT_COMMITTER_IDENT"); err != nil {
		g = g.with("GIT_AUTHOR_NAME=agentfs", "GIT_AUTHOR_EMAIL=agentfs@localhost")
		g = g.with("GIT_COMMITTER_NAME=agentfs", "GIT_COMMITTER_EMAIL=agentfs@localhost")
	}
	id, err := g.feed(strings.TrimRight(message, "\n")+"\n", args...)
	if err != nil && b.sign {
		return "", fmt.Errorf("%w: %w", ErrSigning, err)
	}
	return id, err
}

// Deliver adds a commit, and all that it reaches, to the owner's repository.
func (b *Builder) Deliver(commit string) error {
	refs, err := b.owners.Git().Refs()
	if err != nil {
		return err
	}
	known := slices.AppendSeq([]string{b.owners.Head().Commit}, maps.Values(refs))
	return b.owners.explainFetch(b.owners.fetch(b.Git, Range{[]string{commit}, known}, b.dir))
}
