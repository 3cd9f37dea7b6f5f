package picture

import (
	"bytes"
	"encoding/binary"
	"maps"
	"slices"
)

// Tags of TIFF 6.0, and of its second technical note.
const (
	tagWidth        = 256
	tagHeight       = 257
	tagBits         = 258
	tagCompression  = 259
	tagPhotometric  = 262
	tagStripOffsets = 273
	tagOrientation  = 274
	tagSamples      = 277
	tagRowsPerStrip = 278
	tagStripSizes   = 279
	tagPlanar       = 284
	tagPredictor    = 317
	tagTileWidth    = 322
	tagTileHeight   = 323
	tagTileOffsets  = 324
	tagTileSizes    = 325
	tagExtraSamples = 338
	tagSampleFormat = 339
	tagJPEGTables   = 347
)

const entrySize = 12 // tag, type, count, and the values or where they are

type byteOrder interface {
	binary.ByteOrder
	binary.AppendByteOrder
}

// directory is the first directory of a TIFF structure, which EXIF is too.
type directory struct {
	file    []byte
	order   byteOrder
	entries map[uint16][]byte
}

// readDirectory returns an empty directory for what is not TIFF.
func readDirectory(file []byte) directory {
	d := directory{file, binary.BigEndian, map[uint16][]byte{}}
	if bytes.HasPrefix(file, []byte("II*\x00")) {
		d.order = binary.LittleEndian
	} else if !bytes.HasPrefix(file, []byte("MM\x00*")) {
		return d
	}
	if len(file) < 8 {
		return d
	}
	if rest := after(file, uint64(d.order.Uint32(file[4:]))); len(rest) >= 2 {
		for n, entry := d.order.Uint16(rest), rest[2:]; n > 0 && len(entry) >= entrySize; n, entry = n-1, entry[entrySize:] {
			d.entries[d.order.Uint16(entry)] = entry[:entrySize]
		}
	}
	return d
}

// raw returns the values of a field of bytes, shorts or longs, and the size of each.
func (d directory) raw(tag uint16) (values []byte, size int) {
	entry := d.entries[tag]
	if entry == nil {
		return nil, 0
	}
	size = map[uint16]int{1: 1, 3: 2, 4: 4, 7: 1}[d.order.Uint16(entry[2:])]
	length := uint64(size) * uint64(d.order.Uint32(entry[4:]))
	if values = entry[8:]; length > 4 {
		values = after(d.file, uint64(d.order.Uint32(values)))
	}
	if length > uint64(len(values)) {
		return nil, 0
	}
	return values[:length], size
}

// numbers returns the first values of a field of shorts or longs, at most so many.
func (d directory) numbers(tag uint16, most int) (numbers []int) {
	for values, size := d.raw(tag); size > 1 && len(values) > 0 && len(numbers) < most; values = values[size:] {
		if size == 2 {
			numbers = append(numbers, int(d.order.Uint16(values)))
		} else {
			numbers = append(numbers, int(d.order.Uint32(values)))
		}
	}
	return numbers
}

// number returns the first value of a field, or absent.
func (d directory) number(tag uint16, absent int) int {
	return append(d.numbers(tag, 1), absent)[0]
}

// redescribed returns a copy of the file whose first directory has these fields only.
func (d directory) redescribed(fields map[uint16][]int) []byte {
	const long = 4
	file := slices.Clone(d.file)
	entries := d.order.AppendUint16(nil, uint16(len(fields)))
	for _, tag := range slices.Sorted(maps.Keys(fields)) {
		values, value := fields[tag], len(file)
		for _, v := range values {
			file = d.order.AppendUint32(file, uint32(v))
		}
		if len(values) == 1 {
			value = values[0]
		}
		entries = d.order.AppendUint16(d.order.AppendUint16(entries, tag), long)
		entries = d.order.AppendUint32(d.order.AppendUint32(entries, uint32(len(values))), uint32(value))
	}
	d.order.PutUint32(file[4:], uint32(len(file)))
	return d.order.AppendUint32(append(file, entries...), 0)
}
