package rules

import (
	"cmp"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/agentfs-go/agentfs/internal/header"
	"github.com/agentfs-go/agentfs/internal/problem"
	"github.com/agentfs-go/agentfs/policy"
)

// Flags are the policy flags of a command or an overlay. A nil list was not given. In one that
// was, an empty pattern stands for nothing, so that it can clear the overlay's.
type Flags struct {
	Blacklist, Reveal []string
	// Config is nil if it was not given, empty for the usual config, and else from ChooseConfig.
	Config *string
}

// Encode returns the flags as a URL query, which is empty if none was given.
func (f Flags) Encode() string {
	query := url.Values{header.FlagBlacklist: f.Blacklist, header.FlagReveal: f.Reveal}
	if f.Config != nil {
		query.Set(header.FlagConfig, *f.Config)
	}
	return query.Encode()
}

// ParseFlags undoes Encode. It refuses a flag of a later release, which may have been meant to hide something.
func ParseFlags(encoded string) (Flags, error) {
	query, err := url.ParseQuery(encoded)
	if err != nil {
		return Flags{}, problem.Usage("", "the header %s is not a URL query", header.Flags)
	}
	var f Flags
	for name, values := range query {
		switch name {
		case header.FlagBlacklist:
			f.Blacklist = values
		case header.FlagReveal:
			f.Reveal = values
		case header.FlagConfig:
			f.Config = &values[0]
		default:
			const fix = "`agentfs stop` ends it and keeps the changes; then try again"
			return Flags{}, problem.Usage(fix, "the overlay's daemon is too old to know --%.40s", name)
		}
	}
	return f, nil
}

// chosenConfig returns the file that --config names, or "".
func (f Flags) chosenConfig() string {
	if f.Config == nil {
		return ""
	}
	return *f.Config
}

// With returns f with each flag that was given in place of its own.
func (f Flags) With(given Flags) Flags {
	replace := func(old, given []string) []string {
		if given == nil {
			return old
		}
		return slices.DeleteFunc(slices.Clone(given), func(pattern string) bool { return pattern == "" })
	}
	return Flags{
		Blacklist: replace(f.Blacklist, given.Blacklist),
		Reveal:    replace(f.Reveal, given.Reveal),
		Config:    cmp.Or(given.Config, f.Config),
	}
}

// Same reports whether two sets of flags decide alike. Order counts only where a pattern is negated.
func (f Flags) Same(other Flags) bool {
	normal := func(patterns []string) []string {
		if slices.ContainsFunc(patterns, func(pattern string) bool { return strings.HasPrefix(pattern, "!") }) {
			return patterns
		}
		return slices.Compact(slices.Sorted(slices.Values(patterns)))
	}
	same := func(a, b []string) bool { return slices.Equal(normal(a), normal(b)) }
	samePatterns := same(f.Blacklist, other.Blacklist) && same(f.Reveal, other.Reveal)
	return samePatterns && f.chosenConfig() == other.chosenConfig()
}

// Sources returns the flags as sources of policy.
func (f Flags) Sources() ([]*policy.Source, error) {
	// They are saved as JSON, which would turn such text into another.
	if file := f.chosenConfig(); !utf8.ValidString(file) {
		return nil, problem.Usage("rename it", "--config cannot take the path %q, which is not UTF-8", file)
	}
	for _, pattern := range slices.Concat(f.Blacklist, f.Reveal) {
		if !utf8.ValidString(pattern) {
			message := fmt.Sprintf("%q is not UTF-8", pattern)
			return nil, &policy.Error{File: "the flags", Message: message, Fix: "write * for the odd bytes"}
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
	if file := f.chosenConfig(); file != "" {
		words = append(words, fmt.Sprintf("--config %q", file))
	}
	if words == nil {
		return "none"
	}
	return strings.Join(words, " ")
}
