package config

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/agentfs-go/agentfs/internal/dotenv"
	"github.com/agentfs-go/agentfs/policy"
)

func (s *Settings) checkMask(doc *policy.Document, table string) error {
	for i, pattern := range s.Mask {
		_, err := policy.Mask("", []string{pattern}, nil)
		if wrong, ok := errors.AsType[*policy.Error](err); ok {
			return doc.Fault(fmt.Sprint(table, "mask.", i), wrong.Message, wrong.Fix)
		}
	}
	for i, name := range s.Plain {
		if !IsVariableName(strings.TrimSuffix(name, "*")) {
			const fix = `write "NAME", or "PREFIX_*" for several`
			return doc.Fault(fmt.Sprint(table, "plain.", i), "plain takes the names of variables", fix)
		}
	}
	return nil
}

// masks returns the source for Mask, and sets MaskedElsewhere. Where a pattern names a link, its target is masked.
func (c *Config) masks(workspace string) (*policy.Source, error) {
	patterns := slices.Clone(c.Mask)
	for _, target := range linkTargets(workspace, c.Mask) {
		if inside, ok := strings.CutPrefix(target, workspace+"/"); ok {
			patterns = append(patterns, "/"+literal.Replace(inside))
		} else {
			c.MaskedElsewhere = append(c.MaskedElsewhere, target)
		}
	}
	plain := c.Plain
	return policy.Mask(c.Path, patterns, func(_ string, content []byte) []byte { return dotenv.Mask(content, plain) })
}

// literal makes a pattern of a path.
var literal = strings.NewReplacer(`\`, `\\`, `*`, `\*`, `?`, `\?`, `[`, `\[`, `{`, `\{`)

// linkTargets returns the files that the links which some patterns name lead to. For a bare name it looks
// as deep as apps/web/.env, and spares every command a walk of the workspace.
func linkTargets(workspace string, patterns []string) (targets []string) {
	for _, pattern := range patterns {
		pattern = strings.TrimPrefix(pattern, "**/")
		folders := []string{"", "*", "*/*"}
		if strings.Contains(pattern, "/") {
			folders = folders[:1]
		}
		for _, folder := range folders {
			named, _ := filepath.Glob(filepath.Join(literal.Replace(workspace), folder, pattern)) // a bad one names no link
			for _, path := range named {
				target, _ := filepath.EvalSymlinks(path)
				if info, err := os.Stat(target); err == nil && info.Mode().IsRegular() && target != path {
					targets = append(targets, target)
				}
			}
		}
	}
	return targets
}
