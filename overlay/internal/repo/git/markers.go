package git

import "bytes"

// ChooseSide replaces each conflict that Merge has marked with one side's lines. It fails if the markers have been
// edited out of their order, or if a line of the text, such as a heading's underline, could be the one between the sides.
func ChooseSide(text []byte, side Side) (chosen []byte, ok bool) {
	const outside, inBase = Neither, Side("base")
	chosen, within := []byte{}, outside
	for line := range bytes.Lines(text) {
		switch marker := string(bytes.TrimRight(line, "\r\n")); {
		case marker == "<<<<<<< overlay" && within == outside:
			within = Ours
		case marker == "||||||| base" && within == Ours:
			within = inBase
		case marker == "=======" && (within == Ours || within == inBase):
			within = Theirs
		case marker == "=======" && within == Theirs:
			return nil, false
		case marker == ">>>>>>> workspace" && within == Theirs:
			within = outside
		case within == outside || within == side:
			chosen = append(chosen, line...)
		}
	}
	return chosen, within == outside && CountMarkers(chosen) == 0
}
