package patch

import (
	"bytes"
	"compress/zlib"
	"encoding/binary"
	"fmt"
	"slices"
)

// writeLiteral writes content deflated and in git's base 85, each line led by a letter for its length.
func writeLiteral(out *bytes.Buffer, content []byte) {
	const (
		digits  = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz!#$%&()*+-;<=>?@^_`{|}~"
		lengths = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
	)
	var deflated bytes.Buffer
	deflater := zlib.NewWriter(&deflated)
	_, _ = deflater.Write(content) // a buffer takes all
	deflater.Close()
	fmt.Fprintf(out, "literal %d\n", len(content))
	for line := range slices.Chunk(deflated.Bytes(), len(lengths)) {
		out.WriteByte(lengths[len(line)-1])
		for group := range slices.Chunk(line, 4) {
			var padded [4]byte
			var text [5]byte
			copy(padded[:], group)
			value := binary.BigEndian.Uint32(padded[:])
			for i := range text {
				text[4-i], value = digits[value%85], value/85
			}
			out.Write(text[:])
		}
		out.WriteByte('\n')
	}
	out.WriteByte('\n')
}
