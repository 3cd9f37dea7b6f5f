package archive

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"io"
	"path/filepath"
	"strings"
	"testing"
)

// tarOf returns a tar with a manifest and one content of four bytes.
func tarOf(manifest string) []byte {
	var out bytes.Buffer
	w := &Writer{tar: tar.NewWriter(&out)}
	_ = w.add(manifestName, strings.NewReader(manifest), int64(len(manifest)))
	_ = w.Add(strings.NewReader("text"), 4)
	_ = w.tar.Close()
	return out.Bytes()
}

func zipped(data []byte) []byte {
	var out bytes.Buffer
	zip, _ := gzip.NewWriterLevel(&out, gzip.NoCompression)
	_, _ = zip.Write(data)
	_ = zip.Close()
	return out.Bytes()
}

const sound = `{"format":1,"changes":[{"path":"YQ==","file":{"mode":33188,"size":4}}]}`

func readAll(data []byte) (*Manifest, error) {
	r, err := NewReader(bytes.NewReader(data))
	if err != nil {
		return nil, err
	}
	for _, c := range r.Changes {
		if c.File != nil && err == nil {
			err = r.Next(io.Discard, c.File.Size)
		}
	}
	if err != nil {
		return &r.Manifest, err
	}
	return &r.Manifest, r.Close()
}

func TestOnlyASoundArchiveIsRead(t *testing.T) {
	whole := zipped(tarOf(sound))
	if _, err := readAll(whole); err != nil {
		t.Fatal(err)
	}
	with := func(old, now string) []byte { return zipped(tarOf(strings.Replace(sound, old, now, 1))) }
	for words, data := range map[string][]byte{
		"no path":         with("YQ==", "Li4vYQ=="), // ../a
		"format 2":        with(`"format":1`, `"format":2`),
		"the mode":        with("33188", "8612"),
		"limit of 16":     with(`"size":4`, `"size":99999999999`),
		"limit of 500000": with("[{", "["+strings.Repeat("{},", MaxChanges)+"{"),
		"differs":         with(`"size":4`, `"size":5`),
		"checksum":        bytes.Replace(whole, []byte("text"), []byte("test"), 1),
		"EOF":             whole[:len(whole)-4],
	} {
		if _, err := readAll(data); err == nil || !strings.Contains(err.Error(), words) {
			t.Errorf("got %v, want %q", err, words)
		}
	}
}

func FuzzReader(f *testing.F) {
	f.Add([]byte(sound))
	f.Add([]byte(`{"format":1,"changes":[{"source":"YS9i","base":{"mode":33188,"kept":true}}],` +
		`"histories":[{"dir":".git"}]}`))
	f.Add(tarOf(sound))
	f.Fuzz(func(t *testing.T, data []byte) {
		for _, archive := range [][]byte{data, zipped(data), zipped(tarOf(string(data)))} {
			manifest, _ := readAll(archive)
			if manifest == nil {
				continue
			}
			for _, c := range manifest.Changes {
				leaves := c.File != nil && !filepath.IsLocal(string(c.Path))
				if leaves || c.Base != nil && !filepath.IsLocal(string(c.Source)) {
					t.Errorf("%q from %q is taken", c.Path, c.Source)
				}
			}
		}
	})
}
