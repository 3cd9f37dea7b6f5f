package merge

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
)

func (t Trees) inConflict() (*Diff, []*Change) {
	d := t.diff()
	d.Forecast(never)
	return d, slices.DeleteFunc(slices.Clone(d.Changes), func(c *Change) bool { return !c.Conflict.Exists() })
}

// settleAll ends the conflicts one by one. Then a plain commit must go through, and lose nothing unnamed.
func (t trial) settleAll(start Trees, prefer Side) (settled bool) {
	const mostRounds = 20
	now := start
	var excused []string
	for round := 0; ; round++ {
		d, conflicts := now.inConflict()
		if len(conflicts) == 0 {
			break
		}
		target := conflicts[len(conflicts)-1]
		for target.InConflictAbove() != nil {
			target = target.InConflictAbove()
		}
		if t = t.then("settle %s (%s) preferring %s", target.Path, target.Conflict.Kind, prefer); round == mostRounds {
			t.Fatalf("%s: the conflicts never end", t.story)
		}
		plan, err := d.Settle(target, prefer, nil, never)
		if errors.Is(err, ErrEntangled) {
			return false
		}
		t.planned(now, plan, err, prefer)
		if prefer == Overlay {
			t.keeps("a", now.shown(), nil, plan.shown())
		} else {
			t.keeps("a", now.shown(), pathsOf(plan.Dropped, plan.Trimmed), plan.shown())
		}
		if prefer == Workspace && len(plan.Overridden) > 0 {
			t.Fatalf("%s: it overrides %v", t.story, plan.Overridden)
		}
		excused, now = append(excused, plan.Overridden...), plan.over(plan.Workspace)
	}
	plan, err := now.commit(Top, Neither)
	t.planned(now, plan, err, Overlay)
	t.keeps("o", start.Workspace, excused, plan.Workspace)
	return true
}

func TestSettlingEachConflictLetsACommitThrough(t *testing.T) {
	t.Parallel()
	start := newTree("f", "n", "d/", "d/x", "d/d/", "d/d/f", "x/", "x/x")
	entangled := 0
	for seed := range *seeds {
		random := rand.New(rand.NewPCG(uint64(seed), 1))
		agent, owner := randomSteps(random, start, "a", 4), randomSteps(random, start, "o", 4)
		for _, prefer := range []Side{Overlay, Workspace} {
			story := fmt.Sprintf("seed %d, agent %q, owner %q", seed, agent.steps, owner.steps)
			if !(trial{t, story}).settleAll(overlayOf(start, agent.tree, owner.tree), prefer) {
				entangled++
			}
		}
	}
	if entangled > *seeds/200 {
		t.Errorf("%d of %d pairs could not be settled one by one", entangled, *seeds)
	}
}

func TestSettlingLeavesTheOtherConflicts(t *testing.T) {
	for _, prefer := range []Side{Overlay, Workspace} {
		steps := []string{"edit0 f", "edit0 d/x", "add d/n"}
		before := overlayOf(small, small.after("a", steps...), small.after("o", steps...))
		for i, want := range [][]string{{"d/x", "f"}, {"d/n", "f"}, {"d/n", "d/x"}} {
			d, conflicts := before.inConflict()
			plan, err := d.Settle(conflicts[i], prefer, nil, never)
			trial{t, conflicts[i].Path}.planned(before, plan, err, prefer)
			if _, left := plan.over(plan.Workspace).inConflict(); !slices.Equal(pathsOf(left), want) {
				t.Errorf("settling %s for the %s leaves %v, want %v", conflicts[i].Path, prefer, pathsOf(left), want)
			}
		}
	}
}
