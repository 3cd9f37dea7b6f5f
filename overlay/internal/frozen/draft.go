package frozen

import (
	"context"
	"maps"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/agentfs-go/agentfs/overlay/internal/host"
)

// A node is an entry that may be changed.
type node struct {
	entry
	// children is nil until a folder is opened.
	children map[string]*node
	// cost is what a node that has just been scanned counts for in a budget, with all below it.
	cost int64
}

func liveNode(name string) *node { return &node{entry: entry{name: name, flags: live}} }

// Draft is a snapshot in the making. An edit below a live path does nothing, since the workspace shows there.
type Draft struct {
	// TooLarge are the paths that stay live for their size. Torn are those that never held still.
	TooLarge, Torn []string

	ctx    context.Context
	writer *Writer
	rules  Rules
	top    *node
	// made counts the files that Put has been given.
	made uint64
}

// Edit starts from a snapshot. The rules are for Refresh.
func (w *Writer) Edit(ctx context.Context, s *Snapshot, rules Rules) (*Draft, error) {
	top, err := s.mustFind(host.Top)
	if err != nil {
		return nil, err
	}
	rules.Progress = func(int, int) {}
	return &Draft{ctx: ctx, writer: w, rules: rules, top: &node{entry: *top}}, nil
}

func (d *Draft) open(dir *node) error {
	if dir.children != nil {
		return nil
	}
	entries, err := d.writer.pool.listing(dir.id)
	if err != nil {
		return err
	}
	dir.children = make(map[string]*node, len(entries))
	for _, e := range entries {
		dir.children[e.name] = &node{entry: e}
	}
	return nil
}

// find returns the node at a path, or the live one above it, or nil.
func (d *Draft) find(path string) (*node, error) {
	if path == host.Top {
		return d.top, nil
	}
	parent, name := host.Split(path)
	dir, err := d.find(parent)
	switch {
	case dir == nil || dir.is(live):
		return dir, err
	case !dir.stamp.IsDir():
		return nil, nil
	}
	err = d.open(dir)
	return dir.children[name], err
}

// folder returns the open folder at a path, and makes it if need be. That is nil if it is live.
func (d *Draft) folder(path string) (*node, error) {
	n, err := d.find(path)
	switch {
	case err != nil || n != nil && n.is(live):
		return nil, err
	case n != nil && n.stamp.IsDir():
		return n, d.open(n)
	}
	st, _ := d.writer.pool.workspace.Stat(path)
	if !st.IsDir() {
		st = d.top.stat()
	}
	n = d.newNode(st)
	return n, d.set(path, n)
}

// set puts a node at a path, or with nil removes the one there.
func (d *Draft) set(path string, n *node) error {
	parent, name := host.Split(path)
	if old, err := d.find(path); n == nil && old == nil {
		return err
	}
	dir, err := d.folder(parent)
	if dir == nil {
		return err
	}
	old := dir.children[name]
	if old != nil && old.stamp.IsDir() && dir.links > 2 {
		dir.links--
	}
	if old == nil || n == nil {
		// Programs such as git take a folder with the same times to have the same names.
		dir.stamp.Mtime, dir.stamp.Ctime = time.Now().UnixNano(), time.Now().UnixNano()
	}
	delete(dir.children, name)
	if n == nil {
		return nil
	}
	if n.stamp.IsDir() && dir.links > 1 { // btrfs counts no subfolders
		dir.links++
	}
	n.name, dir.children[name] = name, n
	return nil
}

// newNode gives a file an identity of its own, so that it never passes for one of the workspace.
func (d *Draft) newNode(st host.Stat) *node {
	d.made++
	st.FileID, st.Links = host.FileID{Ino: d.made, Birth: time.Now().UnixNano()}, 1
	n := &node{entry: newEntry("", st)}
	n.flags = aliased
	if st.IsDir() {
		n.children, n.links = map[string]*node{}, min(2, d.top.links)
	}
	return n
}

// Remove takes a path out, with all that lies below it.
func (d *Draft) Remove(path string) error { return d.set(path, nil) }

// Move moves folders all at once, given old path to new.
func (d *Draft) Move(moves map[string]string) error {
	moved := map[string]*node{}
	for _, from := range slices.Backward(slices.Sorted(maps.Keys(moves))) {
		n, err := d.find(from)
		if err == nil {
			err = d.Remove(from)
		}
		if err != nil {
			return err
		}
		if n != nil {
			moved[moves[from]] = new(*n) // a live one may stand for several
		}
	}
	for _, to := range slices.Sorted(maps.Keys(moved)) {
		if err := d.set(to, moved[to]); err != nil {
			return err
		}
	}
	return nil
}

// Refresh gives some paths what the workspace has there now. Of a folder it takes none of the entries.
func (d *Draft) Refresh(paths []string) error {
	fresh := &node{children: map[string]*node{}}
	for _, path := range slices.Compact(slices.Sorted(slices.Values(paths))) {
		n, err := d.refresh(path)
		if err != nil {
			return err
		}
		if n != nil {
			fresh.children[path] = n
		}
	}
	return d.copyFiles(host.Top, fresh)
}

// refresh returns the node whose content is yet to be copied, if any.
func (d *Draft) refresh(path string) (*node, error) {
	old, err := d.find(path)
	if err != nil || old != nil && old.is(live) {
		return nil, err
	}
	st, err := d.writer.pool.workspace.Stat(path)
	switch {
	case err != nil || old != nil && old.stamp == st.Stamp:
		return nil, nil //nolint:nilerr // what is out of reach stays as it was
	case !st.Exists():
		return nil, d.Remove(path)
	case st.IsDir():
		return nil, d.PutFolder(path, st)
	}
	n, err := (&scanner{Draft: d}).scan(path, st)
	if n == nil || err != nil {
		return nil, err
	}
	n.flags |= aliased
	return n, d.set(path, n)
}

// PutFolder makes a path a folder with a mode. One that is there already keeps its entries.
func (d *Draft) PutFolder(path string, st host.Stat) error {
	dir, err := d.folder(path)
	if dir != nil {
		dir.stamp.Mode = st.Mode
	}
	return err
}

// File is what Put is to give a path.
type File struct {
	host.Stat
	// Target is a link's, and Fill writes a regular file's content.
	Target string
	Fill   func(host.File) error
	Xattrs map[string]string
	// Tracked is set if git tracks it.
	Tracked bool
}

// Put gives a path a file that is not the workspace's.
func (d *Draft) Put(path string, file File) error {
	file.Blocks = (file.Size + 511) / 512
	n := d.newNode(file.Stat)
	n.extra = file.Target
	if file.Tracked {
		n.flags |= tracked
	}
	if file.Type() == unix.S_IFREG {
		n.id = contentID(n.stamp)
		err := d.writer.add(n.id, func(content host.File) error {
			setXattrs(content, file.Xattrs)
			return file.Fill(content)
		})
		if err != nil {
			return err
		}
	}
	return d.set(path, n)
}

// Borrow gives a path what another snapshot has at some path, with all that lies below that.
func (d *Draft) Borrow(path string, from *Snapshot, source string) error {
	e, err := from.find(source)
	if e == nil || e.is(live) {
		return err
	}
	n := &node{entry: *e}
	if !n.stamp.IsDir() {
		n.flags |= aliased
	}
	return d.set(path, n)
}

// Save makes the draft a durable snapshot. It can then be edited further.
func (d *Draft) Save() (*Snapshot, error) {
	if err := d.save(d.top); err != nil {
		return nil, err
	}
	top, err := d.writer.addListing(listing{d.top.entry})
	if err == nil {
		err = d.writer.flush()
	}
	if err != nil {
		return nil, err
	}
	return d.writer.pool.Open(top.String()), nil
}

func (d *Draft) save(dir *node) (err error) {
	if dir.children == nil {
		return nil
	}
	entries := make(listing, 0, len(dir.children))
	dir.flags &^= holdsLive
	for _, name := range slices.Sorted(maps.Keys(dir.children)) {
		n := dir.children[name]
		if err := d.save(n); err != nil {
			return err
		}
		if n.is(live) {
			dir.flags |= holdsLive
		}
		if n.is(live) || n.stamp.Exists() {
			entries = append(entries, n.entry)
		}
	}
	dir.id, err = d.writer.addListing(entries)
	dir.children = nil
	return err
}
