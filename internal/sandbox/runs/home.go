package runs

import (
	"crypto/sha256"
	"fmt"
	"path/filepath"
	"reflect"
	"slices"

	"github.com/agentfs-go/agentfs/ctl"
	"github.com/agentfs-go/agentfs/internal/config"
	"github.com/agentfs-go/agentfs/internal/layout"
	"github.com/agentfs-go/agentfs/internal/problem"
	"github.com/agentfs-go/agentfs/internal/roots"
	"github.com/agentfs-go/agentfs/internal/sandbox"
	"github.com/agentfs-go/agentfs/internal/verbs"
)

// join opens the roots that a run adds. It returns the native folders of all
// runs: where one run has a folder anchored, the others need it bound too.
func (rs *Runs) join(c *verbs.Call, request *sandbox.Request) (homes []*roots.Root, native []string, err error) {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	if len(rs.active) > 0 && rs.active[0].Home != request.Home {
		const fix = "use the same HOME, or another overlay with -n"
		return nil, nil, problem.Usage(fix, "another run of this overlay has the home %s", rs.active[0].Home)
	}
	git := roots.Spec{Slug: config.GitSlug, Path: request.GitDir, Kind: roots.Follower}
	isOpen := slices.ContainsFunc(c.Roots.All(), func(r *roots.Root) bool { return r.Spec == git })
	if git.Path != "" && !isOpen {
		if _, err := c.Roots.Add(git); err != nil {
			return nil, nil, err
		}
	}
	active := append(slices.Clip(rs.active), request)
	if err := rs.ruleHomeLocked(c, active); err != nil {
		return nil, nil, err
	}
	rs.active = active
	for _, run := range active {
		native = append(native, run.Native...)
	}
	slices.Sort(native)
	for _, dir := range request.Homes() {
		homes = append(homes, rs.homes[slugOf(request, dir)].root)
	}
	return homes, slices.Compact(native), nil
}

func (rs *Runs) leave(c *verbs.Call, request *sandbox.Request) {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	rs.active = slices.DeleteFunc(rs.active, func(run *sandbox.Request) bool { return run == request })
	if len(rs.active) == 0 {
		return
	}
	if err := rs.ruleHomeLocked(c, rs.active); err != nil {
		c.Log.Add(ctl.Event{Kind: ctl.EventFault, Op: "hide", Root: config.HomeSlug, Detail: err.Error()})
	}
}

// aloneIn reports whether only one run keeps any of these logins.
func (rs *Runs) aloneIn(logins []string) bool {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	keeping := 0
	for _, run := range rs.active {
		if slices.ContainsFunc(run.Keep, func(path string) bool { return slices.Contains(logins, path) }) {
			keeping++
		}
	}
	return keeping == 1
}

// ruleHomeLocked opens home, and the folders that it links to, under the policy that these runs need.
// Preconditions: rs.mu is held, and active is not empty.
func (rs *Runs) ruleHomeLocked(c *verbs.Call, active []*sandbox.Request) error {
	if old := rs.homes[config.HomeSlug].root; old != nil && old.Path != active[0].Home {
		// The new home takes over its slug, and so its mount point.
		if err := c.Mounts.Detach(old); err != nil {
			return err
		}
	}
	if rs.homes == nil {
		rs.homes = map[string]ruledHome{}
	}
	for _, run := range active {
		for _, dir := range run.Homes() {
			slug, patterns := slugOf(run, dir), patternsFor(dir, active)
			patterns.plain = c.Rules.Now().Config.Plain
			if now := rs.homes[slug]; now.root != nil && now.root.Path == dir && reflect.DeepEqual(now.patterns, patterns) {
				continue
			}
			sources, err := patterns.sources()
			if err != nil {
				return err
			}
			root, err := c.Roots.Add(roots.Spec{Slug: slug, Path: dir, Kind: roots.Private}, sources...)
			if err != nil {
				return err
			}
			rs.homes[slug] = ruledHome{root, patterns}
		}
	}
	return nil
}

// ruledHome is a private root with its policy now. Setting that anew would cost the kernel's caches.
type ruledHome struct {
	root     *roots.Root
	patterns homePatterns
}

// slugOf names one of a run's Homes, as in home or home-cache-1f3a.
func slugOf(run *sandbox.Request, dir string) string {
	if dir == run.Home {
		return config.HomeSlug
	}
	sum := sha256.Sum256([]byte(dir))
	return fmt.Sprintf("%s-%.24s-%x", config.HomeSlug, layout.NameFrom(filepath.Base(dir)), sum[:2])
}
