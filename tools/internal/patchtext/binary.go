package patchtext

import (
	"bytes"
	"compress/zlib"
	"encoding/binary"
	"io"
	"strings"

	"github.com/agentfs-go/agentfs/tools/internal/toolerr"
)

// base85 is git's alphabet, which differs from that of encoding/ascii85.
const base85 = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz!#$%&()*+-;<=>?@^_`{|}~"

// Binary is the data of a "GIT binary patch". It stays compressed until there is a limit to hold it to.
type Binary struct {
	delta      bool
	compressed []byte
	oldID      string // the blob that it applies to
}

func (p *parser) binary(oldID string) (*Binary, error) {
	p.at++
	kind, _, _ := strings.Cut(p.peek(0), " ")
	if kind != "literal" && kind != "delta" {
		return nil, p.fail("expected literal or delta")
	}
	b := &Binary{delta: kind == "delta", oldID: oldID}
	for p.at++; p.peek(0) != ""; p.at++ {
		line := p.peek(0)
		size := strings.IndexByte(base85[10:62], line[0]) + 1 // A to Z, then a to z
		if size == 0 || len(line)-1 != (size+3)/4*5 {
			return nil, p.fail("the binary data is damaged")
		}
		want := len(b.compressed) + size
		for group := line[1:]; group != ""; group = group[5:] {
			var word uint32
			for _, digit := range []byte(group[:5]) {
				word = word*85 + uint32(strings.IndexByte(base85, digit)) // zlib's checksum catches a bad digit
			}
			b.compressed = binary.BigEndian.AppendUint32(b.compressed, word)
		}
		b.compressed = b.compressed[:want]
	}
	return b, nil // the data for the reverse patch is passed over like prose
}

// Apply returns the new content of a file, which may have at most limit bytes.
func (b *Binary) Apply(old []byte, limit int64) ([]byte, error) {
	if strings.Trim(b.oldID, "0") != "" && !isBlob(b.oldID, string(old)) {
		return nil, toolerr.NoMatch.New("the binary patch was made from other content").Hintf("make the patch again from the file as it is")
	}
	inflater, err := zlib.NewReader(bytes.NewReader(b.compressed))
	var data []byte
	if err == nil {
		data, err = io.ReadAll(io.LimitReader(inflater, limit+1))
	}
	if err == nil && b.delta && int64(len(data)) <= limit {
		data, err = applyDelta(old, bytes.NewBuffer(data), limit)
	}
	if err != nil {
		return nil, toolerr.Invalid.New("the binary data is damaged: %v", err).Hintf("make the patch again with git diff --binary")
	}
	if int64(len(data)) > limit {
		return nil, toolerr.TooLarge.New("the binary patch gives more than %d bytes", limit).Hintf("use git apply for it")
	}
	return data, nil
}

// applyDelta runs a delta as gitformat-pack(5) describes it. It stops soon after limit bytes.
func applyDelta(old []byte, delta *bytes.Buffer, limit int64) ([]byte, error) {
	oldSize, _ := binary.ReadUvarint(delta) // the next read fails too
	newSize, err := binary.ReadUvarint(delta)
	var out []byte
	for err == nil && delta.Len() > 0 {
		op := delta.Next(1)[0]
		if op&0x80 == 0 {
			out = append(out, delta.Next(int(op))...)
			continue
		}
		var fields [8]byte // an offset of four bytes and a size of three, each present if its bit is set
		for i := 0; i < 7 && err == nil; i++ {
			if op>>i&1 != 0 {
				fields[i], err = delta.ReadByte()
			}
		}
		offset, size := uint64(binary.LittleEndian.Uint32(fields[:])), uint64(binary.LittleEndian.Uint32(fields[4:]))
		if size == 0 {
			size = 1 << 16
		}
		if offset+size > uint64(len(old)) {
			return nil, io.ErrUnexpectedEOF
		}
		if out = append(out, old[offset:offset+size]...); int64(len(out)) > limit {
			return out, nil
		}
	}
	if err == nil && (oldSize != uint64(len(old)) || newSize != uint64(len(out))) {
		err = io.ErrUnexpectedEOF
	}
	return out, err
}
