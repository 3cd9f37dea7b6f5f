package change

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/agentfs-go/agentfs/overlay/internal/merge"
	"github.com/agentfs-go/agentfs/overlay/internal/view"
)

func isDatabase(content *Content) (is bool) {
	const smallestPage = 512
	if content == nil || content.Size == 0 || content.Size%smallestPage != 0 {
		return false
	}
	_ = content.read(func(file *view.Content) error { // what cannot be read is no database
		is = file.IsDatabase()
		return nil
	})
	return is
}

// peek returns the content of a regular file of the workspace, or nil, and adds nothing to the trees.
func (p *Picture) peek(path string) *Content {
	st, seen := p.Stats[path]
	if !seen {
		st, _ = p.Overlay.Host.Stat(path) // what is out of reach is no database
	}
	if !st.IsRegular() {
		return nil
	}
	content, _ := ContentAt(p.Overlay, Real(path, st))
	return content
}

// databases ties the changes to each SQLite database into a unit, and returns those by the database's workspace path.
// A move is a change to the database at either end.
func (p *Picture) databases(diff *merge.Diff) map[string][]*merge.Change {
	parts := map[string][]*merge.Change{}
	for _, c := range diff.Changes {
		if c.Void || c.IsDir() {
			continue
		}
		from := view.DatabaseOf(cmp.Or(c.Source, c.Slot, c.Path))
		parts[from] = append(parts[from], c)
		if to := view.DatabaseOf(c.Slot); to != "" && to != from {
			parts[to] = append(parts[to], c)
		}
	}
	for database, changes := range parts {
		first := changes[0]
		onlyNew := len(changes) == 1 && first.Kind == merge.Added && view.DatabaseOf(first.Path) == first.Path
		alone := onlyNew && !p.hasPartOf(first.Slot)
		if !alone && (slices.ContainsFunc(changes, isOurDatabase) || isDatabase(p.peek(database))) {
			diff.Tie(merge.Database, changes...)
		} else {
			delete(parts, database)
		}
	}
	return parts
}

func isOurDatabase(c *merge.Change) bool { return isDatabase(ContentOf(c.Ours)) }

// hasPartOf reports whether the workspace has any file of a database. The empty path is in a folder that it lacks.
func (p *Picture) hasPartOf(database string) bool {
	return database != "" && slices.ContainsFunc(view.DatabaseParts, func(suffix string) bool {
		return p.peek(database+suffix) != nil
	})
}

// inUse says how the owner is using a database, so that its changed parts cannot land, or returns the empty string.
func (p *Picture) inUse(database string, changes []*merge.Change, since int64) string {
	replaced := slices.ContainsFunc(changes, func(c *merge.Change) bool {
		return touches(c, database) && (c.Writes() || c.Kind == merge.Renamed)
	})
	for _, suffix := range view.DatabaseParts {
		path := database + suffix
		part := p.peek(path)
		if part == nil {
			continue
		}
		changed := slices.ContainsFunc(changes, func(c *merge.Change) bool { return touches(c, path) })
		switch {
		case p.Overlay.Workspace.InUse(path):
			return fmt.Sprintf(ownerHasOpen, database)
		case changed || suffix == "-shm" || part.Size == 0:
		case part.Stamp.Mtime > since:
			return fmt.Sprintf("the owner has since written to %q, and a database's files are never mixed", path)
		case replaced:
			return fmt.Sprintf("%q holds rows that would be lost or mixed in; open and close the database first", path)
		}
	}
	return ""
}

const ownerHasOpen = "the owner has the database %q open"

func touches(c *merge.Change, path string) bool { return c.Source == path || c.Slot == path }

// tieDatabases holds a database back whole if any part of it is ignored, or if the owner is using it.
func (s *Set) tieDatabases() {
	for database, changes := range s.databases(s.Diff) {
		since, ignored := s.of[changes[0]].Since(), false
		for _, c := range changes {
			since, ignored = min(since, s.of[c].Since()), ignored || s.of[c].Ignored
		}
		for _, suffix := range view.DatabaseParts {
			ignored = ignored || s.peek(database+suffix) != nil && s.Ignores(database+suffix, false)
		}
		why := s.inUse(database, changes, since)
		for _, planned := range changes {
			c := s.of[planned]
			c.Database, c.Ignored, c.Blocked = view.DatabaseOf(c.Path), ignored, cmp.Or(c.Blocked, why)
		}
	}
	s.holdFoldersInUse()
}

// holdFoldersInUse blocks the move of a folder with a database that is open: SQLite finds its logs by their path.
func (s *Set) holdFoldersInUse() {
	moved := Paths{}
	for _, c := range s.All {
		if c.Kind == merge.Renamed && c.IsDir() && !c.Void {
			moved[c.Source] = true
		}
	}
	if len(moved) == 0 {
		return
	}
	for path, file := range s.Workspace {
		dir := moved.nearest(path)
		if dir != "" && file.IsRegular() && isDatabase(ContentOf(file)) && s.Overlay.Workspace.InUse(path) {
			c := s.of[s.Diff.BySource(dir)]
			c.Blocked = cmp.Or(c.Blocked, fmt.Sprintf(ownerHasOpen, path))
		}
	}
}
