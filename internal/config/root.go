package config

import (
	"cmp"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/agentfs-go/agentfs/internal/layout"
	"github.com/agentfs-go/agentfs/policy"
)

// The slugs of the roots that `run` adds. The config cannot use them.
const (
	HomeSlug = "home"
	GitSlug  = "git"
)

// Root is a [[root]]: a further folder that the overlay covers.
type Root struct {
	Path  string   `toml:"path"`  // absolute, without symlinks; it may not exist
	Slug  string   `toml:"slug"`  // by default the folder's name
	Allow []string `toml:"allow"` // by default every right

	// Ceiling is Allow as a source of the root's policy.
	Ceiling *policy.Source
	origin  policy.Reason
}

func (r *Root) check(doc *policy.Document, name, table string) (err error) {
	if r.Path, err = realFolder(doc, table, r.Path); err != nil {
		return err
	}
	r.Slug = cmp.Or(r.Slug, strings.TrimPrefix(filepath.Base(r.Path), "."))
	r.origin = policy.Reason{Kind: "root", Pattern: r.Slug, File: name, Line: doc.Line(table + "path")}
	odd := strings.ContainsFunc(r.Slug, func(c rune) bool { return !isWordChar(c) && c != '-' && c != '.' })
	if odd || r.Slug == "" || len(r.Slug) > 64 || r.Slug[0] == '.' || r.Slug[0] == '-' {
		return r.fault(fmt.Sprintf("%.80q cannot be a slug", r.Slug), `set a slug of letters, digits, "-" and "_"`)
	}
	if r.Slug == HomeSlug || r.Slug == GitSlug {
		return r.fault(fmt.Sprintf("the slug %q is taken by `agentfs run`", r.Slug), "set another slug")
	}
	allow := policy.All
	if doc.Has(table + "allow") {
		allow, err = doc.Rights(table + "allow")
	}
	r.Ceiling = policy.Ceiling(allow, r.origin)
	return err
}

func (r *Root) fault(message, fix string) error {
	return &policy.Error{File: r.origin.File, Line: r.origin.Line, Message: message, Fix: fix}
}

// distinctRoots refuses roots that overlap, since each would show what the
// other's policy hides. A root that is the workspace, or part of it, is left
// out, so that one listed for all workspaces can itself be worked on.
func distinctRoots(all []Root, workspace string) (roots []Root, _ error) {
	for _, r := range all {
		if layout.Holds(workspace, r.Path) {
			continue
		}
		if layout.Holds(r.Path, workspace) {
			return nil, r.fault(fmt.Sprintf("the root %s holds the workspace", r.Path), "name a folder beside the workspace, or move this root into a [[workspace]] table")
		}
		for _, earlier := range roots {
			if earlier.Slug == r.Slug {
				return nil, r.fault(fmt.Sprintf("two roots have the slug %q", r.Slug), "give each root a slug of its own")
			}
			if layout.Holds(earlier.Path, r.Path) || layout.Holds(r.Path, earlier.Path) {
				return nil, r.fault(fmt.Sprintf("the roots %s and %s overlap", earlier.Path, r.Path), "keep one of them")
			}
		}
		roots = append(roots, r)
	}
	return roots, nil
}
