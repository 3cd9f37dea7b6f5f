package tools

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/agentfs-go/agentfs/tools/internal/model"
	"github.com/agentfs-go/agentfs/tools/internal/picture"
	"github.com/agentfs-go/agentfs/tools/internal/toolerr"
)

const (
	// maxObserved bounds the images or pages that one call sends to a model, and so its cost.
	maxObserved = 200
	// With no model, images are sized for the caller's own: imageEdge is what
	// any takes in numbers, and pageEdge fits a sheet at the default dpi.
	imageEdge = 2000
	pageEdge  = 4096
)

func observeImagesTool() declaration {
	return declare("observe_images", "Look at images", readOnly|callsModel|slow, observeImages,
		"Look at PNG, JPEG, GIF, WebP, BMP or TIFF images. If the owner has configured a vision model, it answers the question. "+
			"If not, you get the images themselves.")
}

func observePDFTool() declaration {
	return declare("observe_pdf_screenshots", "Look at a PDF's pages", readOnly|callsModel|slow|needsPDF, observePDF,
		"Render pages of a PDF and look at them, for scans, charts and layout. If the owner has configured a vision model, "+
			"it answers the question. If not, you get the pages as images.")
}

type questionArgs struct {
	Question string `arg:"question" doc:"What to find out. The default asks for a description."`
}

type observeImagesArgs struct {
	questionArgs
	Paths []string `arg:"image_paths,required" doc:"The images, relative to the workspace."`
}

type observePDFArgs struct {
	questionArgs
	pdfArgs
	DPI int `arg:"dpi" default:"300" min:"10" max:"1200" doc:"Dots an inch. A page is made smaller if the model would shrink it anyway."`
}

type observeResult struct {
	Content string     `json:"content,omitempty" doc:"The model's answer. If the images took several requests, each answer has a heading."`
	Images  []observed `json:"images,omitempty" doc:"With no model: at most 20, each with path, page, mime_type, data in base64, width and height."`
	Note    string     `json:"note,omitempty" doc:"Something that the images may not show."`
	cut
}

type observed struct {
	Path string `json:"path"`
	Page int    `json:"page,omitempty"`
	picture.Image
}

func (o observed) label() string {
	if o.Page > 0 {
		return fmt.Sprintf("Page %d of %s", o.Page, o.Path)
	}
	return o.Path
}

func (c *call) mayCallModel() error {
	if c.NoNetwork {
		return toolerr.Unavailable.New("this tool would call a model, and the network is closed to this agent").
			Hintf("read_pdf and the file tools work without it")
	}
	return nil
}

// edge returns how large images should be, once it is clear that they can be observed.
func (c *call) edge(withoutModel int) (int, error) {
	if c.Model.VisionModel == "" {
		return withoutModel, nil
	}
	return model.Client(c.Model).Edge(), c.mayCallModel()
}

func (c *call) loadImage(ctx context.Context, name string, options picture.Options) (observed, error) {
	p, err := c.view.Resolve(name)
	if err != nil {
		return observed{}, err
	}
	data, err := p.ReadFile(c.Limits.DocumentBytes)
	if err != nil {
		return observed{}, err
	}
	image, err := picture.Prepare(ctx, data, options)
	if err != nil {
		return observed{}, about(p.String(), err)
	}
	return observed{Path: p.String(), Image: image}, nil
}

func observeImages(ctx context.Context, c *call, a observeImagesArgs) (*observeResult, error) {
	edge, err := c.edge(imageEdge)
	if err != nil {
		return nil, err
	}
	r, seen, err := c.observe(ctx, a.Question, len(a.Paths), func(i int) (observed, error) {
		return c.loadImage(ctx, a.Paths[i], picture.Options{Edge: edge})
	})
	if err == nil && seen < len(a.Paths) {
		r.cut = cut{true, fmt.Sprintf("these are the first %d images: for the rest, call again from %q on", seen, a.Paths[seen])}
	}
	return r, err
}

func observePDF(ctx context.Context, c *call, a observePDFArgs) (*observeResult, error) {
	edge, err := c.edge(pageEdge)
	if err != nil {
		return nil, err
	}
	doc, err := a.open(ctx, c, true)
	if err != nil {
		return nil, err
	}
	defer doc.Close()
	var fonts []string
	r, seen, err := c.observe(ctx, a.Question, len(doc.pages), func(i int) (observed, error) {
		page, err := doc.Render(doc.pages[i], a.DPI, edge)
		if err != nil {
			return observed{}, about(doc.name, err)
		}
		fonts = append(fonts, page.MissingFonts...)
		return observed{doc.name, doc.pages[i], page.Image}, nil
	})
	if err != nil {
		return nil, err
	}
	if seen < len(doc.pages) {
		r.cut = morePages(doc.pages[seen:])
	}
	if slices.Sort(fonts); len(fonts) > 0 {
		r.Note = fmt.Sprintf("the PDF does not embed the fonts %q, and none that is installed stands in, so text in them may be missing from the pages: read_pdf gives it", slices.Compact(fonts))
	}
	return r, nil
}

// observe shows a model count images, in as many requests as it takes, or with
// no model returns as many as one request would hold. It reports how many were seen.
func (c *call) observe(ctx context.Context, question string, count int, load func(int) (observed, error)) (r *observeResult, seen int, err error) {
	r, count = &observeResult{}, min(count, maxObserved)
	var answers []string
	var waiting []observed
	for seen < count {
		size := 0
		for _, image := range waiting {
			size += len(image.Data)
		}
		for seen+len(waiting) < count && len(waiting) < model.MaxImages && size <= model.MaxImageBytes {
			image, err := load(seen + len(waiting))
			if err != nil {
				return nil, 0, err
			}
			waiting, size = append(waiting, image), size+len(image.Data)
		}
		batch := waiting
		if size > model.MaxImageBytes {
			batch = batch[:len(batch)-1]
		}
		if waiting, seen = waiting[len(batch):], seen+len(batch); c.Model.VisionModel == "" {
			r.Images = batch
			return r, seen, nil
		}
		answer, err := c.ask(ctx, r, question, batch)
		if err != nil {
			return nil, 0, err
		}
		if len(batch) < count {
			answer = fmt.Sprintf("--- %s to %s ---\n%s", batch[0].label(), batch[len(batch)-1].label(), answer)
		}
		answers = append(answers, answer)
	}
	r.Content = strings.Join(answers, "\n\n")
	return r, seen, nil
}

func (c *call) ask(ctx context.Context, r *observeResult, question string, batch []observed) (string, error) {
	var images []model.Labelled
	for _, image := range batch {
		images = append(images, model.Labelled{Label: image.label(), Image: image.Image})
	}
	if strings.TrimSpace(question) == "" {
		question = "Describe this in detail."
	}
	answer, short, err := model.Client(c.Model).Ask(ctx, question, images)
	if short {
		r.cut = cut{true, "the model ran out of room for its answer: ask about less at once"}
	}
	return answer, err
}
