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
)

// Index is what agentfs needs of a git index. It is read here, not by git, so
// that secrets are judged the same with no git installed. Nil is an empty index.
type Index struct {
	paths []string // sorted
	// Digest covers paths, modes, stages and contents: all that a mere refresh leaves alone.
	Digest string
}

var errIndex = errors.New("unreadable git index")

// ReadIndex reads the index of a git directory; see gitformat-index(5).
func ReadIndex(read ReadFile) (*Index, error) {
	data, err := read("index")
	if err != nil {
		return nil, err
	}
	index, shared, err := parseIndex(data, sha1.Size)
	if err != nil {
		index, shared, err = parseIndex(data, sha256.Size)
	}
	if err != nil || len(shared) == 0 {
		return index, err
	}
	// A split index. Paths that it has since deleted still count as tracked.
	if data, err = read("sharedindex." + hex.EncodeToString(shared)); err != nil {
		return index, nil
	}
	rest, _, err := parseIndex(data, len(shared))
	if err == nil {
		index.paths = append(index.paths, rest.paths...)
		slices.Sort(index.paths)
	}
	return index, err
}

func parseIndex(data []byte, hashSize int) (index *Index, shared []byte, err error) {
	const header, statSize, extended = 12, 40, 0x4000
	if len(data) < header+hashSize || string(data[:4]) != "DIRC" {
		return nil, nil, errIndex
	}
	version, count := binary.BigEndian.Uint32(data[4:]), binary.BigEndian.Uint32(data[8:])
	rest, digest, last := data[header:len(data)-hashSize], sha256.New(), ""
	index = &Index{}
	for range count {
		at := statSize + hashSize + 2
		if len(rest) < at+2 {
			return nil, nil, errIndex
		}
		flags, prefix := binary.BigEndian.Uint16(rest[at-2:]), ""
		if flags&extended != 0 {
			at += 2
		}
		digest.Write(rest[24:28])
		digest.Write(rest[statSize:at])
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
		if at > len(rest) || min(len(last), 0xfff) != int(flags&0xfff) {
			return nil, nil, errIndex
		}
		digest.Write([]byte(last))
		index.paths, rest = append(index.paths, last), rest[at:]
	}
	for len(rest) > 0 {
		if len(rest) < 8 || int64(binary.BigEndian.Uint32(rest[4:])) > int64(len(rest)-8) {
			return nil, nil, errIndex
		}
		end := 8 + int(binary.BigEndian.Uint32(rest[4:]))
		if string(rest[:4]) == "link" && end >= 8+hashSize {
			shared = rest[8 : 8+hashSize]
		}
		rest = rest[end:]
	}
	if count > 0 {
		index.Digest = hex.EncodeToString(digest.Sum(nil))
	}
	return index, shared, nil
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

// Sum returns the Digest, which is empty for an empty index.
func (x *Index) Sum() string {
	if x == nil {
		return ""
	}
	return x.Digest
}

// Paths returns the tracked paths, which the caller must not change.
func (x *Index) Paths() []string {
	if x == nil {
		return nil
	}
	return x.paths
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
