// Package outline walks a TOML file beside the Go type that it is meant to
// fill. It notes the line of every value, and refuses unknown keys and wrong
// types in the file's own terms. The TOML decoder does neither: it forgets
// lines, takes keys in any case, and reports Go's type names.
package outline

import (
	"encoding"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/pelletier/go-toml/v2/unstable"
)

// Value is what the file holds at one key.
type Value struct {
	Line  int
	Text  string // of a string
	Items int    // of a list
}

// Fault is a key or a value that does not fit the type.
type Fault struct {
	Line         int
	Message, Fix string
}

// place is a key of the file and the type that belongs there.
type place struct {
	key   string // dotted, with list indexes
	shown string // dotted, without them
	typ   reflect.Type
}

type reader struct {
	top      place
	newlines []int
	values   map[string]Value
}

// Read returns the file's values by dotted key, such as "rule.1.paths.0". It
// stops quietly at a syntax error, which is the decoder's to report.
func Read(data []byte, typ reflect.Type) (map[string]Value, *Fault) {
	r := reader{top: place{typ: typ.Elem()}, values: map[string]Value{}}
	for i, c := range data {
		if c == '\n' {
			r.newlines = append(r.newlines, i)
		}
	}
	var parser unstable.Parser
	parser.Reset(data)
	table := r.top
	for parser.NextExpression() {
		var fault *Fault
		if node := parser.Expression(); node.Kind == unstable.KeyValue {
			fault = r.keyValue(table, node)
		} else {
			table, fault = r.header(node)
		}
		if fault != nil {
			return nil, fault
		}
	}
	return r.values, nil
}

func (r *reader) line(node *unstable.Node) int {
	before, _ := slices.BinarySearch(r.newlines, int(node.Raw.Offset))
	return before + 1
}

// header follows a [table] or [[table]] line.
func (r *reader) header(node *unstable.Node) (place, *Fault) {
	at, line, fault := r.descend(r.top, node)
	if fault != nil {
		return at, fault
	}
	if node.Kind == unstable.ArrayTable {
		if at.typ.Kind() != reflect.Slice {
			return at, mismatch(at, line)
		}
		at = r.addItem(at, line)
	}
	if !isTable(at.typ) {
		return at, mismatch(at, line)
	}
	return at, nil
}

// descend follows the parts of a dotted key.
func (r *reader) descend(at place, node *unstable.Node) (_ place, line int, _ *Fault) {
	for parts := node.Key(); parts.Next(); {
		name := string(parts.Node().Data)
		line = r.line(parts.Node())
		if items := r.values[at.key].Items; items > 0 {
			at = at.item(items - 1)
		}
		if !isTable(at.typ) {
			return at, line, mismatch(at, line)
		}
		typ := member(at.typ, name)
		if typ == nil {
			return at, line, r.unknown(at, name, line)
		}
		at = place{join(at.key, name), join(at.shown, name), typ}
		if _, seen := r.values[at.key]; !seen {
			r.values[at.key] = Value{Line: line}
		}
	}
	return at, line, nil
}

func (r *reader) keyValue(table place, node *unstable.Node) *Fault {
	at, line, fault := r.descend(table, node)
	if fault != nil {
		return fault
	}
	return r.value(at, node.Value(), line)
}

func (r *reader) value(at place, node *unstable.Node, line int) *Fault {
	if !fits(at.typ, node.Kind) {
		return mismatch(at, line)
	}
	if node.Kind == unstable.String {
		r.values[at.key] = Value{Line: line, Text: string(node.Data)}
		if parsed, ok := reflect.New(at.typ).Interface().(encoding.TextUnmarshaler); ok {
			if err := parsed.UnmarshalText(node.Data); err != nil {
				return &Fault{line, err.Error(), "correct the value of " + at.shown}
			}
		}
	}
	for children := node.Children(); children.Next(); {
		var fault *Fault
		if child := children.Node(); child.Kind == unstable.KeyValue {
			fault = r.keyValue(at, child)
		} else {
			line = max(line, r.line(child))
			fault = r.value(r.addItem(at, line), child, line)
		}
		if fault != nil {
			return fault
		}
	}
	return nil
}

func (r *reader) addItem(list place, line int) place {
	v := r.values[list.key]
	item := list.item(v.Items)
	v.Items++
	r.values[list.key], r.values[item.key] = v, Value{Line: line}
	return item
}

func (p place) item(index int) place {
	return place{join(p.key, strconv.Itoa(index)), p.shown, p.typ.Elem()}
}

func join(table, name string) string {
	if table == "" {
		return name
	}
	return table + "." + name
}

func (r *reader) unknown(table place, name string, line int) *Fault {
	fix := "the keys allowed here are: " + strings.Join(keys(table.typ), ", ")
	if table.key != "" && member(r.top.typ, name) != nil {
		fix = fmt.Sprintf("move %s above the first [table] of the file, or it belongs to that table", name)
	}
	return &Fault{line, fmt.Sprintf("unknown key %.80q", join(table.shown, name)), fix}
}

func mismatch(at place, line int) *Fault {
	want, example := describe(at)
	return &Fault{line, fmt.Sprintf("%q takes %s", at.shown, want), "write it like this: " + example}
}
