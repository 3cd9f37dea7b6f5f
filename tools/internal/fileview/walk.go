package fileview

import (
	"context"
	"io/fs"
	"runtime"
	"slices"
	"strings"
	"sync"

	"github.com/agentfs-go/agentfs/policy"
	"github.com/agentfs-go/agentfs/tools/internal/toolerr"
)

const (
	batchSize     = 32 // files that a worker takes at once
	maxWorkers    = 12 // more gain nothing, as ripgrep found too
	maxIgnoreFile = 8 << 20
)

// Entry is something that a walk came across. The Info of its Place is not filled in.
type Entry struct {
	Place
	Type     fs.FileMode
	Relative string // its path from where the walk began
	Err      error  // set on a second visit to a folder that could not be read
}

// Walk visits what lies below a folder, in parallel and roughly in order of
// path. It follows no link and enters no .git.
type Walk struct {
	// GitIgnore leaves out what git would ignore.
	GitIgnore bool
	// Visitor is called once by each worker. What it returns is called for
	// each entry, and says of a folder whether to enter it.
	Visitor func() func(Entry) bool

	top Place

	mutex   sync.Mutex // guards the rest
	changed sync.Cond
	stack   []job
	busy    int
	failure error
	ignored bool
}

// job is a folder to read, if entries is nil, or some of its entries to visit.
type job struct {
	dir     Place
	ignore  *policy.Ignore
	entries []fs.DirEntry
}

// Run walks the folder top, and reports whether it ignored anything. A Walk runs once.
func (w *Walk) Run(ctx context.Context, top Place) (ignored bool, err error) {
	w.top, w.changed.L, w.stack = top, &w.mutex, []job{{dir: top}}
	if w.GitIgnore {
		w.stack[0].ignore = inherited(top)
	}
	var workers sync.WaitGroup
	for range min(runtime.GOMAXPROCS(0), maxWorkers) {
		workers.Go(func() {
			visit := w.Visitor()
			for j, ok := w.take(); ok; j, ok = w.take() {
				w.do(ctx, j, visit)
			}
		})
	}
	workers.Wait()
	if w.failure != nil {
		return false, w.failure
	}
	return w.ignored, ctx.Err()
}

func (w *Walk) take() (job, bool) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	for len(w.stack) == 0 && w.busy > 0 {
		w.changed.Wait()
	}
	if len(w.stack) == 0 || w.failure != nil {
		return job{}, false
	}
	j := w.stack[len(w.stack)-1]
	w.stack, w.busy = w.stack[:len(w.stack)-1], w.busy+1
	return j, true
}

func (w *Walk) do(ctx context.Context, j job, visit func(Entry) bool) {
	var more []job
	ignored, err := false, ctx.Err()
	defer func() {
		if cause := recover(); cause != nil { // on this goroutine it would end the program
			err = toolerr.Internal.New("walking %q: %v", j.dir, cause)
		}
		slices.Reverse(more)
		w.mutex.Lock()
		defer w.mutex.Unlock()
		w.stack, w.busy, w.ignored = append(w.stack, more...), w.busy-1, w.ignored || ignored
		if err != nil {
			w.failure = err
		}
		w.changed.Broadcast()
	}()
	if err != nil {
		return
	}
	if j.entries == nil {
		more, err = w.read(j, visit)
		return
	}
	for _, entry := range j.entries {
		p := j.dir.Child(entry.Name())
		if j.ignore.Match(p.Name, entry.IsDir()) {
			ignored = true
		} else if visit(w.entry(p, entry.Type())) && entry.IsDir() && entry.Name() != ".git" {
			more = append(more, job{dir: p, ignore: j.ignore})
		}
	}
}

func (w *Walk) entry(p Place, kind fs.FileMode) Entry {
	e := Entry{Place: p, Type: kind, Relative: p.Name}
	if w.top.Name != "." {
		e.Relative = p.Name[len(w.top.Name)+1:]
	}
	return e
}

// read splits a folder into jobs, so that workers share even a single large one.
func (w *Walk) read(j job, visit func(Entry) bool) ([]job, error) {
	entries, err := j.dir.ReadDir()
	if err != nil && j.dir.Name == w.top.Name {
		return nil, err
	} else if err != nil {
		e := w.entry(j.dir, fs.ModeDir)
		e.Err = err
		visit(e)
		return nil, nil
	}
	if w.GitIgnore {
		j.ignore = withRules(j.ignore, j.dir, func(name string) bool {
			_, found := slices.BinarySearchFunc(entries, name, func(e fs.DirEntry, name string) int { return strings.Compare(e.Name(), name) })
			return found
		})
	}
	var jobs []job
	for j.entries = range slices.Chunk(entries, batchSize) {
		jobs = append(jobs, j)
	}
	return jobs, nil
}

// inherited returns the rules that the folders above top give it. A caller who
// names an ignored folder wants to see inside, so the rules that ignore it are dropped.
func inherited(top Place) (ignore *policy.Ignore) {
	if top.Name == "." {
		return nil
	}
	dir := Place{Root: top.Root, Name: "."}
	for name := range strings.SplitSeq(top.Name, "/") {
		ignore = withRules(ignore, dir, dir.holds)
		if dir = dir.Child(name); ignore.Match(dir.Name, true) {
			ignore = nil
		}
	}
	return ignore
}

// withRules adds the rules that dir brings. A repository does not inherit those of another.
func withRules(ignore *policy.Ignore, dir Place, holds func(name string) bool) *policy.Ignore {
	folder := dir.Name
	if folder == "." {
		folder = ""
	}
	add := func(file Place) {
		if file.Refresh() == nil && file.Info != nil {
			if content, err := file.PeekFile(maxIgnoreFile); err == nil { // as git does, go on without it
				ignore = ignore.With(folder, content)
			}
		}
	}
	if holds(".git") {
		ignore = nil
		add(dir.Child(".git/info/exclude"))
	}
	if holds(".gitignore") {
		add(dir.Child(".gitignore"))
	}
	return ignore
}
