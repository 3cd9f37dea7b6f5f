package picture

import (
	"bytes"
	"encoding/binary"
)

const (
	orientationTag = 0x0112
	exifPrefix     = "Exif\x00\x00"
)

// orientation returns the EXIF orientation of an image file, from 1 (upright) to 8.
func orientation(data []byte, format string) int {
	if n := shortField(bytes.TrimPrefix(findEXIF(data, format), []byte(exifPrefix)), orientationTag); n >= 1 && n <= 8 {
		return n
	}
	return 1
}

// shortField returns a 16-bit field of the first directory of a TIFF structure, which EXIF is too, or -1.
func shortField(exif []byte, tag uint16) int {
	if len(exif) < 8 {
		return -1
	}
	var order binary.ByteOrder = binary.BigEndian
	if exif[0] == 'I' {
		order = binary.LittleEndian
	}
	directory := after(exif, uint64(order.Uint32(exif[4:])))
	if len(directory) < 2 {
		return -1
	}
	const entrySize = 12 // tag, type, count, value
	for n, entry := order.Uint16(directory), directory[2:]; n > 0 && len(entry) >= entrySize; n, entry = n-1, entry[entrySize:] {
		if order.Uint16(entry) == tag {
			return int(order.Uint16(entry[8:]))
		}
	}
	return -1
}

// findEXIF returns data from where its EXIF block starts, or nil.
func findEXIF(data []byte, format string) []byte {
	switch format {
	case "tiff":
		return data
	case "jpeg":
		const app1, startOfScan = 0xe1, 0xda
		for rest := after(data, 2); len(rest) >= 4 && rest[1] != startOfScan; rest = after(rest, 2+uint64(binary.BigEndian.Uint16(rest[2:]))) {
			if rest[1] == app1 && bytes.HasPrefix(rest[4:], []byte(exifPrefix)) {
				return rest[4:]
			}
		}
	case "png":
		for rest := after(data, 8); len(rest) >= 8; rest = after(rest, 12+uint64(binary.BigEndian.Uint32(rest))) {
			if string(rest[4:8]) == "eXIf" {
				return rest[8:]
			}
		}
	case "webp":
		return webpChunk(data, "EXIF")
	}
	return nil
}

func after(data []byte, n uint64) []byte { return data[min(n, uint64(len(data))):] }
