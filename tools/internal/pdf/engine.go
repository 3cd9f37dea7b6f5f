//go:build !agentfs_nopdf

package pdf

import (
	"image"
	"image/color"
	"math"
	"slices"
	"strings"
	"unicode"

	"github.com/klippa-app/go-pdfium"
	"github.com/klippa-app/go-pdfium/enums"
	"github.com/klippa-app/go-pdfium/references"
	"github.com/klippa-app/go-pdfium/requests"

	"github.com/agentfs-go/agentfs/tools/internal/picture"
	"github.com/agentfs-go/agentfs/tools/internal/text"
)

const (
	maxPageChars = 1 << 20
	samples      = 64 // characters of a page that are asked about their font
)

// engine is a document inside the child.
type engine struct {
	pdfium.Pdfium
	document references.FPDF_DOCUMENT
	form     references.FPDF_FORMHANDLE // empty until openForm
}

func (e *engine) info() (Info, error) {
	count, err := e.FPDF_GetPageCount(&requests.FPDF_GetPageCount{Document: e.document})
	if err != nil {
		return Info{}, err
	}
	info := Info{Pages: count.PageCount, XFA: e.hasXFA(), Metadata: map[string]string{}}
	for tag, name := range map[string]string{
		"Title": "title", "Author": "author", "Subject": "subject", "Keywords": "keywords",
		"Creator": "creator", "Producer": "producer", "CreationDate": "creation_date", "ModDate": "modification_date",
	} {
		if meta, err := e.FPDF_GetMetaText(&requests.FPDF_GetMetaText{Document: e.document, Tag: tag}); err == nil && meta.Value != "" {
			info.Metadata[name] = text.Clip(meta.Value, 2000)
		}
	}
	return info, nil
}

func (e *engine) page(number int) requests.Page {
	return requests.Page{ByIndex: &requests.PageByIndex{Document: e.document, Index: number - 1}}
}

// withText calls use with a page's characters and their number.
func (e *engine) withText(number int, use func(chars references.FPDF_TEXTPAGE, count int) error) error {
	loaded, err := e.FPDFText_LoadPage(&requests.FPDFText_LoadPage{Page: e.page(number)})
	if err != nil {
		return err
	}
	counted, err := e.FPDFText_CountChars(&requests.FPDFText_CountChars{TextPage: loaded.TextPage})
	if err == nil && counted.Count > 0 {
		err = use(loaded.TextPage, min(counted.Count, maxPageChars))
	}
	if err == nil {
		_, err = e.FPDFText_ClosePage(&requests.FPDFText_ClosePage{TextPage: loaded.TextPage})
	}
	return err
}

func (e *engine) text(number int) (page Page, err error) {
	err = e.withText(number, func(chars references.FPDF_TEXTPAGE, count int) error {
		got, err := e.FPDFText_GetText(&requests.FPDFText_GetText{TextPage: chars, Count: count})
		if err != nil {
			return err
		}
		// PDFium ends lines with CRLF, and has two marks for a hyphen at which a word was broken.
		page.Text = strings.TrimSpace(strings.NewReplacer("\r\n", "\n", "\x02", "", "\ufffe", "", "\x00", "").Replace(got.Text))
		asked, unmapped := 0, 0
		for i := 0; i < count; i += 1 + count/samples {
			asked++
			if r, err := e.FPDFText_HasUnicodeMapError(&requests.FPDFText_HasUnicodeMapError{TextPage: chars, Index: i}); err == nil && r.HasUnicodeMapError {
				unmapped++
			}
		}
		page.Garbled = unmapped*4 > asked
		return nil
	})
	if err == nil {
		page.Annotations, err = e.annotations(number)
	}
	return page, err
}

func (e *engine) render(number, dpi, edge int) (page Page, err error) {
	size, err := e.GetPageSize(&requests.GetPageSize{Page: e.page(number)})
	if err != nil {
		return page, err
	}
	const pointsPerInch = 72
	longer := max(size.Width, size.Height)
	pixels := int(min(math.Ceil(longer*float64(dpi)/pointsPerInch), float64(edge)))
	rendered, err := e.RenderPageInPixels(&requests.RenderPageInPixels{
		Page: e.page(number), Width: pixels, Height: pixels, RenderFlags: enums.FPDF_RENDER_FLAG_ANNOT, RenderForm: true,
	})
	if err != nil {
		return page, err
	}
	m := rendered.Result.RenderedImage
	if raw, ok := m.(*image.RGBA); ok && rendered.Result.HasTransparency {
		// PDFium does not premultiply alpha, whatever the type says.
		m = picture.Flatten(&image.NRGBA{Pix: raw.Pix, Stride: raw.Stride, Rect: raw.Rect}, color.White)
	}
	page.Image, err = picture.Encode(m, false)
	rendered.Cleanup()
	if err != nil {
		return page, err
	}
	err = e.withText(number, func(chars references.FPDF_TEXTPAGE, count int) error {
		for i, asked := 0, 0; i < min(count, 20_000) && asked < samples; i++ {
			r, err := e.FPDFText_GetUnicode(&requests.FPDFText_GetUnicode{TextPage: chars, Index: i})
			if err != nil || !unicode.IsLetter(rune(r.Unicode)) || unicode.In(rune(r.Unicode), unicode.Latin, unicode.Greek) {
				continue // PDFium carries stand-ins for these
			}
			asked++
			if name := e.missingFont(chars, i, uint32(r.Unicode)); name != "" && !slices.Contains(page.MissingFonts, name) {
				page.MissingFonts = append(page.MissingFonts, name)
			}
		}
		return nil
	})
	return page, err
}

// missingFont returns the name of a character's font, if that is known not to be embedded, and the character to have no shape.
func (e *engine) missingFont(chars references.FPDF_TEXTPAGE, index int, char uint32) string {
	object, err := e.FPDFText_GetTextObject(&requests.FPDFText_GetTextObject{TextPage: chars, Index: index})
	if err != nil {
		return ""
	}
	font, err := e.FPDFTextObj_GetFont(&requests.FPDFTextObj_GetFont{PageObject: object.TextObject})
	if err != nil {
		return ""
	}
	if embedded, err := e.FPDFFont_GetIsEmbedded(&requests.FPDFFont_GetIsEmbedded{Font: font.Font}); err != nil || embedded.IsEmbedded {
		return ""
	}
	if _, err := e.FPDFFont_GetGlyphPath(&requests.FPDFFont_GetGlyphPath{Font: font.Font, Glyph: char, FontSize: 12}); err == nil {
		return ""
	}
	name, err := e.FPDFFont_GetBaseFontName(&requests.FPDFFont_GetBaseFontName{Font: font.Font})
	if err != nil {
		return ""
	}
	return text.Clip(name.BaseFontName, 80)
}
