package policy

import (
	"fmt"
	"slices"
)

// WorkspaceFile is the name of a workspace's own policy file.
const WorkspaceFile = ".agentfs.toml"

// Source is what one party has to say: the workspace, the owner's config, or flags. It is immutable.
type Source struct {
	blacklist patterns
	reveal    patterns
	masked    patterns
	show      Show // for the masked
	rules     []*rule
	ceiling   *verdict // holds for every path, in place of rules
}

type rule struct {
	paths      patterns
	allow, ask Rights
}

// verdict is one source's answer for one path.
type verdict struct {
	allow, ask Rights
	why        *Reason // nil if nothing matched
}

// Table is the shape of the policy keys in a TOML file. A struct that is
// passed to [Decode] embeds it wherever those keys may stand.
type Table struct {
	Blacklist []string `toml:"blacklist"`
	Rules     []struct {
		Paths []string `toml:"paths"`
		Allow []string `toml:"allow"`
		Ask   []string `toml:"ask"`
	} `toml:"rule"`
}

// Parse reads a workspace's policy file, which may hold only a blacklist and
// rules. name is what reasons and errors call the file. An error is an [*Error].
func Parse(name string, data []byte) (*Source, error) {
	doc, err := Decode(name, data, new(Table))
	if err != nil {
		return nil, err
	}
	return doc.Source("")
}

// Lists makes a source of patterns that no file holds. origin is what reasons
// and errors call it, such as the name of a flag. An error is an [*Error].
func Lists(origin string, blacklist, reveal []string) (*Source, error) {
	s := new(Source)
	for _, pattern := range blacklist {
		if err := s.blacklist.add(Reason{Kind: "blacklist", Pattern: pattern, File: origin}); err != nil {
			return nil, err
		}
	}
	for _, pattern := range reveal {
		if err := s.reveal.add(Reason{Kind: "reveal", Pattern: pattern, File: origin}); err != nil {
			return nil, err
		}
	}
	return s, nil
}

// Ceiling makes a source that allows no more than these rights anywhere, .git included.
func Ceiling(allow Rights, why Reason) *Source {
	if allow == All {
		return new(Source)
	}
	return &Source{ceiling: &verdict{allow: allow, why: &why}}
}

// Source gathers the blacklist, reveal and rule keys of these tables into one
// source, in order. A table is named by the prefix of its keys: "" for the top,
// "workspace.0." for the first [[workspace]].
func (d *Document) Source(tables ...string) (*Source, error) {
	s := new(Source)
	for _, table := range tables {
		if err := d.readPatterns(&s.blacklist, "blacklist", table+"blacklist"); err != nil {
			return nil, err
		}
		if err := d.readPatterns(&s.reveal, "reveal", table+"reveal"); err != nil {
			return nil, err
		}
		for key := range d.items(table + "rule") {
			r, err := d.readRule(key)
			if err != nil {
				return nil, err
			}
			s.rules = append(s.rules, r)
		}
	}
	return s, nil
}

func (d *Document) readPatterns(into *patterns, kind, list string) error {
	for key, text := range d.items(list) {
		if err := into.add(Reason{Kind: kind, Pattern: text, File: d.name, Line: d.Line(key)}); err != nil {
			return err
		}
	}
	return nil
}

func (d *Document) readRule(key string) (*rule, error) {
	r := new(rule)
	err := d.readPatterns(&r.paths, "rule", key+".paths")
	if err == nil {
		r.allow, err = d.Rights(key + ".allow")
	}
	if err == nil {
		r.ask, err = d.Rights(key + ".ask")
	}
	switch {
	case err != nil:
		return nil, err
	case r.paths.all.list.Len() == 0:
		return nil, d.Fault(key, "this rule has no paths", `add paths = ["docs/"], or ["*"] for everything`)
	case !d.Has(key+".allow") && !d.Has(key+".ask"):
		return nil, d.Fault(key, "this rule does not say what it allows", `add allow = ["read"], or allow = [] to deny everything`)
	case r.allow&r.ask != 0:
		return nil, d.Fault(key+".ask", fmt.Sprintf("%v is in both allow and ask", r.allow&r.ask), "keep it in one of them")
	}
	return r, nil
}

// Rights reads the list of rights at key.
func (d *Document) Rights(key string) (Rights, error) {
	var rights Rights
	for item, name := range d.items(key) {
		right, ok := ParseRight(name)
		if !ok {
			return 0, d.Fault(item, fmt.Sprintf("unknown right %.40q", name), `the rights are "read", "write" and "delete"`)
		}
		rights |= right
	}
	return rights, nil
}

// Patterns returns the patterns of the blacklist, of reveal and of the rules, with where each was written.
func (s *Source) Patterns() []Reason {
	all := slices.Concat(s.blacklist.all.reasons, s.reveal.all.reasons)
	for _, r := range s.rules {
		all = append(all, r.paths.all.reasons...)
	}
	return all
}

// hides returns the blacklist entry that covers the path, or nil. git is gitOffset(path).
func (s *Source) hides(path string, dir bool, git int) *Reason {
	if git < 0 {
		return s.blacklist.all.covering(path, dir, 0)
	}
	if why := s.blacklist.all.covering(path[:max(git-1, 0)], true, 0); why != nil {
		return why
	}
	return s.blacklist.namesGit.covering(path, dir, git)
}

// decide applies the last matching rule. git is gitOffset(path).
func (s *Source) decide(path string, dir bool, git int) verdict {
	if s.ceiling != nil {
		return *s.ceiling
	}
	for _, r := range slices.Backward(s.rules) {
		list := &r.paths.all
		if git >= 0 {
			list = &r.paths.namesGit
		}
		if why := list.covering(path, dir, max(git, 0)); why != nil {
			return verdict{r.allow, r.ask, why}
		}
	}
	if git <= 0 {
		return verdict{allow: All}
	}
	// A nested .git is made and removed under its folder's rule. Inside it git
	// must be free to work, but the history of an unreadable folder stays unreadable.
	if v := s.decide(path[:git-1], true, -1); git+len(".git") == len(path) || v.allow&Read == 0 {
		return v
	}
	return verdict{allow: All}
}
