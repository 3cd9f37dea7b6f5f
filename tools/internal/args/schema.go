package args

import (
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
)

type property struct {
	Type        string          `json:"type,omitempty"`
	AnyOf       []property      `json:"anyOf,omitempty"`
	Items       *property       `json:"items,omitempty"`
	Enum        []string        `json:"enum,omitempty"`
	Minimum     json.Number     `json:"minimum,omitempty"`
	Maximum     json.Number     `json:"maximum,omitempty"`
	Default     json.RawMessage `json:"default,omitempty"`
	Description string          `json:"description,omitempty"`
}

// Name is a string that may also be given as a whole number, such as an id.
type Name string

// OneOrMore is a string or a list of strings. Unlike a plain list, its schema
// offers both, and it tells which was given.
type OneOrMore struct {
	Items []string
	List  bool
}

// Schema returns the JSON Schema of an argument struct, with the properties in the order of its fields.
func Schema(t reflect.Type) json.RawMessage {
	var properties, required []string
	for _, f := range fieldsOf(t) {
		p := f.property(f.Type)
		p.Default, p.Description = f.fallback(), f.Tag.Get("doc")
		encoded, err := json.Marshal(p)
		if err != nil {
			panic(fmt.Sprintf("the tags of %s.%s: %v", t, f.Name, err))
		}
		properties = append(properties, fmt.Sprintf("%q:%s", f.name, encoded))
		if f.required {
			required = append(required, `"`+f.name+`"`)
		}
	}
	return fmt.Appendf(nil, `{"type":"object","properties":{%s},"required":[%s],"additionalProperties":false}`,
		strings.Join(properties, ","), strings.Join(required, ","))
}

func (f field) property(t reflect.Type) property {
	p := property{Minimum: json.Number(f.Tag.Get("min")), Maximum: json.Number(f.Tag.Get("max"))}
	switch t.Kind() {
	case reflect.Slice:
		item := f.property(t.Elem())
		p = property{Type: "array", Items: &item}
	case reflect.Struct:
		list := f.property(reflect.TypeFor[[]string]())
		p.AnyOf = []property{*list.Items, list}
	case reflect.String:
		p.Type = "string"
		if enum := f.Tag.Get("enum"); enum != "" {
			p.Enum = strings.Split(enum, ",")
		}
	case reflect.Bool:
		p.Type = "boolean"
	case reflect.Int:
		p.Type = "integer"
	default:
		p.Type = "number"
	}
	return p
}
