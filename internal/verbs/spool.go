package verbs

import (
	"bytes"
	"io"
	"os"
)

// spoolMemory is how much a spool holds before it goes to disk.
const spoolMemory = 1 << 20

// spool takes a patch at the disk's speed, so that the engine never waits for a slow reader.
type spool struct {
	dir    string
	size   int64
	recent bytes.Buffer
	file   *os.File // holds what came before recent
}

func (s *spool) Write(data []byte) (int, error) {
	s.size += int64(len(data))
	s.recent.Write(data)
	if s.recent.Len() < spoolMemory {
		return len(data), nil
	}
	if s.file == nil {
		file, err := os.CreateTemp(s.dir, "patch")
		if err != nil {
			return 0, err
		}
		s.file = file
		if err := os.Remove(file.Name()); err != nil {
			return 0, err
		}
	}
	_, err := s.recent.WriteTo(s.file)
	return len(data), err
}

func (s *spool) reader() io.Reader {
	if s.file == nil {
		return &s.recent
	}
	return io.MultiReader(io.NewSectionReader(s.file, 0, s.size), &s.recent)
}

func (s *spool) close() {
	if s.file != nil {
		s.file.Close()
	}
}
