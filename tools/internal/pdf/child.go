//go:build !agentfs_nopdf

package pdf

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"os"
	"runtime"
	"syscall"

	"github.com/klippa-app/go-pdfium"
	pdferrors "github.com/klippa-app/go-pdfium/errors"
	"github.com/klippa-app/go-pdfium/requests"
	"github.com/klippa-app/go-pdfium/webassembly"
	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/api"
	"github.com/tetratelabs/wazero/experimental"

	"github.com/agentfs-go/agentfs/tools/internal/toolerr"
)

// Linked reports whether this program has the engine. The build tag agentfs_nopdf leaves it out.
const Linked = true

const (
	memoryPages = 1 << 14 // of 64 KiB: PDFium gets 1 GiB
	// cpuSeconds ends a child that is stuck, and whose parent was killed before it could kill the child.
	cpuSeconds = 900
)

// A library cannot ask every program to call a hook from main, so the child takes over here.
func init() {
	if len(os.Args) != 2 || os.Args[0] != childName {
		return
	}
	serve(os.NewFile(3, "requests"), os.NewFile(4, "replies"), os.Args[1])
	os.Exit(0)
}

// serve answers requests until the parent goes.
func serve(in io.Reader, out io.Writer, cacheDir string) {
	// Where these fail the limits are lower already, or there is no /proc.
	_ = syscall.Setrlimit(syscall.RLIMIT_CPU, &syscall.Rlimit{Cur: cpuSeconds, Max: cpuSeconds})
	_ = os.WriteFile("/proc/self/oom_score_adj", []byte("1000"), 0)

	reader, encoder := bufio.NewReader(in), json.NewEncoder(out)
	var doc *engine
	for {
		var q request
		line, err := reader.ReadBytes('\n')
		if err != nil || json.Unmarshal(line, &q) != nil {
			return
		}
		var r reply
		switch {
		case doc == nil:
			doc, r.Info, err = load(reader, q, cacheDir)
		case q.DPI > 0:
			r.Page, err = doc.render(q.Page, q.DPI, q.Edge)
		default:
			r.Page, err = doc.text(q.Page)
		}
		if err != nil {
			r.Error = explain(err, q)
		}
		if encoder.Encode(r) != nil {
			return
		}
	}
}

func explain(err error, q request) *toolerr.Error {
	if known, ok := errors.AsType[*toolerr.Error](err); ok {
		return known
	}
	switch {
	case errors.Is(err, pdferrors.ErrPassword) && q.Password == "":
		return toolerr.Invalid.New("the PDF is protected by a password").Hintf("give it as password")
	case errors.Is(err, pdferrors.ErrPassword):
		return toolerr.Invalid.New("the password is wrong").Hintf("ask whoever gave you the PDF")
	case errors.Is(err, pdferrors.ErrSecurity):
		return toolerr.Invalid.New("the PDF is encrypted by a scheme other than a password").Hintf("ask for a copy that is not")
	case q.Page > 0:
		return toolerr.Invalid.New("page %d is damaged or too complex (%.100s)", q.Page, err).Hintf("leave it out of page_numbers")
	}
	return toolerr.Invalid.New("the PDF is damaged or cut short (%.100s)", err).Hintf("get a whole copy of it")
}

func load(in io.Reader, q request, cacheDir string) (*engine, Info, error) {
	data := make([]byte, q.Size)
	if _, err := io.ReadFull(in, data); err != nil {
		return nil, Info{}, err
	}
	files := wazero.NewFSConfig() // none; by default PDFium would see them all
	if q.Fonts {
		files = files.WithFSMount(systemFonts(), fontsMount)
	}
	instance, err := startPDFium(cacheDir, files)
	if err != nil && cacheDir != "" {
		dropCache(cacheDir) // it is damaged, or cannot be written
		instance, err = startPDFium("", files)
	}
	if err != nil {
		return nil, Info{}, toolerr.Unavailable.New("cannot start PDFium: %v", err)
	}
	opened, err := instance.OpenDocument(&requests.OpenDocument{FileReader: bytes.NewReader(data), FileReaderSize: q.Size, Password: &q.Password})
	if err != nil {
		return nil, Info{}, err
	}
	doc := &engine{Pdfium: instance, document: opened.Document}
	info, err := doc.info()
	return doc, info, err
}

func startPDFium(cacheDir string, files wazero.FSConfig) (pdfium.Pdfium, error) {
	config := wazero.NewRuntimeConfig().WithMemoryLimitPages(memoryPages).
		WithCoreFeatures(api.CoreFeaturesV2 | experimental.CoreFeaturesExceptionHandling)
	if cacheDir != "" {
		cache, err := wazero.NewCompilationCacheWithDir(cacheDir)
		if err != nil {
			return nil, err
		}
		config = config.WithCompilationCache(cache)
	}
	ctx := experimental.WithCompilationWorkers(context.Background(), min(runtime.GOMAXPROCS(0), 4))
	pool, err := webassembly.Init(webassembly.Config{
		Context: ctx, MaxIdle: 1, MaxTotal: 1, RuntimeConfig: config, FSConfig: files, Stdout: io.Discard, Stderr: io.Discard,
	})
	if err != nil {
		return nil, err
	}
	return pool.GetInstanceWithContext(ctx)
}
