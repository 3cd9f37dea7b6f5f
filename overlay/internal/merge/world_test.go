package merge

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// text is a content of three lines that merge apart from each other. Each word in it is written once in a test.
type text struct {
	lines    [3]string
	includes []Content
}

func (t *text) Same(other Content) bool { return t.lines == other.(*text).lines }
func (t *text) Includes() []Content     { return t.includes }

func (t *text) Resembles(source Content) bool {
	shared := 0
	for i, line := range source.(*text).lines {
		if t.lines[i] == line {
			shared++
		}
	}
	return shared >= 2
}

func newText(word string) *text { return &text{lines: [3]string{word + "0", word + "1", word + "2"}} }

func mergeTexts(_ string, base, ours, theirs Content, prefer Side) (Content, bool, error) {
	merged, clean := &text{}, true
	for i := range merged.lines {
		was, a, b := "", ours.(*text).lines[i], theirs.(*text).lines[i]
		if base != nil {
			was = base.(*text).lines[i]
		}
		switch {
		case a == was:
			merged.lines[i] = b
		case b == was || a == b || prefer == Overlay:
			merged.lines[i] = a
		case prefer == Workspace:
			merged.lines[i] = b
		default:
			merged.lines[i], clean = a+" "+b, false
		}
	}
	if prefer != Workspace {
		merged.includes = append(merged.includes, ours)
	}
	if prefer != Overlay {
		merged.includes = append(merged.includes, theirs)
	}
	return merged, clean, nil
}

const fileMode, dirMode = typeRegular | 0o644, typeDir | 0o755

// newTree makes files, and folders for the paths that end in a slash.
func newTree(paths ...string) Tree {
	tree := Tree{Top: {Mode: dirMode, Origin: Top}}
	for _, path := range paths {
		if dir, is := strings.CutSuffix(path, "/"); is {
			tree[dir] = File{Mode: dirMode, Origin: dir}
		} else {
			tree[path] = File{Mode: fileMode, Content: newText("b" + path), Origin: path, Facts: Live}
		}
	}
	return tree
}

func within(path, dir string) bool { return path == dir || strings.HasPrefix(path, dir+"/") }

// take removes a path, and returns what was at and below it, by the rest of each path.
func (t Tree) take(path string) Tree {
	taken := Tree{}
	for other, file := range t {
		if within(other, path) {
			taken[other[len(path):]] = file
			delete(t, other)
		}
	}
	return taken
}

func (t Tree) put(path string, files Tree) {
	for rest, file := range files {
		t[path+rest] = file
	}
}

// do carries out a step such as "mv f d/x", and writes only a new word. It reports whether the step was possible.
func (t Tree) do(step, word string) bool {
	args := strings.Fields(step)
	path, last := args[1], args[len(args)-1]
	file := t[path]
	dir, _ := split(last)
	switch verb := args[0]; {
	case verb == "add" && !file.Exists() && t[dir].IsDir():
		t[path] = File{Mode: fileMode, Content: newText(word)}
	case verb == "mkdir" && !file.Exists() && t[dir].IsDir():
		t[path] = File{Mode: dirMode}
	case strings.HasPrefix(verb, "edit") && file.IsRegular():
		edited := &text{lines: file.Content.(*text).lines}
		edited.lines[verb[4]-'0'] = word
		t[path] = File{Mode: file.Mode, Content: edited, Origin: file.Origin}
	case verb == "cp" && file.IsRegular() && t[dir].IsDir() && !t[last].IsDir():
		t[last] = File{Mode: fileMode, Content: &text{lines: file.Content.(*text).lines}}
	case verb == "chmod" && file.Exists():
		file.Mode ^= executable
		t[path] = file
	case verb == "rm" && file.Exists():
		t.take(path)
	case verb == "retype" && file.IsDir():
		t.take(path)
		return t.do("add "+path, word)
	case verb == "retype" && file.Exists():
		t[path] = File{Mode: dirMode}
		return t.do("add "+path+"/x", word)
	case !file.Exists() || !t[dir].IsDir() || within(last, path) || within(path, last):
		return false
	case verb == "mv" && (!t[last].Exists() || !file.IsDir() && !t[last].IsDir()):
		t.put(last, t.take(path))
	case verb == "swap" && t[last].Exists():
		one, other := t.take(path), t.take(last)
		t.put(last, one)
		t.put(path, other)
	default:
		return false
	}
	return true
}

// after returns a tree after some steps, whose words start with a letter, or nil if one is not possible.
func (t Tree) after(letter string, steps ...string) Tree {
	t = maps.Clone(t)
	for n, step := range steps {
		if !t.do(step, fmt.Sprint(letter, n, "_")) {
			return nil
		}
	}
	return t
}

// overlayOf returns the three trees as the gatherer would, if the agent had made its tree of the start and the owner
// had then made the workspace.
func overlayOf(start, agents, workspace Tree) Trees {
	t := Trees{Base: Tree{}, View: Tree{Top: {Mode: agents[Top].Mode, From: Top, ID: 1}}}
	for path, file := range start {
		t.Base[path] = File{Mode: file.Mode, Content: file.Content}
	}
	taken := map[string]bool{}
	for _, file := range agents {
		taken[file.Origin] = file.IsDir()
	}
	var added []string
	for n, path := range agents.Paths() {
		file, slot := agents[path], ""
		if dir, name := split(path); t.View[dir].From != "" {
			slot = join(t.View[dir].From, name)
		}
		file.ID = uint64(n + 2)
		switch {
		case file.Is(Live) && file.Origin == slot && file.Mode == start[slot].Mode:
			delete(t.Base, slot)
			continue
		case file.IsDir() && file.Origin != "":
			file.From, file.Origin = file.Origin, ""
		case start[slot].Exists() && start[slot].IsDir() == file.IsDir() && !taken[slot]:
			file.From, taken[slot] = slot, true
			if file.IsDir() {
				file.Facts = Made
			}
		case !file.IsDir():
			added = append(added, path)
		}
		t.View[path] = file
	}
	for _, path := range added {
		if file := t.View[path]; file.Origin != "" && !taken[file.Origin] {
			file.From, taken[file.Origin] = file.Origin, true
			t.View[path] = file
		}
	}
	return t.over(workspace)
}

// over lays an overlay on another workspace, which is read anew.
func (t Trees) over(workspace Tree) Trees {
	read := Tree{}
	for path, file := range workspace {
		read[path] = File{Mode: file.Mode}
		if content, ok := file.Content.(*text); ok {
			read[path] = File{Mode: file.Mode, Content: &text{lines: content.lines}}
		}
	}
	return t.following(read)
}

func (t Trees) following(workspace Tree) Trees {
	next := Trees{maps.Clone(t.Base), maps.Clone(t.View), workspace}
	for path, file := range t.View {
		if file.Is(Live) {
			file.Content = workspace[file.Origin].Content
			next.View[path] = file
		}
	}
	return next
}

// shown returns the view with the untouched files.
func (t Trees) shown() Tree {
	shown := Tree{}
	for path, file := range showUntouched(t).View {
		if file.IsDir() || file.Content != nil {
			shown[path] = file
		}
	}
	return shown
}

// words maps each word of a tree to a path that has it.
func (t Tree) words() map[string]string {
	words := map[string]string{}
	for path, file := range t {
		if content, ok := file.Content.(*text); ok {
			for _, line := range content.lines {
				for word := range strings.FieldsSeq(line) {
					words[word] = path
				}
			}
		}
	}
	return words
}

func (t Tree) String() string {
	var files []string
	for _, path := range t.Paths() {
		file := t[path]
		switch content, _ := file.Content.(*text); {
		case file.IsDir():
			path += "/"
		case content != nil:
			path += "=" + strings.Join(content.lines[:], ",")
		}
		if file.Mode != fileMode && file.Mode != dirMode {
			path += "*"
		}
		files = append(files, path)
	}
	return strings.Join(files, " ")
}

func never(*Change) bool { return false }

func (t Trees) diff() *Diff {
	d, _ := NewDiff(t, mergeTexts)
	return d
}

// commit lands what is at or below a path.
func (t Trees) commit(path string, prefer Side) (*Plan, error) {
	d := t.diff()
	chosen, err := d.ToLand(func(c *Change) bool { return covers(path, c) }, func(*Change) Hold { return Free })
	if err != nil {
		return nil, err
	}
	return d.Commit(chosen, prefer)
}

func covers(path string, c *Change) bool {
	return path == Top || within(c.Path, path) || within(c.Source, path) || c.Parent != nil && within(c.Parent.Source, path)
}

func (t Trees) discard(path string) *Plan {
	d := t.diff()
	return d.Discard(d.ToDrop(func(c *Change) bool { return covers(path, c) }), nil)
}

// undo takes back a commit that was made to a workspace.
func (t Trees) undo(workspace Tree, commit *Plan, prefer Side) (*Plan, error) {
	back := Trees{Base: commit.Workspace, View: Tree{}}
	movedTo := movesOf(commit.Workspace)
	for path, file := range workspace {
		file.From = movedTo[path]
		if after := commit.Workspace[path]; after.Exists() && after.From == "" && after.IsDir() == file.IsDir() {
			file.From = cmp.Or(file.From, path)
		}
		if !file.IsDir() && file.Content == commit.Workspace[file.From].Content {
			file.Facts, file.Origin = Live, file.From
		}
		if slices.Contains(commit.Overridden, path) {
			file.Facts |= Unseen
		}
		back.View[path] = file
	}
	return back.following(t.Workspace).diff().Undo(t, prefer)
}
