package outline

import (
	"encoding"
	"reflect"
	"strings"

	"github.com/pelletier/go-toml/v2/unstable"
)

func isTable(typ reflect.Type) bool { return typ.Kind() == reflect.Struct || typ.Kind() == reflect.Map }

// member returns the type of a table's key, or nil if it has no such key.
func member(table reflect.Type, name string) reflect.Type {
	if table.Kind() == reflect.Map {
		return table.Elem()
	}
	for _, field := range reflect.VisibleFields(table) {
		if name != "" && keyOf(field) == name {
			if field.Type.Kind() == reflect.Pointer {
				return field.Type.Elem()
			}
			return field.Type
		}
	}
	return nil
}

func keys(table reflect.Type) []string {
	var names []string
	for _, field := range reflect.VisibleFields(table) {
		if name := keyOf(field); name != "" {
			names = append(names, name)
		}
	}
	return names
}

func keyOf(field reflect.StructField) string { return strings.TrimPrefix(field.Tag.Get("toml"), "-") }

func fits(typ reflect.Type, kind unstable.Kind) bool {
	switch kind {
	case unstable.String:
		return typ.Kind() == reflect.String || reflect.PointerTo(typ).Implements(reflect.TypeFor[encoding.TextUnmarshaler]())
	case unstable.Integer:
		return typ.Kind() == reflect.Int || typ.Kind() == reflect.Int64
	case unstable.Bool:
		return typ.Kind() == reflect.Bool
	case unstable.Array:
		return typ.Kind() == reflect.Slice
	case unstable.InlineTable:
		return isTable(typ)
	}
	return false
}

// describe says what belongs at a place, with an example.
func describe(at place) (want, example string) {
	name := at.shown[strings.LastIndexByte(at.shown, '.')+1:]
	typ := at.typ
	inList := !strings.HasSuffix(at.key, name)
	if typ.Kind() == reflect.Slice {
		typ, inList = typ.Elem(), true
	}
	switch {
	case inList && isTable(typ):
		return "a list of tables", "[[" + at.shown + "]]"
	case inList:
		return "a list of strings", name + ` = ["a", "b"]`
	case isTable(typ):
		return "one table", "[" + at.shown + "]"
	case typ.Kind() == reflect.Bool:
		return "true or false", name + " = true"
	case typ.Kind() == reflect.String:
		return "a string", name + ` = "text"`
	}
	return "a whole number", name + " = 100"
}
