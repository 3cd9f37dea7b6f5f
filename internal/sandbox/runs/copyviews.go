package runs

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/agentfs-go/agentfs/fs"
	"github.com/agentfs-go/agentfs/internal/display"
	"github.com/agentfs-go/agentfs/internal/layout"
	"github.com/agentfs-go/agentfs/internal/problem"
	"github.com/agentfs-go/agentfs/internal/roots"
	"github.com/agentfs-go/agentfs/internal/sandbox"
	"github.com/agentfs-go/agentfs/internal/verbs"
	"github.com/agentfs-go/agentfs/overlay"
)

// withoutFUSE adds the way round to an error that says why no view can be mounted.
func withoutFUSE(err error) error {
	if err == nil {
		return nil
	}
	failure := display.AsError(err)
	fix := "add --copy, which needs no FUSE"
	if failure.Hint != "" {
		fix += "; or " + failure.Hint
	}
	return &problem.Error{Code: problem.Code(failure.Code), Cause: err, Message: failure.Message, Fix: fix}
}

// readyToMount finds what would keep a sandbox from having mounted views with all the work so far.
func (rs *Runs) readyToMount(c *verbs.Call, request *sandbox.Request) error {
	if request.Copy != nil {
		return nil
	}
	if err := rs.Copies.BeforeReading(c.Overlay); err != nil || c.Roots.Workspace().Mountpoint() != "" {
		return err
	}
	return withoutFUSE(fs.Available())
}

// prepareCopies is prepare for a sandbox on real folders. It leaves them for layOut to fill.
func (rs *Runs) prepareCopies(h *Held, c *verbs.Call, request *sandbox.Request, homes []*roots.Root, native []string) error {
	folders, err := makeNative(c.Place, native)
	if err != nil {
		return err
	}
	h.Grant = &sandbox.Grant{Native: folders, Config: new(sandbox.FileOf(c.Rules.Now().Config)), Copy: new(sandbox.CopyGrant)}
	h.copied = &copied{options: map[*roots.Root]overlay.CopyOptions{}, findNeeded: rs.profileFiles}
	for _, r := range c.Roots.All() {
		if dir := r.Overlay.Copy().Dir(); r.Kind == roots.Workspace {
			h.Grant.Workspace = dir
		} else if r.Kind != roots.Private || slices.Contains(homes, r) {
			h.Grant.Views = append(h.Grant.Views, sandbox.Folder{Source: dir, Target: r.Path})
		} else {
			continue
		}
		h.copied.options[r] = overlay.CopyOptions{Links: map[string]string{}, Stubs: map[string]string{}}
	}
	for _, home := range homes {
		trimHome(h, c, request, home)
	}
	if git := c.Roots.FollowerOf(c.Roots.Workspace()); git != nil {
		joinGitDir(h.copied.options, c.Roots.Workspace(), git, request.Copy.Bare)
	}
	if request.Copy.Bare {
		if err := linkCopies(h, c, request); err != nil {
			return err
		}
	}
	h.Grant.Warnings = append(h.Grant.Warnings, copyHomeFiles(c, homes, request)...)
	return nil
}

// trimHome keeps the large folders of a home out of its copy.
func trimHome(h *Held, c *verbs.Call, request *sandbox.Request, home *roots.Root) {
	found := surveyHome(home.Path, request, mountPoints(c.Roots, request, request.Native))
	for _, dir := range found.programs {
		inside, _ := layout.Within(home.Path, dir)
		h.undo = append(h.undo, home.Overlay.Anchor(inside))
	}
	h.Grant.Copy.Programs = append(h.Grant.Copy.Programs, found.programs...)
	options := h.copied.options[home]
	options.Omit = func(inside string) bool {
		path := filepath.Join(home.Path, inside)
		isAround := func(dir string) bool { return layout.Holds(dir, path) }
		return slices.ContainsFunc(found.omitted, isAround) && !holdsAny(path, h.copied.needed)
	}
	h.copied.options[home] = options
	if len(found.omitted) > 0 {
		h.Grant.Warnings = append(h.Grant.Warnings, "too large for the copy of your home, and left out: "+display.Some(found.omitted))
	}
}

// profileFiles returns the files of the running commands' profiles.
func (rs *Runs) profileFiles() (paths []string) {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	for _, run := range rs.active {
		paths = slices.Concat(paths, run.Reveal, run.Keep, run.Settings, run.Databases)
	}
	return paths
}

// linkCopies stands in for the mounts that a bare sandbox cannot have, with symbolic links.
func linkCopies(h *Held, c *verbs.Call, request *sandbox.Request) (err error) {
	workspace := c.Roots.Workspace()
	shown := slices.Concat(h.Grant.Views, h.Grant.Native, []sandbox.Folder{{Source: h.Grant.Workspace, Target: workspace.Path}})
	for _, dir := range slices.Concat(request.AllowWrite, h.Grant.Copy.Programs) {
		shown = append(shown, sandbox.Folder{Source: dir, Target: dir})
	}
	for _, folder := range shown {
		if outer, inside := c.Roots.Around(folder.Target); h.copied.options[outer].Links != nil {
			h.copied.options[outer].Links[inside] = folder.Source
		}
	}
	for _, r := range c.Roots.OfKind(roots.Extra) {
		h.Grant.Warnings = append(h.Grant.Warnings, "the command finds "+r.Path+" at "+r.Overlay.Copy().Dir())
	}
	parent := filepath.Join(c.Place.OverlayDir(), "copy", "tmp")
	if err := os.MkdirAll(parent, 0o700); err != nil {
		return err
	}
	if h.Grant.Copy.Tmp, err = os.MkdirTemp(parent, ""); err == nil {
		h.undo = append(h.undo, func() { _ = os.RemoveAll(h.Grant.Copy.Tmp) }) // else it goes with the overlay
	}
	return err
}

// joinGitDir ties the copy of a linked worktree or a submodule to that of its git directory.
func joinGitDir(options map[*roots.Root]overlay.CopyOptions, workspace, git *roots.Root, bare bool) {
	const pointer, prefix = ".git", "gitdir: "
	text, err := os.ReadFile(filepath.Join(workspace.Path, pointer))
	dir := strings.TrimSpace(strings.TrimPrefix(string(text), prefix))
	if !filepath.IsAbs(dir) {
		dir = filepath.Join(workspace.Path, dir)
	}
	dir, unresolved := filepath.EvalSymlinks(dir)
	inside, found := layout.Within(git.Path, dir)
	if !found || errors.Join(err, unresolved) != nil {
		return
	}
	forGit := options[git]
	forGit.Index, forGit.WorkTreeRules = filepath.Join(inside, "index"), workspace.Policy
	options[git] = forGit
	if bare {
		options[workspace].Stubs[pointer] = prefix + filepath.Join(git.Overlay.Copy().Dir(), inside) + "\n"
	}
}

// layOut fills the copies of a sandbox, once its views are as its command is to find them.
func (rs *Runs) layOut(h *Held, c *verbs.Call) error {
	if h.copied == nil {
		return nil
	}
	if err := rs.saveRequests(c.Overlay); err != nil {
		return err
	}
	h.undo = append(h.undo, func() { h.warnings = append(h.warnings, rs.Copies.close(c.Overlay, h.copied, !h.cutOff)...) })
	if err := rs.Copies.open(c.Overlay, h.copied); err != nil {
		return err
	}
	h.Grant.Warnings = append(h.Grant.Warnings, rs.Copies.Untold()...)
	return Checkpoint(c, h.Grant)
}

// runOnCopies counts the command of a run in, if that is on copies.
func (rs *Runs) runOnCopies(h *Held, c *verbs.Call) error {
	if h.copied == nil {
		return nil
	}
	leave, err := rs.Copies.enter(c.Overlay, false)
	if err == nil {
		h.undo = append(h.undo, leave)
	}
	return err
}

// hasEnded reports whether a run has said how its command ended.
func (rs *Runs) hasEnded(id int64) bool {
	status, _ := rs.statuses.Load(id)
	return status != (*int)(nil)
}
