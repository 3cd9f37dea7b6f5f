package picture

import (
	"bytes"
	"errors"
	"image"
	"image/color"
	"image/draw"
	"image/jpeg"
	"io"
	"slices"
	"strings"

	"golang.org/x/image/tiff"
)

// Values of tagCompression, tagPhotometric, tagPlanar, tagPredictor and tagExtraSamples.
const (
	group3, group4, jpegBlocks    = 3, 4, 7
	blackIsZero, rgb, inks, ycbcr = 1, 2, 5, 6
	separatePlanes                = 2
	differences                   = 2
	premultiplied, plainAlpha     = 1, 2
)

// maxBlocks bounds the strips or tiles of an image.
const maxBlocks = 1 << 20

// layout describes a TIFF of a kind that package tiff refuses: CMYK, grey with
// alpha, separate planes, or JPEG inside. That package still does the unpacking.
type layout struct {
	directory
	size, block      image.Point
	samples, colours int // of a pixel
	offsets, sizes   uint16
}

// specialTIFF returns the layout of such a TIFF, and false for any other file.
func specialTIFF(file []byte) (l layout, special bool) {
	l = layout{directory: readDirectory(file), offsets: tagStripOffsets, sizes: tagStripSizes}
	l.size = image.Pt(l.number(tagWidth, 0), l.number(tagHeight, 0))
	l.block = image.Pt(l.size.X, min(l.number(tagRowsPerStrip, l.size.Y), l.size.Y))
	if l.entries[tagTileWidth] != nil {
		l.block, l.offsets, l.sizes = image.Pt(l.number(tagTileWidth, 0), l.number(tagTileHeight, 0)), tagTileOffsets, tagTileSizes
	}
	l.samples = l.number(tagSamples, 1)
	photometric := l.number(tagPhotometric, -1)
	if l.number(tagCompression, 1) == jpegBlocks {
		return l, l.number(tagPlanar, 1) != separatePlanes && slices.Contains([]int{blackIsZero, rgb, ycbcr}, photometric)
	}
	l.colours = map[int]int{blackIsZero: 1, rgb: 3, inks: 4}[photometric]
	bits := l.number(tagBits, 1)
	if l.colours == 0 || l.samples < max(l.colours, 2) || l.samples > l.colours+1 || bits != 8 && bits != 16 || l.number(tagSampleFormat, 1) != 1 {
		return l, false
	}
	return l, photometric != rgb || l.number(tagPlanar, 1) == separatePlanes || l.samples == 4 && l.number(tagExtraSamples, 0) == 0
}

func (l layout) decode() (image.Image, error) {
	if l.block.X < 1 || l.block.Y < 1 || l.block.X > maxPixels/l.block.Y {
		return nil, errors.New("tiff: its strips or tiles have an impossible size")
	}
	if l.paddedWidth() > 2*maxPixels/max(l.size.Y, l.block.Y) {
		return nil, errors.New("tiff: its tiles are far larger than the image")
	}
	if l.number(tagCompression, 1) == jpegBlocks {
		return l.decodeJPEG()
	}
	channels, err := l.channels()
	if err != nil {
		return nil, err
	}
	m, extra := image.NewRGBA(image.Rectangle{Max: l.size}), l.number(tagExtraSamples, 0)
	for i := range l.size.X * l.size.Y {
		at := func(sample int) uint8 { return channels[sample][i] }
		c := color.RGBA{at(0), at(0), at(0), 0xff}
		switch l.colours {
		case 3:
			c.G, c.B = at(1), at(2)
		case 4:
			c.R, c.G, c.B = color.CMYKToRGB(at(0), at(1), at(2), at(3))
		}
		switch {
		case l.samples == l.colours:
		case extra == premultiplied && l.colours < 4:
			c.A = at(l.colours)
		case extra == premultiplied, extra == plainAlpha:
			c = color.RGBAModel.Convert(color.NRGBA{c.R, c.G, c.B, at(l.colours)}).(color.RGBA)
		}
		m.SetRGBA(i%l.size.X, i/l.size.X, c)
	}
	return m, nil
}

// paddedWidth is that of a row of whole blocks.
func (l layout) paddedWidth() int { return (l.size.X + l.block.X - 1) / l.block.X * l.block.X }

// channels returns a byte a pixel for each sample. It has package tiff read each
// plane as a grey image, which is wider by as many samples as lie side by side in it.
func (l layout) channels() (channels [][]byte, err error) {
	planes, across := 1, l.samples
	if l.number(tagPlanar, 1) == separatePlanes {
		planes, across = l.samples, 1
	}
	offsets, sizes := l.numbers(l.offsets, maxBlocks), l.numbers(l.sizes, maxBlocks)
	if len(offsets) < planes || len(sizes) != len(offsets) {
		return nil, errors.New("tiff: strips or tiles are missing")
	}
	fields := map[uint16][]int{
		tagWidth: {l.size.X * across}, tagHeight: {l.size.Y}, tagRowsPerStrip: {l.block.Y},
		tagBits: {l.number(tagBits, 1)}, tagCompression: {l.number(tagCompression, 1)}, tagPhotometric: {blackIsZero},
	}
	if l.offsets == tagTileOffsets {
		fields[tagTileWidth], fields[tagTileHeight] = []int{l.block.X * across}, []int{l.block.Y}
		// Whole tiles, since package tiff distrusts one that is much wider than its image.
		fields[tagWidth][0] = l.paddedWidth() * across
		fields[tagHeight][0] = max(l.size.Y, l.block.Y)
	}
	for plane, n := 0, len(offsets)/planes; plane < planes; plane++ {
		fields[l.offsets], fields[l.sizes] = offsets[plane*n:][:n], sizes[plane*n:][:n]
		grey, err := tiff.Decode(bytes.NewReader(l.redescribed(fields)))
		if err != nil {
			return nil, err
		}
		for sample := range across {
			channels = append(channels, l.channel(grey.(image.RGBA64Image), sample, across))
		}
	}
	return channels, nil
}

// channel picks one of the samples that lie side by side, and adds up the differences that may stand for it.
func (l layout) channel(grey image.RGBA64Image, sample, across int) []byte {
	channel, predicted := make([]byte, 0, l.size.X*l.size.Y), l.number(tagPredictor, 1) == differences
	mask := uint16(0xffff) << (16 - l.number(tagBits, 1))
	for y := range l.size.Y {
		var value uint16
		for x := range l.size.X {
			if !predicted || x%l.block.X == 0 {
				value = 0
			}
			value += grey.RGBA64At(x*across+sample, y).R & mask
			channel = append(channel, byte(value>>8))
		}
	}
	return channel
}

// decodeJPEG reads blocks that are each a JPEG, less the tables that they share.
func (l layout) decodeJPEG() (image.Image, error) {
	const start, end = "\xff\xd8", "\xff\xd9"
	tables, _ := l.raw(tagJPEGTables)
	tables = bytes.TrimSuffix(bytes.TrimPrefix(tables, []byte(start)), []byte(end))
	offsets := l.numbers(l.offsets, maxBlocks)
	m := image.NewRGBA(image.Rectangle{Max: l.size})
	for y := 0; y < l.size.Y; y += l.block.Y {
		for x := 0; x < l.size.X; x, offsets = x+l.block.X, offsets[1:] {
			if len(offsets) == 0 {
				return nil, errors.New("tiff: strips or tiles are missing")
			}
			open := func() io.Reader {
				return io.MultiReader(strings.NewReader(start), bytes.NewReader(tables), bytes.NewReader(after(l.file, uint64(offsets[0]+len(start)))))
			}
			// Only the TIFF's size has been checked against maxPixels.
			if header, err := jpeg.DecodeConfig(open()); err == nil && (header.Width > l.block.X || header.Height > l.block.Y) {
				return nil, errors.New("tiff: a strip or tile is larger than announced")
			}
			block, err := jpeg.Decode(open())
			if err != nil {
				return nil, err
			}
			draw.Draw(m, block.Bounds().Add(image.Pt(x, y)), block, image.Point{}, draw.Src)
		}
	}
	return m, nil
}
