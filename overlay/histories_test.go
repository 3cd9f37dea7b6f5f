package overlay_test

import (
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/spf13/afero"

	"github.com/agentfs-go/agentfs/internal/testkit"
	"github.com/agentfs-go/agentfs/overlay"
)

var (
	firstSeed = flag.Int("seed", 1, "the first seed of the whole histories")
	seedCount = flag.Int("seeds", 60, "how many whole histories to try")
)

// A history is random work by the owner and the agent, with the owner's verbs in any order between.
// Each line that is written is a word of its own: o1 the owner's, a2 the agent's. None may vanish unnamed.
type history struct {
	*site
	random *rand.Rand
	o      *overlay.Overlay
	name   string
	count  int
	log    []string
	// dense favours edits that merge.
	dense bool
	// frozen is set once the overlay is. Its snapshot may still have the stale words, which the workspace has rightly lost.
	frozen bool
	stale  words
	// removed has the words that each side took away on purpose, by its letter.
	removed map[string]map[string]bool
	// copied has the words that were moved by copy and delete, which only a conflict takes for a move.
	copied words
	// dropped has the words that each checkpoint must bring back.
	dropped map[int]*saved
}

// saved is what a checkpoint holds: words that were dropped, and the words that the agent had then removed.
type saved struct {
	dropped words
	removed map[string]bool
}

// words maps each word of a tree to a path that has it.
type words map[string]string

func TestWholeHistories(t *testing.T)         { wholeHistories(t, false) }
func TestWholeHistoriesOfFrozen(t *testing.T) { wholeHistories(t, true) }

func wholeHistories(t *testing.T, freezes bool) {
	testkit.Need(t, "git")
	count := *seedCount
	if testing.Short() {
		count = 8
	}
	for seed := *firstSeed; seed < *firstSeed+count; seed++ {
		t.Run(strconv.Itoa(seed), func(t *testing.T) {
			t.Parallel()
			h := &history{
				site: &site{t, inMemory(t), inMemory(t)}, random: rand.New(rand.NewPCG(uint64(seed), 0)),
				name: "default", dense: seed%2 == 0,
				removed: map[string]map[string]bool{"o": {}, "a": {}}, copied: words{}, dropped: map[int]*saved{},
			}
			t.Cleanup(func() {
				if t.Failed() {
					t.Log("\n" + strings.Join(h.log, "\n"))
				}
			})
			h.run(freezes)
		})
	}
}

func (h *history) run(freezes bool) {
	for range 8 {
		h.work("o", h.owners())
	}
	h.o = h.open(h.name)
	owner := func() {
		before := h.peek()
		if h.work("o", h.owners()); h.frozen {
			testkit.SameTree(h, "a frozen view after the owner's change", h.peek(), before)
		}
	}
	agent := func() { h.work("a", h.o.Fs(0)) }
	steps := slices.Concat(slices.Repeat([]func(){owner}, 7), slices.Repeat([]func(){agent}, 11), []func(){
		h.commit, h.commit, h.commit, h.commit, h.commit, h.undo, h.undo, h.undo, h.sync, h.sync, h.discard, h.restore, h.reopen,
	})
	freezeAt := -1
	if freezes {
		freezeAt = pick(h, []int{0, 0, 0, 20})
		steps = append(steps, h.sweep)
	}
	for step := range 80 {
		if step == freezeAt {
			h.freeze()
		}
		pick(h, steps)()
	}
	h.must(errors.Join(h.o.Close(), overlay.Verify(h.state, h.name)))
}

func (h *history) freeze() {
	out := h.inView("freeze", "", func() (*overlay.Result, error) { return h.o.Freeze(h.Context(), overlay.FreezeOptions{}) })
	testkit.SameTree(h, "the view after freezing", out.view[1], out.view[0])
	h.frozen, h.stale = true, words{}
}

func (h *history) sweep() {
	_, err := overlay.FreeSnapshots(h.Context(), h.state, false)
	h.must(err)
}

func pick[T any](h *history, from []T) T { return from[h.random.IntN(len(from))] }

func (h *history) owners() afero.Fs {
	return &ownersFs{afero.NewBasePathFs(afero.NewOsFs(), h.ws), h.ws}
}

// ownersFs keeps the targets of links as they are given.
type ownersFs struct {
	afero.Fs
	dir string
}

func (f *ownersFs) SymlinkIfPossible(target, name string) error {
	return os.Symlink(target, f.dir+"/"+name)
}

var word = regexp.MustCompile(`\b[oa]\d+\b`)

func wordsOf(tree map[string]string) words {
	found := words{}
	for _, path := range slices.Sorted(maps.Keys(tree)) {
		for _, w := range word.FindAllString(tree[path], -1) {
			found[w] = path
		}
	}
	return found
}

// peek describes the view, and does not count as the agent's reading it.
func (h *history) peek() map[string]string {
	view := h.o.Fs(0)
	return h.describe(view, view.(afero.LinkReader).ReadlinkIfPossible, view.(interface {
		Peek(string) (afero.File, error)
	}).Peek)
}

func (h *history) workspace() map[string]string {
	root := afero.NewBasePathFs(afero.NewOsFs(), h.ws)
	return h.describe(root, func(path string) (string, error) { return os.Readlink(h.ws + "/" + path) }, root.Open)
}

// describe maps each path to its mode and its words.
func (h *history) describe(root afero.Fs, readlink func(string) (string, error), open func(string) (afero.File, error)) map[string]string {
	found := map[string]string{}
	h.must(afero.Walk(root, ".", func(path string, info fs.FileInfo, err error) error {
		var text string
		switch {
		case err != nil || path == ".":
			return err
		case info.Mode().IsRegular():
			file, openErr := open(path)
			h.must(openErr)
			defer file.Close()
			var body []byte
			body, err = afero.ReadAll(file)
			text = strings.ReplaceAll(string(body), "\n", " ")
		case !info.IsDir():
			text, err = readlink(path)
		}
		found[path] = fmt.Sprint(info.Mode(), " ", text)
		return err
	}))
	return found
}

// work makes one change for a side, and notes the words that this takes away.
func (h *history) work(who string, root afero.Fs) {
	look := h.peek
	if who == "o" {
		look = h.workspace
	}
	before := look()
	what := h.change(who, root, before)
	h.log = append(h.log, who+": "+what)
	now := wordsOf(look())
	for w := range wordsOf(before) {
		if now[w] == "" {
			h.removed[who][w] = true
		}
	}
}

// change makes one change, which may well fail, and says what it was.
func (h *history) change(who string, root afero.Fs, tree map[string]string) string {
	paths, dirs, files := []string{"p"}, []string{".", "."}, []string{"p"}
	for _, path := range slices.Sorted(maps.Keys(tree)) {
		paths = append(paths, path)
		if tree[path][0] == '-' {
			files = append(files, path)
		} else if tree[path][0] == 'd' && strings.Count(path, "/") < 2 {
			dirs = append(dirs, path)
		}
	}
	old, file, fresh := pick(h, paths), pick(h, files), path.Join(pick(h, dirs), pick(h, strings.Split("pqrst", "")))
	line := func() string { h.count++; return fmt.Sprint(who, h.count, "\n") }
	write := func(path string) {
		text := ""
		for range 12 {
			text += line()
		}
		if info, isLink, _ := lstat(root, path); !isLink && (info == nil || !info.IsDir()) {
			_ = afero.WriteFile(root, path, []byte(text), 0o644)
		}
	}
	edited := func() []byte {
		text, _ := afero.ReadFile(root, file)
		lines := strings.SplitAfter(string(text), "\n")
		return []byte(strings.Join(slices.Insert(lines, h.random.IntN(len(lines)), line()), ""))
	}
	kinds := strings.Fields("write write overwrite edit edit save backup copy mv mv mv mvdir rm rm chmod link mkdir retype swap")
	if h.dense && len(files) > 2 && h.random.IntN(10) > 0 {
		kinds = strings.Fields("edit edit edit save save backup mv")
	}
	kind := pick(h, kinds)
	if !strings.HasPrefix(tree[file], "-") && slices.Contains(strings.Fields("edit save backup copy chmod"), kind) {
		kind = "write"
	}
	switch kind {
	case "write":
		_ = root.Remove(fresh)
		write(fresh)
	case "overwrite":
		write(file)
	case "edit":
		_ = afero.WriteFile(root, file, edited(), 0o644)
	case "save":
		_ = errors.Join(afero.WriteFile(root, file+"#", edited(), 0o644), root.Rename(file+"#", file))
	case "backup":
		text := edited()
		_ = errors.Join(root.Rename(file, file+"#"), afero.WriteFile(root, file, text, 0o644), root.Remove(file+"#"))
	case "copy":
		if _, isLink, _ := lstat(root, fresh); !isLink && fresh != file && afero.WriteFile(root, fresh, edited(), 0o644) == nil {
			_ = root.Remove(file)
			maps.Copy(h.copied, wordsOf(map[string]string{file: tree[file]}))
		}
	case "mvdir":
		old = pick(h, dirs)
		fallthrough
	case "mv":
		_ = root.Rename(old, fresh)
	case "rm":
		_ = root.RemoveAll(old)
	case "chmod":
		_ = root.Chmod(file, pick(h, []fs.FileMode{0o700, 0o755}))
	case "link":
		_ = root.(afero.Linker).SymlinkIfPossible(strings.TrimSpace(line()), fresh)
	case "mkdir":
		if root.Mkdir(fresh, 0o755) == nil {
			write(fresh + "/p")
		}
	case "retype":
		wasDir := strings.HasPrefix(tree[old], "d")
		if _ = root.RemoveAll(old); wasDir {
			write(old)
		} else if root.Mkdir(old, 0o755) == nil {
			write(old + "/q")
		}
	case "swap":
		if root.Rename(old, "x") == nil {
			_ = root.Rename(fresh, old)
			if root.Rename("x", fresh) != nil {
				_ = root.Rename("x", old)
			}
		}
	}
	return fmt.Sprintf("%s old=%s file=%s fresh=%s, up to %s%d", kind, old, file, fresh, who, h.count)
}

func lstat(root afero.Fs, name string) (info fs.FileInfo, isLink bool, err error) {
	if owners, is := root.(*ownersFs); is {
		info, err = os.Lstat(owners.dir + "/" + name)
	} else {
		info, _, err = root.(afero.Lstater).LstatIfPossible(name)
	}
	return info, err == nil && info.Mode()&fs.ModeSymlink != 0, err
}

// An outcome is the two sides around a verb.
type outcome struct {
	*overlay.Result
	workspace, view [2]map[string]string
}

// verb runs one, and returns nil if it refused, which must change nothing. mayLose is the side whose words it was
// asked to drop, if any. It must name each path at which it does.
func (h *history) verb(what, mayLose string, run func() (*overlay.Result, error)) *outcome {
	out := &outcome{}
	out.workspace[0], out.view[0] = h.workspace(), h.peek()
	for w := range wordsOf(out.view[0]) {
		delete(h.removed["a"], w)
	}
	points, removed := h.o.Checkpoints(), maps.Clone(h.removed["a"])
	result, err := run()
	h.log = append(h.log, fmt.Sprintf("%s: %v", what, summary(result, err)))
	out.Result, out.workspace[1], out.view[1] = result, h.workspace(), h.peek()
	if err != nil {
		refused := errors.As(err, new(*overlay.ConflictError)) && mayLose == ""
		if !refused && !errors.Is(err, overlay.ErrUsage) && err.Error() != "there is no commit to undo" {
			h.Fatal(err)
		}
		testkit.SameTree(h, "the workspace after a refusal", out.workspace[1], out.workspace[0])
		testkit.SameTree(h, "the view after a refusal", out.view[1], out.view[0])
		return nil
	}
	inWorkspace, inView := wordsOf(out.workspace[1]), wordsOf(out.view[1])
	for w, path := range wordsOf(out.workspace[0]) {
		if h.frozen && inWorkspace[w] == "" && (w[0] == 'o' || strings.HasPrefix(what, "commit")) {
			h.stale[w] = path
		}
		if inWorkspace[w] != "" || h.removed["a"][w] || h.removed["o"][w] || inView[w] != "" && !strings.HasPrefix(what, "commit .") {
			continue
		}
		if h.copied[w] != "" && mayLose != "agent" {
			continue
		}
		kept := strings.Contains(fmt.Sprint(out.Notes), strconv.Quote(path)+" is kept")
		if !kept && (mayLose != "owner" || !out.names(path)) {
			h.Fatalf("%s is lost from %s in the workspace", w, path)
		}
		h.removed["a"][w] = true
	}
	lost := words{}
	for w, path := range wordsOf(out.view[0]) {
		if inWorkspace[w] != "" || inView[w] != "" || h.removed["o"][w] || h.removed["a"][w] || h.stale[w] != "" {
			continue
		}
		if lost[w] = path; mayLose != "agent" || !out.names(path) {
			h.Fatalf("%s is lost from %s in the view", w, path)
		}
		h.removed["a"][w] = true // an undo may bring it back to the workspace, and a commit remove it again
	}
	if now := h.o.Checkpoints(); len(lost) > 0 && slices.Equal(points, now) {
		h.Fatalf("no checkpoint holds %v", lost)
	} else if len(lost) > 0 {
		h.dropped[now[len(now)-1].ID] = &saved{lost, removed}
	}
	return out
}

func summary(result *overlay.Result, err error) string {
	if conflict, ok := errors.AsType[*overlay.ConflictError](err); ok {
		return fmt.Sprint(conflict.Conflicts)
	} else if err != nil {
		return err.Error()
	}
	var changes []string
	for _, c := range result.Changes {
		changes = append(changes, strings.TrimSpace(c.Kind+" "+c.Path+" "+c.From))
	}
	return fmt.Sprintf("%q %q %v", changes, result.Notes, result.Conflicts)
}

func (out *outcome) names(path string) bool {
	return strings.Contains(fmt.Sprint(out.Notes), strconv.Quote(path)) ||
		slices.ContainsFunc(out.Changes, func(c overlay.Change) bool { return c.Path == path })
}

// some picks a changed path, or none for all. Now and then it picks a hunk of that.
func (h *history) some() (paths []string, hunks map[string][]int) {
	status, err := h.o.Status(h.Context())
	h.must(err)
	if len(status.Changes) == 0 || h.random.IntN(2) == 0 {
		return nil, nil
	}
	path := pick(h, status.Changes).Path
	if h.random.IntN(3) == 0 {
		return nil, map[string][]int{path: {0}}
	}
	return []string{path}, nil
}

var loserOf = map[string]string{"overlay": "owner", "workspace": "agent"}

func (h *history) commit() {
	options := overlay.CommitOptions{Prefer: pick(h, []string{"", "", "", "overlay", "workspace"})}
	options.Paths, options.Hunks = h.some()
	what := fmt.Sprint("commit ", options.Paths, options.Hunks, options.Prefer)
	whole := options.Paths == nil && options.Hunks == nil
	if whole {
		what = "commit . " + options.Prefer
	}
	out := h.verb(what, loserOf[options.Prefer], func() (*overlay.Result, error) { return h.o.Commit(h.Context(), options) })
	if out == nil {
		return
	}
	if h.frozen {
		h.advancedOnlyWhereLanded(out)
	} else if whole {
		testkit.SameTree(h, "the view after a full commit", out.view[1], out.workspace[1])
	}
	if whole {
		if status, err := h.o.Status(h.Context()); err != nil || len(status.Changes) > 0 {
			h.Fatalf("a full commit leaves %v, %v", status, err)
		}
	}
	if out.Undoable && h.random.IntN(4) == 0 {
		undone := h.undoPreferring("")
		if undone == nil {
			h.Fatal("a commit cannot be undone at once")
		}
		testkit.SameTree(h, "the workspace after commit and undo", undone.workspace[1], out.workspace[0])
	}
}

// advancedOnlyWhereLanded checks that a frozen view is as it was, but at the paths that a commit names.
func (h *history) advancedOnlyWhereLanded(out *outcome) {
	if strings.Contains(fmt.Sprint(out.Notes), "is dropped") {
		return // what comes back in its place is not named path by path
	}
	for _, view := range out.view {
		for path := range view {
			landed := slices.ContainsFunc(out.Changes, func(c overlay.Change) bool { return c.Path == path && c.Type != "dir" })
			if now := out.view[1][path]; now != out.view[0][path] && (!landed || now != out.workspace[1][path]) {
				h.Fatalf("the view's %s went from %q to %q", path, out.view[0][path], now)
			}
		}
	}
}

func (h *history) undo() { h.undoPreferring(pick(h, []string{"", "", "overlay", "workspace"})) }

func (h *history) undoPreferring(side string) *outcome {
	out := h.verb("undo "+side, loserOf[side], func() (*overlay.Result, error) { return h.o.Undo(h.Context(), side) })
	if out != nil {
		// The owner's files show again where the agent's only covered them.
		maps.DeleteFunc(out.view[1], func(path, _ string) bool { return out.view[0][path] == "" && !h.frozen })
		testkit.SameTree(h, "the view after undo", out.view[1], out.view[0])
		// So what has come back is pending to go again.
		for path, text := range out.workspace[1] {
			for _, w := range word.FindAllString(text, -1) {
				h.removed["a"][w] = h.removed["a"][w] || !strings.Contains(out.workspace[0][path]+" ", " "+w+" ")
			}
		}
	}
	return out
}

// inView runs a verb that must leave the workspace untouched.
func (h *history) inView(what, mayLose string, run func() (*overlay.Result, error)) *outcome {
	before := testkit.ExactTree(h, h.ws)
	out := h.verb(what, mayLose, run)
	testkit.SameTree(h, "the workspace after "+what, testkit.ExactTree(h, h.ws), before)
	return out
}

func (h *history) sync() {
	if h.inView("sync", "", func() (*overlay.Result, error) { return h.o.Sync(h.Context()) }) == nil {
		h.Fatal("sync refused")
	}
}

func (h *history) discard() {
	var options overlay.DiscardOptions
	options.Paths, options.Hunks = h.some()
	out := h.inView(fmt.Sprint("discard ", options.Paths, options.Hunks), "agent", func() (*overlay.Result, error) {
		return h.o.Discard(h.Context(), options)
	})
	if options.Paths == nil && options.Hunks == nil && !h.frozen {
		testkit.SameTree(h, "the view after discarding all", out.view[1], out.workspace[1])
	}
}

// restore has back some work that was dropped, whatever has landed since.
func (h *history) restore() {
	if len(h.dropped) == 0 {
		return
	}
	id := pick(h, slices.Sorted(maps.Keys(h.dropped)))
	out := h.inView(fmt.Sprint("restore ", id), "agent", func() (*overlay.Result, error) {
		_, result, err := h.o.RestoreWith(h.Context(), overlay.RestoreOptions{Checkpoint: strconv.Itoa(id)})
		return result, err
	})
	inWorkspace, inView := wordsOf(out.workspace[1]), wordsOf(out.view[1])
	maps.Copy(h.removed["a"], h.dropped[id].removed)
	for w, path := range h.dropped[id].dropped {
		if inWorkspace[w] == "" && inView[w] == "" && !h.removed["o"][w] {
			h.Fatalf("%s is not back in %s", w, path)
		}
	}
	if notes := fmt.Sprint(out.Notes); strings.Contains(notes, "not merged in") {
		h.Fatal(notes)
	}
}

func (h *history) reopen() {
	before := h.peek()
	if h.random.IntN(4) == 0 {
		h.count++
		fork := fmt.Sprint("fork", h.count)
		h.must(errors.Join(h.o.Fork(fork), h.o.Close(), overlay.Remove(h.state, h.name)))
		h.name, h.dropped = fork, map[int]*saved{}
	}
	h.must(errors.Join(h.o.Close(), overlay.Verify(h.state, h.name)))
	h.o, h.log = h.open(h.name), append(h.log, "open "+h.name)
	testkit.SameTree(h, "the view after opening it again", h.peek(), before)
}
