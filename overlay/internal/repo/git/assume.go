package git

import (
	"bytes"
	"crypto/sha1"
	"crypto/sha256"
)

// flagAssumed is `git update-index --assume-unchanged`, in the first byte of an entry's flags.
const flagAssumed = 0x80

// Assume sets or clears, in the bytes of an index, the flag by which git takes a file for unchanged without looking.
// It returns the chosen paths whose flag it has changed. An index that it cannot read stays as it is.
func Assume(index []byte, set bool, chosen func(path string) bool) (changed []string) {
	hash := sha1.New()
	entries, _, err := parseIndex(index, hash.Size())
	if err != nil {
		hash = sha256.New()
		entries, _, _ = parseIndex(index, hash.Size())
	}
	for _, entry := range entries {
		if isSet := index[entry.flagsAt]&flagAssumed != 0; isSet != set && entry.path != "" && chosen(entry.path) {
			index[entry.flagsAt] ^= flagAssumed
			changed = append(changed, entry.path)
		}
	}
	// Under index.skipHash, the sum is zero.
	if end := len(index) - hash.Size(); len(changed) > 0 && len(bytes.Trim(index[end:], "\x00")) > 0 {
		hash.Write(index[:end])
		copy(index[end:], hash.Sum(nil))
	}
	return changed
}
