package picture

import (
	"bytes"
	"encoding/binary"
	"image"
	_ "image/gif" // registers its decoder
	"slices"

	_ "golang.org/x/image/bmp"  // likewise
	_ "golang.org/x/image/tiff" // likewise
	_ "golang.org/x/image/webp" // likewise
)

// decodeConfig is image.DecodeConfig, for all that decode reads.
func decodeConfig(data []byte) (image.Config, string, error) {
	if l, special := specialTIFF(data); special {
		return image.Config{Width: l.size.X, Height: l.size.Y}, "tiff", nil
	}
	return image.DecodeConfig(bytes.NewReader(data))
}

// decode is image.Decode, with more kinds of TIFF, and the colours mended that the decoders get wrong.
func decode(data []byte) (image.Image, error) {
	if l, special := specialTIFF(data); special {
		return l.decode()
	}
	m, format, err := image.Decode(bytes.NewReader(data))
	if err != nil {
		return nil, err
	}
	switch m := m.(type) {
	case *image.YCbCr:
		if format == "webp" {
			widenRange(m)
		}
	case *image.NYCbCrA:
		widenRange(&m.YCbCr)
	case *image.Gray:
		if format == "tiff" && isNegativeFax(data) {
			for i := range m.Pix {
				m.Pix[i] = ^m.Pix[i]
			}
		}
	}
	return m, nil
}

// widenRange takes lossy WebP from video's range to JPEG's, which image.YCbCr assumes. Without it white is grey.
func widenRange(m *image.YCbCr) {
	stretch := func(plane []byte, zero, span, newZero int) {
		for i, v := range plane {
			plane[i] = byte(min(max(newZero+(int(v)-zero)*255/span, 0), 255))
		}
	}
	stretch(m.Y, 16, 219, 0)
	stretch(m.Cb, 128, 224, 128)
	stretch(m.Cr, 128, 224, 128)
}

// isNegativeFax reports whether a TIFF has fax compression and says that zero is black, which its decoder ignores.
func isNegativeFax(tiff []byte) bool {
	d := readDirectory(tiff)
	kind := d.number(tagCompression, 1)
	return (kind == group3 || kind == group4) && d.number(tagPhotometric, 0) == blackIsZero
}

// webpChunk returns the content of the first chunk of a kind in a WebP file, or nil.
func webpChunk(data []byte, kind string) []byte {
	for rest := after(data, 12); len(rest) >= 8; {
		size := uint64(binary.LittleEndian.Uint32(rest[4:]))
		if string(rest[:4]) == kind {
			return rest[8:min(8+size, uint64(len(rest)))]
		}
		rest = after(rest, 8+(size+1)&^1)
	}
	return nil
}

// still returns the first frame of an animated WebP as a file of its own, and any other file as it is.
func still(data []byte) []byte {
	const frameHeader, hasAlpha = 16, 0x10 // a header has position, size, duration and flags
	if !bytes.HasPrefix(after(data, 8), []byte("WEBP")) {
		return data
	}
	frame := webpChunk(data, "ANMF")
	if len(frame) < frameHeader {
		return data
	}
	chunks := frame[frameHeader:]
	if bytes.HasPrefix(chunks, []byte("ALPH")) {
		chunks = slices.Concat([]byte("VP8X\x0a\x00\x00\x00"), []byte{hasAlpha, 0, 0, 0}, frame[6:12], chunks)
	}
	return slices.Concat(binary.LittleEndian.AppendUint32([]byte("RIFF"), uint32(4+len(chunks))), []byte("WEBP"), chunks)
}
