package merge

import (
	"errors"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

var seeds = flag.Int("seeds", 1500, "how many random pairs of histories to merge")

// A trial checks every verb on one overlay, by the words that each side has written. The owner's start with o, and
// the agent's with a.
type trial struct {
	*testing.T
	story string
}

func (t trial) then(format string, args ...any) trial {
	return trial{t.T, t.story + "; " + fmt.Sprintf(format, args...)}
}

// planned reports whether a verb gave a plan, which must pass the check. It may only refuse for cause.
func (t trial) planned(before Trees, plan *Plan, err error, prefer Side) bool {
	t.Helper()
	if errors.As(err, new(*PartOfMove)) || errors.As(err, new(*Refusal)) && prefer == Neither {
		return false
	}
	if err == nil {
		err = Check(before, plan)
	}
	if err != nil {
		t.Fatalf("%s: %v", t.story, err)
	}
	return true
}

// keeps fails unless some trees have each word of another that starts with a letter, and whose path is not excused.
func (t trial) keeps(letter string, was Tree, excused []string, now ...Tree) {
	t.Helper()
	have := map[string]string{}
	for _, tree := range now {
		maps.Copy(have, tree.words())
	}
	for word, path := range was.words() {
		if strings.HasPrefix(word, letter) && have[word] == "" && !slices.Contains(excused, path) {
			t.Fatalf("%s: %s is lost from %s, leaving %v", t.story, word, path, now)
		}
	}
}

func (t trial) same(what string, got, want Tree) {
	t.Helper()
	if got.String() != want.String() {
		t.Fatalf("%s: %s is\n%v, want\n%v", t.story, what, got, want)
	}
}

func pathsOf(changes ...[]*Change) (paths []string) {
	for _, c := range slices.Concat(changes...) {
		paths = append(paths, c.Path)
	}
	return paths
}

// commit checks a commit, and returns its plan or nil.
func (t trial) commit(before Trees, path string, prefer Side) *Plan {
	t = t.then("commit %s preferring %q", path, prefer)
	plan, err := before.commit(path, prefer)
	if !t.planned(before, plan, err, prefer) {
		return nil
	}
	shown := plan.shown()
	t.keeps("a", before.shown(), pathsOf(plan.Dropped, plan.Trimmed), plan.Workspace, shown)
	// The agent has seen nothing of the owner's, and so cannot mean to remove it.
	t.keeps("o", before.Workspace, plan.Overridden, plan.Workspace)
	if prefer != Workspace {
		t.keeps("a", before.shown(), nil, plan.Workspace, shown)
	}
	if prefer != Overlay && len(plan.Overridden) > 0 {
		t.Fatalf("%s: it overrides %v", t.story, plan.Overridden)
	}
	if path == Top {
		t.same("the view", shown, plan.Workspace)
	}
	return plan
}

// landsSafely makes sure that what a verb has left can land, and that this takes nothing from the owner unasked.
func (t trial) landsSafely(left *Plan) {
	if t.commit(left.over(left.Workspace), Top, Neither) == nil {
		t.commit(left.over(left.Workspace), Top, Workspace)
	}
}

func (t trial) undo(before Trees, commit *Plan, workspace Tree, prefer Side) *Plan {
	t = t.then("undo preferring %q", prefer)
	now := commit.over(workspace)
	plan, err := now.undo(before.Workspace, commit, prefer)
	if !t.planned(now, plan, err, prefer) {
		return nil
	}
	t.keeps("", now.shown(), nil, plan.shown())
	t.keeps("o", workspace, plan.Overridden, plan.Workspace, plan.shown())
	return plan
}

// everyVerb tries each verb and preference. The paths are those to commit and discard alone.
func (t trial) everyVerb(before Trees, paths ...string) {
	sides := []Side{Neither}
	if _, err := before.commit(Top, Neither); err != nil {
		sides = []Side{Overlay, Workspace}
	}
	for _, prefer := range sides {
		plan := t.commit(before, Top, prefer)
		undone := t.then("commit preferring %q", prefer).undo(before, plan, plan.Workspace, Neither)
		if undone == nil {
			t.Fatalf("%s: a commit preferring %q cannot be undone", t.story, prefer)
		}
		t.same("the workspace after commit and undo", undone.Workspace, before.Workspace)
		t.same("the view after commit and undo", undone.shown(), plan.Workspace)
		t.then("commit preferring %q, undo", prefer).landsSafely(undone)
	}
	synced, err := before.diff().Sync(never)
	t.then("sync").planned(before, synced, err, Overlay)
	t.then("sync").keeps("a", before.shown(), nil, synced.shown(), synced.Workspace)
	t.then("sync").landsSafely(synced)
	for _, path := range paths {
		if plan := t.commit(before, path, sides[len(sides)-1]); plan != nil {
			t.then("commit %s", path).landsSafely(plan)
		}
		plan := before.discard(path)
		t := t.then("discard %s", path)
		t.planned(before, plan, nil, Overlay)
		t.keeps("a", before.shown(), pathsOf(plan.Done), plan.shown())
		t.landsSafely(plan)
	}
}

// A history is some steps, and the tree that they lead to.
type history struct {
	steps []string
	tree  Tree
}

// histories returns every different outcome of up to two steps.
func histories(start Tree, letter string, steps []string) (all []history) {
	seen := map[string]bool{}
	add := func(steps ...string) {
		tree := start.after(letter, steps...)
		if outcome := strings.NewReplacer(letter+"0", letter, letter+"1", letter).Replace(tree.String()); tree != nil && !seen[outcome] {
			seen[outcome], all = true, append(all, history{steps, tree})
		}
	}
	add()
	for _, step := range steps {
		add(step)
	}
	for _, first := range steps {
		for _, second := range steps {
			add(first, second)
		}
	}
	return all
}

var (
	small      = newTree("f", "d/", "d/x")
	stepsAlone = []string{"edit0 f", "edit2 f", "edit0 d/x", "add n", "add d/n", "rm f", "rm d", "chmod f", "retype f", "retype d"}
	moves      = []string{"mv f n", "mv f d/x", "mv d n", "swap f d"}
)

func TestEveryPairOfTwoSteps(t *testing.T) {
	t.Parallel()
	steps := slices.Concat(stepsAlone, moves)
	owners := histories(small, "o", steps)
	for i, agent := range histories(small, "a", steps) {
		for j, owner := range owners {
			if testing.Short() && (i+j)%8 != 0 {
				continue
			}
			path := []string{"f", "d", "n"}[(i+j)%3]
			trial{t, fmt.Sprintf("agent %q, owner %q", agent.steps, owner.steps)}.everyVerb(overlayOf(small, agent.tree, owner.tree), path)
		}
	}
}

// randomSteps returns up to some steps that are possible.
func randomSteps(random *rand.Rand, start Tree, letter string, most int) history {
	h := history{tree: maps.Clone(start)}
	verbs := strings.Fields("add add mkdir edit0 edit1 edit2 edit2 rm mv mv mv swap chmod retype")
	if letter == "a" {
		verbs = append(verbs, "cp")
	}
	for want := 1 + random.IntN(most); len(h.steps) < want; {
		paths := append(h.tree.Paths(), Top)
		old := paths[random.IntN(len(paths))]
		fresh := join(paths[random.IntN(len(paths))], string("dfnx"[random.IntN(4)]))
		step := verbs[random.IntN(len(verbs))]
		switch step {
		case "add", "mkdir":
			step += " " + fresh
		case "mv", "swap", "cp":
			step += " " + old + " " + fresh
		default:
			step += " " + old
		}
		if old == Top && len(paths) > 1 || strings.Fields(step)[1] == Top {
			continue
		}
		if h.tree.do(step, fmt.Sprint(letter, len(h.steps), "_")) {
			h.steps = append(h.steps, step)
		}
	}
	return h
}

func TestRandomPairs(t *testing.T) {
	t.Parallel()
	start := newTree("f", "n", "d/", "d/x", "d/d/", "d/d/f", "x/", "x/x")
	for seed := range *seeds {
		random := rand.New(rand.NewPCG(uint64(seed), 0))
		agent, owner := randomSteps(random, start, "a", 6), randomSteps(random, start, "o", 4)
		before := overlayOf(start, agent.tree, owner.tree)
		t := trial{t, fmt.Sprintf("seed %d, agent %q, owner %q", seed, agent.steps, owner.steps)}
		paths := slices.Concat(agent.tree.Paths(), start.Paths())
		path := paths[random.IntN(len(paths))]
		t.everyVerb(before, path)

		// The owner goes on after a commit, and then undoes it.
		if random.IntN(2) == 0 {
			path = Top
		}
		side := []Side{Overlay, Workspace}[random.IntN(2)]
		commit := t.commit(before, path, side)
		if commit == nil {
			continue
		}
		later := randomSteps(random, commit.Workspace, "ol", 3)
		t = t.then("commit %s preferring %q, owner %q", path, side, later.steps)
		for _, prefer := range []Side{Neither, Overlay, Workspace} {
			if undone := t.undo(before, commit, later.tree, prefer); undone != nil {
				t.then("undo preferring %q", prefer).landsSafely(undone)
			}
		}
	}
}

// Each of these spoils a sound plan in a way in which a planner could go wrong.
func TestTheCheckRefusesABrokenPlan(t *testing.T) {
	commit := func(path string, prefer Side) func(Trees) (*Plan, error) {
		return func(before Trees) (*Plan, error) { return before.commit(path, prefer) }
	}
	sync := func(before Trees) (*Plan, error) { return before.diff().Sync(never) }
	for _, test := range []struct {
		name, agent, owner string
		verb               func(Trees) (*Plan, error)
		spoil              func(before Trees, plan *Plan)
		want               string
	}{
		{"the agent's file overwrites a merge", "edit0 f", "edit2 f", commit(Top, Neither),
			func(before Trees, plan *Plan) { plan.Workspace["f"] = before.View["f"] }, "the owner's version would vanish"},
		{"a new file does not land", "add n", "", commit(Top, Neither),
			func(_ Trees, plan *Plan) { delete(plan.Workspace, "n") }, "the agent's version would vanish"},
		{"an untouched file stays behind when its folder moves", "mv d n", "", commit(Top, Neither),
			func(_ Trees, plan *Plan) { delete(plan.Workspace, "n/x") }, "the owner's version would vanish"},
		{"a loser is not named", "add n", "add n", commit(Top, Workspace),
			func(_ Trees, plan *Plan) { plan.Dropped = nil }, "the agent's version would vanish"},
		{"an overridden file is not named", "add n", "add n", commit(Top, Overlay),
			func(_ Trees, plan *Plan) { plan.Overridden = nil }, "the owner's version would vanish"},
		{"half a move lands", "mv f d/x", "edit0 d/x", commit(Top, Workspace),
			func(_ Trees, plan *Plan) { delete(plan.Workspace, "f") }, "the agent's version would vanish"},
		{"a base advances without a merge", "edit0 f; add n", "edit2 f", commit("n", Neither),
			func(before Trees, plan *Plan) { plan.Base["f"] = before.Workspace["f"] }, "the agent's copy lacks"},
		{"sync takes a folder's files along", "mv d n; add n/n", "rm d", sync,
			func(_ Trees, plan *Plan) { plan.View.take("n") }, "the agent's version would vanish"},
		{"sync changes the workspace", "edit0 f", "edit2 f", sync,
			func(_ Trees, plan *Plan) { plan.Workspace = newTree() }, "the workspace would change"},
		{"a file loses its folder", "add d/n", "", commit(Top, Neither),
			func(_ Trees, plan *Plan) { delete(plan.Workspace, "d") }, "no folder"},
		{"a conflict lands unasked", "edit0 f", "rm f", commit(Top, Overlay),
			func(_ Trees, plan *Plan) { plan.Prefer = Neither }, "with its conflict"},
	} {
		before := story(test.agent, test.owner)
		plan, err := test.verb(before)
		if err != nil || Check(before, plan) != nil {
			t.Fatalf("%s: the sound plan gives %v, %v", test.name, err, Check(before, plan))
		}
		test.spoil(before, plan)
		if err := Check(before, plan); err == nil || !strings.Contains(err.Error(), test.want) {
			t.Errorf("%s: the check gives %v, want %q", test.name, err, test.want)
		}
	}
}

// story returns the overlay after each side's steps, which semicolons part, on the small tree.
func story(agent, owner string) Trees {
	steps := func(script string) []string { return strings.FieldsFunc(script, func(r rune) bool { return r == ';' }) }
	return overlayOf(small, small.after("a", steps(agent)...), small.after("o", steps(owner)...))
}
