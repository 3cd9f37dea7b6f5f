// Package picture makes images fit to show a model: upright, small enough, and PNG or JPEG.
package picture

import (
	"bytes"
	"context"
	"image"
	"image/color"
	"image/jpeg"
	"image/png"
	"math"

	"golang.org/x/image/draw"
	"golang.org/x/image/math/f64"

	"github.com/agentfs-go/agentfs/tools/internal/toolerr"
)

const (
	// maxPixels is above what a phone's camera saves by default, and takes about 320 MB to decode.
	maxPixels = 80_000_000
	// maxBytes is 5 MB in base64, the least that a provider allows an image.
	maxBytes = 3_700_000
)

// The MIME types that every provider takes.
const (
	PNG  = "image/png"
	JPEG = "image/jpeg"
)

// Image is an encoded image.
type Image struct {
	MIMEType string `json:"mime_type"`
	Data     []byte `json:"data"`
	Width    int    `json:"width"`
	Height   int    `json:"height"`
}

// decoding lets one image at a time take its memory.
var decoding = make(chan struct{}, 1)

// Options says what Prepare is to give.
type Options struct {
	Edge        int    // the most pixels on the longer side
	Transparent bool   // keep transparency, which a model that only looks takes for black
	MIMEType    string // PNG or JPEG, or "" for whichever suits
}

// Prepare converts an image file. Of an animation or a TIFF of several pages it takes the first.
func Prepare(ctx context.Context, data []byte, o Options) (Image, error) {
	data = still(data)
	header, format, err := decodeConfig(data)
	if err != nil {
		return Image{}, unreadable(data, err)
	}
	if header.Width <= 0 || header.Height <= 0 {
		return Image{}, toolerr.Invalid.New("the image has no pixels")
	}
	if header.Width > maxPixels/header.Height {
		return Image{}, toolerr.TooLarge.New("the image has %d by %d pixels, and the limit is %d in all", header.Width, header.Height, maxPixels).
			Hintf("scale it down or crop it first")
	}
	select {
	case decoding <- struct{}{}:
		defer func() { <-decoding }()
	case <-ctx.Done():
		return Image{}, ctx.Err()
	}
	decoded, err := decode(data)
	if err != nil {
		return Image{}, unreadable(data, err)
	}
	result := transform(decoded, orientation(data, format), o.Edge)
	if !o.Transparent || o.MIMEType == JPEG {
		result = Flatten(result, backdrop(result))
	}
	mimeType := "image/" + format
	usable := (mimeType == PNG || mimeType == JPEG) && header.ColorModel != color.CMYKModel
	if result == decoded && usable && (o.MIMEType == mimeType || o.MIMEType == "" && len(data) <= maxBytes) {
		return Image{mimeType, data, header.Width, header.Height}, nil
	}
	if o.MIMEType != "" {
		return encode(result, o.MIMEType)
	}
	return Encode(result, format == "jpeg")
}

func unreadable(data []byte, err error) error {
	hint := "PNG, JPEG, GIF, WebP, BMP and most kinds of TIFF are read: convert it to PNG"
	if bytes.HasPrefix(data, []byte("%PDF-")) {
		hint = "it is a PDF: use read_pdf or observe_pdf_screenshots"
	}
	return toolerr.Invalid.New("not an image that can be read (%v)", err).Hintf("%s", hint)
}

// Encode gives a PNG, or a JPEG for a photograph or if the PNG is too large, and scales down until that fits.
func Encode(m image.Image, photograph bool) (Image, error) {
	if !photograph {
		if encoded, err := encode(m, PNG); err != nil || len(encoded.Data) <= maxBytes {
			return encoded, err
		}
	}
	for m = Flatten(m, backdrop(m)); ; m = transform(m, 1, max(m.Bounds().Dx(), m.Bounds().Dy())*3/4) {
		if encoded, err := encode(m, JPEG); err != nil || len(encoded.Data) <= maxBytes {
			return encoded, err
		}
	}
}

func encode(m image.Image, mimeType string) (Image, error) {
	var out bytes.Buffer
	var err error
	if mimeType == JPEG {
		err = jpeg.Encode(&out, m, &jpeg.Options{Quality: 88})
	} else {
		err = png.Encode(&out, m)
	}
	return Image{mimeType, out.Bytes(), m.Bounds().Dx(), m.Bounds().Dy()}, err
}

// Flatten returns m over a plain colour, or m itself if it is opaque.
func Flatten(m image.Image, behind color.Color) image.Image {
	if o, ok := m.(interface{ Opaque() bool }); ok && o.Opaque() {
		return m
	}
	flat := image.NewRGBA(m.Bounds())
	draw.Draw(flat, flat.Rect, image.NewUniform(behind), image.Point{}, draw.Src)
	draw.Draw(flat, flat.Rect, m, flat.Rect.Min, draw.Over)
	return flat
}

// backdrop is white, unless what is drawn is itself nearly white.
func backdrop(m image.Image) color.Color {
	var light, cover uint64
	bounds := m.Bounds()
	for y := bounds.Min.Y; y < bounds.Max.Y; y += 1 + bounds.Dy()/200 {
		for x := bounds.Min.X; x < bounds.Max.X; x += 1 + bounds.Dx()/200 {
			r, g, b, a := m.At(x, y).RGBA()
			light, cover = light+uint64(min(r, g, b)), cover+uint64(a)
		}
	}
	if light*10 > cover*9 {
		return color.Gray{Y: 0x60}
	}
	return color.White
}

// transform turns m as an EXIF orientation says and shrinks it to fit edge, or returns m itself.
func transform(m image.Image, orientation, edge int) image.Image {
	bounds := m.Bounds()
	w, h := float64(bounds.Dx()), float64(bounds.Dy())
	scale := min(1, float64(edge)/max(w, h))
	if orientation == 1 && scale == 1 {
		return m
	}
	// From source to result, by the orientation's number.
	t := [...]f64.Aff3{
		1: {1, 0, 0, 0, 1, 0}, 2: {-1, 0, w, 0, 1, 0}, 3: {-1, 0, w, 0, -1, h}, 4: {1, 0, 0, 0, -1, h},
		5: {0, 1, 0, 1, 0, 0}, 6: {0, -1, h, 1, 0, 0}, 7: {0, -1, h, -1, 0, w}, 8: {0, 1, 0, -1, 0, w},
	}[orientation]
	if orientation >= 5 {
		w, h = h, w
	}
	width, height := max(1, math.Round(w*scale)), max(1, math.Round(h*scale))
	for row, factor := range []float64{width / w, height / h} {
		r := t[3*row:]
		r[0], r[1], r[2] = r[0]*factor, r[1]*factor, (r[2]-r[0]*float64(bounds.Min.X)-r[1]*float64(bounds.Min.Y))*factor
	}
	result := image.NewRGBA(image.Rect(0, 0, int(width), int(height)))
	// Unlike Scale, Transform needs no buffer the size of the source.
	draw.CatmullRom.Transform(result, t, m, bounds, draw.Src, nil)
	return result
}
