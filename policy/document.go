package policy

import (
	"bytes"
	"errors"
	"fmt"
	"iter"
	"reflect"
	"strconv"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"github.com/agentfs-go/agentfs/policy/internal/outline"
)

// MaxFileBytes is the size of the largest policy or settings file that is read.
// A workspace may be a stranger's clone, and every pattern costs time at each lookup.
const MaxFileBytes = 256 << 10

// Document is a decoded TOML file that remembers the line of each value. Its
// keys are dotted, and count the items of a list from 0: "rule.1.paths.0".
type Document struct {
	name   string
	values map[string]outline.Value
}

// Decode reads a TOML file that holds a [Table] among other settings into the
// struct that into points to. A key that no toml tag spells exactly, or a value
// of the wrong type, is an [*Error]. A byte order mark and CRLF are fine.
func Decode(name string, data []byte, into any) (*Document, error) {
	if len(data) > MaxFileBytes {
		return nil, &Error{File: name, Message: fmt.Sprintf("the file is larger than %d KiB", MaxFileBytes>>10), Fix: "cover many files with one pattern"}
	}
	if bytes.IndexByte(data, 0) >= 0 {
		return nil, &Error{File: name, Message: "the file is UTF-16 or binary", Fix: "save it as UTF-8"}
	}
	data = bytes.TrimPrefix(data, []byte(byteOrderMark))
	values, fault := outline.Read(data, reflect.TypeOf(into))
	if fault != nil {
		return nil, &Error{File: name, Line: fault.Line, Message: fault.Message, Fix: fault.Fix}
	}
	if err := toml.Unmarshal(data, into); err != nil {
		return nil, syntaxError(name, data, err)
	}
	return &Document{name, values}, nil
}

func syntaxError(name string, data []byte, err error) error {
	e := &Error{File: name, Message: "not valid TOML: " + strings.TrimPrefix(err.Error(), "toml: ")}
	e.Fix = `the file is UTF-8 and holds lines such as: blacklist = ["*.pem", "customers/"]`
	if decode, ok := errors.AsType[*toml.DecodeError](err); ok {
		e.Line, _ = decode.Position()
		if lines := bytes.Split(data, []byte("\n")); e.Line >= 1 && e.Line <= len(lines) {
			if line := lines[e.Line-1]; bytes.ContainsAny(line, "“”‘’") {
				e.Fix = `use straight quotes (") in place of curly ones`
			} else if bytes.Count(data, []byte("\r")) > bytes.Count(data, []byte("\r\n")) {
				e.Fix = "its lines end in CR alone: save it with LF or CRLF"
			} else if bytes.HasPrefix(bytes.TrimSpace(line), []byte("```")) {
				e.Fix = "remove the Markdown fence (```) around the text"
			} else if bytes.ContainsRune(line, '\\') {
				e.Fix = "separate folders with /; a backslash needs 'single quotes'"
			}
		}
	}
	return e
}

// Has reports whether the file sets key.
func (d *Document) Has(key string) bool { return d.Line(key) > 0 }

// Line returns the line on which key is set, or 0.
func (d *Document) Line(key string) int { return d.values[key].Line }

// Fault returns an [*Error] at the line of key.
func (d *Document) Fault(key, message, fix string) error {
	return &Error{File: d.name, Line: d.Line(key), Message: message, Fix: fix}
}

// items yields the key and text of each item of a list.
func (d *Document) items(list string) iter.Seq2[string, string] {
	return func(yield func(string, string) bool) {
		for i := range d.values[list].Items {
			key := list + "." + strconv.Itoa(i)
			if !yield(key, d.values[key].Text) {
				return
			}
		}
	}
}
