// Package land is the only code that writes to the workspace. It makes a set
// of paths hold new things, wholly or not at all, whatever fails and whenever
// the process or the machine stops.
//
// New files are made in a stage on the workspace's filesystem. Once they and
// the list of steps are durable, each step is one rename or chmod, and what it
// displaces goes to the stage. A step can be taken back without knowing
// whether it ran, since the files' identities tell. Until a commit is marked
// done, recovery takes all of it back.
//
// Other programs can see a commit half-way.
package land

import (
	"fmt"
	"maps"
	"slices"

	"github.com/agentfs-go/agentfs/overlay/internal/host"
	"golang.org/x/sys/unix"
)

// File is what a path is to hold.
type File struct {
	// Mode has the type too.
	Mode     uint32
	UID, GID uint32
	Rdev     uint64
	Xattrs   map[string]string
	// New is set if it carries on no workspace file, and so takes its folder's default ACL.
	New bool
	// Target is a symbolic link's.
	Target string
	// Fill writes a regular file's content. Those of several files may run at once.
	Fill func(host.File) error
	// From, if set, is a workspace file that has the content. It is moved if the plan also removes it.
	From string
	// Source, if set, is another path of whose file this is a later version.
	Source string
	// Group, unless zero, is the same for files that are hard links of each other.
	Group uint64
}

// IsDir reports whether the file is a directory. A nil one is not.
func (f *File) IsDir() bool { return f != nil && f.Mode&unix.S_IFMT == unix.S_IFDIR }

// Plan says what to remove and what to put, by path. Whatever is replaced must be removed too.
type Plan struct {
	root    *host.Root
	removes map[string]host.Stat
	puts    map[string]*File
}

// NewPlan returns an empty plan.
func NewPlan(root *host.Root) *Plan {
	return &Plan{root: root, removes: map[string]host.Stat{}, puts: map[string]*File{}}
}

// Remove takes a file away, provided that it is still as described. A directory goes only if it ends up empty.
func (p *Plan) Remove(path string, st host.Stat) {
	if _, again := p.removes[path]; st.Exists() && !again {
		p.removes[path] = st
	}
}

// Put makes a path hold a file. A directory that is there already only takes the mode.
func (p *Plan) Put(path string, file *File) { p.puts[path] = file }

// Removes reports whether the plan removes or replaces a path.
func (p *Plan) Removes(path string) bool { return p.removes[path].Exists() }

// Empty reports whether the plan does nothing.
func (p *Plan) Empty() bool { return len(p.removes)+len(p.puts) == 0 }

// Paths lists all that the plan touches, parents first.
func (p *Plan) Paths() []string {
	paths := slices.AppendSeq(slices.Collect(maps.Keys(p.removes)), maps.Keys(p.puts))
	slices.Sort(paths)
	return slices.Compact(paths)
}

// Clash is a path at which the workspace is not as the plan needs it.
type Clash struct{ Path, Why string }

func (c *Clash) Error() string { return fmt.Sprintf("%s: %s", c.Path, c.Why) }

func changedMeanwhile(path string) error {
	return &Clash{path, "the owner changed it during the commit"}
}

// Complete adds default ACLs, and spares the directories that will not be empty. It returns those.
func (p *Plan) Complete() (spared []string, err error) {
	paths := p.Paths()
	for _, path := range slices.Backward(paths) {
		if !p.removes[path].IsDir() || p.puts[path].IsDir() {
			continue
		}
		entries, err := p.root.List(path)
		if err != nil {
			return nil, err
		}
		if !slices.ContainsFunc(entries, func(entry host.Entry) bool { return !p.Removes(host.Join(path, entry.Name)) }) {
			continue
		}
		if p.puts[path] != nil {
			return nil, &Clash{path, "the folder that it would replace holds files that must stay"}
		}
		delete(p.removes, path)
		spared = append(spared, path)
	}
	return spared, p.passDefaults(paths)
}
