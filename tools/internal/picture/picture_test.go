package picture

import (
	"bytes"
	"image"
	"image/png"
	"testing"

	"github.com/agentfs-go/agentfs/internal/testkit"
)

func TestAnImageIsShrunkInProportionAndACutOneRefused(t *testing.T) {
	var file bytes.Buffer
	testkit.Must(t, png.Encode(&file, image.NewGray(image.Rect(0, 0, 400, 100))))
	got, err := Prepare(t.Context(), file.Bytes(), Options{Edge: 100, MIMEType: JPEG})
	testkit.Must(t, err)
	size, format, err := image.DecodeConfig(bytes.NewReader(got.Data))
	if format != "jpeg" || size.Width != 100 || size.Height != 25 {
		t.Errorf("got a %s of %d by %d: %v", format, size.Width, size.Height, err)
	}
	if _, err := Prepare(t.Context(), file.Bytes()[:file.Len()/2], Options{Edge: 100}); err == nil {
		t.Error("half a file was taken")
	}
}
