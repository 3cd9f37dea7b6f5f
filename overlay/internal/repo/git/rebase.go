package git

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// Rebase replays the agent's commits in its shadow, with a scratch work tree. That reads no config but ours, so nothing
// that the agent's files name can run.
type Rebase struct {
	// Tracked has the paths of the agent's HEAD and index.
	Tracked map[string]bool
	// Stopped is set if a commit does not apply. Unmerged are the paths in conflict, from that or from the work that
	// the agent had not committed.
	Stopped  bool
	Unmerged []string
	// Differing are the paths at which the work tree then differs from the commit that it was rebased onto.
	Differing []string

	shadow *Shadow
	git    Git
	// added are the paths that only the index has, and skipped those that a sparse checkout leaves out.
	added, skipped []string
}

// RebaseNames are the names of a git directory that a rebase may write or remove, beside objects.
func RebaseNames() []string {
	return slices.Concat(Pinned, Unfinished(), []string{"ORIG_HEAD", "REBASE_HEAD", "AUTO_MERGE", "logs/refs/stash"})
}

var identity = regexp.MustCompile(`^(.*) <(.*)>`)

// NewRebase checks the agent's HEAD out in an empty folder. The caller then puts the agent's uncommitted work there.
func (s *Shadow) NewRebase(work string) (*Rebase, error) {
	if At(s.dir).has(LinkedDir) {
		return nil, errors.New("a linked worktree of a reftable repository cannot be rebased")
	}
	g := s.with("GIT_WORK_TREE="+work, "GIT_CONFIG_GLOBAL=/dev/null", "GIT_CONFIG_NOSYSTEM=1", "GIT_EDITOR=true")
	g = g.set("core.fsync", "none").set("gc.auto", "0").set("maintenance.auto", "false").set("core.logAllRefUpdates", "true")
	g.work = work
	ident, _ := s.owners.Git().run("var", "GIT_COMMITTER_IDENT")
	who := identity.FindStringSubmatch(cmp.Or(ident, "agentfs <agentfs@localhost>"))
	g = g.set("user.name", who[1]).set("user.email", who[2])
	for _, name := range []string{"core.autocrlf", "core.eol"} {
		if value, err := s.owners.Git().run("config", name); err == nil {
			g = g.set(name, value)
		}
	}
	r := &Rebase{shadow: s, git: g}
	if err := r.readIndex(); err != nil {
		return nil, err
	}
	// The agent wrote its index, and git checks a path only on its way into one.
	if _, err := g.run("read-tree", s.Head.Commit); err != nil {
		return nil, err
	}
	_, err := g.run("checkout-index", "--all", "--index")
	return r, err
}

func (r *Rebase) readIndex() error {
	files, err := r.git.Files(r.shadow.Head.Commit)
	listed, listErr := r.git.run("ls-files", "-z", "-t", "--full-name")
	r.Tracked = map[string]bool{}
	for path := range files {
		r.Tracked[path] = true
	}
	for _, record := range fields(listed, "\x00") {
		tag, path, _ := strings.Cut(record, " ")
		if tag == "S" {
			r.skipped = append(r.skipped, path)
		} else if !r.Tracked[path] {
			r.added = append(r.added, path)
		}
		r.Tracked[path] = true
	}
	return errors.Join(err, listErr)
}

// Added lists the paths that only the agent's index has.
func (r *Rebase) Added() []string { return r.added }

// Run rebases onto a commit, given the owner's refs. It returns the pin of a git that began there.
func (r *Rebase) Run(onto Tree, tree string, refs map[string]string) (*Pin, error) {
	s := r.shadow
	if _, err := r.git.feed(nulled(r.added), "update-index", "--add", "--remove", "--replace", "-z", "--stdin"); err != nil {
		return nil, err
	}
	pin, err := r.followRefs(onto.Head, refs)
	if err != nil {
		return nil, err
	}
	pin.Trees[tree] = onto
	// With the new commit as the upstream, git knows the patches that the owner has taken in.
	upstream := onto.Head.Commit
	if began := s.Pinned.Head.Commit; !r.git.Has(upstream, began) && r.git.Has(s.Head.Commit, began) {
		upstream = began
	}
	_, failed := r.git.run("rebase", "--merge", "--autostash", "--empty=drop", "--onto", onto.Head.Commit, upstream)
	unmerged, err := r.git.run("diff-files", "-z", "--name-only", "--diff-filter=U")
	r.Stopped, r.Unmerged = At(s.dir).has("rebase-merge"), slices.Compact(fields(unmerged, "\x00"))
	if failed != nil && len(r.Unmerged) == 0 {
		return nil, failed
	}
	differing, listErr := r.git.run("diff-index", "-z", "--name-only", "--ignore-submodules", onto.Head.Commit, "--")
	r.Differing, err = fields(differing, "\x00"), errors.Join(err, listErr, r.forgetSizes())
	for _, path := range r.skipped {
		_, _ = r.git.run("update-index", "--skip-worktree", "--", path) // the path may be gone
	}
	return pin, err
}

// followRefs gives the agent the owner's refs, but for those that it has moved. If it is still on the branch that it
// began on, it goes along to the one that it is rebased onto.
func (r *Rebase) followRefs(onto Head, owners map[string]string) (*Pin, error) {
	s := r.shadow
	has, err := s.Git.Refs()
	pin := &Pin{Refs: maps.Clone(owners), Trees: map[string]Tree{}}
	maps.Copy(pin.Trees, s.pin.Trees)
	isOwn := func(name string) bool { return name == stash || has[name] != "" && has[name] != s.pin.Refs[name] }
	branch := s.Head.Branch
	if branch == s.Pinned.Head.Branch && onto.Branch != "" && !isOwn(onto.Branch) {
		branch = onto.Branch
	}
	next := maps.Clone(owners)
	delete(next, stash)
	for name, id := range has {
		if !isOwn(name) || name == s.Head.Branch {
			continue
		}
		next[name], pin.Refs[name] = id, s.pin.Refs[name]
		if pin.Refs[name] == "" {
			delete(pin.Refs, name)
		}
	}
	if branch != "" {
		next[branch] = s.Head.Commit
	}
	// Apart, since a ref that goes may have the name of a new one's folder.
	var deletions, updates strings.Builder
	for name := range has {
		if next[name] == "" {
			fmt.Fprintf(&deletions, "delete %s\x00\x00", name)
		}
	}
	for name, id := range next {
		inTheWay := clash(next, name) != "" && has[name] == ""
		if has[name] != id && !inTheWay {
			fmt.Fprintf(&updates, "update %s\x00%s\x00\x00", name, id)
		}
	}
	for _, commands := range []string{deletions.String(), updates.String()} {
		if err == nil {
			_, err = r.git.feed(commands, "update-ref", "--no-deref", "-z", "--stdin")
		}
	}
	if err == nil && branch != s.Head.Branch {
		_, err = r.git.run("symbolic-ref", "HEAD", branch)
	}
	return pin, err
}

// forgetSizes clears what the index knows of the scratch folder's files. Git takes a file of another size for changed
// without reading it, and the agent's has one wherever a filter or a line ending is at work.
func (r *Rebase) forgetSizes() error {
	entries, err := r.git.run("ls-files", "-z", "--stage", "--full-name")
	if err == nil {
		_, err = r.git.feed(entries, "update-index", "-z", "--index-info")
	}
	return err
}
