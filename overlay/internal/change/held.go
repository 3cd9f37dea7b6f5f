package change

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/agentfs-go/agentfs/overlay/internal/host"
	"github.com/agentfs-go/agentfs/overlay/internal/merge"
	"github.com/agentfs-go/agentfs/overlay/internal/repo/git"
	"github.com/agentfs-go/agentfs/overlay/internal/state"
	"github.com/agentfs-go/agentfs/overlay/internal/view"
	"github.com/agentfs-go/agentfs/policy"
	"golang.org/x/sys/unix"
)

// sensitiveNames are the files and folders, at any depth, that the host may run or obey unasked.
var sensitiveNames = []string{
	policy.WorkspaceFile, ".envrc", ".direnv", ".mise.toml", "mise.toml", ".mise.local.toml", "mise.local.toml",
	// Git hooks, and what installs them.
	".githooks", ".husky", ".huskyrc", ".huskyrc.js", ".huskyrc.json", ".lefthook", ".lefthook-local", ".overcommit.yml",
	".pre-commit-config.yaml", ".pre-commit-config.yml", "prek.toml",
	// Editors.
	".vscode", ".idea", ".zed", ".helix", ".devcontainer", ".devcontainer.json",
	".dir-locals.el", ".exrc", ".nvimrc", ".nvim.lua", ".lvimrc",
	// Agents.
	".mcp.json", ".claude", ".claude.json", ".codex", ".gemini", ".cursor", ".windsurf", ".continue", ".kiro", ".roo",
	".opencode", "opencode.json", "opencode.jsonc", ".aider.conf.yml",
}

func sensitiveName(name string) bool {
	switch extension := filepath.Ext(name); extension {
	case ".code-workspace", ".sublime-project":
		return true
	case ".yml", ".yaml", ".toml", ".json", ".jsonc":
		if stem := strings.TrimPrefix(strings.TrimSuffix(name, extension), "."); stem == "lefthook" || stem == "lefthook-local" {
			return true
		}
	}
	return slices.Contains(sensitiveNames, name)
}

// holder decides which changes a commit holds back.
type holder struct {
	*Ignorer
	// reached are the places that the host runs by another name: through a link, or a setting of git's.
	reached []string
	gitDirs map[string]gitKind
}

type gitKind uint8

const (
	noRepo gitKind = iota + 1
	someRepo
	newBareRepo
)

func newHolder(v *view.View, indexes *git.Indexes) *holder {
	return &holder{Ignorer: NewIgnorer(v.Shown(), indexes), gitDirs: map[string]gitKind{}}
}

func (h *holder) judge(s *Set) {
	// A held change to a link leaves the workspace's own leading where it did.
	workspace := *s.Overlay
	workspace.Tables = state.NewTables()
	h.followLinks(s, s.Overlay)
	h.followLinks(s, &workspace)
	if s.Overlay.Frozen() != nil {
		h.followLinks(s, h.view)
	}
	for _, c := range s.All {
		if c.Void {
			continue
		}
		c.Ignored, c.IgnoredUnder = h.Match(c.Path, c.IsDir())
		if c.Source != "" && c.Source != c.Path {
			c.Ignored = c.Ignored && h.ignores(c.Source, c.IsDir())
		}
		if !c.Ignored {
			c.IgnoredUnder = ""
		}
		newSetID := c.Stat.IsRegular() && c.Result().Mode&(unix.S_ISUID|unix.S_ISGID) != 0
		// What is inert to add to a repository is not so to take away.
		c.Sensitive = newSetID || git.AtDir(c.Source) || h.sensitive(c.Path, c.Type()) || c.Kind == merge.Renamed && h.sensitive(c.Source, c.Type())
		if c.Blocked == "" {
			c.Blocked = blocked(s.Overlay, c)
		}
		if c.Kind == merge.Renamed && c.IsDir() && c.Now.Exists() {
			h.judgeMove(s, c)
		}
	}
}

// followLinks finds what the sensitive names lead to: those at the top, those beside or above any change, and the links that git tracks.
func (h *holder) followLinks(s *Set, v *view.View) {
	seen := map[string]bool{}
	var follow func(path string, depth int)
	follow = func(path string, depth int) {
		h.reached = append(h.reached, hops(v, path)...)
		place, err := v.Resolve(path, true)
		if place.Path != "" && place.Path != path && place.Path != host.Top {
			h.reached = append(h.reached, place.Path)
		}
		if err != nil || !place.IsDir() || depth == 0 || seen[place.Path] {
			return
		}
		seen[place.Path] = true
		entries, _ := v.List(&place)
		for _, entry := range entries {
			if entry.Type == unix.S_IFLNK || entry.Type == unix.S_IFDIR {
				follow(host.Join(place.Path, entry.Name), depth-1)
			}
		}
	}
	const depth = 2
	dirs := map[string]bool{host.Top: true}
	for _, c := range s.All {
		for dir := host.Parent(c.Path); !dirs[dir] && !h.ignores(dir, true); dir = host.Parent(dir) {
			dirs[dir] = true
		}
	}
	// The ignorer has now met the nested repositories above the changes.
	for _, abs := range h.obeyed {
		if path, inside := strings.CutPrefix(abs, v.Host.Abs(host.Top)+"/"); inside {
			h.reached = append(h.reached, path)
			follow(path, depth)
		}
	}
	repo := h.dirs[host.Top].repo
	for _, name := range repo.owners.Links() {
		if path, inside := strings.CutPrefix(name, repo.prefix); inside && slices.ContainsFunc(strings.Split(path, "/"), sensitiveName) {
			follow(path, depth)
		}
	}
	for dir := range dirs {
		place, err := v.Find(dir)
		if err != nil || !place.IsDir() {
			continue
		}
		entries, _ := v.List(&place)
		for _, entry := range entries {
			if entry.Type != unix.S_IFREG && sensitiveName(entry.Name) {
				follow(host.Join(dir, entry.Name), depth)
			} else if entry.Name == git.DotGit {
				follow(host.Join(dir, git.DotGit+"/hooks"), depth)
			}
		}
	}
}

// hops lists the paths that a chain of links names, any of which could be made to lead elsewhere.
func hops(v *view.View, path string) (paths []string) {
	const most = 40 // as in Linux
	for range most {
		place, err := v.Resolve(path, false)
		if err != nil || place.Type() != unix.S_IFLNK {
			break
		}
		target, err := v.Readlink(&place)
		if path = filepath.Join(host.Parent(place.Path), target); filepath.IsAbs(target) {
			path = strings.TrimPrefix(filepath.Clean(target), v.Host.Abs(host.Top)+"/")
		}
		if err != nil || path == host.Top || !filepath.IsLocal(path) {
			break
		}
		paths = append(paths, path)
	}
	return paths
}

func (h *holder) sensitive(path string, kind uint32) bool {
	if isJujutsuConfig(path) {
		return true
	}
	for _, target := range h.reached {
		if host.Within(path, target) || kind == unix.S_IFLNK && host.Within(target, path) {
			return true
		}
	}
	if _, name := host.Split(path); name == git.DotGit && kind != unix.S_IFDIR {
		return true
	}
	for at := path; at != host.Top; at = host.Parent(at) {
		dir, name := host.Split(at)
		if sensitiveName(name) {
			return true
		}
		rest := path[len(at)-len(name):]
		switch h.gitKind(dir) {
		case newBareRepo:
			return true
		case someRepo:
			if !git.Inert(rest) || kind == unix.S_IFLNK {
				return true
			}
		}
	}
	return false
}

// gitKind tells a git directory by its name or, as git does, by what it holds.
func (h *holder) gitKind(dir string) gitKind {
	if kind := h.gitDirs[dir]; kind != 0 {
		return kind
	}
	has := func(name string) (found, old bool) {
		place, err := h.view.Find(host.Join(dir, name))
		return err == nil, place.Origin == place.Path
	}
	kind := noRepo
	if _, name := host.Split(dir); name == git.DotGit {
		kind = someRepo
	} else if head, oldHead := has("HEAD"); head {
		objects, oldObjects := has("objects")
		refs, oldRefs := has("refs")
		if common, _ := has("commondir"); common || objects && refs {
			if kind = newBareRepo; oldHead && oldObjects && oldRefs {
				kind = someRepo
			}
		}
	}
	h.gitDirs[dir] = kind
	return kind
}

// judgeMove looks at each path that a directory's rename would make.
func (h *holder) judgeMove(s *Set, c *Change) {
	errEnough := errors.New("enough")
	_ = WalkReal(s.Overlay, c.Source, func(source string, kind uint32) error {
		path := c.Path + source[len(c.Source):]
		if h.sensitive(path, kind) && !h.sensitive(source, kind) && !git.InDir(source) {
			c.Sensitive = true
		}
		if filepath.Base(source) == git.DotGit && c.Twin != nil && s.Workspace[c.Slot+source[len(c.Source):]].Exists() {
			c.Blocked = bothRepos
		}
		for _, end := range []string{source, path} {
			if c.Blocked == "" {
				c.Blocked = denied(h.view, end, kind == unix.S_IFDIR, policy.Write)
			}
		}
		if c.Blocked = cmp.Or(c.Blocked, exposes(h.view, source, path, kind == unix.S_IFDIR)); c.Blocked != "" {
			return errEnough
		}
		return nil
	})
}

// WalkReal visits what is not hidden below a workspace directory, parents first.
func WalkReal(v *view.View, dir string, visit func(path string, kind uint32) error) error {
	entries, err := v.Host.List(dir)
	for _, entry := range entries {
		path := host.Join(dir, entry.Name)
		if err != nil || v.HidesOrigin(path, entry.Type) {
			continue
		}
		if err = visit(path, entry.Type); err == nil && entry.Type == unix.S_IFDIR {
			err = WalkReal(v, path, visit)
		}
	}
	return err
}

// blocked asks the policy again, which may have grown stricter since the change was made.
func blocked(v *view.View, c *Change) string {
	if c.Kind == merge.Deleted {
		return denied(v, c.Source, c.IsDir(), policy.Delete)
	}
	why := denied(v, c.Path, c.IsDir(), policy.Write)
	if why == "" && c.Source != "" {
		why = denied(v, c.Source, c.IsDir(), policy.Write)
	}
	return cmp.Or(why, exposes(v, c.Source, c.Path, c.IsDir()), exposes(v, c.Ours.Origin, c.Path, c.IsDir()))
}

func mayRead(v *view.View, path string) bool { return v.Allowed(path, false)&policy.Read != 0 }

// exposes says why a move cannot land, if it would give a file that the agent may not read a name that it may.
func exposes(v *view.View, from, to string, dir bool) string {
	moves := from != "" && from != to && !dir
	if !moves || mayRead(v, from) || !mayRead(v, to) {
		return ""
	}
	return fmt.Sprintf("read of %s is denied by %s, and the new name would allow it", from, v.Policy.Why(from, false, policy.Read))
}

// denied lets pass what a rule asks for: the change could be made only with the owner's approval.
func denied(v *view.View, path string, dir bool, right policy.Rights) string {
	name := view.PolicyPath(path)
	if v.Policy.Hidden(name, dir) {
		return fmt.Sprintf("%s is forbidden by %s", path, v.Policy.Why(name, dir, 0))
	}
	if why, show := v.Policy.Masked(name); show != nil && !dir {
		return fmt.Sprintf("%s never lands, by %s", path, why)
	}
	if allow, ask := v.Policy.Rights(name, dir); (allow|ask)&right == 0 {
		return fmt.Sprintf("%s of %s is denied by %s", right, path, v.Policy.Why(name, dir, right))
	}
	return ""
}

// Protects reports whether policy keeps the agent from writing a workspace path, or from seeing it.
func Protects(v *view.View, path string) bool {
	st, _ := v.Host.Stat(path)
	return denied(v, path, false, policy.Write) != "" || st.Exists() && v.HidesOrigin(path, st.Type())
}
