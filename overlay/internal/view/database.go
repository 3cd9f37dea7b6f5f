package view

import (
	"strings"

	"github.com/agentfs-go/agentfs/overlay/internal/state"
)

// DatabaseParts are the endings of a SQLite database's files. Any one of them alone can empty or corrupt it.
var DatabaseParts = []string{"", "-wal", "-shm", "-journal"}

// DatabaseOf returns the name of the database that a file would be a part of.
func DatabaseOf(name string) string {
	for _, suffix := range DatabaseParts[1:] {
		if database, found := strings.CutSuffix(name, suffix); found {
			return database
		}
	}
	return name
}

// IsDatabase reports whether a content starts as https://sqlite.org/fileformat.html says.
func (c *Content) IsDatabase() bool {
	const magic = "SQLite format 3\x00"
	start := make([]byte, len(magic))
	_, err := c.ReadAt(start, 0)
	return err == nil && string(start) == magic
}

// isForeignLog reports whether a workspace file is a log that the owner has written since the agent made its own copy
// of the database. The view leaves it out, or SQLite would play it over the agent's rows.
func (v *View) isForeignLog(dir *Place, name string) bool {
	database := DatabaseOf(name)
	if database == name {
		return false
	}
	entry, bound := v.Entry(dir, database)
	if !bound {
		return false
	}
	inode := v.Tables.Inode(entry.Inode)
	if log, _ := v.Host.Stat(dir.Slot(name)); !inode.Owns(state.OwnContent) || log.Mtime <= inode.Since {
		return false
	}
	content, err := v.OpenOrigin(dir.Slot(database))
	if err != nil {
		return false
	}
	defer content.Close()
	return content.IsDatabase()
}
