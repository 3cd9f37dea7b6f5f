package runs

import (
	"cmp"
	"errors"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/agentfs-go/agentfs/internal/dotenv"
	"github.com/agentfs-go/agentfs/internal/layout"
	"github.com/agentfs-go/agentfs/internal/roots"
	"github.com/agentfs-go/agentfs/internal/sandbox"
	"github.com/agentfs-go/agentfs/policy"
)

const redacted = "shown without its secrets; see --allow-read"

// homePatterns are the policy of home, or of a folder that it links to.
type homePatterns struct{ hidden, revealed, veiled, settings, scripts, dotenvs, plain []string }

// patternsFor gathers what some runs need. They share one view, so what one of them is shown shows to all.
func patternsFor(dir string, active []*sandbox.Request) homePatterns {
	all := func(field func(*sandbox.Request) []string) (paths []string) {
		for _, run := range active {
			paths = append(paths, field(run)...)
		}
		return paths
	}
	reveal := all(func(r *sandbox.Request) []string { return r.Reveal })
	shown := append(all(func(r *sandbox.Request) []string { return r.AllowWrite }), reveal...)
	unlessShown := func(field func(*sandbox.Request) []string) []string {
		return roots.PatternsIn(dir, sandbox.Except(all(field), shown))
	}
	unveil := append(all(func(r *sandbox.Request) []string { return r.Unveil }), shown...)
	return homePatterns{
		hidden:   unlessShown(func(r *sandbox.Request) []string { return r.Hide }),
		revealed: roots.PatternsIn(dir, reveal),
		veiled:   veilPatterns(dir, all(func(r *sandbox.Request) []string { return r.Veil }), unveil),
		settings: unlessShown(func(r *sandbox.Request) []string { return r.RedactSettings }),
		scripts:  unlessShown(func(r *sandbox.Request) []string { return r.RedactScripts }),
		dotenvs:  unlessShown(func(r *sandbox.Request) []string { return r.Dotenvs }),
	}
}

func (h homePatterns) sources() ([]*policy.Source, error) {
	lists, errLists := policy.Lists("hidden from the sandbox; see --profile and --allow-read", h.hidden, h.revealed)
	veiled, errVeiled := policy.Mask("another agent's or another project's; see --profile", h.veiled, nil)
	settings, errSettings := policy.Mask(redacted, h.settings, sandbox.RedactSettings)
	scripts, errScripts := policy.Mask(redacted, h.scripts, sandbox.RedactScript)
	dotenvs, errDotenvs := policy.Mask("a masked file links to it", h.dotenvs,
		func(_ string, content []byte) []byte { return dotenv.Mask(content, h.plain) })
	err := errors.Join(errLists, errVeiled, errSettings, errScripts, errDotenvs)
	return []*policy.Source{lists, veiled, dotenvs, settings, scripts}, err
}

// veilPatterns match all in dir that is at or below a path of veil, now or later, but for what is below one of unveil.
// As in .gitignore, each folder on the way to an exception is taken back, and its other entries matched anew.
func veilPatterns(dir string, veil, unveil []string) []string {
	const entries, exception, whole = 0, 1, 2 // at one depth, the last match holds
	ranks := map[string]int{}
	add := func(prefix, path, suffix string, kind int) {
		text := prefix + strings.Join(roots.PatternsIn(dir, []string{path}), "") + suffix
		ranks[text] = 3*strings.Count(text, "/") + kind
	}
	for _, top := range veil {
		if !layout.Holds(dir, top) || slices.Contains(unveil, top) {
			continue
		}
		inner := slices.DeleteFunc(slices.Clone(unveil), func(path string) bool { return !layout.Holds(top, path) })
		if top == dir {
			add("", top, "/*", entries)
		} else if len(inner) == 0 {
			add("", top, "", whole)
		}
		for _, path := range inner {
			for ; path != top; path = filepath.Dir(path) {
				add("!", path, "", exception)
				add("", filepath.Dir(path), "/*", entries)
			}
		}
	}
	return slices.SortedFunc(maps.Keys(ranks), func(a, b string) int { return cmp.Or(ranks[a]-ranks[b], cmp.Compare(a, b)) })
}
