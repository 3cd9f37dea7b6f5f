package daemon

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/agentfs-go/agentfs/ctl"
	"github.com/agentfs-go/agentfs/fs"
	"github.com/agentfs-go/agentfs/internal/config"
	"github.com/agentfs-go/agentfs/internal/display"
	"github.com/agentfs-go/agentfs/internal/layout"
	"github.com/agentfs-go/agentfs/internal/sandbox"
	"github.com/agentfs-go/agentfs/overlay"
	"github.com/agentfs-go/agentfs/policy"
)

func init() {
	route(forOwner, "POST "+sandbox.RouteRun, takes((*Daemon).serveRun))
	route(forOwner, "POST "+sandbox.RouteRefused, takes(func(d *Daemon, c *call, r sandbox.Refusal) (any, error) {
		d.record(c, ctl.Event{Kind: ctl.EventDenied, Op: "connect", Path: r.Target[:min(len(r.Target), 300)], Detail: r.Why})
		return nil, nil
	}))
}

// runs is what the runs of an overlay share.
type runs struct {
	mu     sync.Mutex
	active []*sandbox.Request
	home   *root
	// What home's policy now hides and reveals. Setting it anew would cost the kernel's caches.
	hidden, revealed []string
}

// serveRun holds the views of one run for as long as the call lasts.
func (d *Daemon) serveRun(c *call, request sandbox.Request) (any, error) {
	defer d.hold(userRun)()
	var undo []func()
	defer func() {
		for _, step := range slices.Backward(undo) {
			step()
		}
	}()
	grant, home, err := d.prepareRun(c, &request, &undo)
	if err != nil {
		return nil, err
	}
	finishKeeping := keepLogins(d, home, &request)
	d.record(c, ctl.Event{Kind: ctl.EventCommand, Op: "run", Detail: request.Command})
	_ = c.send(grant) // a client that has gone ends ctx
	<-c.ctx.Done()
	return sandbox.Parting{Warnings: finishKeeping()}, nil
}

// prepareRun adds to undo whatever must be given up when the run ends, or if it fails.
func (d *Daemon) prepareRun(c *call, request *sandbox.Request, undo *[]func()) (grant sandbox.Grant, home *root, err error) {
	if d.workspace.mountpoint() == "" {
		if err := fs.Available(); err != nil {
			return grant, nil, err
		}
	}
	greeted := d.settings.get().Greeted
	if grant.Warnings, err = d.begin(c.ctx); err != nil {
		return grant, nil, err
	} else if !greeted {
		grant.Warnings = append(grant.Warnings, sandbox.InsideRepository(d.place.Workspace)...)
	}
	home, native, err := d.joinRuns(request)
	if err != nil {
		return grant, nil, err
	}
	*undo = append(*undo, func() { d.leaveRuns(request) })
	roots := d.allRoots()
	if err := checkAllowWrite(roots, request.AllowWrite); err != nil {
		return grant, nil, err
	}
	for _, path := range mountPoints(roots, request, native) {
		if outer, inside := rootAround(roots, path); outer != nil {
			*undo = append(*undo, outer.overlay.Anchor(inside))
		}
	}
	if grant.Native, err = d.makeNative(native); err != nil {
		return grant, nil, err
	}
	for _, r := range roots {
		dir, err := d.ensureMounted(r)
		if err != nil {
			return grant, nil, err
		} else if r == d.workspace {
			grant.Workspace = dir
		} else {
			grant.Views = append(grant.Views, sandbox.Folder{Source: dir, Target: r.Path})
		}
	}
	grant.Warnings = slices.Concat(grant.Warnings,
		copyDatabases(home, d.servedBy(home, request, request.Databases)), d.staleSettings(home, d.servedBy(home, request, request.Settings)))
	if _, err := d.checkpoint((*overlay.Overlay).QuickCheckpoint, "before run", true); err != nil {
		return grant, nil, err
	}
	status, err := d.describe(c.ctx, d.workspace, true)
	if err != nil {
		return grant, nil, err
	}
	grant.Resumes = sandbox.Summary(status)
	grant.Warnings = append(grant.Warnings, sandbox.OwnerMoved(status)...)
	socket, closeSocket, err := d.openAgentSocket(socketOptions{NoModel: request.Offline})
	if err == nil {
		grant.Socket, *undo = socket, append(*undo, closeSocket)
	}
	return grant, home, err
}

// joinRuns opens the roots that a run adds. It returns the native folders of all
// runs: where one run has a folder anchored, the others need it bound too.
func (d *Daemon) joinRuns(request *sandbox.Request) (home *root, native []string, err error) {
	d.runs.mu.Lock()
	defer d.runs.mu.Unlock()
	if len(d.runs.active) > 0 && d.runs.home.Path != request.Home {
		return nil, nil, invalid("another run of this overlay has the home "+d.runs.home.Path, "use the same HOME, or another overlay with -n")
	}
	git := rootSpec{Slug: config.GitSlug, Path: request.GitDir, Kind: rootFollower}
	if git.Path != "" && !slices.ContainsFunc(d.allRoots(), func(r *root) bool { return r.rootSpec == git }) {
		if _, err := d.openRoot(git); err != nil {
			return nil, nil, err
		}
	}
	active := append(slices.Clip(d.runs.active), request)
	if err := d.ruleHomeLocked(active); err != nil {
		return nil, nil, err
	}
	d.runs.active = active
	for _, run := range active {
		native = append(native, run.Native...)
	}
	slices.Sort(native)
	return d.runs.home, slices.Compact(native), nil
}

func (d *Daemon) leaveRuns(request *sandbox.Request) {
	d.runs.mu.Lock()
	defer d.runs.mu.Unlock()
	d.runs.active = slices.DeleteFunc(d.runs.active, func(run *sandbox.Request) bool { return run == request })
	if len(d.runs.active) > 0 {
		if err := d.ruleHomeLocked(d.runs.active); err != nil {
			d.log.Add(ctl.Event{Kind: ctl.EventFault, Op: "hide", Root: config.HomeSlug, Detail: err.Error()})
		}
	}
}

// rootAround returns the innermost root that a path is strictly inside, and the path in it.
func rootAround(roots []*root, path string) (outer *root, inside string) {
	for _, r := range roots {
		if rest, ok := layout.Within(r.Path, path); ok && rest != "." && (outer == nil || len(r.Path) > len(outer.Path)) {
			outer, inside = r, rest
		}
	}
	return outer, inside
}

// servedBy returns those of the paths that a run finds in a root's view, as paths in the root.
func (d *Daemon) servedBy(r *root, request *sandbox.Request, paths []string) (served []string) {
	for _, path := range paths {
		direct := slices.ContainsFunc(slices.Concat(request.AllowWrite, request.Native), func(dir string) bool { return covers(dir, path) })
		if outer, inside := rootAround(d.allRoots(), path); outer == r && !direct {
			served = append(served, inside)
		}
	}
	return served
}

// mountPoints returns the paths that a view must show as empty folders: those
// that the sandbox mounts over, and what is hidden in a root with a policy of its own.
func mountPoints(roots []*root, request *sandbox.Request, native []string) []string {
	paths := slices.Concat(request.AllowWrite, native)
	for _, r := range roots {
		paths = append(paths, r.Path)
	}
	for _, path := range request.Hide {
		if outer, _ := rootAround(roots, path); outer != nil && outer.Kind != rootPrivate {
			if _, err := os.Lstat(path); !os.IsNotExist(err) {
				paths = append(paths, path)
			}
		}
	}
	return paths
}

// makeNative returns the real folders behind --native. They go when the overlay is removed.
func (d *Daemon) makeNative(targets []string) (folders []sandbox.Folder, err error) {
	for _, target := range targets {
		sum := sha256.Sum256([]byte(target))
		dir := filepath.Join(d.place.OverlayDir(), "native", fmt.Sprintf("%x", sum[:8]))
		if err := os.MkdirAll(dir, 0o755); err != nil {
			return nil, err
		}
		folders = append(folders, sandbox.Folder{Source: dir, Target: target})
	}
	return folders, nil
}

// checkAllowWrite refuses a folder of the workspace, or of a [[root]], in which
// policy protects something: the bind would go around it.
func checkAllowWrite(roots []*root, dirs []string) error {
	for _, dir := range dirs {
		outer, _ := rootAround(roots, dir)
		if outer == nil || outer.Kind == rootPrivate {
			continue
		}
		rules := outer.policy.Load()
		if err := filepath.WalkDir(dir, func(path string, entry os.DirEntry, err error) error {
			if err != nil {
				return err
			}
			inside, _ := layout.Within(outer.Path, path)
			allow, _ := rules.Rights(inside, entry.IsDir())
			if allow != policy.All || rules.Hidden(inside, entry.IsDir()) || rules.Secret(inside) && outer.overlay.IsSecret(inside) {
				return invalid(fmt.Sprintf("--allow-write %s would expose %s, which policy protects", dir, display.Escape(inside)),
					"name a folder that holds nothing protected, or use --native for build output")
			}
			return nil
		}); err != nil {
			return err
		}
	}
	return nil
}
