// Package transcript keeps the latest of what a command has printed.
package transcript

import (
	"fmt"
	"log"
	"os"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/agentfs-go/agentfs/internal/durable"
)

// Limit is how many bytes are kept.
const Limit = 1 << 20

// slack is how far past the limit a transcript grows before its start is dropped, so that dropping is rare.
const slack = Limit / 2

// Transcript is not safe for concurrent use. The zero value is empty, and in memory alone.
type Transcript struct {
	start    int64 // the offset of data
	data     []byte
	isStderr []bool // for each byte of data, up to the last that is

	file *os.File // if set, it holds start on a line, and then data
}

// Create returns an empty transcript of a terminal, which it keeps in a file too.
func Create(path string) (*Transcript, error) {
	t := new(Transcript)
	return t, t.rewrite(path)
}

// Load reads what Create has kept.
func Load(path string) (*Transcript, error) {
	content, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	header, data, _ := strings.Cut(string(content), "\n")
	start, err := strconv.ParseUint(header, 10, 62)
	if err != nil {
		return nil, fmt.Errorf("%s is damaged", path)
	}
	return &Transcript{start: int64(start), data: []byte(data)}, nil
}

func (t *Transcript) rewrite(path string) error {
	t.Close()
	err := durable.ReplaceUnsynced(path, append(fmt.Appendln(nil, t.start), t.data...))
	if err == nil {
		t.file, err = os.OpenFile(path, os.O_WRONLY|os.O_APPEND, 0)
	}
	return err
}

// Add appends output.
func (t *Transcript) Add(output []byte, isStderr bool) {
	if isStderr {
		t.isStderr = append(t.isStderr, make([]bool, len(t.data)-len(t.isStderr))...)
		t.isStderr = append(t.isStderr, slices.Repeat([]bool{true}, len(output))...)
	}
	t.data = append(t.data, output...)
	overfull := len(t.data) > Limit+slack
	if overfull {
		drop := len(t.data) - Limit
		t.start += int64(drop)
		t.data = slices.Delete(t.data, 0, drop)
		t.isStderr = slices.Delete(t.isStderr, 0, min(drop, len(t.isStderr)))
	}
	if t.file == nil {
		return
	}
	var err error
	if overfull {
		err = t.rewrite(t.file.Name())
	} else {
		_, err = t.file.Write(output)
	}
	if err != nil {
		log.Printf("the command's further output is kept only until the daemon ends: %v", err)
		t.Close()
	}
}

// End is the offset that the next output will have.
func (t *Transcript) End() int64 { return t.start + int64(len(t.data)) }

// Since returns the output from an offset on. truncated says that the start of that is no longer kept.
func (t *Transcript) Since(offset int64) (stdout, stderr []byte, truncated bool) {
	oldest := max(t.start, t.End()-Limit)
	truncated = offset < oldest
	from := int(min(max(offset, oldest), t.End()) - t.start)
	for cut := 1; truncated && cut < utf8.UTFMax && from < len(t.data) && !utf8.RuneStart(t.data[from]); cut++ {
		from++
	}
	for ; from < len(t.isStderr); from++ {
		if t.isStderr[from] {
			stderr = append(stderr, t.data[from])
		} else {
			stdout = append(stdout, t.data[from])
		}
	}
	return append(stdout, t.data[from:]...), stderr, truncated
}

// Close closes the file, if there is one. The transcript can still be used.
func (t *Transcript) Close() {
	t.file.Close()
	t.file = nil
}
