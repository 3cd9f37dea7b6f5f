// Package args derives a tool's JSON Schema and its argument checks from one struct.
//
// A field is a string, Name, bool, int, float64, []int, []string or OneOrMore, with these tags:
//
//	arg      its name, then ",required" if it is
//	doc      its description
//	default  its value when absent
//	min, max bounds of a number, or of each number in a list
//	enum     the values of a string, separated by commas
//
// A list also takes a single item. Embedded structs lend their fields.
package args

import (
	"bytes"
	"encoding/json"
	"maps"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/agentfs-go/agentfs/tools/internal/near"
	"github.com/agentfs-go/agentfs/tools/internal/text"
	"github.com/agentfs-go/agentfs/tools/internal/toolerr"
)

type field struct {
	reflect.StructField
	name     string
	required bool
}

func fieldsOf(t reflect.Type) []field {
	var fields []field
	for _, f := range reflect.VisibleFields(t) {
		if name, option, _ := strings.Cut(f.Tag.Get("arg"), ","); name != "" {
			fields = append(fields, field{f, name, option == "required"})
		}
	}
	return fields
}

// fallback returns the field's default as JSON, or nil.
func (f field) fallback() json.RawMessage {
	value, ok := f.Tag.Lookup("default")
	if !ok {
		return nil
	}
	if f.Type.Kind() == reflect.String {
		value = strconv.Quote(value)
	}
	return json.RawMessage(value)
}

// Decode fills the struct that into points to from a JSON object. Null counts as absent.
func Decode(raw []byte, into any) error {
	var given map[string]json.RawMessage
	if raw = bytes.TrimPrefix(raw, []byte(text.BOM)); len(bytes.TrimSpace(raw)) > 0 && json.Unmarshal(raw, &given) != nil {
		return toolerr.Invalid.New("the arguments are not a JSON object").Hintf(`write them as {"name": value, ...}`)
	}
	target := reflect.ValueOf(into).Elem()
	fields := fieldsOf(target.Type())
	var names []string
	for _, f := range fields {
		names = append(names, f.name)
	}
	usage := "the arguments are " + strings.Join(names, ", ")
	for _, name := range slices.Sorted(maps.Keys(given)) {
		if !slices.Contains(names, name) {
			if similar := near.Names(name, names); similar != nil {
				usage = "did you mean " + similar[0] + "? " + usage
			}
			return toolerr.Invalid.New("unknown argument %q", text.Clip(name, 80)).Hintf("%s", usage)
		}
	}
	for _, f := range fields {
		value := given[f.name]
		if value == nil || string(value) == "null" {
			value = f.fallback()
		}
		if value == nil && f.required {
			return toolerr.Invalid.New("%s is required", f.name).Hintf("%s: %s", f.name, f.Tag.Get("doc"))
		}
		if value == nil {
			continue
		}
		if want := f.set(target.FieldByIndex(f.Index), value); want != "" {
			return toolerr.Invalid.New("%s must be %s, not %s", f.name, want, text.Clip(string(value), 80)).
				Hintf("%s: %s", f.name, f.Tag.Get("doc"))
		}
	}
	return nil
}

// set stores a JSON value in v, or says what the value should have been.
func (f field) set(v reflect.Value, raw json.RawMessage) (want string) {
	switch v.Kind() {
	case reflect.Struct:
		several := v.Addr().Interface().(*OneOrMore)
		several.List = raw[0] == '['
		return f.set(reflect.ValueOf(&several.Items).Elem(), raw)
	case reflect.Slice:
		var items []json.RawMessage
		if json.Unmarshal(raw, &items) != nil {
			items = []json.RawMessage{raw}
		}
		if len(items) == 0 && f.required {
			return "a list of at least one item"
		}
		v.Set(reflect.MakeSlice(v.Type(), len(items), len(items)))
		for i, item := range items {
			if want := f.set(v.Index(i), item); want != "" {
				return want + " or a list of such"
			}
		}
	case reflect.String:
		if _, err := strconv.Atoi(string(raw)); err == nil && v.Type() == reflect.TypeFor[Name]() {
			raw = []byte(`"` + string(raw) + `"`)
		}
		if raw[0] != '"' {
			return "a string"
		}
		v.SetString(unquote(raw))
		if enum := f.Tag.Get("enum"); enum != "" && !slices.Contains(strings.Split(enum, ","), v.String()) {
			return "one of " + strings.ReplaceAll(enum, ",", ", ")
		}
	case reflect.Bool:
		if string(raw) != "true" && string(raw) != "false" {
			return "true or false"
		}
		v.SetBool(string(raw) == "true")
	default:
		return f.setNumber(v, raw)
	}
	return ""
}

func (f field) setNumber(v reflect.Value, raw json.RawMessage) (want string) {
	n, err := strconv.ParseFloat(string(raw), 64)
	if v.CanInt() && (err != nil || n != math.Trunc(n)) {
		return "a whole number"
	} else if err != nil {
		return "a number"
	}
	if least, err := strconv.ParseFloat(f.Tag.Get("min"), 64); err == nil && n < least {
		return "at least " + f.Tag.Get("min")
	}
	if most, err := strconv.ParseFloat(f.Tag.Get("max"), 64); err == nil && n > most {
		return "at most " + f.Tag.Get("max")
	}
	if v.CanInt() {
		// Callers write huge numbers for "no end"; sums of two must not overflow.
		v.SetInt(int64(min(n, math.MaxInt>>2)))
	} else {
		v.SetFloat(n)
	}
	return ""
}

// unquote decodes a valid JSON string. Unlike encoding/json it keeps bytes
// that are not UTF-8, so that a Latin-1 patch or file name arrives whole.
func unquote(raw []byte) string {
	var out strings.Builder
	for rest := raw[1 : len(raw)-1]; len(rest) > 0; {
		n := 0
		for n < len(rest) {
			r, size := utf8.DecodeRune(rest[n:])
			if r == utf8.RuneError && size == 1 {
				break
			}
			n += size
		}
		var piece string
		_ = json.Unmarshal(slices.Concat(raw[:1], rest[:n], raw[:1]), &piece) // no escape holds such a byte
		out.WriteString(piece)
		if n < len(rest) {
			out.WriteByte(rest[n])
			n++
		}
		rest = rest[n:]
	}
	return out.String()
}
