package merge

import (
	"fmt"
	"maps"
	"slices"
)

// Breach says that a plan breaks a law. It is always a fault of agentfs.
type Breach struct{ Path, Law string }

func (b *Breach) Error() string { return fmt.Sprintf("%q: %s", b.Path, b.Law) }

// Check holds a plan to the laws, given the trees that it was made from:
//
//   - Nothing vanishes unnamed. Each version that either side made is in the next workspace or view, whole or merged;
//     or else the owner asked for its loss, and the plan names it.
//   - A base is a version that the agent's copy includes.
//   - A unit lands or stays whole.
//   - A conflict ends only when somebody ends it.
//   - Each tree is a tree, and a verb changes only the side that is its to change.
func Check(before Trees, plan *Plan) error {
	c := &checker{before: before, plan: plan, kept: map[Content]bool{}, shownBy: map[string]File{}}
	for _, tree := range []Tree{plan.Workspace, plan.View} {
		for _, file := range tree {
			gather(file.Content, c.kept)
		}
	}
	for _, change := range plan.void {
		// The owner's version may already hold all of the agent's edits.
		if change.result.Same(plan.Workspace[change.Source]) {
			gather(change.result.Content, c.kept)
		}
	}
	for _, ours := range before.View {
		c.shownBy[ours.From] = ours
	}
	for _, law := range []func() *Breach{c.shapes, c.sides, c.agentsWork, c.ownersWork, c.bases, c.units, c.conflicts} {
		if breach := law(); breach != nil {
			return breach
		}
	}
	return nil
}

type checker struct {
	before Trees
	plan   *Plan
	// kept has the contents of the next workspace and view, and all that they include.
	kept map[Content]bool
	// shownBy has the earlier view's version of each base.
	shownBy map[string]File
}

func gather(content Content, into map[Content]bool) {
	if content == nil || into[content] {
		return
	}
	into[content] = true
	for _, part := range content.Includes() {
		gather(part, into)
	}
}

// survives reports whether the next trees have a file's content. It is most likely at the path that it had.
func (c *checker) survives(path string, file File) bool {
	if file.IsDir() || file.Content == nil || c.kept[file.Content] || file.Same(c.plan.Workspace[path]) {
		return true
	}
	for content := range c.kept {
		if content.Same(file.Content) {
			return true
		}
	}
	return false
}

func (c *checker) shapes() *Breach {
	for _, tree := range []Tree{c.plan.Base, c.plan.View, c.plan.Workspace} {
		for path := range tree {
			if dir, _ := split(path); !tree[dir].IsDir() {
				return &Breach{path, "it would lie in no folder"}
			}
		}
	}
	versions := map[string]bool{}
	for path, ours := range c.plan.View {
		base := c.plan.Base[ours.From]
		if ours.From != "" && (versions[ours.From] || !base.Exists() || base.IsDir() != ours.IsDir()) {
			return &Breach{path, "it would have no base of its own"}
		}
		versions[ours.From] = true
		if ours.Is(Live) && ours.Content != nil && ours.Content != c.plan.Workspace[ours.Origin].Content {
			return &Breach{path, "it would follow another file"}
		}
	}
	return nil
}

func (c *checker) sides() *Breach {
	switch c.plan.Verb {
	case Sync, Discard:
		if !maps.Equal(c.before.Workspace, c.plan.Workspace) {
			return &Breach{Top, "the workspace would change"}
		}
	case Undo:
		for path, ours := range c.before.View {
			if !ours.IsDir() && ours.Content != c.plan.View[path].Content {
				return &Breach{path, "the view would change"}
			}
		}
	case Commit:
	}
	return nil
}

func (c *checker) agentsWork() *Breach {
	asked := slices.Concat(c.plan.Dropped, c.plan.Trimmed)
	switch {
	case c.plan.Verb == Discard:
		asked = c.plan.Done
	case c.plan.Prefer != Workspace:
		// What would put a file back as it was is in git's history.
		asked = slices.DeleteFunc(asked, func(change *Change) bool { return change.Suspicion.Kind != PutsBack })
	}
	named := map[string]bool{}
	for _, change := range asked {
		named[change.Path] = true
	}
	for path, ours := range c.before.View {
		// What shows a file of the owner's is the owner's, and the agent's loss is no reason to lose it.
		if c.kept[ours.Content] || named[path] && !ours.Is(Live) {
			continue
		}
		unchanged := !ours.Is(Live) && !ours.movedIn() && ours.Same(c.before.Base[ours.From])
		if !unchanged && !c.survives(path, ours) {
			return &Breach{path, "the agent's version would vanish"}
		}
	}
	return nil
}

// known reports whether the agent changed or deleted a workspace path while it held what it holds now.
func (c *checker) known(path string) bool {
	base := c.before.Base[path]
	return !base.Is(Unseen) && !c.shownBy[path].Follows() && base.Same(c.before.Workspace[path])
}

func (c *checker) ownersWork() *Breach {
	named := map[string]bool{}
	for _, path := range c.plan.Overridden {
		named[path] = c.plan.Prefer == Overlay
	}
	for path, now := range c.before.Workspace {
		if c.kept[now.Content] || named[path] || c.known(path) || now.Same(c.plan.undone[path]) {
			continue
		}
		if !c.survives(path, now) {
			return &Breach{path, "the owner's version would vanish"}
		}
	}
	return nil
}

// bases finds a base that would take in an edit of the owner's which the agent's copy lacks. The next commit would
// take that edit for something that the agent removed.
func (c *checker) bases() *Breach {
	pathOf := map[Content]string{}
	for path, now := range c.before.Workspace {
		pathOf[now.Content] = path
	}
	copies := map[string]File{}
	for _, ours := range c.plan.View {
		copies[ours.From] = ours
	}
	merged := map[string]File{}
	for _, change := range c.plan.Merged {
		merged[change.Source] = change.result
	}
	for path, base := range c.plan.Base {
		ours := copies[path]
		if base.IsDir() || base.Is(Unseen) || ours.Follows() {
			continue
		}
		inBase, inCopy := map[Content]bool{}, map[Content]bool{}
		gather(base.Content, inBase)
		gather(ours.Content, inCopy)
		// The agent may have made all of the owner's edits itself, and then its copy stays as it is.
		if result := merged[path]; result.Same(ours) {
			gather(result.Content, inCopy)
		}
		for content := range inBase {
			source, owners := pathOf[content]
			settled := c.plan.Verb == Sync && c.plan.Prefer == Overlay && slices.Contains(c.plan.Overridden, source)
			if !owners || inCopy[content] || settled || c.known(source) || ours.Same(c.before.Workspace[source]) {
				continue
			}
			return &Breach{path, "its base would be a version that the agent's copy lacks"}
		}
	}
	return nil
}

func (c *checker) units() *Breach {
	if c.plan.Verb == Sync {
		return nil // it lands nothing
	}
	done := map[*unit]bool{}
	for _, change := range c.plan.Done {
		done[change.unit] = done[change.unit] || !change.Void
	}
	for _, change := range c.plan.Dropped {
		if change.unit != nil && done[change.unit] && change.found.Kind != Vanished {
			return &Breach{change.Path, "only part of what it belongs with would land"}
		}
	}
	return nil
}

func (c *checker) conflicts() *Breach {
	if c.plan.Verb != Commit || c.plan.Prefer == Overlay {
		return nil
	}
	for _, change := range c.plan.Done {
		byLine := c.plan.Prefer == Workspace && change.found.Kind == Overlap
		if !change.Void && (change.Suspicion.Exists() || change.found.Exists() && !byLine) {
			return &Breach{change.Path, "it would land with its conflict"}
		}
	}
	return nil
}
