// Package archive is the file in which an overlay travels: a gzipped tar that holds a manifest, and then the
// contents that the manifest lists, in its order. No name in the tar is ever used as a path.
package archive

import (
	"archive/tar"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/agentfs-go/agentfs/internal/problem"
	"github.com/agentfs-go/agentfs/overlay/internal/view"
	"golang.org/x/sys/unix"
)

// Format is the version of the manifest.
const Format = 1

// The limits, which are judged from the manifest before any content is read.
const (
	MaxChanges  = 500_000
	MaxBytes    = 16 << 30
	MaxManifest = 128 << 20
)

const manifestName = "agentfs.json"

// Manifest lists all that an archive holds.
type Manifest struct {
	Format int `json:"format"`
	// Changes are followed each by its base's content, if that is kept, and then by its own.
	Changes []Change `json:"changes"`
	// Histories come after them, each with its pack.
	Histories []History `json:"histories,omitempty"`
	// Unresolved says that a sync may have left conflict markers, or files that were set aside.
	Unresolved bool `json:"unresolved,omitempty"`
	// Review is the owner's comments, which the engine only passes on.
	Review json.RawMessage `json:"review,omitempty"`
}

// Change turns the Base at Source into the File at Path. An addition has no Base, and a deletion no File.
// Names are bytes, since JSON's strings hold only UTF-8.
type Change struct {
	Path   []byte `json:"path,omitempty"`
	Source []byte `json:"source,omitempty"`
	File   *File  `json:"file,omitempty"`
	Base   *File  `json:"base,omitempty"`
}

// File is one version of a regular file, a folder or a symbolic link.
type File struct {
	Mode   uint32 `json:"mode"`
	Size   int64  `json:"size,omitempty"`
	Target []byte `json:"target,omitempty"`
	// Sum, Kept and Unseen are a base's: its SHA-256, whether its content follows, and state.Unseen.
	Sum    []byte `json:"sum,omitempty"`
	Kept   bool   `json:"kept,omitempty"`
	Unseen bool   `json:"unseen,omitempty"`
}

// History is the agent's work in one of the workspace's git directories.
type History struct {
	Dir string `json:"dir"`
	// Refs maps each ref that the agent moved to its old object, if it had one, and its new.
	Refs map[string][2]string `json:"refs"`
	// Began and Head are a branch and a commit: where HEAD was when the agent began, and where it is.
	Began [2]string `json:"began"`
	Head  [2]string `json:"head"`
	// Index is the tree that the agent has staged.
	Index string `json:"index"`
	// Size is the pack's.
	Size int64 `json:"size"`
}

// Type returns the S_IFMT bits, or zero for nil.
func (f *File) Type() uint32 {
	if f == nil {
		return 0
	}
	return f.Mode & unix.S_IFMT
}

// Carries reports whether an archive can hold a file of this type.
func Carries(kind uint32) bool {
	return kind == unix.S_IFREG || kind == unix.S_IFDIR || kind == unix.S_IFLNK
}

// IsPath reports whether a name is a clean path below the top of a workspace.
func IsPath(path string) bool {
	odd := func(name string) bool { return name == "" || name == "." || name == ".." || len(name) > view.NameMax }
	fits := len(path) < unix.PathMax && !strings.Contains(path, "\x00")
	return fits && !slices.ContainsFunc(strings.Split(path, "/"), odd)
}

func (m *Manifest) check() error {
	if m.Format != Format {
		return fmt.Errorf("it has format %d, and this agentfs reads %d", m.Format, Format)
	}
	if len(m.Changes)+len(m.Histories) > MaxChanges {
		return fmt.Errorf("it has more than the limit of %d changes", MaxChanges)
	}
	var sizes []int64
	for _, c := range m.Changes {
		if err := errors.Join(c.File.check(c.Path), c.Base.check(c.Source)); err != nil {
			return err
		}
		if c.File != nil {
			sizes = append(sizes, c.File.Size)
		}
		if c.Base != nil && c.Base.Kept {
			sizes = append(sizes, c.Base.Size)
		}
	}
	for _, h := range m.Histories {
		if !IsPath(h.Dir) {
			return fmt.Errorf("%.200q is no path within a workspace", h.Dir)
		}
		sizes = append(sizes, h.Size)
	}
	left := int64(MaxBytes)
	for _, size := range sizes {
		if size < 0 || size > left {
			return fmt.Errorf("its contents pass the limit of %d GiB", MaxBytes>>30)
		}
		left -= size
	}
	return nil
}

func (f *File) check(path []byte) error {
	switch {
	case f == nil:
		return nil
	case !IsPath(string(path)):
		return fmt.Errorf("%.200q is no path within a workspace", path)
	case !Carries(f.Type()) || f.Mode&^(unix.S_IFMT|0o7777) != 0:
		return fmt.Errorf("%q has the mode %o", path, f.Mode)
	case f.Size < 0 || f.Kept && (f.Size > view.MergeMax || f.Type() != unix.S_IFREG):
		return fmt.Errorf("%q has the size %d", path, f.Size)
	}
	return nil
}

// Writer writes an archive.
type Writer struct {
	zip *gzip.Writer
	tar *tar.Writer
}

// NewWriter writes the manifest, unless no reader would take it.
func NewWriter(to io.Writer, manifest *Manifest) (*Writer, error) {
	manifest.Format = Format
	text, err := json.Marshal(manifest)
	if len(text) > MaxManifest {
		err = fmt.Errorf("its list of changes passes the limit of %d MiB", MaxManifest>>20)
	}
	if err = errors.Join(err, manifest.check()); err != nil {
		return nil, problem.TooLarge.New("discard what can be made again, in a fork if you like",
			"the overlay cannot be exported: %v", err)
	}
	w := &Writer{}
	w.zip, _ = gzip.NewWriterLevel(to, gzip.BestSpeed) // the level is valid
	w.tar = tar.NewWriter(w.zip)
	return w, w.add(manifestName, strings.NewReader(string(text)), int64(len(text)))
}

// Add writes the next content.
func (w *Writer) Add(content io.Reader, size int64) error { return w.add("content", content, size) }

func (w *Writer) add(name string, content io.Reader, size int64) error {
	if err := w.tar.WriteHeader(&tar.Header{Name: name, Size: size, Mode: 0o600}); err != nil {
		return err
	}
	_, err := io.CopyN(w.tar, content, size)
	return err
}

// Close ends the archive.
func (w *Writer) Close() error { return errors.Join(w.tar.Close(), w.zip.Close()) }

// Reader reads an archive that anyone may have made.
type Reader struct {
	Manifest

	zip *gzip.Reader
	tar *tar.Reader
}

func unusable(err error) error {
	return problem.New(err, "nothing was imported; `agentfs export FILE` writes an archive",
		"the archive cannot be used: %v", err)
}

// NewReader reads the manifest, and checks it.
func NewReader(from io.Reader) (r *Reader, err error) {
	r = &Reader{}
	if r.zip, err = gzip.NewReader(from); err != nil {
		return nil, unusable(err)
	}
	r.tar = tar.NewReader(r.zip)
	header, err := r.tar.Next()
	switch {
	case err != nil:
	case header.Name != manifestName:
		err = errors.New("agentfs did not write it")
	case header.Size > MaxManifest:
		err = fmt.Errorf("its list of changes passes the limit of %d MiB", MaxManifest>>20)
	default:
		err = r.readManifest()
	}
	if err != nil {
		return nil, unusable(err)
	}
	return r, nil
}

func (r *Reader) readManifest() error {
	text, err := io.ReadAll(r.tar)
	if err != nil {
		return err
	}
	// Three bytes of JSON decode to a whole change, so they are counted first, into values of no size.
	var counted struct{ Changes, Histories []struct{} }
	if json.Unmarshal(text, &counted) == nil && len(counted.Changes)+len(counted.Histories) <= MaxChanges {
		return errors.Join(json.Unmarshal(text, &r.Manifest), r.check())
	}
	return fmt.Errorf("its list of changes is malformed, or has more than the limit of %d", MaxChanges)
}

// Next copies the next content, which must have the size that the manifest gives.
func (r *Reader) Next(to io.Writer, size int64) error {
	header, err := r.tar.Next()
	if err == nil && header.Size != size {
		err = errors.New("a content differs from what its list says")
	}
	if err != nil {
		return unusable(err)
	}
	_, err = io.Copy(to, contentReader{r.tar})
	return err
}

// contentReader tells the archive's faults from the writer's.
type contentReader struct{ io.Reader }

func (c contentReader) Read(p []byte) (int, error) {
	n, err := c.Reader.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		err = unusable(err)
	}
	return n, err
}

// Close reads to the end, where the checksum of the whole is.
func (r *Reader) Close() error {
	const padding = 1 << 20
	_, err := io.CopyN(io.Discard, r.zip, padding)
	if err == nil {
		err = errors.New("it holds more than its list says")
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return unusable(err)
}
