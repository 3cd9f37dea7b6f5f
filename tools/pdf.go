package tools

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/agentfs-go/agentfs/tools/internal/pdf"
	"github.com/agentfs-go/agentfs/tools/internal/text"
	"github.com/agentfs-go/agentfs/tools/internal/toolerr"
)

// pdfArgs choose pages of a PDF.
type pdfArgs struct {
	Path     string `arg:"pdf_path,required" doc:"The PDF, relative to the workspace."`
	Pages    []int  `arg:"page_numbers" min:"1" doc:"The pages, counting from 1. The default is all."`
	Password string `arg:"password" doc:"If the PDF needs one."`
}

// openPDF is a document and the pages that were asked for, each once.
type openPDF struct {
	*pdf.Document
	name  string
	pages []int
}

// open looks for the system's fonts only if pages are to be drawn: their text is the same on every machine.
func (a pdfArgs) open(ctx context.Context, c *call, toDraw bool) (*openPDF, error) {
	p, err := c.view.Resolve(a.Path)
	if err == nil {
		err = p.NeedFile()
	}
	if err != nil {
		return nil, err
	}
	file, err := p.Open()
	if err != nil {
		return nil, err
	}
	defer file.Close()
	if err := within(fmt.Sprintf("%q", p), int(p.Info.Size()), c.Limits.DocumentBytes); err != nil {
		return nil, err.Hintf("split it, or ask the owner to raise the limit")
	}
	// Readers take a header anywhere in the first kilobyte.
	reader := bufio.NewReader(file)
	if head, _ := reader.Peek(1024); !bytes.Contains(head, []byte("%PDF-")) {
		return nil, toolerr.Invalid.New("%q is not a PDF", p).Hintf("read_file reads text, and observe_images looks at images")
	}
	document, err := pdf.Open(ctx, reader, p.Info.Size(), pdf.Options{Password: a.Password, CacheDir: c.cacheDir(), Fonts: toDraw})
	if err != nil {
		return nil, about(p.String(), err)
	}
	doc, seen := &openPDF{Document: document, name: p.String()}, map[int]bool{}
	for _, page := range a.Pages {
		if page > doc.Pages {
			doc.Close()
			return nil, toolerr.Invalid.New("%q has %d pages, so there is no page %d", p, doc.Pages, page).Hintf("pages count from 1")
		}
		if !seen[page] {
			doc.pages, seen[page] = append(doc.pages, page), true
		}
	}
	for page := 1; len(a.Pages) == 0 && page <= doc.Pages; page++ {
		doc.pages = append(doc.pages, page)
	}
	return doc, nil
}

// about puts a file's name before an error.
func about(name string, err error) error { return toolerr.Within(strconv.Quote(name), err) }

// cacheDir is absolute, because the child that uses it works elsewhere. It is empty if there is none.
func (c *call) cacheDir() string {
	dir := c.CacheDir
	if dir == "" {
		user, err := os.UserCacheDir()
		if err != nil {
			return ""
		}
		dir = filepath.Join(user, "agentfs", "pdf")
	}
	dir, _ = filepath.Abs(dir)
	return dir
}

func readPDFTool() declaration {
	return declare("read_pdf", "Read a PDF's text", readOnly|slow|needsPDF, readPDF,
		"Extract the text of a PDF, page by page, with its form fields, comments and metadata. For scans, charts and layout use observe_pdf_screenshots.")
}

type readPDFArgs struct {
	pdfArgs
	MaxChars int `arg:"max_chars" default:"45000" min:"1" doc:"The most characters to return."`
}

type readPDFResult struct {
	Content  string         `json:"content" doc:"The text of each page, under a heading such as --- Page 1 ---. Lines that start with [field] or [comment] follow it."`
	Metadata map[string]any `json:"metadata" doc:"total_pages, and those that the PDF has of title, author, subject, keywords, creator, producer, creation_date and modification_date."`
	NextPage int            `json:"next_page,omitempty" doc:"The first page that was left out."`
	Note     string         `json:"note,omitempty" doc:"Names the pages that have no text, or whose text may be garbled."`
	cut
}

func readPDF(ctx context.Context, c *call, a readPDFArgs) (*readPDFResult, error) {
	doc, err := a.open(ctx, c, false)
	if err != nil {
		return nil, err
	}
	defer doc.Close()
	r := &readPDFResult{Metadata: map[string]any{"total_pages": doc.Pages}}
	for name, value := range doc.Metadata {
		r.Metadata[name] = value
	}
	var content strings.Builder
	var empty, garbled []int
	room := min(a.MaxChars, maxChars)
	for i, number := range doc.pages {
		page, err := doc.Text(number)
		if err != nil {
			return nil, about(doc.name, err)
		}
		section := fmt.Sprintf("--- Page %d ---\n%s\n", number, strings.TrimSpace(page.Text+"\n"+strings.Join(page.Annotations, "\n")))
		if i > 0 {
			section = "\n" + section
		}
		size := utf8.RuneCountInString(section)
		if size > room && i > 0 {
			r.NextPage, r.cut = number, morePages(doc.pages[i:])
			break
		}
		if page.Text == "" {
			empty = append(empty, number)
		} else if page.Garbled {
			garbled = append(garbled, number)
		}
		if content.WriteString(text.Head(section, room)); size > room {
			r.cut = cut{true, fmt.Sprintf("page %d is cut: for all of it, raise max_chars to %d", number, size)}
			if len(doc.pages) > 1 {
				r.NextPage = doc.pages[1]
			}
			break
		}
		room -= size
	}
	r.Content, r.Note = content.String(), unreadPages(empty, garbled)
	if doc.XFA {
		r.Note = strings.TrimSuffix("this is an XFA form, whose fields and values cannot be read; "+r.Note, "; ")
	}
	return r, nil
}

func morePages(rest []int) cut {
	return cut{true, fmt.Sprintf("for the rest, call again with page_numbers for pages %s", ranges(rest))}
}

func unreadPages(empty, garbled []int) string {
	var notes []string
	if empty != nil {
		notes = append(notes, "no text on page "+ranges(empty)+", which may be scanned or blank")
	}
	if garbled != nil {
		notes = append(notes, "the text of page "+ranges(garbled)+" may be garbled, as its fonts do not say which characters they draw")
	}
	if notes == nil {
		return ""
	}
	return strings.Join(notes, "; ") + ": observe_pdf_screenshots shows what is there"
}

// ranges writes numbers such as "1-3, 7".
func ranges(numbers []int) string {
	var parts []string
	for len(numbers) > 0 {
		n := 1
		for n < len(numbers) && numbers[n] == numbers[0]+n {
			n++
		}
		part := fmt.Sprint(numbers[0])
		if n > 1 {
			part += fmt.Sprint("-", numbers[n-1])
		}
		parts, numbers = append(parts, part), numbers[n:]
	}
	return text.Clip(strings.Join(parts, ", "), 200)
}
