package runs

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/agentfs-go/agentfs/internal/display"
	"github.com/agentfs-go/agentfs/internal/layout"
	"github.com/agentfs-go/agentfs/internal/problem"
	"github.com/agentfs-go/agentfs/internal/roots"
	"github.com/agentfs-go/agentfs/internal/sandbox"
	"github.com/agentfs-go/agentfs/policy"
)

// servedBy returns those of the paths that a run finds in a root's view, as paths in the root.
func servedBy(set *roots.Set, r *roots.Root, request *sandbox.Request, paths []string) (served []string) {
	bound := slices.Concat(request.AllowWrite, request.Native)
	for _, path := range paths {
		direct := slices.ContainsFunc(bound, func(dir string) bool { return layout.Holds(dir, path) })
		if outer, inside := set.Around(path); outer == r && !direct {
			served = append(served, inside)
		}
	}
	return served
}

// mountPoints returns the paths that a view must show as empty folders: those
// that the sandbox mounts over, and what is hidden in a root with a policy of its own.
func mountPoints(set *roots.Set, request *sandbox.Request, native []string) []string {
	paths := slices.Concat(request.AllowWrite, native)
	for _, r := range set.All() {
		paths = append(paths, r.Path)
	}
	for _, path := range request.Hide {
		if outer, _ := set.Around(path); outer != nil && outer.Kind != roots.Private {
			if _, err := os.Lstat(path); !os.IsNotExist(err) {
				paths = append(paths, path)
			}
		}
	}
	return paths
}

// makeNative returns the real folders behind --native. They go when the overlay is removed.
func makeNative(place layout.Place, targets []string) (folders []sandbox.Folder, err error) {
	for _, target := range targets {
		sum := sha256.Sum256([]byte(target))
		dir := filepath.Join(place.OverlayDir(), "native", fmt.Sprintf("%x", sum[:8]))
		if err := os.MkdirAll(dir, 0o755); err != nil {
			return nil, err
		}
		folders = append(folders, sandbox.Folder{Source: dir, Target: target})
	}
	return folders, nil
}

// checkAllowWrite refuses a folder of the workspace, or of a [[root]], in which
// policy protects something: the bind would go around it.
func checkAllowWrite(set *roots.Set, dirs []string) error {
	for _, dir := range dirs {
		outer, _ := set.Around(dir)
		if outer == nil || outer.Kind == roots.Private {
			continue
		}
		err := filepath.WalkDir(dir, func(path string, entry os.DirEntry, err error) error {
			if err != nil {
				return err
			}
			inside, _ := layout.Within(outer.Path, path)
			if isProtected(outer, inside, entry.IsDir()) {
				const fix = "name a folder that holds nothing protected, or use --native for build output"
				return problem.Usage(fix, "--allow-write %s would expose %s, which policy protects",
					dir, display.Escape(inside))
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func isProtected(r *roots.Root, path string, dir bool) bool {
	rules := r.Policy()
	allow, _ := rules.Rights(path, dir)
	secret := rules.Secret(path) && r.Overlay.IsSecret(path)
	masked, _ := rules.Masked(path)
	return allow != policy.All || rules.Hidden(path, dir) || secret || masked != nil
}
