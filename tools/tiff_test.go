package tools_test

import (
	"bytes"
	"encoding/binary"
	"image"
	"maps"
	"slices"
	"strings"
	"testing"
)

type tags = map[uint16][]int

// makeTIFF returns a TIFF of 2 by 2 pixels with 8 bits a sample, unless fields says otherwise.
// The blocks are tiles if there is a tile width, and else strips.
func makeTIFF(fields tags, blocks ...string) string {
	order, all := binary.BigEndian, tags{256: {2}, 257: {2}, 258: {8}, 259: {1}}
	maps.Copy(all, fields)
	file, offsets, sizes := []byte("MM\x00*...."), uint16(273), uint16(279)
	if all[322] != nil {
		offsets, sizes = 324, 325
	}
	for _, block := range blocks {
		all[offsets], all[sizes] = append(all[offsets], len(file)), append(all[sizes], len(block))
		file = append(file, block...)
	}
	entries := order.AppendUint16(nil, uint16(len(all)))
	for _, tag := range slices.Sorted(maps.Keys(all)) {
		kind, value, start := uint16(4), all[tag][0], len(file)
		for _, v := range all[tag] {
			if tag == 347 { // JPEG's tables are bytes
				kind, file = 7, append(file, byte(v))
			} else {
				file = order.AppendUint32(file, uint32(v))
			}
		}
		if len(all[tag]) > 1 {
			value = start
		}
		entries = order.AppendUint32(order.AppendUint32(order.AppendUint16(order.AppendUint16(entries, tag), kind), uint32(len(all[tag]))), uint32(value))
	}
	order.PutUint32(file[4:], uint32(len(file)))
	return string(file) + string(entries) + "\x00\x00\x00\x00"
}

// jpegTIFF has two strips of 32 by 32 pixels, each red at its top left and else blue, that share their first table.
func jpegTIFF() string {
	whole := picture("jpeg", 32, 32)
	frame := strings.Index(whole, "\xff\xc0")
	var tables []int
	for _, b := range []byte(whole[:frame] + "\xff\xd9") {
		tables = append(tables, int(b))
	}
	strip := whole[:2] + whole[frame:]
	return makeTIFF(tags{256: {32}, 257: {64}, 259: {7}, 262: {6}, 277: {3}, 278: {32}, 347: tables}, strip, strip)
}

func TestKindsOfTIFF(t *testing.T) {
	const red, blue = "\x00\xff\xff\x00", "\xff\xff\x00\x00"
	const redAndBlue = "2 0 0, 0 0 2"
	for name, c := range map[string]struct{ file, corners string }{
		"CMYK":            {makeTIFF(tags{262: {5}, 277: {4}}, red+red+red+blue), redAndBlue},
		"in strips":       {makeTIFF(tags{262: {5}, 277: {4}, 278: {1}}, red+red, red+blue), redAndBlue},
		"in a tile":       {makeTIFF(tags{262: {5}, 277: {4}, 322: {512}, 323: {16}}, strings.Repeat(red, 513)+strings.Repeat(blue, 512*15-1)), redAndBlue},
		"as differences":  {makeTIFF(tags{262: {5}, 277: {4}, 317: {2}}, red+red+red+"\xff\x00\x01\x00"), redAndBlue},
		"turned":          {makeTIFF(tags{262: {5}, 274: {3}, 277: {4}}, blue+red+red+red), redAndBlue},
		"16 bits":         {makeTIFF(tags{256: {1}, 258: {16}, 262: {5}, 277: {4}}, "\x00\xff\xff\x00\xff\x00\x00\x00"+"\xff\x00\xff\x00\x00\xff\x00\x00"), redAndBlue},
		"CMYK with alpha": {makeTIFF(tags{256: {1}, 262: {5}, 277: {5}, 338: {2}}, red+"\xff"+blue+"\x00"), "2 0 0, 2 2 2"},
		"grey with alpha": {makeTIFF(tags{256: {1}, 262: {1}, 277: {2}, 338: {2}}, "\x00\xff\x00\x00"), "0 0 0, 2 2 2"},
		"a spare sample":  {makeTIFF(tags{256: {1}, 262: {2}, 277: {4}, 338: {0}}, "\xff\x00\x00\x00\x00\x00\xff\x00"), redAndBlue},
		"in planes":       {makeTIFF(tags{262: {2}, 277: {3}, 284: {2}}, "\xff\xff\xff\x00", "\x00\x00\x00\x00", "\x00\x00\x00\xff"), redAndBlue},
		"JPEG":            {jpegTIFF(), redAndBlue},
	} {
		t.Run(name, func(t *testing.T) {
			m := inMemory(t, files{"f": c.file}).images("observe_images", `{"image_paths": "f"}`, ``)[0]
			last := m.Bounds().Max.Sub(image.Pt(1, 1))
			if got := shade(m, 0, 0) + ", " + shade(m, last.X, last.Y); got != c.corners {
				t.Errorf("the first and last pixels are %s, want %s", got, c.corners)
			}
		})
	}
}

func TestADamagedTIFFIsReadOrRefused(t *testing.T) {
	for _, whole := range []string{makeTIFF(tags{262: {5}, 277: {4}, 278: {1}}, "12345678", "12345678"), jpegTIFF()} {
		for at := len(whole) - 130; at < len(whole); at++ {
			for _, damaged := range [][]byte{[]byte(whole[:at]), bytes.Join([][]byte{[]byte(whole[:at]), []byte(whole[at+1:])}, []byte{^whole[at] & 3})} {
				if r := inMemory(t, files{"f": string(damaged)}).raw("observe_images", `{"image_paths": "f"}`); r.Code == "internal" {
					t.Errorf("damage at byte %d: %s", at, r.Error)
				}
			}
		}
	}
	b := inMemory(t, files{"f": makeTIFF(tags{256: {70_000}, 257: {70_000}, 262: {5}, 277: {4}}, "")})
	b.want("observe_images", `{"image_paths": "f"}`, `"code": "too_large"`)
	for _, compression := range []int{1, 7} {
		b = inMemory(t, files{"f": makeTIFF(tags{257: {70_000}, 259: {compression}, 262: {1}, 277: {2}, 322: {60_000}, 323: {1000}}, "")})
		b.want("observe_images", `{"image_paths": "f"}`, `"code": "invalid", "error": "~far larger"`)
	}
}
