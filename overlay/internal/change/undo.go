package change

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/agentfs-go/agentfs/internal/problem"
	"github.com/agentfs-go/agentfs/overlay/internal/host"
	"github.com/agentfs-go/agentfs/overlay/internal/land"
	"github.com/agentfs-go/agentfs/overlay/internal/merge"
	"github.com/agentfs-go/agentfs/overlay/internal/repo/git"
	"github.com/agentfs-go/agentfs/overlay/internal/view"
	"golang.org/x/sys/unix"
)

// A wayBack reads a commit's record as a change that leads from just after the commit to just before it.
type wayBack struct {
	*Picture
	record        *land.Record
	entries       map[string]*land.Entry
	after, before merge.Tree
	// movedTo has the path to which the commit moved each file and folder.
	movedTo map[string]string
	targets map[string]bool
}

// ScanUndo returns the picture of an overlay over a commit's paths too, and the way back from that commit.
// The ID of a file that comes back is one more than the index of its entry in the record.
func ScanUndo(
	ctx context.Context, v *view.View, indexes *git.Indexes, merges *Merges, record *land.Record, prefer merge.Side,
) (*Picture, *merge.Diff, error) {
	w := &wayBack{
		record: record, entries: map[string]*land.Entry{}, after: merge.Tree{}, before: merge.Tree{},
		movedTo: map[string]string{}, targets: map[string]bool{},
	}
	for i := range record.Entries {
		w.entries[record.Entries[i].Path] = &record.Entries[i]
	}
	w.findMoves()
	made := w.madeRepos()
	g, err := gather(ctx, v, indexes, made)
	if err != nil {
		return nil, nil, err
	}
	w.Picture = g.Picture
	for i := range record.Entries {
		if err := w.addAfter(&record.Entries[i]); err != nil {
			return nil, nil, err
		}
	}
	forced := PathSet(record.Forced)
	for i := range record.Entries {
		w.addBefore(i, forced)
	}
	w.addFolders(host.Top)
	back := merge.Trees{Base: w.after, View: w.before, Workspace: w.Workspace}
	diff, err := merge.NewDiff(back, w.texts(ctx, merges, false))
	if err != nil {
		return nil, nil, err
	}
	err = w.tie(diff, made, prefer)
	return w.Picture, diff, cmp.Or(w.err, err)
}

// findMoves finds the moved folders too, which landed file by file.
func (w *wayBack) findMoves() {
	pair := func(from, to string) {
		if w.movedTo[from] == "" && !w.targets[to] {
			w.movedTo[from], w.targets[to] = to, true
		}
	}
	pairFolders := func(from, to string) bool {
		gone, made := w.entries[from], w.entries[to]
		wasRemoved := gone != nil && gone.Before.IsDir() && !gone.After.IsDir()
		wasMade := made != nil && !made.Before.IsDir() && made.After.IsDir()
		if !wasRemoved || !wasMade {
			return false
		}
		pair(from, to)
		return true
	}
	for _, entry := range w.record.Entries {
		if entry.From != "" {
			pair(entry.From, entry.Path)
		}
	}
	for _, entry := range w.record.Entries {
		if from := w.entries[entry.Source]; from != nil && from.Before.Kept != "" {
			pair(entry.Source, entry.Path)
		}
	}
	for _, from := range slices.Sorted(maps.Keys(w.movedTo)) {
		for to := w.movedTo[from]; ; {
			fromDir, fromName := host.Split(from)
			toDir, toName := host.Split(to)
			if fromName != toName || !pairFolders(fromDir, toDir) {
				break
			}
			from, to = fromDir, toDir
		}
	}
	for _, entry := range w.record.Entries {
		if dir, name := host.Split(entry.Path); w.movedTo[dir] != "" {
			pairFolders(entry.Path, host.Join(w.movedTo[dir], name)) // it may hold no file
		}
	}
}

// madeRepos returns the git directories that the commit made.
func (w *wayBack) madeRepos() map[string]bool {
	made := map[string]bool{}
	for dir := range w.entries {
		head, objects := w.entries[dir+"/HEAD"], w.entries[dir+"/objects"]
		if head != nil && objects != nil && !head.Before.Exists() && objects.After.IsDir() && !w.targets[head.Path] {
			made[dir] = true
		}
	}
	return made
}

// addAfter adds a path as the commit left it, and as it is now.
func (w *wayBack) addAfter(entry *land.Entry) error {
	path := entry.Path
	w.addFolders(host.Parent(path))
	now := w.real(path)
	if !entry.Before.IsDir() || !entry.After.IsDir() {
		w.expand(path)
	}
	if now.IsRegular() && !w.Stats[path].Moved(entry.After.Stamp) {
		w.mustRead(path)
	}
	for _, why := range []string{w.unreadable(path), w.inFolders[path]} {
		if why != "" && why != hiddenHere && (why == w.obstacles[path] || w.expanded[path]) {
			return problem.New(unix.EACCES, "nothing was changed; make it readable, and undo again", "%s", why)
		}
	}
	after := w.version(&entry.After)
	if !entry.Before.Exists() && !w.targets[path] && after.Type() == now.Type() {
		after.Mode = now.Mode // the view keeps a new mode, so that is no reason to refuse
	}
	if after.Exists() {
		w.after[path] = after
	}
	hidden := w.obstacles[path] == hiddenHere && !now.Exists()
	if hidden {
		now = w.addReal(path, w.Stats[path])
	}
	if st := w.Stats[path]; st.IsRegular() && entry.After.Sum == "" && st.Moved(entry.After.Stamp) {
		ContentOf(after).Stamp = st.Stamp
	}
	// What the agent wrote may have become a secret by landing.
	if hidden && !now.Same(after) {
		return merge.Refuse(path, merge.InTheWay.With("a hidden file has this path now"))
	}
	return nil
}

// addBefore adds a path as the commit found it.
func (w *wayBack) addBefore(index int, forced Paths) {
	entry := &w.record.Entries[index]
	path, file := entry.Path, w.version(&entry.Before)
	if !file.Exists() {
		return
	}
	file.ID, file.From = uint64(index)+1, w.movedTo[path]
	if after := w.after[path]; file.From == "" && after.Exists() && after.IsDir() == file.IsDir() && !w.targets[path] {
		file.From = path
	}
	if !file.IsDir() && entry.Before.Kept == "" {
		// It was only moved, or changed mode, and goes back with whatever the owner has since written in it.
		file.Facts, file.Origin, file.Content = merge.Live, file.From, nil
		if now := w.Workspace[file.From]; now.Exists() && now.Type() == file.Type() {
			file.Content = now.Content
		}
	}
	if !file.IsDir() && forced.Cover(path) {
		file.Facts |= merge.Unseen
	}
	w.before[path] = file
}

// addFolders adds a folder that the commit left as it was, and those above it.
func (w *wayBack) addFolders(dir string) {
	if w.entries[dir] != nil || w.after[dir].Exists() {
		return
	}
	mode := uint32(anyFolder)
	if now := w.real(dir); now.IsDir() {
		mode = now.Mode
	}
	w.after[dir], w.before[dir] = merge.File{Mode: mode}, merge.File{Mode: mode, From: dir}
	w.addFolders(host.Parent(dir))
}

func (w *wayBack) version(version *land.Version) merge.File {
	if !version.Exists() || version.IsDir() {
		return merge.File{Mode: version.Mode}
	}
	content := &Content{kind: version.Type(), Size: version.Size, Target: version.Target, sum: version.Sum}
	if version.Kept != "" {
		content.open = func() (*view.Content, error) {
			file, st, err := w.record.Open(version)
			if err != nil {
				return nil, fmt.Errorf("the commit's record lacks a file: %w", err)
			}
			return &view.Content{File: file, Size: version.Size, Host: st}, nil
		}
	}
	return merge.File{Mode: version.Mode, Content: content}
}

// tie keeps repositories and databases whole. What the owner has since put in one is worthless without the rest.
func (w *wayBack) tie(diff *merge.Diff, made map[string]bool, prefer merge.Side) error {
	tops := map[string]*merge.Change{}
	for _, c := range diff.Changes {
		if c.Kind != merge.Deleted {
			continue
		}
		if top := tops[host.Parent(c.Source)]; top != nil {
			tops[c.Source] = top
			diff.Tie(merge.RepoUsed, top, c)
		} else if made[c.Source] {
			tops[c.Source] = c
		}
	}
	for database, changes := range w.databases(diff) {
		// A record's id is the time of its commit.
		why := w.inUse(database, changes, int64(w.record.ID))
		if why != "" && prefer == merge.Overlay {
			return merge.Refuse(database, merge.InTheWay.With(why))
		}
		if why != "" {
			changes[0].Suspicion = merge.Database.With()
		}
	}
	return nil
}
