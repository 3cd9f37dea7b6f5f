package review

import (
	"context"
	"fmt"
	"path"
	"slices"

	"github.com/agentfs-go/agentfs/ctl"
	"github.com/agentfs-go/agentfs/internal/display"
)

// Plan is what the owner decided: a commit, and then a discard.
type Plan struct {
	// Commit is nil if nothing was accepted.
	Commit *ctl.CommitRequest

	root, revision string
	drop           []string // paths to discard whole
	split          []*entry // files of which some hunks are discarded

	landing, dropping []*entry
	staying           int
	gitStays          bool
	preview           *ctl.Result // of a dry run
	err               error       // why it cannot be carried out
}

func makePlan(root string, status *ctl.Status, entries []*entry, prefer string) *Plan {
	p := &Plan{root: root, revision: status.Revision}
	var hunks []ctl.Hunks
	// A commit of everything is the only kind that lands the agent's work in git.
	everything := true
	sensitive := slices.ContainsFunc(entries, func(e *entry) bool { return e.class() == display.Sensitive && e.verdict() == accepted })
	for _, e := range entries {
		v := e.verdict()
		lands, drops := v == accepted || len(e.hunksWith(accepted)) > 0, v == discarded || len(e.hunksWith(discarded)) > 0
		if lands && e.kind != gitEntry {
			p.landing = append(p.landing, e)
		}
		if drops {
			p.dropping = append(p.dropping, e)
		}
		if v == mixed && lands {
			hunks = append(hunks, ctl.Hunks{Name: ctl.NameOf(e.name), Hunks: e.hunksWith(accepted)})
		}
		if v == mixed && drops {
			p.split = append(p.split, e)
		}
		if !lands && !drops && e.kind != gitEntry {
			p.staying++
		}
		wanted := e.class() <= display.Conflicts || sensitive && e.class() == display.Sensitive && !e.changes[0].Ignored
		everything = everything && v != mixed && (v == accepted) == wanted
	}
	hasGit := len(entries) > 0 && entries[0].kind == gitEntry
	p.gitStays = hasGit && !everything
	p.drop = p.paths(entries, discarded)

	request := &ctl.CommitRequest{Selection: ctl.Select(root), Expect: status.Revision, Prefer: prefer}
	if everything && (hasGit || len(p.landing) > 0) {
		request.Sensitive, p.Commit = sensitive, request
	} else if len(p.landing) > 0 {
		paths := p.paths(entries, accepted)
		for _, file := range hunks {
			paths = append(paths, file.Raw())
		}
		if len(paths) > 0 { // none would mean all
			request.Selection, request.Hunks = ctl.Select(root, paths...), hunks
			p.Commit = request
		}
	}
	return p
}

// paths returns what to name to the daemon for all that has a verdict whole. A name takes along
// all below it, so it is an error if something there has another verdict.
func (p *Plan) paths(entries []*entry, v verdict) (paths []string) {
	othersIn := map[string]*entry{} // by folder
	for _, e := range entries {
		for _, change := range e.changes {
			// What a commit holds back stays behind when only its folder is named.
			if e.verdict() == v || v == accepted && e.class() > display.Conflicts && change.Kind != ctl.Deleted {
				continue
			}
			for dir := path.Dir(change.Raw()); dir != "." && othersIn[dir] == nil; dir = path.Dir(dir) {
				othersIn[dir] = e
			}
		}
	}
	for _, e := range entries {
		if e.verdict() != v || e.kind == gitEntry {
			continue
		}
		if other := othersIn[e.name]; other != nil && e.kind == fileEntry {
			p.err = fmt.Errorf("%s would take %s along: give both the same verdict", e.name, other.name)
		}
		for _, change := range e.changes {
			// In an ignored folder, a sensitive file was never shown, and lands only if it is named.
			if e.kind == fileEntry || v == discarded || !change.Sensitive {
				paths = append(paths, change.Raw())
			}
		}
	}
	return paths
}

// Discard drops what the owner chose to. Call it after the commit. The result is nil if there is nothing to drop.
func (p *Plan) Discard(ctx context.Context, client *ctl.Client) (*ctl.Result, error) {
	if len(p.dropping) == 0 {
		return nil, nil
	}
	request := ctl.DiscardRequest{Expect: p.revision}
	paths := slices.Clone(p.drop)
	var now *ctl.Status
	if p.Commit != nil {
		// The commit has made a new revision, and has moved the hunks of files that it landed in part.
		var err error
		if now, err = client.Status(ctx, ctl.StatusRequest{Root: p.root}); err != nil {
			return nil, err
		}
		if err := p.checkUnchanged(now); err != nil {
			return nil, err
		}
		request.Expect = now.Revision
	}
	for _, e := range p.split {
		places := e.hunksWith(discarded)
		if now != nil {
			left, _, err := fetchPatch(ctx, client, p.root, e.changes[0])
			if err != nil {
				return nil, err
			}
			if places = e.placesIn(left); places == nil {
				return nil, errChanged(e)
			}
		}
		paths = append(paths, e.name)
		request.Hunks = append(request.Hunks, ctl.Hunks{Name: ctl.NameOf(e.name), Hunks: places})
	}
	request.Selection = ctl.Select(p.root, paths...)
	return client.Discard(ctx, request)
}

func (p *Plan) checkUnchanged(now *ctl.Status) error {
	stamps := map[string]string{}
	for _, change := range now.Changes {
		stamps[change.Raw()] = change.Stamp
	}
	for _, e := range p.dropping {
		if e.verdict() != mixed && slices.ContainsFunc(e.changes, func(c ctl.Change) bool { return stamps[c.Raw()] != c.Stamp }) {
			return errChanged(e)
		}
	}
	return nil
}

// placesIn finds the discarded hunks in the diff that is left once the accepted ones have landed.
// It returns nil unless that is exactly the other hunks.
func (e *entry) placesIn(left *patch) (places []int) {
	next := 0
	for i, v := range e.hunks {
		if v == accepted {
			continue
		}
		if next == len(left.hunks) || left.hunks[next].edits() != e.patch.hunks[i].edits() {
			return nil
		}
		if v == discarded {
			places = append(places, next)
		}
		next++
	}
	if next != len(left.hunks) {
		return nil
	}
	return places
}

func errChanged(e *entry) error {
	return &ctl.Error{Code: ctl.CodeConflict, Message: "nothing was discarded: " + e.name + " is no longer as it was shown", Hint: "review it again"}
}
