//go:build !agentfs_nopdf

package pdf

import (
	"cmp"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/afero"
)

// fontsMount is where PDFium is given a fontShelf. It looks in /usr/share/fonts,
// and gives up on a folder unless it can stat every entry, ".." included.
const fontsMount = "/usr/share"

// fontShelf is a read-only file system with one folder, fonts, that holds the
// system's font files under numbers. No other name leads to the host.
type fontShelf struct {
	listing fs.FS
	paths   map[string]string
}

// systemFonts looks below the data folders of the XDG Base Directory Specification.
func systemFonts() fs.FS {
	listing, paths := afero.NewMemMapFs(), map[string]string{}
	for _, data := range filepath.SplitList(cmp.Or(os.Getenv("XDG_DATA_DIRS"), "/usr/local/share:/usr/share")) {
		if !filepath.IsAbs(data) {
			continue
		}
		// The slash lets the folder itself be a link. What cannot be read is passed over.
		_ = filepath.WalkDir(data+"/fonts/", func(path string, _ fs.DirEntry, _ error) error {
			extension := strings.ToLower(filepath.Ext(path))
			if !slices.Contains([]string{".ttf", ".ttc", ".otf"}, extension) {
				return nil
			}
			name := fmt.Sprint("fonts/", len(paths), extension)
			if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() && afero.WriteFile(listing, name, nil, 0o444) == nil {
				paths[name] = path
			}
			return nil
		})
	}
	return fontShelf{afero.NewIOFS(listing), paths}
}

func (s fontShelf) Open(name string) (fs.File, error) {
	if path, ok := s.paths[name]; ok {
		// One that cannot be opened stays the empty file that the listing has.
		if file, err := os.Open(path); err == nil {
			return file, nil
		}
	}
	return s.listing.Open(name)
}
