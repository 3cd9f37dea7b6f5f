package repo

import (
	"os"
	"slices"
	"strings"

	"github.com/agentfs-go/agentfs/overlay/internal/change"
	"github.com/agentfs-go/agentfs/overlay/internal/frozen"
	"github.com/agentfs-go/agentfs/overlay/internal/repo/git"
	"github.com/agentfs-go/agentfs/overlay/internal/view"
)

// A checkout keeps what the owner's git ignores now. An older commit's .gitignore may not name all of that, and the
// agent's `git add -A` would then take it. So the agent's info/exclude names the rest.

// KeepIgnored notes a path that the snapshot has because the owner's git ignores it.
func (c *Checkout) KeepIgnored(path string, dir bool) { c.ignored[path] = dir }

// FindExposed works out which of those PutGit must exclude, once a draft has the commit's files.
func (c *Checkout) FindExposed(draft *frozen.Draft, v view.View) (err error) {
	if v.Host, err = draft.Save(); err != nil {
		return err
	}
	ignorer := change.NewIgnorer(&v, c.keeper.Indexes)
	for path, dir := range c.ignored {
		if ignored, _ := ignorer.Match(path, dir); ignored || strings.Contains(path, "\n") {
			continue
		}
		for _, part := range slices.Backward(c.parts) {
			if name, inside := strings.CutPrefix(v.Host.Abs(path), part.owners.Work+"/"); inside {
				part.exposed = append(part.exposed, "/"+literal.Replace(name))
				break
			}
		}
	}
	return nil
}

// literal makes a name a pattern that matches only itself; see gitignore(5).
var literal = strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`, " ", `\ `)

func (part *checkoutPart) putExcludes(draft *frozen.Draft, v *view.View, path string) error {
	if len(part.exposed) == 0 {
		return nil
	}
	owners, _ := v.ReadFile(path, git.FileMax) // there need be none
	slices.Sort(part.exposed)
	text := string(owners) + "\n# Ignored in the workspace, though not by this commit:\n" + strings.Join(part.exposed, "\n") + "\n"
	source := part.Index() + ".exclude"
	if err := os.WriteFile(source, []byte(text), 0o600); err != nil {
		return err
	}
	return put(draft, path, source)
}
