package change

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/agentfs-go/agentfs/overlay/internal/merge"
	"github.com/agentfs-go/agentfs/overlay/internal/view"
)

// The files of a SQLite database end in these. Any one of them alone can empty or corrupt it.
var databaseParts = []string{"", "-wal", "-shm", "-journal"}

func databaseOf(path string) string {
	for _, suffix := range databaseParts[1:] {
		if database, found := strings.CutSuffix(path, suffix); found {
			return database
		}
	}
	return path
}

// isDatabase reports whether a content starts as https://sqlite.org/fileformat.html says.
func isDatabase(content *Content) (is bool) {
	const magic, smallestPage = "SQLite format 3\x00", 512
	if content == nil || content.Size == 0 || content.Size%smallestPage != 0 {
		return false
	}
	_ = content.read(func(file *view.Content) error {
		start := make([]byte, len(magic))
		_, err := file.ReadAt(start, 0)
		is = string(start) == magic
		return err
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
func (p *Picture) databases(diff *merge.Diff) map[string][]*merge.Change {
	parts := map[string][]*merge.Change{}
	for _, c := range diff.Changes {
		if !c.Void && !c.IsDir() {
			database := databaseOf(cmp.Or(c.Source, c.Slot, c.Path))
			parts[database] = append(parts[database], c)
		}
	}
	for database, changes := range parts {
		first := changes[0]
		onlyNew := len(changes) == 1 && first.Kind == merge.Added && databaseOf(first.Path) == first.Path
		if onlyNew || !isDatabase(ContentOf(first.Ours)) && !isDatabase(p.peek(database)) {
			delete(parts, database)
		} else {
			diff.Tie(merge.Database, changes...)
		}
	}
	return parts
}

// inUse says how the owner is using a database, so that its changed parts cannot land, or returns the empty string.
func (p *Picture) inUse(database string, changes []*merge.Change, since int64) string {
	for _, suffix := range databaseParts {
		path := database + suffix
		part := p.peek(path)
		if part == nil {
			continue
		}
		if p.Overlay.Host.InUse(path) {
			return fmt.Sprintf("the owner has the database %q open", database)
		}
		changed := slices.ContainsFunc(changes, func(c *merge.Change) bool { return cmp.Or(c.Source, c.Slot) == path })
		if !changed && suffix != "-shm" && part.Size > 0 && part.Stamp.Mtime > since {
			return fmt.Sprintf("the owner has since written to %q, and a database's files are never mixed", path)
		}
	}
	return ""
}

// tieDatabases holds a database back whole if any part of it is ignored, or if the owner is using it.
func (s *Set) tieDatabases() {
	for database, changes := range s.databases(s.Diff) {
		since, ignored := s.of[changes[0]].Since(), false
		for _, c := range changes {
			since, ignored = min(since, s.of[c].Since()), ignored || s.of[c].Ignored
		}
		for _, suffix := range databaseParts {
			ignored = ignored || s.peek(database+suffix) != nil && s.Ignores(database+suffix, false)
		}
		why := s.inUse(database, changes, since)
		for _, planned := range changes {
			c := s.of[planned]
			c.Database, c.Ignored, c.Blocked = databaseOf(c.Path), ignored, cmp.Or(c.Blocked, why)
		}
	}
}
