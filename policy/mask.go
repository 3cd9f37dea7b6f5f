package policy

// Show returns what an agent is to see in place of a file's content.
type Show func(path string, content []byte) []byte

// Mask makes a source that keeps the real files which these patterns match from the agent, as if they were
// blacklisted. In the place of each, it can read what show returns. If show is nil there is nothing, and the name
// is free for a file of the agent's own. origin is as in [Lists]. An error is an [*Error].
func Mask(origin string, patterns []string, show Show) (*Source, error) {
	s := &Source{show: show}
	for _, pattern := range patterns {
		if err := s.masked.add(Reason{Kind: "mask", Pattern: pattern, File: origin}); err != nil {
			return nil, err
		}
	}
	return s, nil
}

// Masked returns the pattern that masks a file and what is shown of that, or nil for both.
func (p *Policy) Masked(path string) (why *Reason, show Show) {
	if !p.HasMasks() {
		return nil, nil
	}
	path = composed(path)
	for _, s := range p.masking {
		if why := s.masked.all.covering(path, false, 0); why != nil {
			return why, s.show
		}
	}
	return nil, nil
}

// HasMasks reports whether Masked can ever return a pattern.
func (p *Policy) HasMasks() bool { return p != nil && len(p.masking) > 0 }
