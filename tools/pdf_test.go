package tools_test

import (
	"bytes"
	"crypto/md5"
	"crypto/rc4"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"image"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/image/font/gofont/goregular"

	"github.com/agentfs-go/agentfs/internal/testkit"
)

// pdfCache is shared by the tests, so that PDFium is compiled once.
var pdfCache string

func TestMain(m *testing.M) {
	var err error
	if pdfCache, err = os.MkdirTemp("", "afs"); err != nil {
		panic(err)
	}
	_ = os.Setenv("XDG_DATA_DIRS", pdfCache) // no fonts, whatever this machine has
	testkit.WithScratchHome(m)
	_ = os.RemoveAll(pdfCache)
}

// The fonts of makePDF: Helvetica, a Japanese one that is not embedded, and one whose codes mean nothing.
const pdfFonts = `/Font << /H << /Type /Font /Subtype /Type1 /BaseFont /Helvetica >>
	/J << /Type /Font /Subtype /Type0 /BaseFont /HeiseiMin-W3 /Encoding /UniJIS-UCS2-H /DescendantFonts [<< /Type /Font /Subtype /CIDFontType0
		/BaseFont /HeiseiMin-W3 /CIDSystemInfo << /Registry (Adobe) /Ordering (Japan1) /Supplement 2 >>
		/FontDescriptor << /Type /FontDescriptor /FontName /HeiseiMin-W3 /Flags 6 >> >>] >>
	/G << /Type /Font /Subtype /Type0 /BaseFont /Odd /Encoding /Identity-H /DescendantFonts [<< /Type /Font /Subtype /CIDFontType2
		/BaseFont /Odd /CIDSystemInfo << /Registry (Adobe) /Ordering (Identity) /Supplement 0 >> >>] >> >>
	/ExtGState << /Half << /ca 0.5 /BM /Multiply >> >>`

func says(text string) string { return "BT /H 12 Tf 10 50 Td (" + text + ") Tj ET" }

// makePDF returns a PDF of 200 by 100 points with these page contents. With a
// password it is encrypted, by revision 2 of the standard security handler.
func makePDF(password string, pages ...string) string {
	const padding = "\x28\xbf\x4e\x5e\x4e\x75\x8a\x41\x64\x00\x4e\x56\xff\xfa\x01\x08\x2e\x2e\x00\xb6\xd0\x68\x3e\x80\x2f\x0c\xa9\xfe\x64\x53\x69\x7a"
	hash := func(s string, n int) string { sum := md5.Sum([]byte(s)); return string(sum[:n]) }
	crypt := func(key, s string) string {
		cipher, _ := rc4.NewCipher([]byte(key))
		out := []byte(s)
		cipher.XORKeyStream(out, out)
		return string(out)
	}
	owner := strings.Repeat("o", 32)
	key := hash((password + padding)[:32]+owner+"\xfc\xff\xff\xff"+"id", 5)
	objects, kids, trailer := []string{"<< /Type /Catalog /Pages 2 0 R >>", "", "<< /Title (Ferry times) >>"}, "", "/Info 3 0 R"
	if password != "" {
		trailer = fmt.Sprintf("/ID [(id) (id)] /Encrypt << /Filter /Standard /V 1 /R 2 /P -4 /O (%s) /U <%x> >>", owner, crypt(key, padding))
	}
	for _, content := range pages {
		n := len(objects) + 1
		if password != "" {
			content = crypt(hash(key+string([]byte{byte(n), 0, 0, 0, 0}), 10), content)
		}
		objects = append(objects, fmt.Sprintf("<< /Length %d >>\nstream\n%s\nendstream", len(content), content),
			fmt.Sprintf("<< /Type /Page /Parent 2 0 R /MediaBox [0 0 200 100] /Contents %d 0 R /Resources << %s >> >>", n, pdfFonts))
		kids += fmt.Sprintf("%d 0 R ", n+1)
	}
	objects[1] = fmt.Sprintf("<< /Type /Pages /Count %d /Kids [%s] >>", len(pages), kids)
	return assemblePDF(trailer, objects)
}

// assemblePDF numbers the objects from 1, which is the catalog.
func assemblePDF(trailer string, objects []string) string {
	body, table := "%PDF-1.4\n", fmt.Sprintf("xref\n0 %d\n0000000000 65535 f \n", len(objects)+1)
	for i, object := range objects {
		table += fmt.Sprintf("%010d 00000 n \n", len(body))
		body += fmt.Sprintf("%d 0 obj\n%s\nendobj\n", i+1, object)
	}
	return fmt.Sprintf("%s%strailer\n<< /Size %d /Root 1 0 R %s >>\nstartxref\n%d\n%%%%EOF\n", body, table, len(objects)+1, trailer, len(body))
}

func withPDFs(t *testing.T, start files) *bench {
	b := inMemory(t, start)
	b.options.CacheDir = pdfCache
	return b
}

// images calls an observe tool with no model, and decodes what it returns.
func (b *bench) images(tool string, arguments any, fields string) (decoded []image.Image) {
	b.Helper()
	var images []struct {
		Data          []byte
		Width, Height int
		MIMEType      string `json:"mime_type"`
	}
	listed, _ := json.Marshal(b.want(tool, arguments, fields)["images"])
	b.must(json.Unmarshal(listed, &images))
	for _, got := range images {
		m, format, err := image.Decode(bytes.NewReader(got.Data))
		b.must(err)
		if decoded = append(decoded, m); got.MIMEType != "image/"+format || m.Bounds().Size() != image.Pt(got.Width, got.Height) {
			b.Errorf("a %s of %v is described as %s, %d by %d", format, m.Bounds(), got.MIMEType, got.Width, got.Height)
		}
	}
	return decoded
}

// shade names a pixel's colour by a digit from 0 to 2 for each of red, green and blue.
func shade(m image.Image, x, y int) string {
	r, g, b, _ := m.At(x, y).RGBA()
	return fmt.Sprint((r+0x4000)>>15, (g+0x4000)>>15, (b+0x4000)>>15)
}

const (
	redSquare = "1 0 0 rg 0 0 50 50 re f"
	japanese  = "BT /J 20 Tf 10 50 Td <65e5672c8a9e> Tj ET"
)

func TestReadPDF(t *testing.T) {
	whole := makePDF("", says("First"), redSquare, japanese, "BT /G 12 Tf 10 50 Td <004100420043> Tj ET")
	b := withPDFs(t, files{"a.pdf": whole, "locked.pdf": makePDF("sesame", says("Secret")), "cut.pdf": whole[:60], "text.pdf": "hello"})
	b.want("read_pdf", `{"pdf_path": "a.pdf"}`, `"content": "~--- Page 1 ---\nFirst\n\n--- Page 2 ---\n\n\n--- Page 3 ---\n日本語\n",
		"metadata": {"total_pages": 4, "title": "Ferry times"}, "truncated": false,
		"note": "~no text on page 2, which may be scanned or blank; the text of page 4 may be garbled"`)
	b.want("read_pdf", `{"pdf_path": "a.pdf", "page_numbers": [3, 3, 1, 2], "max_chars": 30}`,
		`"content": "--- Page 3 ---\n日本語\n", "truncated": true, "next_page": 1, "hint": "~pages 1-2"`)
	b.want("read_pdf", `{"pdf_path": "a.pdf", "max_chars": 17}`, `"content": "--- Page 1 ---\nFi", "truncated": true`)
	b.want("read_pdf", `{"pdf_path": "a.pdf", "page_numbers": [5]}`, `"code": "invalid", "error": "~has 4 pages"`)
	b.want("read_pdf", `{"pdf_path": "locked.pdf"}`, `"code": "invalid", "error": "~protected by a password"`)
	b.want("read_pdf", `{"pdf_path": "locked.pdf", "password": "guess"}`, `"code": "invalid", "error": "~password is wrong"`)
	b.want("read_pdf", `{"pdf_path": "locked.pdf", "password": "sesame"}`, `"content": "~Secret"`)
	b.want("read_pdf", `{"pdf_path": "cut.pdf"}`, `"code": "invalid", "error": "~damaged"`)
	b.want("read_pdf", `{"pdf_path": "text.pdf"}`, `"code": "invalid", "error": "~not a PDF"`)
	b.options.Limits.DocumentBytes = 100
	b.want("read_pdf", `{"pdf_path": "a.pdf"}`, `"code": "too_large"`)
}

func TestPagesAreRendered(t *testing.T) {
	b := withPDFs(t, files{"a.pdf": makePDF("", redSquare, "/Half gs "+redSquare, japanese), "long.pdf": makePDF("", make([]string, 25)...)})
	pages := b.images("observe_pdf_screenshots", `{"pdf_path": "a.pdf", "dpi": 144}`, `"note": "~HeiseiMin-W3",
		"images": [{"page": 1, "width": 400, "height": 200}, {"page": 2}, {"page": 3}]`)
	got := []string{shade(pages[0], 50, 150), shade(pages[0], 50, 50), shade(pages[1], 50, 150), shade(pages[1], 50, 50)}
	if want := []string{"2 0 0", "2 2 2", "2 1 1", "2 2 2"}; !slices.Equal(got, want) {
		t.Errorf("the colours are %q, want %q", got, want)
	}
	if pages := b.images("observe_pdf_screenshots", `{"pdf_path": "long.pdf", "dpi": 10}`, `"truncated": true, "hint": "~21-25"`); len(pages) != 20 {
		t.Errorf("%d pages came back", len(pages))
	}
	server := newProvider(b, "anthropic")
	b.want("observe_pdf_screenshots", `{"pdf_path": "long.pdf", "dpi": 10, "question": "Why?"}`,
		`"truncated": false, "content": "--- Page 1 of long.pdf to Page 20 of long.pdf ---\n20 images: Why?\n\n--- Page 21 of long.pdf to Page 25 of long.pdf ---\n5 images: Why?"`)
	b.want("observe_pdf_screenshots", `{"pdf_path": "a.pdf", "dpi": 1200, "page_numbers": 1}`, ``)
	if server.widest != 1568 {
		t.Errorf("the page was sent %d pixels wide", server.widest)
	}
}

func TestInstalledFontsStandIn(t *testing.T) {
	// The Japanese character set has Cyrillic letters, and so has Go's font. Its OS/2 table is made to claim that set.
	const codePages, shiftJIS = 78, 1 << 17
	font := slices.Clone(goregular.TTF)
	table := binary.BigEndian.Uint32(font[bytes.Index(font, []byte("OS/2"))+8:])
	binary.BigEndian.PutUint32(font[table+codePages:], shiftJIS)
	data := testkit.Dir(t)
	testkit.Put(t, data, files{"fonts/truetype/go.ttf": string(font)})

	b := withPDFs(t, files{"a.pdf": makePDF("", "BT /J 60 Tf 10 30 Td <04160428> Tj ET", japanese)})
	inked := func(page int, fields string) bool {
		m := b.images("observe_pdf_screenshots", object{"pdf_path": "a.pdf", "page_numbers": page, "dpi": 72}, fields)[0]
		for x := range m.Bounds().Dx() {
			if shade(m, x, 50) == "0 0 0" {
				return true
			}
		}
		return false
	}
	if inked(1, `"note": "~HeiseiMin-W3"`) {
		t.Error("the text is drawn with no font")
	}
	t.Setenv("XDG_DATA_DIRS", data)
	if !inked(1, `"note": null`) {
		t.Error("the text is not drawn")
	}
	inked(2, `"note": "~HeiseiMin-W3"`)
}

// pdfChildren returns the ids of this process's PDF readers.
func pdfChildren() (ids []int) {
	statuses, _ := filepath.Glob("/proc/[0-9]*/status")
	for _, name := range statuses {
		status, _ := os.ReadFile(name)
		command, _ := os.ReadFile(filepath.Dir(name) + "/cmdline")
		if bytes.Contains(status, fmt.Appendf(nil, "\nPPid:\t%d\n", os.Getpid())) && bytes.HasPrefix(command, []byte("agentfs-pdf")) {
			var id int
			_, _ = fmt.Sscanf(name, "/proc/%d", &id)
			ids = append(ids, id)
		}
	}
	return ids
}

func TestAStuckOrDeadReaderCostsOnlyItsCall(t *testing.T) {
	testkit.Slow(t)
	b := withPDFs(t, files{"slow.pdf": makePDF("", "/Half gs "+strings.Repeat("0 0 200 100 re f ", 200_000)), "a.pdf": makePDF("", says("Fine"))})
	slow := `{"pdf_path": "slow.pdf", "dpi": 1200}`
	done := make(chan string)
	go func() { done <- b.raw("observe_pdf_screenshots", slow).Error }()
	var ids []int
	testkit.Soon(t, "the reader starts", func() bool { ids = pdfChildren(); return len(ids) == 1 })
	child, err := os.FindProcess(ids[0])
	b.must(err)
	b.must(child.Kill())
	if message := <-done; !strings.Contains(message, "gave up") {
		t.Errorf("after the reader's death: %q", message)
	}
	b.want("read_pdf", `{"pdf_path": "a.pdf"}`, `"content": "~Fine"`)
	b.options.Limits.ObserveTimeout = 2 * time.Second
	b.want("observe_pdf_screenshots", slow, `"code": "unavailable", "hint": "~out of time"`)
	if left := pdfChildren(); left != nil {
		t.Errorf("readers are left: %v", left)
	}
}

func TestACacheThatCrashesTheReaderIsDropped(t *testing.T) {
	b := withPDFs(t, files{"a.pdf": makePDF("", says("Fine"))})
	b.want("read_pdf", `{"pdf_path": "a.pdf"}`, ``)
	b.options.CacheDir = testkit.Dir(t)
	b.must(os.CopyFS(b.options.CacheDir, os.DirFS(pdfCache)))
	entries, _ := filepath.Glob(b.options.CacheDir + "/*/*")
	code := []byte(testkit.Read(t, entries[0]))
	copy(code[1000:], bytes.Repeat([]byte{0x7f}, 30_000)) // within the table of functions
	b.must(os.WriteFile(entries[0], code, 0o600))
	b.want("read_pdf", `{"pdf_path": "a.pdf"}`, `"code": "invalid", "hint": "~try once more"`)
	if _, err := os.Stat(entries[0]); err == nil {
		t.Error("the damaged code is still there")
	}
}

func TestReadPDFGivesFieldsAndComments(t *testing.T) {
	const widget = "/Type /Annot /Subtype /Widget /Rect [0 0 9 9] "
	form := assemblePDF("", []string{
		"<< /Type /Catalog /Pages 2 0 R /AcroForm << /Fields [4 0 R 6 0 R 7 0 R] >> >>",
		"<< /Type /Pages /Count 1 /Kids [3 0 R] >>",
		"<< /Type /Page /Parent 2 0 R /MediaBox [0 0 200 100] /Annots [5 0 R 6 0 R 7 0 R 8 0 R] >>",
		"<< /FT /Tx /T (amount) /V (47,11 \\240) /Kids [5 0 R] >>",
		"<< " + widget + "/Parent 4 0 R >>",
		"<< " + widget + "/FT /Btn /T (paid) /V /Yes /AS /Yes /AP << /N << /Yes 3 0 R >> >> >>",
		"<< " + widget + "/FT /Ch /Ff 2097152 /T (days) /Opt [(Mon) (Tue) (Wed)] /V [(Mon) (Wed)] >>",
		"<< /Type /Annot /Subtype /FreeText /Rect [0 0 9 9] /Contents (typed over) >>",
	})
	withPDFs(t, files{"f.pdf": form}).want("read_pdf", `{"pdf_path": "f.pdf"}`,
		`"content": "--- Page 1 ---\n[field] amount: 47,11 €\n[field] paid: Yes\n[field] days: Mon, Wed\n[comment] typed over\n"`)
}
