package picture

import (
	"bytes"
	"encoding/binary"
)

const exifPrefix = "Exif\x00\x00"

// orientation returns the EXIF orientation of an image file, from 1 (upright) to 8.
func orientation(data []byte, format string) int {
	if n := readDirectory(bytes.TrimPrefix(findEXIF(data, format), []byte(exifPrefix))).number(tagOrientation, 1); n >= 1 && n <= 8 {
		return n
	}
	return 1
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
