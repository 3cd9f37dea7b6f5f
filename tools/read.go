package tools

import (
	"bufio"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"path"
	"strings"
	"unicode/utf8"

	"github.com/agentfs-go/agentfs/tools/internal/fileview"
	"github.com/agentfs-go/agentfs/tools/internal/text"
	"github.com/agentfs-go/agentfs/tools/internal/toolerr"
)

const defaultLines = 2000

func readFileTool() declaration {
	return declare("read_file", "Read a file", readOnly, readFile,
		"Read a text file, or a range of its lines. Without a range it gives the first 2,000 lines. "+
			"For a PDF use read_pdf, and for an image observe_images.")
}

type readArgs struct {
	Path        string `arg:"file_path,required" doc:"The file, relative to the workspace."`
	StartLine   int    `arg:"start_line" min:"1" doc:"The first line to read, counting from 1."`
	EndLine     int    `arg:"end_line" min:"1" doc:"The last line to read, inclusive."`
	Offset      int    `arg:"offset" min:"0" doc:"How many lines to skip. Instead of start_line."`
	Limit       int    `arg:"limit" min:"1" doc:"How many lines to read. Instead of end_line."`
	MaxChars    int    `arg:"max_chars" min:"1" doc:"The most characters to return. Without it, the whole answer stays under 50,000. Above 4,000,000 it counts as that."`
	StartColumn int    `arg:"start_column" min:"1" doc:"The character of the first line to start at, from 1. For paging through one very long line."`
	encodingArgs
}

// maxChars bounds the text of one result, whatever the caller asks for.
const maxChars = 4_000_000

// defaultRoom is for the path and the content, unless the caller gives max_chars. Claude Code shows a model only 2 KB of
// an answer of over 50,000 UTF-16 units, and the rest of an answer takes under 1,000.
const defaultRoom = 49_000

type readResult struct {
	Path       string `json:"path" doc:"The file that was read."`
	Content    string `json:"content" doc:"The lines, with their own endings and no byte order mark."`
	StartLine  int    `json:"start_line" doc:"The number of the first line in content."`
	TotalLines int    `json:"total_lines" doc:"Lines in the whole file."`
	NextLine   int    `json:"next_line,omitempty" doc:"The first line after content, if there is one."`
	Format     string `json:"format" doc:"The name's extension, such as .py."`
	Encoding   string `json:"encoding,omitempty" doc:"utf-8-bom, utf-16le or utf-16be, if the file has a byte order mark; else the one that was given."`
	Lossy      bool   `json:"lossy,omitempty" doc:"Bytes that are not UTF-8, or not in the encoding, are shown as U+FFFD."`
	Note       string `json:"note,omitempty" doc:"What to do about that."`
	SHA256     string `json:"sha256" doc:"Of the whole file, for expected_sha256."`
	cut
}

func (a readArgs) window() (*text.Window, error) {
	if a.StartLine > 0 && a.Offset > 0 || a.EndLine > 0 && a.Limit > 0 {
		return nil, toolerr.Invalid.New("the range is given twice").Hintf("give start_line and end_line, or offset and limit")
	}
	w := &text.Window{First: max(a.StartLine, a.Offset+1), Last: a.EndLine, Skip: max(a.StartColumn-1, 0), MaxChars: min(a.MaxChars, maxChars)}
	if a.Limit > 0 {
		w.Last = w.First + a.Limit - 1
	} else if a.EndLine == 0 {
		w.Last = w.First + defaultLines - 1
	}
	return w, checkRange(w.First, w.Last)
}

func checkRange(first, last int) error {
	if last < first {
		return toolerr.Invalid.New("end_line %d is before start_line %d", last, first).Hintf("lines count from 1, and both ends are included")
	}
	return nil
}

func readFile(ctx context.Context, c *call, a readArgs) (*readResult, error) {
	window, err := a.window()
	if err != nil {
		return nil, err
	}
	p, err := c.view.Resolve(a.Path)
	if err != nil {
		return nil, err
	}
	r := &readResult{Path: p.String(), StartLine: window.First, Format: extension(p.Name)}
	if a.MaxChars == 0 {
		const escaped = len(`\xff`) // what a byte of a name may grow to
		window.MaxChars, window.UTF16 = max(defaultRoom-escaped*len(r.Path), 2), true
	}
	charset, sum, err := stream(ctx, p, a.stated, window)
	if err != nil {
		return nil, err
	}
	r.Encoding, r.SHA256 = charset.Name, sum
	r.TotalLines = window.Lines()
	if window.First > r.TotalLines+1 {
		return nil, toolerr.Invalid.New("%q has %d lines, so there is no line %d", p, r.TotalLines, window.First).
			Hintf("start at line %d or before", max(r.TotalLines, 1))
	}
	r.Content, r.Truncated = window.Text()
	r.Lossy = !utf8.ValidString(r.Content) || charset.Converts() && strings.Contains(r.Content, text.Replacement)
	if r.Lossy {
		r.Note = fmt.Sprintf("the file is not valid %s: to see all its letters, %s", strings.ToUpper(charset.String()), text.EncodingHint)
	}
	whole := strings.Count(r.Content, "\n")
	if next := window.First + max(whole, 1); next <= r.TotalLines && (r.Truncated || window.Last < r.TotalLines) {
		r.NextLine = next
		r.Truncated = r.Truncated || a.EndLine == 0 && a.Limit == 0
	}
	if r.Truncated && whole == 0 {
		r.Rest = fmt.Sprintf("line %d is cut: for more of it, call again with start_line=%[1]d and start_column=%d",
			window.First, max(a.StartColumn, 1)+utf8.RuneCountInString(r.Content))
	} else if r.Truncated {
		r.Rest = fmt.Sprintf("for the rest, call again with start_line=%d", r.NextLine)
	}
	return r, nil
}

// extension returns what follows a name's last dot. A leading dot starts none.
func extension(name string) string {
	return path.Ext(strings.TrimLeft(path.Base(name), "."))
}

// stream writes the text of the file at p to w, and hashes its bytes on the way.
func stream(ctx context.Context, p fileview.Place, stated text.Charset, w io.Writer) (text.Charset, string, error) {
	if err := p.NeedFile(); err != nil {
		return stated, "", err
	}
	file, err := p.Open()
	if err != nil {
		return stated, "", err
	}
	defer file.Close()
	hash := sha256.New()
	size := min(max(p.Info.Size(), text.HeadSize), 256<<10)
	reader := bufio.NewReaderSize(io.TeeReader(cancellable{ctx, file}, hash), int(size))
	head, err := reader.Peek(text.HeadSize)
	if err != nil && !errors.Is(err, io.EOF) {
		return stated, "", toolerr.At(p.String(), err)
	}
	charset := stated.Of(head)
	if charset.IsBinary(head) {
		return charset, "", notText(p)
	}
	_, _ = reader.Discard(len(charset.Mark)) // they are in the buffer
	_, err = io.Copy(w, charset.Reader(reader))
	return charset, hex.EncodeToString(hash.Sum(nil)), toolerr.At(p.String(), err)
}

func notText(p fileview.Place) error {
	return toolerr.Binary.New("%q is not a text file", p).
		Hintf("read_pdf reads PDFs, observe_images looks at images, and file_info gives the size of any file; " +
			`for UTF-16 without a byte order mark, give encoding "utf-16le" or "utf-16be"`)
}

// cancellable is a reader that stops when its context ends.
type cancellable struct {
	ctx context.Context
	io.Reader
}

func (r cancellable) Read(p []byte) (int, error) {
	if err := r.ctx.Err(); err != nil {
		return 0, err
	}
	return r.Reader.Read(p)
}
