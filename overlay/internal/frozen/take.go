package frozen

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"

	"github.com/agentfs-go/agentfs/overlay/internal/host"
)

// Choice is what a snapshot makes of a path of the workspace.
type Choice uint8

const (
	// Copy takes a file, or a folder with what is chosen in it.
	Copy Choice = iota
	// CopyTracked is Copy for a file with a secret's name that git tracks.
	CopyTracked
	// CopyAtOnce is Copy for a folder whose files must fit together. It is read again until they have held still.
	CopyAtOnce
	// CopyIfSmall is Copy if all of it is within the budget, and else Live.
	CopyIfSmall
	// CopyIfFilled is Copy for a folder in which something is chosen, and else Omit.
	CopyIfFilled
	// Live lets the workspace show through.
	Live
	// Omit leaves the path out.
	Omit
)

// fileCost is the least that a file counts for in a budget, since it takes a block.
const fileCost = 4096

// Rules say what a snapshot takes.
type Rules struct {
	Choose func(path string, st host.Stat) Choice
	// Budget is the size, in bytes, of the largest file or folder that CopyIfSmall takes.
	Budget int64
	// Pooled, if set, picks the entries of a folder that share one budget. If they exceed it, they all stay live.
	Pooled func(path string, dir bool) bool
	// Progress, if set, is called as files are found, with a total of zero, and then as they are copied.
	Progress func(done, total int)
}

// Take reads the whole workspace.
func (w *Writer) Take(ctx context.Context, rules Rules) (*Draft, error) {
	if rules.Progress == nil {
		rules.Progress = func(int, int) {}
	}
	st, err := w.pool.workspace.Stat(host.Top)
	if err != nil {
		return nil, err
	}
	d := &Draft{ctx: ctx, writer: w, rules: rules}
	s := &scanner{Draft: d}
	if d.top, err = s.scan(host.Top, st); err != nil {
		return nil, err
	}
	if err := d.copyFiles(host.Top, d.top); err != nil {
		return nil, err
	}
	d.rules.Progress = func(int, int) {}
	for _, path := range s.atOnce {
		if err := d.steady(path); err != nil {
			return nil, err
		}
	}
	for _, path := range s.databases {
		if err := d.steadyDatabase(path); err != nil {
			return nil, err
		}
	}
	return d, nil
}

// A scanner lists the workspace, and copies nothing.
type scanner struct {
	*Draft
	found  int
	atOnce []string
	// databases are the SQLite databases that have a log beside them.
	databases []string
	// limited is set within a folder that is on a budget, of which left remains.
	limited bool
	left    int64
}

var errTooLarge = errors.New("over the budget")

// scan returns nil for what is left out.
func (s *scanner) scan(path string, st host.Stat) (*node, error) {
	_, name := host.Split(path)
	n, choice := &node{entry: newEntry(name, st)}, s.rules.Choose(path, st)
	switch {
	case choice == Omit:
		return nil, nil
	case choice == Live:
		return liveNode(name), nil
	case choice == CopyTracked:
		n.flags |= tracked
	case choice == CopyAtOnce:
		s.atOnce = append(s.atOnce, path)
	case choice == CopyIfSmall && !s.limited:
		s.limited, s.left = true, s.rules.Budget
		err := s.read(path, n)
		s.limited = false
		if errors.Is(err, errTooLarge) {
			s.TooLarge = append(s.TooLarge, path)
			return liveNode(name), nil
		}
		return n, err
	}
	err := s.read(path, n)
	if choice == CopyIfFilled && len(n.children) == 0 {
		return nil, err
	}
	return n, err
}

// read completes a node, but for a file's content.
func (s *scanner) read(path string, n *node) (err error) {
	n.cost = max(fileCost, n.stamp.Size)
	s.left -= n.cost
	if s.limited && s.left < 0 {
		return errTooLarge
	}
	s.found++
	switch {
	case n.stamp.IsSymlink():
		n.extra, _ = s.writer.pool.workspace.Readlink(path) // a link that has just gone has no target
	case n.stamp.IsDir():
		s.rules.Progress(s.found, 0)
		if err = s.readFolder(path, n); errors.Is(err, unix.EACCES) {
			n.flags, n.children, err = n.flags|unreadable, nil, nil
		}
	}
	return err
}

func (s *scanner) readFolder(path string, n *node) error {
	workspace := s.writer.pool.workspace
	n.children = map[string]*node{}
	entries, err := workspace.List(path)
	if err != nil {
		return fmt.Errorf("listing %s: %w", workspace.Abs(path), err)
	}
	attrs, _ := workspace.Xattrs(path) // a folder that has just gone has none
	n.extra = encodeXattrs(attrs)
	dir, err := workspace.OpenDir(path)
	if errors.Is(err, unix.ENOENT) {
		return nil
	} else if err != nil {
		return err
	}
	defer dir.Close()
	for _, entry := range entries {
		var child *node
		st, err := dir.Stat(entry.Name)
		if st.Exists() {
			child, err = s.scan(host.Join(path, entry.Name), st)
		}
		if err != nil {
			return err
		}
		if child != nil {
			n.children[entry.Name] = child
			n.cost += child.cost
		}
	}
	if n.cost > s.rules.Budget && !s.limited && s.rules.Pooled != nil {
		s.leavePooled(path, n)
	}
	s.databases = append(s.databases, n.databases(path)...)
	return s.ctx.Err()
}

// leavePooled lets the entries of a folder that share a budget stay live, if they exceed it.
func (s *scanner) leavePooled(path string, dir *node) {
	var names []string
	var cost int64
	for name, child := range dir.children {
		if !child.is(live) && s.rules.Pooled(host.Join(path, name), child.stamp.IsDir()) {
			names, cost = append(names, name), cost+child.cost
		}
	}
	if cost <= s.rules.Budget {
		return
	}
	for _, name := range names {
		dir.children[name] = liveNode(name)
	}
	dir.cost -= cost
	s.TooLarge = append(s.TooLarge, host.Join(path, "*"))
}

// A wanted file is one content to copy, with all its names.
type wanted struct {
	paths []string
	nodes []*node
}

func (n *node) collect(path string, files map[host.Stamp]*wanted) {
	for name, child := range n.children {
		child.collect(host.Join(path, name), files)
	}
	if !n.stamp.IsRegular() {
		return
	}
	if files[n.stamp] == nil {
		files[n.stamp] = &wanted{}
	}
	file := files[n.stamp]
	file.paths, file.nodes = append(file.paths, path), append(file.nodes, n)
}

// copyFiles puts the contents at and below a node in the pool.
func (d *Draft) copyFiles(path string, top *node) error {
	byStamp := map[host.Stamp]*wanted{}
	top.collect(path, byStamp)
	files := slices.Collect(maps.Values(byStamp))
	// The disk likes the order in which it made them.
	slices.SortFunc(files, func(a, b *wanted) int { return int(int64(a.nodes[0].stamp.Ino - b.nodes[0].stamp.Ino)) })

	var next atomic.Int64
	var mu sync.Mutex // guards d.Torn
	workers, ctx := errgroup.WithContext(d.ctx)
	for range min(runtime.GOMAXPROCS(0), 8) {
		workers.Go(func() error {
			for at := int(next.Add(1)); at <= len(files) && ctx.Err() == nil; at = int(next.Add(1)) {
				file := files[at-1]
				whole, err := d.writer.keepAll(ctx, file)
				if err != nil {
					return fmt.Errorf("copying %s: %w", d.writer.pool.workspace.Abs(file.paths[0]), err)
				}
				d.rules.Progress(at, len(files))
				if !whole {
					mu.Lock()
					d.Torn = append(d.Torn, file.paths[0])
					mu.Unlock()
				}
			}
			return ctx.Err()
		})
	}
	return workers.Wait()
}

// keepAll is keep for all names of a file. One that has gone loses its stamp.
func (w *Writer) keepAll(ctx context.Context, file *wanted) (whole bool, err error) {
	var kept entry
	whole = true
	for i, n := range file.nodes {
		// The name that was opened may have gone, or be another file's by now.
		if i == 0 || kept.stamp.Ino != n.stamp.Ino {
			kept = n.entry
			isWhole, err := w.keep(ctx, file.paths[i], &kept)
			if errors.Is(err, errGone) {
				kept = entry{}
			} else if err != nil {
				return false, err
			}
			whole = whole && isWhole
		}
		name, flags := n.name, n.flags
		n.entry = kept
		n.name, n.flags = name, flags|kept.flags&unreadable
	}
	return whole, nil
}

// steady reads a folder again until two readings agree, as they do unless a program is at work in it.
func (d *Draft) steady(path string) error {
	const readings = 4
	for range readings {
		before, err := d.find(path)
		st, _ := d.writer.pool.workspace.Stat(path)
		if before == nil || before.is(live) || !st.IsDir() {
			return err
		}
		after, err := (&scanner{Draft: d}).scan(path, st)
		if err != nil || after.sameFiles(before) {
			return err
		}
		if err := d.copyFiles(path, after); err != nil {
			return err
		}
		*before = *after
	}
	d.Torn = append(d.Torn, path)
	return nil
}

func (n *node) sameFiles(other *node) bool {
	if n.stamp.IsDir() {
		return maps.EqualFunc(n.children, other.children, (*node).sameFiles)
	}
	// A file that was copied just after a write has a birth of its own.
	return n.stamp.Ino == other.stamp.Ino && n.stamp.Ctime == other.stamp.Ctime && n.stamp.Size == other.stamp.Size
}
