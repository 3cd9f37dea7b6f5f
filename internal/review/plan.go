package review

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/agentfs-go/agentfs/ctl"
	"github.com/agentfs-go/agentfs/internal/display"
)

// Plan is what the owner decided: a commit, and then a discard.
type Plan struct {
	// Commit is nil if nothing was accepted.
	Commit *ctl.CommitRequest

	root string
	drop []string // paths to discard whole

	landing, dropping []*entry
	staying           int
	gitStays          bool
	preview           *ctl.Result // of a dry run
	err               error       // why it cannot be carried out
}

func makePlan(root string, status *ctl.Status, entries []*entry, prefer string) *Plan {
	p := &Plan{root: root}
	var hunks []ctl.Hunks
	// A commit of everything is the only kind that lands the agent's work in git.
	everything := true
	sensitive := slices.ContainsFunc(entries, func(e *entry) bool { return e.class() == display.Sensitive && e.verdict() == accepted })
	var landingFolders []string
	for _, e := range entries {
		v := e.verdict()
		if v == accepted && e.kind == fileEntry && e.changes[0].Type == "dir" {
			landingFolders = append(landingFolders, e.name)
		}
		lands, drops := v == accepted || len(e.hunksWith(accepted)) > 0, v == discarded || len(e.hunksWith(discarded)) > 0
		if lands && e.kind != gitEntry {
			p.landing = append(p.landing, e)
		}
		if drops {
			p.dropping = append(p.dropping, e)
		}
		if v == mixed && lands || v != accepted && e.isTextEdit() && movesWith(e, landingFolders) {
			hunks = append(hunks, ctl.Hunks{Name: ctl.NameOf(e.name), Hunks: e.hunksWith(accepted)})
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

// movesWith reports whether an entry lies in one of these folders.
func movesWith(e *entry, folders []string) bool {
	return slices.ContainsFunc(folders, func(folder string) bool { return strings.HasPrefix(e.name, folder+"/") })
}

// paths returns what to name to the daemon for all that has a verdict whole. A name takes along
// all below it, so it is an error if something there has another verdict.
func (p *Plan) paths(entries []*entry, v verdict) (paths []string) {
	othersIn := map[string]*entry{} // by folder
	for _, e := range entries {
		for _, change := range e.changes {
			// What a commit holds back stays behind when only its folder is named, and so do unchosen hunks.
			if e.verdict() == v || v == accepted && (e.isTextEdit() || e.class() > display.Conflicts && change.Kind != ctl.Deleted) {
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
