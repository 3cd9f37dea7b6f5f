package config

import (
	"fmt"
	"strings"

	"github.com/agentfs-go/agentfs/policy"
)

// Freeze is the [freeze] table.
type Freeze struct {
	Default bool     `toml:"default"` // a new overlay is frozen
	Budget  Size     `toml:"budget"`  // the largest ignored folder that is copied
	Live    []string `toml:"live"`    // patterns that are never copied
	Copy    []string `toml:"copy"`    // patterns that are copied whatever their size
}

func (f Freeze) check(doc *policy.Document, table string) error {
	if f.Budget < 0 {
		return doc.Fault(table+"budget", "budget is negative", "leave it out for the default")
	}
	for key, patterns := range map[string][]string{"live": f.Live, "copy": f.Copy} {
		for i, pattern := range patterns {
			outside := strings.HasPrefix(pattern, "./") || strings.HasPrefix(pattern, "../") || strings.HasPrefix(pattern, "~/")
			if outside || strings.TrimSpace(pattern) == "" || strings.ContainsAny(pattern, "\r\n") {
				return doc.Fault(fmt.Sprint(table, key, ".", i), fmt.Sprintf("%.80q matches nothing", pattern),
					`write it as in .gitignore: "data/" for any folder of that name, "/data/" for the one at the top`)
			}
		}
	}
	return nil
}
