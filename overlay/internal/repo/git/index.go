package git

import (
	"bytes"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// Index is what agentfs needs of a git index. It is read here, not by git, so
// that secrets are judged the same with no git installed. Nil is an empty index.
type Index struct {
	paths []string // sorted
	// intended are the paths that are only to be added: `git add -N`.
	intended []string
	links    []string
	digest   string
}

type indexEntry struct {
	path string
	// facts are the mode, the object and the flags: all that a mere refresh leaves alone.
	facts string
	// flagsAt is where its flags lie in its file.
	flagsAt int
}

var errIndex = errors.New("unreadable git index")

// The flags of an entry, as one number with its extended flags.
const (
	flagExtended = 0x4000 << 16
	flagLength   = 0x0fff << 16
	flagIntended = 0x2000
)

// ReadIndex reads the index of a git directory; see gitformat-index(5).
func ReadIndex(read ReadFile) (*Index, error) {
	data, err := read("index")
	if err != nil {
		return nil, err
	}
	hashSize := sha1.Size
	entries, link, err := parseIndex(data, hashSize)
	if err != nil {
		hashSize = sha256.Size
		entries, link, err = parseIndex(data, hashSize)
	}
	if err == nil && len(link) >= hashSize && bytes.Count(link[:hashSize], []byte{0}) < hashSize {
		var shared []indexEntry
		if data, err = read("sharedindex." + hex.EncodeToString(link[:hashSize])); err == nil {
			shared, _, err = parseIndex(data, hashSize)
		}
		if err == nil {
			entries, err = join(entries, shared, link[hashSize:])
		}
	}
	if err != nil {
		return nil, err
	}
	return newIndex(entries), nil
}

func newIndex(entries []indexEntry) *Index {
	index, digest := &Index{}, sha256.New()
	var record []byte
	for _, entry := range entries {
		record = append(append(append(record[:0], entry.facts...), entry.path...), 0)
		digest.Write(record)
		index.paths = append(index.paths, entry.path)
		if binary.BigEndian.Uint32(record) == unix.S_IFLNK {
			index.links = append(index.links, entry.path)
		}
		if binary.BigEndian.Uint32(record[len(entry.facts)-4:])&flagIntended != 0 {
			index.intended = append(index.intended, entry.path)
		}
	}
	if len(entries) > 0 {
		index.digest = hex.EncodeToString(digest.Sum(nil))
	}
	return index
}

// parseIndex also returns the link extension, which a split index has.
func parseIndex(data []byte, hashSize int) (entries []indexEntry, link []byte, err error) {
	const header, modeAt, statSize = 12, 24, 40
	if len(data) < header+hashSize || string(data[:4]) != "DIRC" {
		return nil, nil, errIndex
	}
	version, count := binary.BigEndian.Uint32(data[4:]), binary.BigEndian.Uint32(data[8:])
	rest, last := data[header:len(data)-hashSize], ""
	var facts []byte
	for range count {
		at := statSize + hashSize + 2
		if len(rest) < at+2 {
			return nil, nil, errIndex
		}
		flagsAt := len(data) - hashSize - len(rest) + at - 2
		flags, prefix := binary.BigEndian.Uint32(rest[at-2:]), ""
		if flags&flagExtended != 0 {
			at += 2
		} else {
			flags &^= 0xffff
		}
		if version == 4 {
			strip, size := offsetVarint(rest[at:])
			if size == 0 || strip > len(last) {
				return nil, nil, errIndex
			}
			prefix, at = last[:len(last)-strip], at+size
		}
		end := bytes.IndexByte(rest[at:], 0)
		if end < 0 {
			return nil, nil, errIndex
		}
		last = prefix + string(rest[at:at+end])
		if at += end + 1; version != 4 {
			at = (at + 7) &^ 7
		}
		if at > len(rest) || min(len(last), flagLength>>16) != int(flags&flagLength>>16) {
			return nil, nil, errIndex
		}
		facts = append(append(facts[:0], rest[modeAt:modeAt+4]...), rest[statSize:statSize+hashSize]...)
		facts = binary.BigEndian.AppendUint32(facts, flags&^flagLength)
		entries, rest = append(entries, indexEntry{last, string(facts), flagsAt}), rest[at:]
	}
	for len(rest) > 0 {
		if len(rest) < 8 || int64(binary.BigEndian.Uint32(rest[4:])) > int64(len(rest)-8) {
			return nil, nil, errIndex
		}
		end := 8 + int(binary.BigEndian.Uint32(rest[4:]))
		if string(rest[:4]) == "link" {
			link = rest[8:end]
		}
		rest = rest[end:]
	}
	return entries, link, nil
}

func offsetVarint(data []byte) (value, size int) {
	for i, b := range data[:min(len(data), 4)] {
		if value |= int(b & 0x7f); b < 0x80 {
			return value, i + 1
		}
		value = (value + 1) << 7
	}
	return 0, 0
}

// Sum returns a digest of paths, modes, stages and contents, which is empty for an empty index.
func (x *Index) Sum() string {
	if x == nil {
		return ""
	}
	return x.digest
}

// Paths returns the tracked paths, which the caller must not change.
func (x *Index) Paths() []string {
	if x == nil {
		return nil
	}
	return x.paths
}

// Links returns those of the Paths that are symbolic links.
func (x *Index) Links() []string {
	if x == nil {
		return nil
	}
	return x.links
}

// Has reports whether a path, or anything below it, is tracked.
func (x *Index) Has(path string) bool {
	paths := x.Paths()
	if _, found := slices.BinarySearch(paths, path); found {
		return true
	}
	at, _ := slices.BinarySearch(paths, path+"/")
	return at < len(paths) && strings.HasPrefix(paths[at], path+"/")
}
