package display

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/agentfs-go/agentfs/ctl"
	"github.com/agentfs-go/agentfs/internal/config"
)

// maxCommits is how many of the agent's git commits are listed for a repository.
const maxCommits = 20

// Status prints the changes by what a commit would do with them, and then what else needs the owner.
func (p *Page) Status(s *ctl.Status) {
	title := fmt.Sprintf("Overlay %s of %s", p.paint(bold, s.Overlay), Escape(cmp.Or(s.Root, s.Workspace)))
	if s.Mountpoint != "" && s.Root == "" && s.Socket != "" && len(s.Users) > 0 {
		title += ", mounted at " + Escape(s.Mountpoint)
	}
	p.Line("%s", title)
	p.frozen(s)

	headings := [classes][2]string{
		Lands:     {"Changes to commit:", fmt.Sprintf("%s shows them, %s lands them, %s drops them", p.Command("diff"), p.Command("commit"), p.Command("discard"))},
		Conflicts: {"Conflicts with the workspace:", fmt.Sprintf("%s hands them to the agent, %s settles one, %s all", p.Command("sync"), p.Command("settle PATH"), p.Command("commit --prefer overlay|workspace"))},
		Sensitive: {"Held back as sensitive, since they can run code or widen access:", fmt.Sprintf("read each, then land it with %s", p.Command("commit FILE"))},
		Blocked:   {"Held back, since they cannot land:", "where policy is why, " + p.Command("policy why PATH") + " names the rule"},
		Ignored:   {"Held back as ignored by git:", p.Command("commit --ignored") + " lands them too"},
	}
	classified := classify(s.Changes)
	if p.Root == config.HomeSlug {
		classified = [classes][]ctl.Change{Lands: s.Changes}
		headings[Lands] = [2]string{"Changes that last with the overlay, and land only if you name them:",
			p.Command("commit PATH") + " lands some, " + p.Command("discard") + " drops them"}
	}
	for class, changes := range classified {
		if len(changes) == 0 {
			continue
		}
		p.heading(headings[class][0], headings[class][1])
		if Class(class) == Ignored {
			p.ignored(changes)
		} else {
			p.changes(changes, 0)
		}
	}
	inGit := false
	for _, repository := range s.Git {
		if lines := GitLines(repository); len(lines) > 0 {
			inGit = true
			p.Line("\n%s", GitTitle(repository))
			for _, line := range lines {
				p.Line("\t%s", line)
			}
		}
	}
	if unchanged := len(s.Changes) == 0 && !inGit; unchanged && len(s.Home) > 0 {
		p.Line("\nThe workspace is unchanged.")
	} else if unchanged {
		p.Line("\nNo changes.")
	}
	if astray := Astray(s); astray != "" && s.Socket != "" {
		p.Line("\n%s %s.", p.paint(yellow, "Take care:"), ForOverlay(astray, p.Flags))
	}
	if s.Hidden > 0 {
		p.Line("\nPolicy now hides %s of the agent's, which will show again once the rule is lifted.",
			Count(s.Hidden, "change"))
	}
	for _, root := range s.Roots {
		if len(root.Changes) > 0 {
			p.Line("\nIn %s: %s (see %s)", Escape(root.Path), Summary(root.Changes), p.Command("status --root "+Escape(root.Slug)))
		}
	}
	p.Home(s, "\n")
	p.Denials(s)
}

// Denials prints the new denials and how many requests wait for approval, if there are any.
func (p *Page) Denials(s *ctl.Status) {
	if s.NewDenials > 0 {
		p.heading(Count(s.NewDenials, "new denial")+":", p.Command("log --denied")+" lists all that was denied")
		for _, event := range s.Denials {
			p.Line("\t%s", p.describe(event))
		}
	}
	if s.Waiting > 0 {
		p.Line("\n%s for approval: see %s", p.paint(yellow, Count(s.Waiting, "request")+" waiting"), p.Command("approve"))
	}
}

func (p *Page) heading(title, advice string) {
	p.Line("\n%s\n  %s", title, p.paint(faint, "("+advice+")"))
}

// GitTitle heads what GitLines returns.
func GitTitle(r ctl.Repository) string {
	title := "Git"
	if r.Worktree {
		title = "Git worktree"
	}
	if r.Path != "" {
		title += " in " + Escape(r.Path) + "/"
	}
	if r.Branch != "" {
		title += ", on " + Escape(r.Branch)
	}
	return title + ":"
}

// GitLines says what the agent did in a repository.
func GitLines(r ctl.Repository) (lines []string) {
	for i, commit := range r.Commits {
		if i == maxCommits {
			lines = append(lines, "... and "+Count(len(r.Commits)-i, "more commit"))
			break
		}
		lines = append(lines, fmt.Sprintf("%.8s %s", commit.ID, Escape(commit.Subject)))
	}
	if len(r.Refs) > 0 {
		lines = append(lines, "new or moved: "+refList(r.Refs))
	}
	if len(r.Taken) > 0 {
		lines = append(lines, "your branches have all the commits of: "+refList(r.Taken))
	}
	for _, change := range r.Changes {
		lines = append(lines, fmt.Sprintf("%-10s %s", change.Kind+":", Escape(change.Raw())))
	}
	if r.Fault != "" {
		lines = append(lines, "the agent's history cannot be read: "+Escape(r.Fault))
	} else if r.Worktree && len(r.Changes) == 0 {
		lines = append(lines, "no changes against its HEAD")
	}
	if r.Staged {
		lines = append(lines, "the agent has staged changes")
	}
	if r.OwnerMoved {
		lines = append(lines, "the workspace's HEAD has moved since the agent began to use git")
	}
	if len(r.Carried) > 0 {
		lines = append(lines, "beyond the listed changes, git holds (`agentfs diff --commits` shows the commits):")
	}
	for _, carried := range r.Carried {
		lines = append(lines, "  "+carriedLine(carried))
	}
	return lines
}

// refList names refs, but only counts those that Jujutsu makes for each snapshot.
func refList(refs []string) string {
	named := slices.DeleteFunc(slices.Clone(refs), func(ref string) bool {
		return strings.HasPrefix(ref, "refs/jj/keep/")
	})
	if kept := len(refs) - len(named); kept > 0 {
		named = append(named, Count(kept, "ref")+" of Jujutsu's")
	}
	return Escape(strings.Join(named, ", "))
}

func carriedLine(c ctl.Carried) string {
	whose := cmp.Or(map[string]string{"owner": "yours", "agent": "agent's"}[c.Whose], Escape(c.Whose))
	return fmt.Sprintf("%-8s %s  (%s)", whose+":", Escape(c.Raw()), Escape(c.Why))
}
