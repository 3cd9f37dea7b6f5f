package frozen

import (
	"errors"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/agentfs-go/agentfs/overlay/internal/host"
)

// logs are the endings of the files from which SQLite completes a database, or takes a transaction back.
var logs = []string{"-wal", "-journal"}

// databases lists the files of a scanned folder that have such a log beside them.
func (n *node) databases(path string) (paths []string) {
	for name := range n.children {
		for _, ending := range logs {
			name, isLog := strings.CutSuffix(name, ending)
			if database := n.children[name]; isLog && database != nil && database.stamp.IsRegular() {
				paths = append(paths, host.Join(path, name))
			}
		}
	}
	return paths
}

// steadyDatabase copies a database and then its logs again, until the database has held still throughout. A log from
// either side of a checkpoint would corrupt it. The log itself need not hold still: SQLite reads it as far as it is whole.
func (d *Draft) steadyDatabase(path string) error {
	parent, name := host.Split(path)
	dir, err := d.find(parent)
	if dir == nil || dir.children[name] == nil || dir.children[name].is(live|unreadable) {
		return err
	}
	for began := time.Now(); time.Since(began) < restPatience && d.ctx.Err() == nil; {
		before, _ := d.writer.pool.workspace.Stat(path) // what is out of reach is not there
		if age(before) < tick {
			time.Sleep(time.Millisecond) // the next write might leave the stamp as it is
			continue
		}
		for _, ending := range slices.Concat([]string{""}, logs) {
			if err := d.copyAsItIs(dir, path+ending); err != nil {
				return err
			}
		}
		if now, _ := d.writer.pool.workspace.Stat(path); now.Stamp == before.Stamp {
			d.Torn = slices.DeleteFunc(d.Torn, func(torn string) bool { return torn == path || strings.HasPrefix(torn, path+"-") })
			return nil
		}
	}
	if !slices.Contains(d.Torn, path) {
		d.Torn = append(d.Torn, path)
	}
	return d.ctx.Err()
}

// copyAsItIs gives a folder the file that the workspace has at a path, and waits for no writer.
func (d *Draft) copyAsItIs(dir *node, path string) error {
	_, name := host.Split(path)
	st, _ := d.writer.pool.workspace.Stat(path) // what is out of reach is not there
	old := dir.children[name]
	switch {
	case !st.Exists():
		delete(dir.children, name)
		return nil
	case !st.IsRegular() || old != nil && (old.is(live|unreadable) || old.stamp == st.Stamp):
		return nil
	}
	if choice := d.rules.Choose(path, st); choice == Live || choice == Omit {
		return nil
	}
	n := &node{entry: newEntry(name, st)}
	err := d.writer.tryCopy(path, &n.entry, restPatience)
	dir.children[name] = n
	if errors.Is(err, unix.ENOENT) {
		delete(dir.children, name)
		return nil
	}
	return err
}
