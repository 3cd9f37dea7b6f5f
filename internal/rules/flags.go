package rules

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/agentfs-go/agentfs/policy"
)

// Flags are the policy flags of a command or an overlay. A nil list was not given. In one that
// was, an empty pattern stands for nothing, so that it can clear the overlay's.
type Flags struct{ Blacklist, Reveal []string }

// With returns f with each list that was given in place of its own.
func (f Flags) With(given Flags) Flags {
	replace := func(old, given []string) []string {
		if given == nil {
			return old
		}
		return slices.DeleteFunc(slices.Clone(given), func(pattern string) bool { return pattern == "" })
	}
	return Flags{replace(f.Blacklist, given.Blacklist), replace(f.Reveal, given.Reveal)}
}

// Same reports whether two sets of flags decide alike. Order counts only where a pattern is negated.
func (f Flags) Same(other Flags) bool {
	normal := func(patterns []string) []string {
		if slices.ContainsFunc(patterns, func(pattern string) bool { return strings.HasPrefix(pattern, "!") }) {
			return patterns
		}
		return slices.Compact(slices.Sorted(slices.Values(patterns)))
	}
	return slices.Equal(normal(f.Blacklist), normal(other.Blacklist)) && slices.Equal(normal(f.Reveal), normal(other.Reveal))
}

// Sources returns the flags as sources of policy.
func (f Flags) Sources() ([]*policy.Source, error) {
	for _, pattern := range slices.Concat(f.Blacklist, f.Reveal) {
		if !utf8.ValidString(pattern) {
			return nil, &policy.Error{File: "the flags", Message: fmt.Sprintf("%q is not UTF-8", pattern), Fix: "write * for the odd bytes"}
		}
	}
	blacklist, err := policy.Lists("--blacklist", f.Blacklist, nil)
	if err != nil {
		return nil, err
	}
	reveal, err := policy.Lists("--reveal", nil, f.Reveal)
	return []*policy.Source{blacklist, reveal}, err
}

// String returns the flags as they would be typed.
func (f Flags) String() string {
	var words []string
	for _, pattern := range f.Blacklist {
		words = append(words, fmt.Sprintf("--blacklist %q", pattern))
	}
	for _, pattern := range f.Reveal {
		words = append(words, fmt.Sprintf("--reveal %q", pattern))
	}
	if words == nil {
		return "none"
	}
	return strings.Join(words, " ")
}
