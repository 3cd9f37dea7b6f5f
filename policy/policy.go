// Package policy decides what an agent may see and do in a directory tree.
//
// A [Policy] is built from sources, such as a workspace's .agentfs.toml
// ([Parse]), the owner's settings ([Decode]) and flags ([Lists]). Each source
// answers alone and the strictest answer holds, so no source can loosen another.
//
// Paths are slash-separated, clean and relative to the root; "" is the root.
// Patterns are written as in .gitignore, and one that matches a folder covers
// all that is in it. They do not reach into a .git folder unless one of their
// components is ".git". A letter matches whether its accent is part of it or,
// as in names from a Mac, follows it.
//
// The package only decides. It reads no files, follows no links, and does not
// know what git tracks: enforcing is the caller's work.
//
// [Decode], [Document], [Table] and [MaxFileBytes] are how agentfs reads the
// owner's settings, of which the rules are a part.
package policy

import (
	"slices"
	"strings"
)

// Policy answers for paths. It is immutable and safe for concurrent use, and
// Hidden, Secret and Rights do not allocate for a path in ASCII. A nil Policy has no blacklist and
// no rules, and knows the built-in secrets.
type Policy struct {
	hiding    []*Source // the sources with a blacklist
	ruling    []*Source // those with rules or a ceiling
	revealing []*Source
	masking   []*Source
	grants    []grant
}

type grant struct {
	path   string
	rights Rights
}

// New combines sources. Nil ones are skipped.
func New(sources ...*Source) *Policy {
	p := new(Policy)
	for _, s := range sources {
		if s == nil {
			continue
		}
		if s.blacklist.all.list.Len() > 0 {
			p.hiding = append(p.hiding, s)
		}
		if len(s.rules) > 0 || s.ceiling != nil {
			p.ruling = append(p.ruling, s)
		}
		if s.masked.all.list.Len() > 0 {
			p.masking = append(p.masking, s)
		}
		if s.reveal.all.list.Len() > 0 {
			p.revealing = append(p.revealing, s)
		}
	}
	return p
}

// HasBlacklist reports whether Hidden can ever be true.
func (p *Policy) HasBlacklist() bool { return p != nil && len(p.hiding) > 0 }

// HasRules reports whether Rights can ever allow less than [All].
func (p *Policy) HasRules() bool { return p != nil && len(p.ruling) > 0 }

// Restricts reports whether some rule withholds one of these rights.
func (p *Policy) Restricts(rights Rights) bool {
	return p.HasRules() && slices.ContainsFunc(p.ruling, func(s *Source) bool {
		return s.ceiling != nil && rights&^s.ceiling.allow != 0 ||
			slices.ContainsFunc(s.rules, func(r *rule) bool { return rights&^r.allow != 0 })
	})
}

// Hidden reports whether the path, or a folder above it, is blacklisted.
func (p *Policy) Hidden(path string, dir bool) bool { return p.hides(path, dir) != nil }

func (p *Policy) hides(path string, dir bool) *Reason {
	if !p.HasBlacklist() {
		return nil
	}
	path = composed(path)
	git := gitOffset(path)
	for _, s := range p.hiding {
		if why := s.hides(path, dir, git); why != nil {
			return why
		}
	}
	return nil
}

// Secret reports whether the path has the name of a built-in secret, such as
// .env or id_rsa, and the owner has not revealed it.
func (p *Policy) Secret(path string) bool { return secretName(path) && p.reveals(path) == nil }

func (p *Policy) reveals(path string) *Reason {
	if p == nil {
		return nil
	}
	for _, s := range p.revealing {
		if why := s.reveal.all.covering(composed(path), false, 0); why != nil {
			return why
		}
	}
	return nil
}

// Rights returns what is allowed at the path, and what else the owner may be
// asked for. It does not consult the blacklist.
func (p *Policy) Rights(path string, dir bool) (allow, ask Rights) {
	if !p.HasRules() {
		return All, 0
	}
	allow, ask, path = All, All, composed(path)
	git := gitOffset(path)
	for _, s := range p.ruling {
		v := s.decide(path, dir, git)
		allow &= v.allow
		ask &= v.allow | v.ask
	}
	for i := 0; i < len(p.grants) && ask != allow; i++ {
		if g := p.grants[i]; within(path, g.path) {
			allow |= g.rights & ask
		}
	}
	return allow, ask &^ allow
}

func within(path, top string) bool {
	rest, ok := strings.CutPrefix(path, top)
	return ok && (top == "" || rest == "" || rest[0] == '/')
}

// Why names the rule that decides about this right at the path: one that denies
// it, else one that asks, else one that allows. For right 0 it names what hides
// the path, or what reveals it.
func (p *Policy) Why(path string, dir bool, right Rights) Reason {
	if mask, _ := p.Masked(path); mask != nil && !dir && !p.Hidden(path, dir) {
		return *mask
	}
	var why *Reason
	switch {
	case right == 0:
		if why = p.hides(path, dir); why == nil && !dir && secretName(path) {
			if why = p.reveals(path); why == nil {
				return Reason{Kind: "secret", Pattern: baseName(path)}
			}
		}
	case p.HasRules():
		path = composed(path)
		for _, s := range p.ruling {
			v := s.decide(path, dir, gitOffset(path))
			if right&^(v.allow|v.ask) != 0 {
				return *v.why
			}
			if why == nil || right&v.ask != 0 {
				why = v.why
			}
		}
	}
	if why == nil {
		return Reason{}
	}
	return *why
}

// Grant returns a copy in which the owner has approved this right for the path
// and all below it. It allows only what a rule would ask for, never what one denies.
func (p *Policy) Grant(path string, right Rights) *Policy {
	if p == nil {
		return nil
	}
	granted := *p
	granted.grants = append(slices.Clip(p.grants), grant{composed(path), right})
	return &granted
}
