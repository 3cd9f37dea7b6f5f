package commit

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/agentfs-go/agentfs/internal/problem"
	"github.com/agentfs-go/agentfs/overlay/internal/change"
	"github.com/agentfs-go/agentfs/overlay/internal/host"
	"github.com/agentfs-go/agentfs/overlay/internal/patch"
	"github.com/agentfs-go/agentfs/overlay/internal/state"
	"github.com/agentfs-go/agentfs/overlay/internal/tree"
	"github.com/agentfs-go/agentfs/overlay/internal/view"
	"github.com/agentfs-go/agentfs/policy"
	"golang.org/x/sys/unix"
)

// diffMax is the size of the largest file that a diff includes.
const diffMax = 64 << 20

// DiffOptions are those of overlay.DiffOptions.
type DiffOptions struct {
	Paths                  []string
	Ignored, Binary, Agent bool
	Since, Against         string
}

// DiffFile is one file of a diff.
type DiffFile struct {
	Path, From string
	patch.Count
	Change *change.Change // nil unless the diff is against the bases
}

// DiffResult says what a diff holds, and what it leaves out.
type DiffResult struct {
	Revision string
	Files    []DiffFile
	Omitted  []Note
}

// Diff writes a patch.
func (d *Desk) Diff(ctx context.Context, w io.Writer, options DiffOptions) (*DiffResult, error) {
	// The patch goes to a file first, so that a slow reader does not hold the agent up.
	spool, err := os.CreateTemp(state.Dir(d.StateDir, d.Name), "diff")
	if err != nil {
		return nil, err
	}
	defer spool.Close()
	if err := os.Remove(spool.Name()); err != nil {
		return nil, err
	}
	result, err := d.differences(ctx, options, func(old, now patch.Side) (patch.Count, error) {
		return patch.Write(spool, old, now, options.Binary)
	})
	if err == nil {
		_, err = io.Copy(w, io.NewSectionReader(spool, 0, 1<<62))
	}
	return result, err
}

// Export writes both sides of a diff as files, in the folders a and b of dir.
func (d *Desk) Export(ctx context.Context, dir string, options DiffOptions) error {
	var roots [2]*os.Root
	for i, name := range []string{"a", "b"} {
		err := os.MkdirAll(filepath.Join(dir, name), 0o700)
		if err == nil {
			roots[i], err = os.OpenRoot(filepath.Join(dir, name))
		}
		if err != nil {
			return err
		}
		defer roots[i].Close()
	}
	_, err := d.differences(ctx, options, func(old, now patch.Side) (patch.Count, error) {
		var err error
		// A link becomes a file that holds its target, so that no viewer follows it.
		for i, side := range []patch.Side{old, now} {
			if side.Mode != 0 {
				err = errors.Join(err, roots[i].MkdirAll(host.Parent(side.Path), 0o700), roots[i].WriteFile(side.Path, side.Content, 0o600))
			}
		}
		return patch.Count{}, err
	})
	return err
}

// A side is a file in some view, under the name that the diff gives it.
type side struct {
	path  string
	view  *view.View
	place *view.Place // nil if there is no file
}

type differ struct {
	*DiffResult
	ctx     context.Context
	options DiffOptions
	paths   change.Paths
	view    *view.View
	emit    func(old, now patch.Side) (patch.Count, error)
	omitted map[string]bool
}

func (d *Desk) differences(ctx context.Context, options DiffOptions, emit func(old, now patch.Side) (patch.Count, error)) (*DiffResult, error) {
	paths, err := change.NewPaths(options.Paths)
	if err != nil {
		return nil, err
	}
	if options.Since != "" && options.Against != "" {
		return nil, problem.Usage("give one of them", "a diff cannot be both since a checkpoint and against an overlay")
	}
	df := &differ{DiffResult: &DiffResult{}, ctx: ctx, options: options, paths: paths, emit: emit, omitted: map[string]bool{}}
	return df.DiffResult, d.Tree.Pause(false, func(p *tree.Paused) error {
		set, err := d.scan(ctx, p)
		if err != nil {
			return err
		}
		df.view, df.Revision = p.View, d.remember(set)
		other := *p.View
		switch {
		case options.Since != "":
			point, err := find(p.DB, options.Since)
			if err != nil {
				return err
			}
			other.Tables = other.Tables.With(p.DB.BackTo(point.ID))
		case options.Against != "":
			db, err := state.Read(d.StateDir, options.Against)
			if errors.Is(err, os.ErrNotExist) {
				return &problem.Error{Message: fmt.Sprintf("there is no overlay %q", options.Against), Fix: "`agentfs list` lists them"}
			}
			if err != nil {
				return err
			}
			defer db.Close()
			other.Tables, other.Store = db.Tables, db.Store
		default:
			return df.changes(set)
		}
		return df.compare(&other, change.NewIgnorer(p.View, d.Indexes))
	})
}

func (df *differ) omit(path, why string) {
	if !df.omitted[path] {
		df.omitted[path], df.Omitted = true, append(df.Omitted, Note{path, why})
	}
}

// skipsIgnored leaves an ignored file out, unless it was asked for.
func (df *differ) skipsIgnored(ignored bool, path, under string) bool {
	request := change.Request{Paths: df.paths, Ignored: df.options.Ignored}
	if !request.HoldsIgnored(&change.Change{Path: path, Ignored: ignored, IgnoredUnder: under}) {
		return false
	}
	if under != "" {
		path = under + "/"
	}
	df.omit(path, "ignored")
	return true
}

func (df *differ) compare(other *view.View, ignorer *change.Ignorer) error {
	return change.Compare(other, df.view, func(path string, old, now *view.Place) error {
		if !df.paths.Cover(path) {
			return nil
		}
		if old != nil && now != nil && other.Stat(old).Mode == df.view.Stat(now).Mode && change.SameContent(other, old, df.view, now) {
			return nil
		}
		if ignored, under := ignorer.Match(path, false); df.skipsIgnored(ignored, path, under) {
			return nil
		}
		return df.file(nil, side{path, other, old}, side{path, df.view, now})
	})
}

func (df *differ) changes(set *change.Set) error {
	for _, c := range set.All {
		moves := c.Kind == change.Renamed && c.IsDir()
		var err error
		switch {
		case c.Implied() || !moves && !df.paths.Want(c) || df.skipsIgnored(c.Ignored, c.Path, c.IgnoredUnder):
		case c.Conflict == change.Vanished:
			df.omit(c.Path, c.Conflict)
		case moves:
			err = df.moved(set, c.Source, c.Path)
		case c.IsDir() && c.Kind == change.Modified:
			df.omit(c.Path, "a patch cannot hold a folder's mode")
		case c.IsDir():
			df.omit(c.Path, "a patch cannot hold an empty folder")
		default:
			now := side{c.Path, df.view, &c.Place}
			if c.Kind == change.Deleted {
				now.place = nil
			}
			err = df.file(c, side{c.Source, df.view, oldPlace(c)}, now)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// oldPlace returns the base if it is kept and the agent edited the file, so that the owner's edits do not show as reverted.
func oldPlace(c *change.Change) *view.Place {
	switch {
	case c.Base == nil:
		return nil
	case c.Base.IsSymlink() || c.Base.Is(state.Kept) && (c.Writes || c.Kind == change.Deleted || !c.Place.Backed()):
		place := change.BasePlace(c.Base)
		place.Path = c.Source
		return place
	case !c.Now.Exists() || c.Now.IsDir():
		return nil
	}
	return change.Real(c.Source, c.Now)
}

// moved gives a rename for each file of a renamed directory that has no change of its own.
func (df *differ) moved(set *change.Set, from, to string) error {
	entries, err := df.view.Host.List(from)
	slices.SortFunc(entries, func(a, b host.Entry) int { return strings.Compare(a.Name, b.Name) })
	for _, entry := range entries {
		source, path := host.Join(from, entry.Name), host.Join(to, entry.Name)
		if c := set.BySource(source); err != nil || c != nil && !c.Void || df.view.HidesOrigin(source, entry.Type) {
			continue
		}
		if entry.Type == unix.S_IFDIR {
			err = df.moved(set, source, path)
		} else if st, _ := df.view.Host.Stat(source); st.Exists() && (df.paths.Cover(source) || df.paths.Cover(path)) {
			place := change.Real(source, st)
			err = df.file(nil, side{source, df.view, place}, side{path, df.view, place})
		}
	}
	return err
}

func (df *differ) file(c *change.Change, old, now side) error {
	if err := df.ctx.Err(); err != nil {
		return err
	}
	if old.place != nil && now.place != nil && old.path != now.path && old.place.Type() == unix.S_IFLNK {
		// git apply writes below a link only if the patch deletes that, not if it moves it.
		if there, err := df.view.Find(old.path); err == nil && there.IsDir() {
			return errors.Join(df.file(c, old, side{path: old.path}), df.file(c, side{}, now))
		}
	}
	file := DiffFile{Path: now.path, Change: c}
	var loaded [2]patch.Side
	for i, s := range []side{old, now} {
		why, err := df.load(s, &loaded[i], old.place == now.place)
		if why != "" {
			df.omit(file.Path, why)
		}
		if err != nil || why != "" {
			return err
		}
	}
	if loaded[0].Mode != 0 && loaded[1].Mode != 0 && old.path != now.path {
		file.From = old.path
	}
	if file.From == "" && patch.GitMode(loaded[0].Mode) == patch.GitMode(loaded[1].Mode) && string(loaded[0].Content) == string(loaded[1].Content) {
		df.omit(file.Path, "a patch cannot hold this change of mode")
		return nil
	}
	var err error
	file.Count, err = df.emit(loaded[0], loaded[1])
	df.Files = append(df.Files, file)
	return err
}

// load reads a side, or says why the diff leaves its file out. The content of a file that only moves is not needed.
func (df *differ) load(s side, into *patch.Side, onlyMoves bool) (why string, err error) {
	if s.place == nil {
		return "", nil
	}
	st := s.view.Stat(s.place)
	*into = patch.Side{Path: s.path, Mode: st.Mode}
	allow, _ := s.view.Rights(s.place)
	switch {
	case slices.Contains(strings.Split(s.path, "/"), ".git"):
		return "git applies no patch inside a git directory", nil
	case df.options.Agent && (allow&s.view.Allowed(s.path, false)&policy.Read == 0):
		return "policy denies reading it", nil
	case !st.IsRegular() && !st.IsSymlink():
		return "a patch cannot hold a special file", nil
	case onlyMoves:
		return "", nil
	case st.IsSymlink():
		target, err := s.view.Readlink(s.place)
		into.Content = []byte(target)
		return "", err
	}
	switch into.Content, err = s.view.Read(s.place, diffMax); {
	case errors.Is(err, unix.EFBIG):
		return fmt.Sprintf("larger than %d MiB", diffMax>>20), nil
	case errors.Is(err, unix.EACCES):
		return "it cannot be read", nil
	}
	return "", err
}
