package checklist

import (
	"context"
	"fmt"
	"math"
	"path"
	"slices"
	"strings"

	"github.com/agentfs-go/agentfs/ctl"
	"github.com/agentfs-go/agentfs/internal/display"
)

// Options say how a review ends.
type Options struct {
	Prefer string `json:"prefer"`
	// Branch, if set, takes what is accepted in place of the workspace, in a commit with this Message.
	Branch  string `json:"branch"`
	Message string `json:"message"`
}

// Plan is what the owner decided: a commit, and then a discard.
type Plan struct {
	// Commit is nil if nothing was accepted.
	Commit *ctl.CommitRequest
	// Landing and Dropping are the entries that do so wholly or in part, and Staying counts the others.
	Landing, Dropping []*Entry
	Staying           int
	// GitStays and GitLands say what becomes of the agent's work in git. Both are false if there is none.
	GitStays, GitLands bool
	// Preview is the result of a dry run.
	Preview *ctl.Result
	// Err says why the plan cannot be carried out.
	Err error

	root string
	drop []string // paths to discard whole
}

// Ready reports whether the plan can be carried out, and would do something.
func (p *Plan) Ready() bool { return p.Err == nil && (p.Commit != nil || len(p.Dropping) > 0) }

// Copy returns a list whose entries are its own.
func (l *List) Copy() *List {
	copied := *l
	copied.Entries = nil
	for _, e := range l.Entries {
		one := *e
		one.Hunks = slices.Clone(e.Hunks)
		copied.Entries = append(copied.Entries, &one)
	}
	return &copied
}

// Plan makes the plan, and has the daemon try it. It fetches the diffs that the plan depends on into the entries.
func (l *List) Plan(ctx context.Context, client *ctl.Client, options Options) *Plan {
	folders := landingFolders(l.Entries)
	for _, e := range l.Entries {
		moves := e.Verdict() != Accepted && movesWith(e, folders)
		needsHunks := e.Kind == File && (e.Verdict() == Mixed || moves)
		hasHunks := e.Patch != nil && e.Patch.Divisible
		if !needsHunks || hasHunks {
			continue
		}
		p, stamp, err := FetchPatch(ctx, client, PatchRequest{Root: l.Root, Change: e.Changes[0], Limit: math.MaxInt})
		if err == nil && stamp != e.Stamp() {
			err = noLongerAsShown("", e.Name)
		}
		if err != nil {
			return &Plan{Err: err}
		}
		e.Take(p)
	}
	p := l.makePlan(options)
	if p.Err == nil && p.Commit != nil {
		trial := *p.Commit
		trial.DryRun = true
		if p.Preview, p.Err = client.Commit(ctx, trial, nil); p.Err == nil {
			p.Err = l.checkPreview(p.Preview)
		}
	}
	return p
}

// checkPreview refuses a commit that would land a row which was not accepted. Only the daemon knows of all the
// files that land as one, such as the names of a hard link.
func (l *List) checkPreview(preview *ctl.Result) error {
	landing := map[string]bool{}
	for _, change := range preview.Changes {
		landing[change.Raw()] = change.Type != "dir"
	}
	folders := landingFolders(l.Entries)
	for _, e := range l.Entries {
		if e.Kind != File || !landing[e.Name] || e.has(Accepted) || movesWith(e, folders) {
			continue
		}
		// A database's ignored log goes with it, unless the owner has said no.
		if e.Verdict() != Undecided || !e.Changes[0].Ignored {
			return fmt.Errorf("%s lands as one with what you accepted: give them the same verdict", e.Name)
		}
	}
	return nil
}

func noLongerAsShown(preface, name string) error {
	return &ctl.Error{Code: ctl.CodeConflict, Message: preface + name + " is no longer as it was shown", Hint: "review it again"}
}

func landingFolders(entries []*Entry) (folders []string) {
	for _, e := range entries {
		if e.Verdict() == Accepted && e.Kind == File && e.Changes[0].Type == "dir" {
			folders = append(folders, e.Name)
		}
	}
	return folders
}

func (l *List) makePlan(options Options) *Plan {
	p, entries := &Plan{root: l.Root}, l.Entries
	var hunks []ctl.Hunks
	// A commit of everything is the only kind that lands the agent's work in git.
	everything := true
	sensitive := slices.ContainsFunc(entries, func(e *Entry) bool { return e.Class() == display.Sensitive && e.Verdict() == Accepted })
	folders := landingFolders(entries)
	for _, e := range entries {
		v, lands, drops := e.Verdict(), e.has(Accepted), e.has(Discarded)
		if lands && e.Kind != Git {
			p.Landing = append(p.Landing, e)
		}
		if drops && e.Kind != Git { // it has no path, and a discard of no paths would drop everything
			p.Dropping = append(p.Dropping, e)
		}
		onlyMoves := v != Accepted && e.isTextEdit() && movesWith(e, folders)
		if v == Mixed && lands || onlyMoves {
			hunks = append(hunks, ctl.Hunks{Name: ctl.NameOf(e.Name), Hunks: e.HunksWith(Accepted)})
		}
		if !lands && !drops && e.Kind != Git {
			p.Staying++
		}
		landsByFlag := sensitive && e.Class() == display.Sensitive && !e.Changes[0].Ignored
		wanted := e.Class() <= display.Conflicts || landsByFlag
		everything = everything && v != Mixed && (v == Accepted) == wanted
	}
	hasGit := len(entries) > 0 && entries[0].Kind == Git
	p.GitStays, p.GitLands = hasGit && !everything, hasGit && everything
	p.drop = p.paths(entries, Discarded)

	request := &ctl.CommitRequest{Selection: ctl.Select(l.Root), Expect: l.Status.Revision, Prefer: options.Prefer}
	if options.Branch != "" {
		// The agent's commits would bring along what was not accepted.
		request.Branch, request.Message, request.Squash = options.Branch, options.Message, p.GitStays
	}
	if everything && (hasGit || len(p.Landing) > 0) {
		request.Sensitive, p.Commit = sensitive, request
	} else if len(p.Landing) > 0 {
		paths := p.paths(entries, Accepted)
		for _, file := range hunks {
			paths = append(paths, file.Raw())
		}
		if len(paths) > 0 { // none would mean all
			request.Selection, request.Hunks = ctl.Select(l.Root, paths...), hunks
			p.Commit = request
		}
	}
	return p
}

// movesWith reports whether an entry lies in one of these folders.
func movesWith(e *Entry, folders []string) bool {
	return slices.ContainsFunc(folders, func(folder string) bool { return strings.HasPrefix(e.Name, folder+"/") })
}

// takenAlong returns, for each name, a row with another verdict that the daemon would take along with it.
// A name stands for every change that begins or ends at it, or below it.
func takenAlong(entries []*Entry, v Verdict) map[string]*Entry {
	others := map[string]*Entry{}
	markAbove := func(name string, e *Entry) {
		for dir := path.Dir(name); dir != "."; dir = path.Dir(dir) {
			others[dir] = e
		}
	}
	for _, e := range entries {
		if e.Verdict() == v {
			continue
		}
		for _, change := range e.Changes {
			others[change.Raw()] = e
			// What a commit holds back stays behind when only its folder is named, and so do unchosen hunks.
			held := v == Accepted && e.Class() > display.Conflicts && change.Kind != ctl.Deleted
			unchosen := v == Accepted && e.isTextEdit()
			if !held && !unchosen {
				markAbove(change.Raw(), e)
			}
			if from := change.RawFrom(); from != "" {
				others[from] = e
				markAbove(from, e)
			}
		}
	}
	return others
}

// paths returns what to name to the daemon for all that has a verdict whole.
// It is an error if that would take along something with another verdict.
func (p *Plan) paths(entries []*Entry, v Verdict) (paths []string) {
	others := takenAlong(entries, v)
	for _, e := range entries {
		if e.Verdict() != v || e.Kind == Git {
			continue
		}
		if other := others[e.Name]; other != nil && e.Kind == File {
			p.Err = fmt.Errorf("%s would take %s along: give both the same verdict", e.Name, other.Name)
		}
		for _, change := range e.Changes {
			// In an ignored folder, a sensitive file was never shown, and lands only if it is named.
			if e.Kind == File || v == Discarded || !change.Sensitive {
				paths = append(paths, change.Raw())
			}
		}
	}
	return paths
}
