package tooltext

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
)

// Arguments are those of a call. A value is a string, a []string, or anything that encoding/json takes.
type Arguments map[string]any

// JSON encodes the arguments. Unlike encoding/json it keeps bytes that are not
// UTF-8, which the tools take as they are: a patch of a Latin-1 file needs them.
func (a Arguments) JSON() (json.RawMessage, error) {
	out := []byte{'{'}
	for _, name := range slices.Sorted(maps.Keys(a)) {
		if a[name] == nil { // an older daemon may not know it
			continue
		}
		if len(out) > 1 {
			out = append(out, ',')
		}
		out = append(quote(out, name), ':')
		switch value := a[name].(type) {
		case string:
			out = quote(out, value)
		case []string:
			out = append(out, '[')
			for i, item := range value {
				if i > 0 {
					out = append(out, ',')
				}
				out = quote(out, item)
			}
			out = append(out, ']')
		default:
			encoded, err := json.Marshal(value)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", name, err)
			}
			out = append(out, encoded...)
		}
	}
	return append(out, '}'), nil
}

func quote(out []byte, s string) []byte {
	out = append(out, '"')
	for _, b := range []byte(s) {
		switch {
		case b == '\n':
			out = append(out, `\n`...)
		case b == '"' || b == '\\':
			out = append(out, '\\', b)
		case b < ' ':
			out = fmt.Appendf(out, `\u%04x`, b)
		default:
			out = append(out, b)
		}
	}
	return append(out, '"')
}
