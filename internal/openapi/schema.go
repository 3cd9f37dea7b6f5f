package openapi

import (
	"cmp"
	"encoding/json"
	"reflect"
	"slices"
	"strings"
	"time"
)

type object = map[string]any

// schemas holds the JSON Schema of each named struct, so that a generated client gets types of those names.
type schemas map[string]any

// of returns the schema of what encoding/json makes of a type. Of a request, no field is required.
func (s schemas) of(t reflect.Type, request bool) object {
	switch t {
	case reflect.TypeFor[time.Time]():
		return object{"type": "string", "format": "date-time"}
	case reflect.TypeFor[[]byte]():
		return object{"type": "string", "contentEncoding": "base64"}
	case reflect.TypeFor[json.RawMessage]():
		return object{}
	}
	switch t.Kind() {
	case reflect.Pointer:
		return s.of(t.Elem(), request)
	case reflect.Struct:
		return s.named(t, request)
	case reflect.Slice, reflect.Array:
		return object{"type": "array", "items": s.of(t.Elem(), request)}
	case reflect.Map:
		return object{"type": "object", "additionalProperties": s.of(t.Elem(), request)}
	case reflect.Interface:
		return object{}
	case reflect.String:
		return object{"type": "string"}
	case reflect.Bool:
		return object{"type": "boolean"}
	case reflect.Float32, reflect.Float64:
		return object{"type": "number"}
	}
	return object{"type": "integer"}
}

func (s schemas) named(t reflect.Type, request bool) object {
	name := t.Name()
	if name == "" {
		return s.fields(t, request)
	}
	if request && !strings.HasSuffix(name, "Request") {
		name += "Input"
	}
	if _, known := s[name]; !known {
		s[name] = nil // a type may hold itself
		s[name] = s.fields(t, request)
	}
	return object{"$ref": "#/components/schemas/" + name}
}

func (s schemas) fields(t reflect.Type, request bool) object {
	properties, required := object{}, []string{}
	for _, field := range reflect.VisibleFields(t) {
		tag := strings.Split(field.Tag.Get("json"), ",")
		if !field.IsExported() || field.Anonymous && tag[0] == "" || tag[0] == "-" {
			continue
		}
		name, schema := cmp.Or(tag[0], field.Name), s.of(field.Type, request)
		if optional := slices.Contains(tag, "omitempty") || slices.Contains(tag, "omitzero"); !optional && !request {
			required = append(required, name)
			if field.Type.Kind() == reflect.Pointer || field.Type == reflect.TypeFor[[]byte]() {
				schema = object{"anyOf": []object{schema, {"type": "null"}}}
			}
		}
		properties[name] = schema
	}
	if request { // the daemon refuses a field that it does not know, but a later one may answer with more
		return object{"type": "object", "properties": properties, "additionalProperties": false}
	}
	return object{"type": "object", "properties": properties, "required": required}
}
