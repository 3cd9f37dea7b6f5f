// Package fileview is the file system as a tool sees it: several roots behind one
// set of paths. It resolves links and ".." itself and hands an afero.Fs only
// plain relative names, so that every Fs behaves alike.
//
// It is not the guard against a link that is swapped in between two steps.
// That is up to the Fs, and the overlay and tools.Dir both see to it.
package fileview

import (
	"io/fs"
	"path"
	"strings"
	"syscall"

	"github.com/spf13/afero"

	"github.com/agentfs-go/agentfs/tools/internal/text"
	"github.com/agentfs-go/agentfs/tools/internal/toolerr"
)

// Linux's own limits.
const (
	maxPath  = 4096
	maxName  = 255
	maxLinks = 40
)

// nowhere is the absolute path of a workspace that has none. No caller can spell it.
const nowhere = "/\x00"

// Root is one tree of files.
type Root struct {
	Slug  string   // empty for the workspace
	Paths []string // the absolute paths that name it, its real one first
	Fs    afero.Fs

	atomic bool // Fs is inside a transaction of its own
}

// View is a workspace and the other roots.
type View struct {
	Roots  []*Root // the workspace first
	Strict bool    // refuse absolute paths and ".."

	// Gone, if set, names files that are about to be removed, and so count as missing.
	Gone func(Place) bool

	fence *Place // if set, paths start here and may not leave
}

// Place is a resolved path: no part of it but the last can be a link.
type Place struct {
	Root *Root
	Name string      // relative to the root, which itself is "."
	Info fs.FileInfo // nil if nothing is there

	blocker string // the file that stands where a parent folder should be
}

// String returns the path by which callers know p.
func (p Place) String() string {
	if p.Root.Slug == "" {
		return p.Name
	}
	return path.Join("/", p.Root.Slug, p.Name)
}

// Absolute returns the real path of p, or "" if its root has none.
func (p Place) Absolute() string {
	if len(p.Root.Paths) == 0 {
		return ""
	}
	return path.Join(p.Root.Paths[0], p.Name)
}

// position returns an absolute path that leads back to p.
func (p Place) position() string {
	switch {
	case len(p.Root.Paths) > 0:
		return p.Absolute()
	case p.Root.Slug != "":
		return p.String()
	}
	return path.Join(nowhere, p.Name)
}

// Child returns the place of an entry of the folder p. Its Info is not filled in.
func (p Place) Child(name string) Place {
	if p.Name != "." {
		name = p.Name + "/" + name
	}
	return Place{Root: p.Root, Name: name}
}

// Parent returns the folder that holds p. Its Info is not filled in.
func (p Place) Parent() Place { return Place{Root: p.Root, Name: path.Dir(p.Name)} }

// Within reports whether p is dir or lies below it.
func (p Place) Within(dir Place) bool {
	_, below := cutFolder(p.Name, dir.Name)
	return p.Root == dir.Root && (below || dir.Name == ".")
}

// IsDir reports whether a folder is at p.
func (p Place) IsDir() bool { return p.Info != nil && p.Info.IsDir() }

// IsLink reports whether a symbolic link is at p.
func (p Place) IsLink() bool { return p.Info != nil && p.Info.Mode()&fs.ModeSymlink != 0 }

// cutFolder returns name relative to folder, if it is folder or lies below it.
func cutFolder(name, folder string) (string, bool) {
	if name == folder {
		return ".", true
	}
	return strings.CutPrefix(name, strings.TrimSuffix(folder, "/")+"/")
}

// locate finds the innermost root that holds an absolute path.
func (v *View) locate(absolute string) (best Place, found bool) {
	longest := 0
	try := func(root *Root, folder string) {
		if name, ok := cutFolder(absolute, folder); ok && len(folder) > longest {
			best, longest = Place{Root: root, Name: name}, len(folder)
		}
	}
	try(v.Roots[0], nowhere)
	for _, root := range v.Roots {
		for _, folder := range root.Paths {
			try(root, path.Clean(folder))
		}
		if root.Slug != "" {
			try(root, "/"+root.Slug)
		}
	}
	return best, longest > 0
}

// Resolve finds the place that a caller's path leads to, through a final link too.
func (v *View) Resolve(name string) (Place, error) { return v.resolve(name, true) }

// ResolveName is Resolve, but stops at a final link.
func (v *View) ResolveName(name string) (Place, error) { return v.resolve(name, false) }

func (v *View) resolve(name string, follow bool) (Place, error) {
	if len(name) > maxPath || strings.ContainsRune(name, 0) {
		return Place{}, toolerr.Invalid.New("%q is not a path: it is too long or holds a NUL", text.Clip(name, 80))
	}
	start := Place{Root: v.Roots[0], Name: "."}
	if v.fence != nil {
		start = *v.fence
	}
	// Taken as they stand, these would make a folder named "~" or "file:".
	if first, _, more := strings.Cut(name, "/"); more && (first == "~" || first == "$HOME" || first == "file:") && !start.holds(first) {
		return Place{}, toolerr.Outside.New("%q is not a path in the workspace: %s is not expanded", name, first).
			Hintf("give a path relative to the workspace; for a folder of that very name, start with ./")
	}
	p, err := v.travel(start, name, follow)
	if err == nil && p.Info == nil && !strings.HasPrefix(name, "./") {
		err = p.refuseWindowsPath(name)
	}
	if err != nil || !v.Strict {
		return p, err
	}
	_, bySlug := cutFolder(name, "/"+p.Root.Slug)
	if path.IsAbs(name) && (p.Root.Slug == "" || !bySlug) || strings.Contains("/"+name+"/", "/../") {
		return p, toolerr.Outside.New("%q: strict_paths refuses absolute paths and \"..\"", name).Hintf("write %q", p)
	}
	return p, nil
}

// refuseWindowsPath fails if the part of p that is missing has a drive or a backslash, which would become part of a name.
func (p Place) refuseWindowsPath(name string) error {
	const literally = "for a name with that very character, start with ./"
	hasDrive := len(name) > 2 && name[1] == ':' && (name[2] == '/' || name[2] == '\\')
	if !hasDrive && !strings.Contains(name, `\`) {
		return nil
	}
	missing := p.firstMissing()
	if hasDrive && missing.Parent().Name == "." {
		return toolerr.Outside.New("%q is a Windows path, with a drive", name).
			Hintf("give a path relative to the workspace, with / between folders; " + literally)
	}
	if strings.Contains(path.Base(missing.Name)+p.Name[len(missing.Name):], `\`) {
		return toolerr.Invalid.New("'%s' has a backslash, which separates no folders here", name).
			Hintf("write %q; "+literally, path.Clean(strings.ReplaceAll(name, `\`, "/")))
	}
	return nil
}

// holds reports whether the folder p has an entry of this name.
func (p Place) holds(name string) bool {
	child := p.Child(name)
	return child.Refresh() == nil && child.Info != nil
}

// Reslash gives an absolute path the slash back that went with the prefix of "a/home/me/project/file".
// It leaves a name that could be meant as it stands, such as app/x in the workspace /app.
func (v *View) Reslash(name string) string {
	first, _, _ := strings.Cut(name, "/")
	for _, root := range v.Roots {
		for _, folder := range root.Paths {
			if _, below := cutFolder("/"+name, folder); below && strings.Count(folder, "/") > 1 && !(Place{Root: v.Roots[0], Name: "."}).holds(first) {
				return "/" + name
			}
		}
	}
	return name
}

// Follow finds what the link at p leads to.
func (v *View) Follow(p Place) (Place, error) { return v.Reach(p.Parent(), path.Base(p.Name)) }

// Reach is Resolve for a path that starts at the folder dir.
func (v *View) Reach(dir Place, name string) (Place, error) { return v.travel(dir, name, true) }

// travel takes name one part at a time, as the kernel does. Outside the roots,
// and below what is missing, it goes by the spelling alone.
func (v *View) travel(start Place, name string, follow bool) (Place, error) {
	at, rest, links := start.position(), name, 0
	if path.IsAbs(name) {
		at = "/"
	}
	var last Place
	for more := true; more; {
		var part string
		part, rest, more = strings.Cut(rest, "/")
		if len(part) > maxName {
			return Place{}, toolerr.At(text.Clip(name, 80), syscall.ENAMETOOLONG)
		}
		at = path.Join(at, part)
		p, inside := v.locate(at)
		if !inside {
			last = Place{}
			continue
		}
		if err := v.inspect(&p, last); err != nil {
			return Place{}, toolerr.At(name, err)
		}
		last = p
		if part == ".." {
			continue
		}
		if !p.IsLink() || !follow && strings.Trim(rest, "/") == "" {
			if p.Name == "." && strings.HasPrefix(rest, "..") {
				at = p.position() // leave a root by its real path, whichever name led in
			}
			continue
		}
		if links++; links > maxLinks {
			return Place{}, toolerr.At(name, syscall.ELOOP)
		}
		target, err := p.Readlink()
		if err != nil {
			return Place{}, err
		}
		if at = p.Parent().position(); path.IsAbs(target) {
			at = "/"
		}
		rest, more, last = target+"/"+rest, true, Place{}
	}
	return last, v.confine(last, name, links > 0)
}

// inspect fills in what is at p. previous is the step before it.
func (v *View) inspect(p *Place, previous Place) error {
	if p.Root == previous.Root && p.Name == previous.Name {
		*p = previous
		return nil
	}
	if p.Root == previous.Root && p.Within(previous) && !previous.IsDir() {
		if p.blocker = previous.blocker; previous.Info != nil {
			p.blocker = previous.String()
		}
		return nil
	}
	if v.Gone != nil && v.Gone(*p) {
		return nil
	}
	return p.Refresh()
}

func (v *View) confine(p Place, name string, byLink bool) error {
	how := "is"
	if byLink {
		how = "leads, by a symbolic link,"
	}
	if v.fence != nil && (p.Root == nil || !p.Within(*v.fence)) {
		return toolerr.Outside.New("%q %s outside sandbox_root", name, how).Hintf("give a path below %q", *v.fence)
	}
	if p.Root != nil {
		return nil
	}
	hint := "give a path relative to the workspace"
	for _, root := range v.Roots[1:] {
		hint += ", or one below /" + root.Slug
	}
	return toolerr.Outside.New("%q %s outside the workspace", name, how).Hintf("%s", hint)
}

// Narrow returns a view whose paths start at the folder dir and may not leave it.
func (v *View) Narrow(dir Place) *View {
	narrow := *v
	narrow.fence = &dir
	return &narrow
}
