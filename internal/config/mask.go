package config

import (
	"errors"
	"fmt"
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

// masks returns the source for Mask. Where a pattern names a link at the top of the workspace, its target is masked.
func (c *Config) masks(workspace string) (*policy.Source, error) {
	patterns := slices.Clone(c.Mask)
	for _, pattern := range c.Mask {
		named, _ := filepath.Glob(filepath.Join(literal.Replace(workspace), pattern)) // a bad one names no link
		for _, path := range named {
			target, _ := filepath.EvalSymlinks(path)
			if inside, ok := strings.CutPrefix(target, workspace+"/"); ok && target != path {
				patterns = append(patterns, "/"+literal.Replace(inside))
			}
		}
	}
	plain := c.Plain
	return policy.Mask(c.Path, patterns, func(_ string, content []byte) []byte { return dotenv.Mask(content, plain) })
}

// literal makes a pattern of a path.
var literal = strings.NewReplacer(`\`, `\\`, `*`, `\*`, `?`, `\?`, `[`, `\[`, `{`, `\{`)
