// Package openapi writes an OpenAPI 3.1 document for routes whose bodies and answers are Go types.
package openapi

import (
	"encoding/json"
	"reflect"
	"regexp"
	"strings"
)

// Bytes stands for a body or an answer that is not JSON.
type Bytes struct{}

// Operation is one route.
type Operation struct {
	Method string
	// Path has its parameters in braces.
	Path    string
	Summary string
	// Sockets says which sockets offer it.
	Sockets []string
	// Query has parameters such as "root", "stream:boolean", "offset:integer" and "path:array".
	Query []string
	// Request and Answer are nil for no body, and for no plain answer. RequestSchema takes the place of Request.
	Request, Answer reflect.Type
	RequestSchema   json.RawMessage
	// Line is the type of each line of a streamed answer, or nil.
	Line reflect.Type
}

// Document describes the operations. Each may also answer with a failure.
func Document(title, description string, failure reflect.Type, operations []Operation) map[string]any {
	types, paths := schemas{}, map[string]object{}
	for _, op := range operations {
		if paths[op.Path] == nil {
			paths[op.Path] = object{}
		}
		paths[op.Path][strings.ToLower(op.Method)] = op.describe(types, failure)
	}
	return object{
		"openapi":    "3.1.0",
		"info":       object{"title": title, "description": description, "version": "1"},
		"servers":    []object{{"url": "http://agentfs", "description": "Any host name, over the unix socket."}},
		"paths":      paths,
		"components": object{"schemas": types},
	}
}

func (op Operation) describe(types schemas, failure reflect.Type) object {
	answers := content(types, op.Answer, false)
	if op.Line != nil {
		answers["application/x-ndjson"] = object{"schema": types.of(op.Line, false)}
	}
	words := regexp.MustCompile(`[a-z]+`).FindAllString(strings.TrimPrefix(op.Path, "/v1"), -1)
	described := object{
		"operationId": strings.ToLower(op.Method) + "_" + strings.Join(words, "_"),
		"summary":     op.Summary,
		"tags":        op.Sockets,
		"parameters":  op.parameters(),
		"responses": object{
			"200":     object{"description": "The answer. As x-ndjson, the schema is that of each line.", "content": answers},
			"default": object{"description": "A refusal.", "content": content(types, failure, false)},
		},
	}
	if op.RequestSchema != nil {
		described["requestBody"] = object{"content": object{"application/json": object{"schema": op.RequestSchema}}}
	} else if op.Request != nil {
		described["requestBody"] = object{"content": content(types, op.Request, true)}
	}
	return described
}

func content(types schemas, t reflect.Type, request bool) object {
	switch t {
	case nil:
		return object{}
	case reflect.TypeFor[Bytes]():
		return object{"application/octet-stream": object{"schema": object{"type": "string", "format": "binary"}}}
	}
	return object{"application/json": object{"schema": types.of(t, request)}}
}

func (op Operation) parameters() []object {
	list := []object{}
	for _, part := range strings.Split(op.Path, "/") {
		if name := strings.Trim(part, "{}"); name != part {
			list = append(list, object{"name": name, "in": "path", "required": true, "schema": object{"type": "string"}})
		}
	}
	for _, parameter := range op.Query {
		name, kind, typed := strings.Cut(parameter, ":")
		schema := object{"type": "string"}
		if kind == "array" {
			schema = object{"type": kind, "items": schema}
		} else if typed {
			schema["type"] = kind
		}
		list = append(list, object{"name": name, "in": "query", "schema": schema})
	}
	return list
}
