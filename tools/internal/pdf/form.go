//go:build !agentfs_nopdf

package pdf

import (
	"cmp"
	"slices"
	"strings"

	"github.com/klippa-app/go-pdfium/enums"
	"github.com/klippa-app/go-pdfium/references"
	"github.com/klippa-app/go-pdfium/requests"
	"github.com/klippa-app/go-pdfium/structs"

	"github.com/agentfs-go/agentfs/tools/internal/text"
)

const (
	maxAnnotations = 10_000 // of one page
	maxValueChars  = 100_000
)

// annotations returns a line for each form field and comment of a page. Neither is part of the page's own text.
func (e *engine) annotations(number int) (lines []string, err error) {
	counted, err := e.FPDFPage_GetAnnotCount(&requests.FPDFPage_GetAnnotCount{Page: e.page(number)})
	if err != nil {
		return nil, err
	}
	for i := range min(counted.Count, maxAnnotations) {
		got, err := e.FPDFPage_GetAnnot(&requests.FPDFPage_GetAnnot{Page: e.page(number), Index: i})
		if err != nil {
			continue // the list may name an object that is not there
		}
		line, err := e.describe(got.Annotation)
		if err != nil {
			return nil, err
		}
		// The buttons of one group share a field.
		if line = text.Clip(line, maxValueChars); line != "" && !slices.Contains(lines, line) {
			lines = append(lines, line)
		}
		if _, err := e.FPDFPage_CloseAnnot(&requests.FPDFPage_CloseAnnot{Annotation: got.Annotation}); err != nil {
			return nil, err
		}
	}
	if counted.Count > maxAnnotations {
		lines = append(lines, "[further fields and comments are left out]")
	}
	return lines, nil
}

func (e *engine) describe(annotation references.FPDF_ANNOTATION) (string, error) {
	kind, err := e.FPDFAnnot_GetSubtype(&requests.FPDFAnnot_GetSubtype{Annotation: annotation})
	if err != nil {
		return "", err
	}
	switch kind.Subtype {
	case enums.FPDF_ANNOT_SUBTYPE_WIDGET:
		return e.field(annotation)
	case enums.FPDF_ANNOT_SUBTYPE_LINK, enums.FPDF_ANNOT_SUBTYPE_POPUP:
		return "", nil
	}
	// Some readers fill a form in by typing over it.
	if contents := e.entry(annotation, "Contents"); contents != "" {
		return "[comment] " + contents, nil
	}
	return "", nil
}

// entry returns a text from an annotation's dictionary, or "".
func (e *engine) entry(annotation references.FPDF_ANNOTATION, key string) string {
	got, err := e.FPDFAnnot_GetStringValue(&requests.FPDFAnnot_GetStringValue{Annotation: annotation, Key: key})
	if err != nil {
		return ""
	}
	return unixLines(got.Value)
}

func unixLines(s string) string { return strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(s) }

func (e *engine) field(widget references.FPDF_ANNOTATION) (string, error) {
	if err := e.openForm(); err != nil {
		return "", err
	}
	// A widget that the document's form does not list has only its own dictionary.
	name, value := e.entry(widget, "T"), e.entry(widget, "V")
	if got, err := e.FPDFAnnot_GetFormFieldName(&requests.FPDFAnnot_GetFormFieldName{FormHandle: e.form, Annotation: widget}); err == nil {
		name = cmp.Or(got.FormFieldName, name)
	}
	if got, err := e.FPDFAnnot_GetFormFieldValue(&requests.FPDFAnnot_GetFormFieldValue{FormHandle: e.form, Annotation: widget}); err == nil {
		value = cmp.Or(unixLines(got.FormFieldValue), value)
	}
	if chosen := e.chosen(widget); chosen != nil {
		value = strings.Join(chosen, ", ")
	}
	if label := e.entry(widget, "TU"); label != "" && label != name {
		name += " (" + label + ")"
	}
	return strings.TrimSpace("[field] " + name + ": " + value), nil
}

// chosen returns the labels that are selected in a list, of which the field's value gives only the first.
func (e *engine) chosen(widget references.FPDF_ANNOTATION) (labels []string) {
	options, err := e.FPDFAnnot_GetOptionCount(&requests.FPDFAnnot_GetOptionCount{FormHandle: e.form, Annotation: widget})
	if err != nil {
		return nil // it is no list
	}
	for i := range min(options.OptionCount, maxAnnotations) {
		is, err := e.FPDFAnnot_IsOptionSelected(&requests.FPDFAnnot_IsOptionSelected{FormHandle: e.form, Annotation: widget, Index: i})
		if err != nil || !is.IsOptionSelected {
			continue
		}
		if got, err := e.FPDFAnnot_GetOptionLabel(&requests.FPDFAnnot_GetOptionLabel{FormHandle: e.form, Annotation: widget, Index: i}); err == nil {
			labels = append(labels, got.OptionLabel)
		}
	}
	return labels
}

// openForm loads the document's form, once. It lasts as long as the child.
func (e *engine) openForm() error {
	if e.form != "" {
		return nil
	}
	opened, err := e.FPDFDOC_InitFormFillEnvironment(&requests.FPDFDOC_InitFormFillEnvironment{
		Document: e.document,
		// These are for a viewer, and must be given.
		FormFillInfo: structs.FPDF_FORMFILLINFO{
			FFI_Invalidate:         func(references.FPDF_PAGE, float64, float64, float64, float64) {},
			FFI_SetCursor:          func(enums.FXCT) {},
			FFI_SetTimer:           func(int, func(int)) int { return 0 },
			FFI_KillTimer:          func(int) {},
			FFI_GetLocalTime:       func() structs.FPDF_SYSTEMTIME { return structs.FPDF_SYSTEMTIME{} },
			FFI_GetPage:            func(references.FPDF_DOCUMENT, int) *references.FPDF_PAGE { return nil },
			FFI_GetRotation:        func(references.FPDF_PAGE) enums.FPDF_PAGE_ROTATION { return enums.FPDF_PAGE_ROTATION_NONE },
			FFI_ExecuteNamedAction: func(string) {},
		},
	})
	if err == nil {
		e.form = opened.FormHandle
	}
	return err
}

// hasXFA reports whether the document's form is kept as XML, which this build of PDFium does not read.
func (e *engine) hasXFA() bool {
	got, err := e.FPDF_GetFormType(&requests.FPDF_GetFormType{Document: e.document})
	return err == nil && got.FormType == enums.FPDF_FORMTYPE_XFA_FULL
}
