package git

import (
	"cmp"
	"encoding/binary"
	"slices"
)

// join returns the entries of a split index, given its own, those of the shared one, and its link's two bitmaps.
// These say which shared entries are deleted, and which are replaced by its first ones.
func join(own, shared []indexEntry, bitmaps []byte) ([]indexEntry, error) {
	deleted, rest, deletedErr := readBitmap(bitmaps, len(shared))
	replaced, _, replacedErr := readBitmap(rest, len(shared))
	if err := cmp.Or(deletedErr, replacedErr); err != nil {
		return nil, err
	}
	var entries []indexEntry
	for i, entry := range shared {
		if replaced[i] {
			if len(own) == 0 {
				return nil, errIndex
			}
			entry.facts, own = own[0].facts, own[1:]
		}
		if !deleted[i] {
			entries = append(entries, entry)
		}
	}
	entries = append(entries, own...)
	slices.SortStableFunc(entries, func(a, b indexEntry) int { return cmp.Compare(a.path, b.path) })
	return entries, nil
}

// readBitmap decodes the first bits of an EWAH bitmap. Each of its markers
// stands for a run of words of one bit, and counts the literal words that follow.
func readBitmap(data []byte, count int) (bits []bool, rest []byte, err error) {
	const header, trailer = 8, 4
	bits = make([]bool, count)
	if len(data) == 0 {
		return bits, nil, nil
	}
	if len(data) < header+trailer || int64(binary.BigEndian.Uint32(data[4:])) > int64(len(data)-header-trailer)/8 {
		return nil, nil, errIndex
	}
	end := header + 8*int(binary.BigEndian.Uint32(data[4:]))
	at, literals := 0, uint64(0)
	for bytes := range slices.Chunk(data[header:end], 8) {
		word := binary.BigEndian.Uint64(bytes)
		length, bit := uint64(64), func(i uint64) bool { return word>>i&1 != 0 }
		if literals > 0 {
			literals--
		} else {
			length, literals, bit = 64*(word>>1&(1<<32-1)), word>>33, func(uint64) bool { return word&1 != 0 }
		}
		for i := uint64(0); i < length && at < count; i, at = i+1, at+1 {
			bits[at] = bit(i)
		}
	}
	return bits, data[end+trailer:], nil
}
