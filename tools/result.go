package tools

import (
	"bytes"
	"encoding/json"
	"slices"

	"github.com/agentfs-go/agentfs/tools/internal/fileview"
	"github.com/agentfs-go/agentfs/tools/internal/toolerr"
)

// Result is what a call gave. It marshals as its JSON field.
type Result struct {
	Success bool
	// Code, Error and Hint say what went wrong and how to mend the call.
	Code, Error, Hint string
	// Changed lists the paths that the call made, changed or removed. A call
	// that edits a list of files can fail and still have changed some.
	Changed []string
	// JSON is the whole result object, with the tool's own fields.
	JSON json.RawMessage
}

// MarshalJSON returns r.JSON.
func (r Result) MarshalJSON() ([]byte, error) { return r.JSON.MarshalJSON() }

// call is the state of one call.
type call struct {
	*Options
	view    *fileview.View
	changed []string
}

// outcome opens every result object.
type outcome struct {
	Success bool `json:"success"`
	*toolerr.Error
}

func outcomeOf(err error) outcome {
	if err == nil {
		return outcome{Success: true}
	}
	return outcome{Error: toolerr.From(err)}
}

// cut is the part of a result that says what was left out.
type cut struct {
	Truncated bool   `json:"truncated" doc:"Something was left out, and hint says how to get it."`
	Rest      string `json:"hint,omitempty"` // how to get the rest
}

// result joins the outcome and a tool's own fields, which are a struct or nil, in one object.
func (c *call) result(fields any, err error) Result {
	head := outcomeOf(err)
	slices.Sort(c.changed)
	r := Result{Success: head.Success, Changed: slices.Compact(c.changed), JSON: encode(head)}
	if err != nil {
		r.Code, r.Error, r.Hint = string(head.Code), head.Message, head.Hint
	}
	if own := encode(fields); own[0] == '{' && len(own) > len("{}") {
		if _, saysSo := fields.(*readResult); !saysSo && hasStrayBytes(own) {
			own = append(own[:len(own)-1], `,"lossy":true}`...)
		}
		own[0] = ','
		r.JSON = append(r.JSON[:len(r.JSON)-1], own...)
	}
	return r
}

// hasStrayBytes reports whether some JSON was made from a name or a text that is not UTF-8.
// The encoder writes such a byte as an escape, and a real U+FFFD as itself.
func hasStrayBytes(encoded []byte) bool {
	const escape = `\ufffd`
	return bytes.Contains(encoded, []byte(escape)) &&
		bytes.Contains(bytes.ReplaceAll(encoded, []byte(`\\`), nil), []byte(escape))
}

func encode(v any) []byte {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(v); err != nil {
		panic(err) // results hold nothing that JSON lacks
	}
	return bytes.TrimSuffix(out.Bytes(), []byte("\n"))
}
