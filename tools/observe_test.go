package tools_test

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"image"
	"image/color"
	"image/draw"
	"image/gif"
	"image/jpeg"
	"image/png"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/image/bmp"
	"golang.org/x/image/tiff"

	"github.com/agentfs-go/agentfs/internal/testkit"
)

// picture returns a blue image whose top left quarter is red.
func picture(format string, width, height int) string {
	m := image.NewRGBA(image.Rect(0, 0, width, height))
	draw.Draw(m, m.Rect, image.NewUniform(color.RGBA{B: 255, A: 255}), image.Point{}, draw.Src)
	draw.Draw(m, image.Rect(0, 0, width/2, height/2), image.NewUniform(color.RGBA{R: 255, A: 255}), image.Point{}, draw.Src)
	return encoded(format, m)
}

func encoded(format string, m image.Image) string {
	var out bytes.Buffer
	switch format { // writes to a buffer cannot fail
	case "png":
		_ = png.Encode(&out, m)
	case "jpeg":
		_ = jpeg.Encode(&out, m, nil)
	case "gif":
		_ = gif.Encode(&out, m, nil)
	case "bmp":
		_ = bmp.Encode(&out, m)
	case "tiff":
		_ = tiff.Encode(&out, m, nil)
	}
	return out.String()
}

func pngChunk(kind, data string) string {
	size, check := binary.BigEndian.AppendUint32(nil, uint32(len(data))), binary.BigEndian.AppendUint32(nil, crc32.ChecksumIEEE([]byte(kind+data)))
	return string(size) + kind + data + string(check)
}

// redWebP returns a lossless WebP of 4 by 2 red pixels: each of its five codes has one symbol, so pixels take no bits.
func redWebP() string {
	bits, n := make([]byte, 14), 0
	put := func(value, width int) {
		for i := range width {
			bits[n/8] |= byte(value>>i&1) << (n % 8)
			n++
		}
	}
	put(0x2f, 8)
	put(3, 14)
	put(1, 14)
	put(0, 7) // no alpha, version 0, no transform, no cache, no meta codes
	for _, symbol := range []int{0, 255, 0, 255, 0} {
		put(0b101, 3)
		put(symbol, 8)
	}
	return "RIFF\x1a\x00\x00\x00WEBPVP8L\x0e\x00\x00\x00" + string(bits)
}

func TestImagesAreKnownByContent(t *testing.T) {
	start := files{"webp.txt": redWebP()}
	for _, format := range []string{"png", "jpeg", "gif", "bmp", "tiff"} {
		start[format+".txt"] = picture(format, 32, 16)
	}
	everywhere(t, start, func(b *bench) {
		for name := range start {
			if m := b.images("observe_images", object{"image_paths": name}, `"content": null`)[0]; shade(m, 1, 1) != "2 0 0" {
				b.Errorf("%s starts with the colour %s", name, shade(m, 1, 1))
			}
		}
	})
}

func TestImagesAreTurnedUpright(t *testing.T) {
	// Which corner the stored top left one is shown in, by orientation.
	for i, corner := range []image.Point{{0, 0}, {1, 0}, {1, 1}, {0, 1}, {0, 0}, {1, 0}, {1, 1}, {0, 1}} {
		big := "MM\x00\x2a\x00\x00\x00\x08\x00\x01\x01\x12\x00\x03\x00\x00\x00\x01\x00" + string(rune(i+1)) + "\x00\x00\x00\x00\x00\x00"
		little := "II\x2a\x00\x08\x00\x00\x00\x01\x00\x12\x01\x03\x00\x01\x00\x00\x00" + string(rune(i+1)) + "\x00\x00\x00\x00\x00\x00\x00"
		j, p := picture("jpeg", 64, 32), picture("png", 64, 32)
		b := inMemory(t, files{"j": j[:2] + "\xff\xe1\x00\x22Exif\x00\x00" + big + j[2:], "p": p[:33] + pngChunk("eXIf", little) + p[33:]})
		for _, m := range b.images("observe_images", `{"image_paths": ["j", "p"]}`, `"images": [{}, {}]`) {
			size := m.Bounds().Size()
			x, y := size.X*(1+2*corner.X)/4, size.Y*(1+2*corner.Y)/4
			if (size.X < size.Y) != (i >= 4) || shade(m, x, y) != "2 0 0" || shade(m, size.X-x, y) != "0 0 2" {
				t.Errorf("orientation %d: %v, with %s at %d,%d", i+1, size, shade(m, x, y), x, y)
			}
		}
	}
}

func TestOddImages(t *testing.T) {
	ink := func(c color.Color) string {
		m := image.NewNRGBA(image.Rect(0, 0, 4, 4))
		m.Set(0, 0, c)
		return encoded("png", m)
	}
	small := picture("png", 8, 8)
	b := inMemory(t, files{
		"wide": picture("png", 5000, 50), "black": ink(color.Black), "white": ink(color.White), "cut": small[:50], "pdf": "%PDF-1.4",
		"bomb": small[:8] + pngChunk("IHDR", "\x00\x01\x00\x00\x00\x01\x00\x00\x08\x02\x00\x00\x00") + small[33:],
	})
	m := b.images("observe_images", `{"image_paths": ["wide", "black", "white"]}`, `"images": [{"width": 2000, "height": 20}, {}, {}]`)
	got := []string{shade(m[0], 990, 2), shade(m[0], 1999, 19), shade(m[1], 3, 3), shade(m[2], 3, 3)}
	if want := []string{"2 0 0", "0 0 2", "2 2 2", "1 1 1"}; !slices.Equal(got, want) {
		t.Errorf("the colours are %q, want %q", got, want)
	}
	b.want("observe_images", `{"image_paths": ["bomb"]}`, `"code": "too_large", "error": "~65536 by 65536"`)
	b.want("observe_images", `{"image_paths": ["cut"]}`, `"code": "invalid"`)
	b.want("observe_images", `{"image_paths": ["pdf"]}`, `"code": "invalid", "hint": "~read_pdf"`)
	b.want("observe_images", `{"image_paths": ["../beside/a.png"]}`, `"code": "outside"`)
	b.want("observe_images", `{"image_paths": []}`, `"code": "invalid"`)
}

func TestColoursAreTrue(t *testing.T) {
	// Each has 8 by 8 pixels. The animation's first frame is black but for a clear last pixel, and its second white.
	for name, c := range map[string]struct {
		file        string
		first, last uint32
	}{
		"lossy WebP":              {"UklGRiQAAABXRUJQVlA4IBgAAAAwAQCdASoIAAgAAUAmJaQAA3AA/vz0AAA=", 255, 255},
		"lossy WebP with alpha":   {"UklGRlIAAABXRUJQVlA4WAoAAAAQAAAABwAABwAAQUxQSBQAAAABDzD/ERFCQdoGjPRK3xUR0f/QA1ZQOCAYAAAAMAEAnQEqCAAIAAFAJiWkAANwAP79NmgA", 0, 255},
		"animated WebP":           {"UklGRqoAAABXRUJQVlA4WAoAAAASAAAABwAABwAAQU5JTQYAAAAAAAAAAABBTk1GRgAAAAAAAAAAAAcAAAcAAAAAAAJBTFBIDQAAAAEPMP8REeJ//xH9jz8AVlA4IBgAAAAwAQCdASoIAAgAAUAmJaQAA3AA/v02aABBTk1GMAAAAAAAAAAAAAcAAAcAAAAAAABWUDggGAAAADQBAJ0BKggACAAAACYlpAADcAD+/PQAAA==", 0, 255},
		"fax where zero is black": {"SUkqABAAAAAmov/+ACACAAkAAAEDAAEAAAAIAAAAAQEDAAEAAAAIAAAAAgEDAAEAAAABAAAAAwEDAAEAAAAEAAAABgEDAAEAAAABAAAAEQEEAAEAAAAIAAAAFgEDAAEAAAAIAAAAFwEEAAEAAAAHAAAAHAEDAAEAAAABAAAAAAAAAA==", 255, 255},
	} {
		data, err := base64.StdEncoding.DecodeString(c.file)
		b := inMemory(t, files{"f": string(data)})
		b.must(err)
		m := b.images("observe_images", `{"image_paths": "f"}`, `"images": [{"width": 8, "height": 8}]`)[0]
		_, first, _, _ := m.At(0, 0).RGBA()
		_, last, _, _ := m.At(7, 7).RGBA()
		if first>>10 != c.first>>2 || last>>10 != c.last>>2 {
			t.Errorf("%s has the shades %d and %d, want %d and %d", name, first>>8, last>>8, c.first, c.last)
		}
	}
}

func TestRequestsAreSplitBySize(t *testing.T) {
	small := picture("png", 8, 8)
	b := inMemory(t, files{"heavy": small[:33] + pngChunk("teXt", strings.Repeat("x", 3_600_000)) + small[33:]})
	arguments := object{"image_paths": slices.Repeat([]string{"heavy"}, 4), "question": "Q"}
	b.want("observe_images", arguments, `"truncated": true, "images": [{}, {}, {}]`)
	newProvider(b, "openai")
	b.want("observe_images", arguments, `"truncated": false, "content": "~3 images: Q\n\n--- heavy to heavy ---\n1 images: Q"`)
}

func TestVisionModels(t *testing.T) {
	const ask, answered = `{"image_paths": ["a", "b"], "question": "Which?"}`, `"content": "2 images: Which?", "images": null`
	for name, replies := range map[string]struct{ empty, refusal, short string }{
		"openai": {
			`{"choices": [{"message": {"content": null}, "finish_reason": "stop"}]}`,
			`{"choices": [{"message": {"content": null, "refusal": "No."}, "finish_reason": "stop"}]}`,
			`{"choices": [{"message": {"content": "Half"}, "finish_reason": "length"}]}`,
		},
		"anthropic": {
			`{"content": [], "stop_reason": "end_turn"}`,
			`{"content": [], "stop_reason": "refusal"}`,
			`{"content": [{"type": "text", "text": "Half"}], "stop_reason": "max_tokens"}`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			b := inMemory(t, files{"a": picture("bmp", 8, 8), "b": picture("jpeg", 8, 8)})
			server := newProvider(b, name)
			try := func(requests int, fields string, script ...http.HandlerFunc) {
				t.Helper()
				server.answer(script...)
				b.want("observe_images", ask, fields)
				server.wantRequests(requests)
			}
			const unavailable = `"code": "unavailable", `
			busy := reply(500, "oops", "Retry-After", "0")
			try(1, answered)
			try(3, answered, reply(429, "{}", "Retry-After", "0.01"), reply(529, "{}"))
			try(4, unavailable+`"error": "~500: oops"`, busy, busy, busy, busy)
			try(1, unavailable+`"hint": "~in 1h0m0s"`, reply(429, "{}", "Retry-After", "3600"))
			try(1, unavailable+`"hint": "~try again in"`, reply(503, "", "Retry-After", time.Now().Add(time.Hour).UTC().Format(http.TimeFormat)))
			try(1, unavailable+`"error": "~429"`, reply(429, `{"error": {"code": "insufficient_quota"}}`))
			try(1, unavailable+`"error": "~401: bad key [key]", "hint": "~api_key_env"`, reply(401, `{"error": {"message": "bad key `+apiKey+`"}}`))
			try(1, unavailable+`"error": "~404: no such model"`, reply(404, `{"error": "no such model"}`))
			try(1, unavailable+`"error": "~307"`, reply(307, "", "Location", server.url+"/elsewhere"))
			try(1, `"code": "too_large"`, reply(413, ""))
			try(1, unavailable+`"error": "~no answer"`, reply(200, ""))
			try(1, unavailable+`"error": "~empty"`, reply(200, replies.empty))
			try(1, unavailable+`"error": "~refused"`, reply(200, replies.refusal))
			try(1, `"content": "Half", "truncated": true`, reply(200, replies.short))
			b.options.Model.BaseURL = server.url + "/"
			try(1, answered)
			b.options.NoNetwork = true
			try(0, unavailable+`"error": "~network"`)
			b.options.NoNetwork, b.options.Model.Timeout = false, time.Second
			try(1, unavailable+`"error": "~within 1s"`, func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
			b.options.Model.VisionModel = ""
			try(0, `"images": [{}, {}]`)
		})
	}
}

func TestGenerateImage(t *testing.T) {
	everywhere(t, files{"style.gif": picture("gif", 8, 8)}, func(b *bench) {
		const draw, unavailable = `{"prompt": "a square"`, `"code": "unavailable"`
		b.want("generate_image", draw+`}`, unavailable)
		server, before := newProvider(b, "openai"), b.tree()
		b.want("generate_image", draw+`, "output_path": "../a.png"}`, `"code": "outside"`)
		b.want("generate_image", draw+`, "output_path": "a.txt"}`, `"code": "invalid"`)
		b.want("generate_image", draw+`, "reference_images": ["none.png"]}`, `"code": "not_found"`)
		server.wantRequests(0)
		for _, body := range []string{`{"data": []}`, `{"data": [{"b64_json": "bm8="}]}`, `{"data": [{"url": "` + newProvider(inMemory(b, nil), "").url + `/made.png"}]}`} {
			server.answer(reply(200, body))
			b.want("generate_image", draw+`}`, unavailable)
		}
		testkit.SameTree(b, "after the failures", b.tree(), before)

		b.want("generate_image", draw+`}`, `"files": ["generated/image-1.png"], "width": 8`)
		b.want("generate_image", draw+`, "reference_images": ["style.gif"]}`, `"files": ["generated/image-2.png"], "width": 9`)
		b.want("generate_image", draw+`, "reference_images": ["style.gif", "generated/image-1.png"], "output_path": "art/a.jpg"}`, `"width": 10`)
		if tree := b.tree(); tree["generated/image-1.png"] != picture("png", 8, 4) || !strings.HasPrefix(tree["art/a.jpg"], "\xff\xd8") {
			b.Error("the files do not hold the images in the formats of their names")
		}
		b.options.Model.ImageModel = "alias"
		server.answer(reply(400, `{"error": {"message": "Unknown parameter: 'response_format'."}}`), reply(200, fmt.Sprintf(`{"data": [{"url": "%s/made.png"}]}`, server.url)))
		b.want("generate_image", draw+`}`, `"width": 8`)
		server.wantRequests(3)
		b.options.Model.Provider = "anthropic"
		b.want("generate_image", draw+`}`, unavailable)
	})
}
