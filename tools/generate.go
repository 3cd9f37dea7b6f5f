package tools

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"math"
	"path"
	"strings"
	"unicode/utf8"

	"github.com/agentfs-go/agentfs/tools/internal/fileview"
	"github.com/agentfs-go/agentfs/tools/internal/model"
	"github.com/agentfs-go/agentfs/tools/internal/picture"
	"github.com/agentfs-go/agentfs/tools/internal/toolerr"
)

func generateImageTool() declaration {
	return declare("generate_image", "Generate an image", destructive|callsModel|slow, generateImage,
		"Have the owner's image model make an image from a description, and optionally from reference images, and write it to a file.")
}

type generateArgs struct {
	Prompt     string   `arg:"prompt,required" doc:"What the image should show."`
	References []string `arg:"reference_images" doc:"Up to 16 images to edit, or to take a style from."`
	Output     string   `arg:"output_path" doc:"A .png or .jpg file to write or replace. The default is a new generated/image-N.png."`
}

type generateResult struct {
	Files  []string `json:"files" doc:"What was written."`
	Width  int      `json:"width" doc:"In pixels."`
	Height int      `json:"height" doc:"In pixels."`
}

func generateImage(ctx context.Context, c *call, a generateArgs) (*generateResult, error) {
	client := model.Client(c.Model)
	if err := client.CanGenerate(); err != nil {
		return nil, err
	}
	if err := c.mayCallModel(); err != nil {
		return nil, err
	}
	mimeType, err := a.check(c.view)
	if err != nil {
		return nil, err
	}
	var references []picture.Image
	for _, name := range a.References {
		reference, err := c.loadImage(ctx, name, picture.Options{Edge: client.Edge(), Transparent: true})
		if err != nil {
			return nil, err
		}
		references = append(references, reference.Image)
	}
	data, err := client.Generate(ctx, a.Prompt, references)
	if err != nil {
		return nil, err
	}
	image, err := picture.Prepare(ctx, data, picture.Options{Edge: math.MaxInt32, Transparent: true, MIMEType: mimeType})
	if err != nil {
		return nil, toolerr.Unavailable.New("what the model sent is of no use: %v", err).Hintf("try again")
	}
	r := &generateResult{Width: image.Width, Height: image.Height}
	err = c.edit(ctx, false, func(e *fileview.Edit) ([]string, error) {
		p, err := a.destination(e.View)
		if err != nil {
			return nil, err
		}
		r.Files = []string{p.String()}
		return r.Files, e.Write(p, bytes.NewReader(image.Data))
	})
	if err != nil {
		return nil, err
	}
	return r, nil
}

// check finds what would make the call fail, before the image is paid for. It returns the format to write.
func (a generateArgs) check(v *fileview.View) (mimeType string, err error) {
	switch {
	case strings.TrimSpace(a.Prompt) == "":
		return "", toolerr.Invalid.New("prompt is empty").Hintf("describe the image")
	case utf8.RuneCountInString(a.Prompt) > model.MaxPromptChars || len(a.References) > model.MaxReferences:
		return "", toolerr.TooLarge.New("the limits are %d characters of prompt and %d reference images", model.MaxPromptChars, model.MaxReferences)
	}
	p, err := a.destination(v)
	if err == nil && mayWrite(p) != nil {
		// Trying gives the rule's name, and queues the right for approval if the rule asks.
		err = v.Edit(func(e *fileview.Edit) error {
			inside, err := a.destination(e.View)
			if err == nil {
				err = e.Write(inside, strings.NewReader(""))
			}
			return cmp.Or(err, p.Forbidden("write", ""))
		})
	}
	switch extension := strings.ToLower(path.Ext(p.Name)); {
	case err != nil:
		return "", err
	case extension == ".png":
		return picture.PNG, nil
	case extension == ".jpg" || extension == ".jpeg":
		return picture.JPEG, nil
	}
	return "", toolerr.Invalid.New("cannot write an image as %q", p).Hintf("end output_path in .png or .jpg")
}

func (a generateArgs) destination(v *fileview.View) (fileview.Place, error) {
	if a.Output != "" {
		return destination(v, a.Output)
	}
	for n := 1; ; n++ {
		if p, err := v.ResolveName(fmt.Sprintf("generated/image-%d.png", n)); err != nil {
			return p, err
		} else if p.Info == nil {
			return p, p.NeedRoom()
		}
	}
}
