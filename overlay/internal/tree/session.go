package tree

import (
	"slices"

	"golang.org/x/sys/unix"

	"github.com/agentfs-go/agentfs/overlay/internal/host"
	"github.com/agentfs-go/agentfs/overlay/internal/state"
	"github.com/agentfs-go/agentfs/overlay/internal/view"
)

// Paused is the overlay while all writers wait: the time for status, commit and their like.
type Paused struct {
	// View has no anchors and no joins, and may be read without a lock.
	View *view.View
	DB   *state.DB

	tree *Tree
	// replaces are the paths whose bytes the next rewrite changes.
	replaces []string
}

// Pause runs work while all writers wait, and then brings the mount up to date.
// With flush, it first takes in what programs have written to mapped memory.
func (t *Tree) Pause(flush bool, work func(*Paused) error) error {
	if flush {
		t.flushMappings()
	}
	t.sumBases()
	defer t.Settle(Caller{})
	t.pause.Lock()
	defer t.pause.Unlock()
	if t.closed {
		return unix.ESHUTDOWN
	}
	t.mu.Lock()
	v := t.view
	t.mu.Unlock()
	v.Anchors, v.Joins = nil, false
	return work(&Paused{View: &v, DB: t.db, tree: t})
}

func (t *Tree) flushMappings() {
	kernel := t.notices.attached()
	if kernel == nil {
		return
	}
	if inos := kernel.MappedInos(); len(inos) > 0 {
		t.mu.Lock()
		for _, n := range t.nodes {
			if slices.Contains(inos, n.ino) {
				t.nodeChangedLocked(n)
			}
		}
		t.mu.Unlock()
		t.Settle(Caller{})
	}
}

// Files says what becomes of open files when the overlay is rewritten.
type Files int

const (
	// CarryOn keeps each open file attached to its name, as across a commit.
	CarryOn Files = iota
	// Replace leaves the old content to those who read it. Appends go to the file that
	// now has the name, and all other changes through an old descriptor give ESTALE.
	Replace
)

// Replaces says that the next rewrite changes the bytes at these paths of the view,
// so that even under CarryOn their open files are treated as under Replace.
func (p *Paused) Replaces(paths ...string) { p.replaces = append(p.replaces, paths...) }

// Replaced returns the paths that Replaces has been given since the last rewrite.
func (p *Paused) Replaced() []string { return p.replaces }

// takeReplacedLocked returns the known nodes at the paths given to Replaces, and forgets those paths.
func (p *Paused) takeReplacedLocked() map[*node]bool {
	replaced := map[*node]bool{}
	for _, path := range p.replaces {
		if n := p.tree.knownLocked(path); n != nil {
			replaced[n] = true
		}
		// The file may be open under another of its names.
		if place, err := p.View.Find(path); err == nil {
			if n := p.tree.twinLocked(&place); n != nil {
				replaced[n] = true
			}
		}
	}
	p.replaces = nil
	return replaced
}

// Rewrite changes the tables at will, in one transaction, with readers stopped too.
func (p *Paused) Rewrite(files Files, rewrite func(*state.Batch) error) error {
	return p.RewriteOr(files, rewrite, func(err error) error { return err })
}

// RewriteOr is Rewrite with a way to clean up after a failure, before readers go on.
func (p *Paused) RewriteOr(files Files, rewrite func(*state.Batch) error, failed func(error) error) error {
	t := p.tree
	t.mu.Lock()
	defer t.mu.Unlock()
	r := &refresh{lost: losses{}, replaced: p.takeReplacedLocked()}
	if files == CarryOn {
		r.kept = map[*node]bool{}
	}
	// After a failure too: the workspace may have been changed and changed back.
	defer func() {
		t.refreshAllLocked(r)
		p.View.Host = t.view.Host
	}()
	err := t.editLocked(Caller{quiet: true}, func(e *edit) error {
		e.urgent = true
		return rewrite(e.Batch)
	})
	if err != nil {
		r.replaced = nil
		return failed(err)
	}
	return nil
}

// Caller returns the caller for the overlay's own operations on nodes during the pause.
func (p *Paused) Caller() Caller { return Own(Caller{paused: true}) }

// SaveOrphans copies the deleted files that are still open, if their origin is about to go.
func (p *Paused) SaveOrphans(goes func(origin string) bool) {
	t := p.tree
	var ids []NodeID
	t.mu.Lock()
	for _, n := range t.nodes {
		if n.orphan() && n.kind == unix.S_IFREG && !n.inode.Owns(state.OwnContent) && goes(n.inode.Origin) {
			ids = append(ids, n.id)
		}
	}
	t.mu.Unlock()
	for _, id := range ids {
		_ = t.copyUp(p.Caller(), id) // its reader gets ESTALE instead
	}
}

// Seen records that the agent knows this version of a workspace file, and no other.
func (p *Paused) Seen(path string, stamp host.Stamp) { p.tree.reads.note(path, stamp) }

// SeenAs lets what the agent has read of one version of a workspace file count for another with the same content.
func (p *Paused) SeenAs(path string, old, now host.Stamp) {
	if reads := p.tree.reads; reads.outdated(path, now) && !reads.outdated(path, old) {
		reads.note(path, now)
	}
}

// See is Tree.See.
func (p *Paused) See(look func(*view.View)) { p.tree.See(look) }

// SeenMoved lets what the agent has read of a workspace file count at its new path.
func (p *Paused) SeenMoved(from, to string) { p.tree.reads.moved(from, to) }

// SaveSeen stores what the agent has read.
func (p *Paused) SaveSeen() error { return p.tree.reads.save() }
