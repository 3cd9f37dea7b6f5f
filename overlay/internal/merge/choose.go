package merge

import (
	"fmt"
	"slices"
)

// Hold says whether a commit holds a change back.
type Hold uint8

const (
	// Free changes land.
	Free Hold = iota
	// Ignored changes stay, but let the other end of a move go: to git, a file moved among them is deleted.
	Ignored
	// Firm holds keep a whole unit back.
	Firm
)

// Choice is a set of changes that can be done without the others.
type Choice map[*Change]bool

// Of lists the chosen changes, in order.
func (ch Choice) Of(d *Diff) []*Change {
	return slices.DeleteFunc(slices.Clone(d.Changes), func(c *Change) bool { return !ch[c] })
}

// PartOfMove says that a path was chosen without the renamed folder that it lies in.
type PartOfMove struct {
	Path string
	Move *Change
}

func (e *PartOfMove) Error() string {
	return fmt.Sprintf("%q needs the rename of %q to %q", e.Path, e.Move.Source, e.Move.Path)
}

// spread adds a change to a set, and then all that next gives for it.
func (ch Choice) spread(c *Change, next func(*Change) []*Change) {
	for queue := []*Change{c}; len(queue) > 0; queue = queue[1:] {
		if c := queue[0]; !ch[c] {
			ch[c] = true
			queue = append(queue, next(c)...)
		}
	}
}

// matesOnce returns a function that gives each unit's members the first time that it is asked.
func matesOnce() func(*Change) []*Change {
	given := map[*unit]bool{nil: true}
	return func(c *Change) []*Change {
		if given[c.unit] {
			return nil
		}
		given[c.unit] = true
		return c.unit.members
	}
}

func (d *Diff) dependents() map[*Change][]*Change {
	dependents := map[*Change][]*Change{}
	for _, c := range d.Changes {
		for _, needed := range c.needs {
			dependents[needed] = append(dependents[needed], c)
		}
	}
	return dependents
}

// stuck returns the held changes, and all that cannot land without them.
func (d *Diff) stuck(hold func(*Change) Hold) Choice {
	stuck, dependents, mates := Choice{}, d.dependents(), matesOnce()
	for _, c := range d.Changes {
		// An ignored folder comes along with a tracked file in it.
		comesAlong := hold(c) == Ignored && c.Kind == Added && c.IsDir()
		if c.Void || hold(c) == Free || comesAlong {
			continue
		}
		stuck.spread(c, func(c *Change) []*Change {
			if hold(c) == Ignored && (c.unit == nil || c.unit.whole == "") {
				return dependents[c]
			}
			return slices.Concat(dependents[c], mates(c))
		})
	}
	return stuck
}

// ToLand returns what a commit lands: what is wanted and not held, and all that this needs.
func (d *Diff) ToLand(wanted func(*Change) bool, hold func(*Change) Hold) (land Choice, err error) {
	land = Choice{}
	stuck, mates := d.stuck(hold), matesOnce()
	with := func(c *Change) []*Change {
		if dir := c.Parent; dir != nil && dir.Kind == Renamed && !wanted(dir) {
			err = &PartOfMove{c.Path, dir}
		}
		return slices.DeleteFunc(slices.Concat(c.needs, mates(c)), func(c *Change) bool { return stuck[c] })
	}
	for _, c := range d.Changes {
		impliedFolder := c.Kind == Added && c.Children > 0
		if wanted(c) && !c.Void && !stuck[c] && hold(c) == Free && !impliedFolder {
			land.spread(c, with)
		}
	}
	// A deleted folder goes with the last thing in it.
	for _, c := range slices.Backward(d.Changes) {
		emptied := c.Kind == Deleted && c.Children > 0 && !c.found.Exists()
		if emptied && !stuck[c] && !slices.ContainsFunc(c.needs, func(n *Change) bool { return !land[n] && !n.Void }) {
			land.spread(c, with)
		}
	}
	land.addVoid(d)
	return land, err
}

// addVoid adds the void changes, but for those that need a real one which is not chosen.
func (ch Choice) addVoid(d *Diff) {
	waiting, dependents, mates := Choice{}, d.dependents(), matesOnce()
	for _, c := range d.Changes {
		if !ch[c] && !c.Void {
			waiting.spread(c, func(c *Change) []*Change {
				return slices.DeleteFunc(slices.Concat(dependents[c], mates(c)), func(c *Change) bool { return ch[c] })
			})
		}
	}
	for _, c := range d.Changes {
		if !waiting[c] {
			ch[c] = true
		}
	}
}

// ToDrop returns what a discard drops: what is wanted, and all that cannot stay without it.
func (d *Diff) ToDrop(wanted func(*Change) bool) Choice {
	drop, dependents, mates := Choice{}, d.dependents(), matesOnce()
	with := func(c *Change) []*Change { return slices.Concat(dependents[c], mates(c)) }
	for _, c := range d.Changes {
		if wanted(c) {
			drop.spread(c, with)
		}
	}
	// A folder that was made only for what is dropped goes too.
	left := map[*Change]int{}
	for _, c := range slices.Backward(d.Changes) {
		if c.Kind == Added && c.Children > 0 && left[c] == 0 && !c.Ours.Is(Occupied) {
			drop.spread(c, with)
		}
		if !drop[c] && !c.Void {
			left[c.Parent]++
		}
	}
	return drop
}
