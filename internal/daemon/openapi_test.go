package daemon

import (
	"bufio"
	"context"
	"encoding/json"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"strings"
	"testing"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/agentfs-go/agentfs/ctl"
	"github.com/agentfs-go/agentfs/internal/testkit"
)

func TestEveryRouteIsDescribed(t *testing.T) {
	all := abouts()
	for pattern := range routes {
		about, found := all[pattern]
		delete(all, pattern)
		switch op := operation(pattern, about); {
		case isPrivate(pattern):
		case !found || about.summary == "":
			t.Errorf(`add a line to abouts in openapi.go: %q: {"What it does", "query flag:boolean", nil, nil},`, pattern)
		case op.Answer == nil && op.Line == nil:
			t.Errorf("%s returns any: in its line of abouts in openapi.go, put a value such as ctl.Result{} or nothing{} "+
				"third, or that of a streamed line fourth", pattern)
		}
	}
	for pattern := range all {
		t.Errorf("%s is no route: take its line out of abouts in openapi.go", pattern)
	}
}

// request makes a call with any body. It is given up when the test ends.
func request(t *testing.T, client *ctl.Client, route string, body io.Reader) *http.Response {
	t.Helper()
	method, path, _ := strings.Cut(route, " ")
	outgoing, err := http.NewRequestWithContext(t.Context(), method, "http://agentfs"+path, body)
	testkit.Must(t, err)
	dial := func(context.Context, string, string) (net.Conn, error) { return net.Dial("unix", client.Socket) }
	response, err := (&http.Transport{DialContext: dial, DisableKeepAlives: true}).RoundTrip(outgoing)
	testkit.Must(t, err)
	t.Cleanup(func() { response.Body.Close() })
	return response
}

// document is the OpenAPI document as a daemon sent it.
type document struct {
	Paths map[string]map[string]struct {
		Parameters  []struct{ Name string }
		RequestBody body
		Responses   map[string]body
	}
	Components struct{ Schemas map[string]*jsonschema.Schema }
}

type body struct {
	Content map[string]struct{ Schema json.RawMessage }
}

// check validates a value against one of the document's schemas.
func (d document) check(t *testing.T, what string, in body, mediaType string, value []byte) {
	t.Helper()
	media, ok := in.Content[mediaType]
	if !ok {
		t.Fatalf("%s: the document has no %s", what, mediaType)
	}
	if mediaType == "application/octet-stream" {
		return
	}
	types, err := json.Marshal(d.Components.Schemas)
	testkit.Must(t, err)
	whole := `{"allOf": [` + string(media.Schema) + `], "$defs": ` + string(types) + `}`
	var schema jsonschema.Schema
	testkit.Must(t, json.Unmarshal([]byte(strings.ReplaceAll(whole, "#/components/schemas/", "#/$defs/")), &schema))
	resolved, err := schema.Resolve(nil)
	testkit.Must(t, err)
	var instance any
	testkit.Must(t, json.Unmarshal(value, &instance))
	if err := resolved.Validate(instance); err != nil {
		t.Errorf("%s: %s\ndoes not fit the document: %v", what, value, err)
	}
}

// exchange makes a call that must succeed, and checks its request and its answer. It returns the answer's first line.
func (d document) exchange(t *testing.T, client *ctl.Client, route, arguments string) []byte {
	t.Helper()
	method, target, _ := strings.Cut(route, " ")
	address, err := url.Parse(target)
	testkit.Must(t, err)
	path := address.Path
	if strings.HasPrefix(path, filesPrefix) {
		path = filesPrefix + "{path}"
	} else if parts := strings.Split(path, "/"); len(parts) > 3 && parts[2] == "commands" {
		path = strings.Replace(path, parts[3], "{id}", 1)
	}
	op := d.Paths[path][strings.ToLower(method)]
	query := address.Query()
	for _, parameter := range op.Parameters {
		query.Del(parameter.Name)
	}
	if len(query) > 0 {
		t.Errorf("%s: the document lacks %v", route, query)
	}
	if strings.HasPrefix(arguments, "{") {
		d.check(t, "the body of "+route, op.RequestBody, "application/json", []byte(arguments))
	}
	response := request(t, client, route, strings.NewReader(arguments))
	defer response.Body.Close()
	line, _ := bufio.NewReader(response.Body).ReadBytes('\n')
	if response.StatusCode != http.StatusOK {
		d.check(t, route, op.Responses["default"], "application/json", line)
		if !strings.Contains(route, "missing") {
			t.Errorf("%s: %s", route, line)
		}
		return line
	}
	d.check(t, route, op.Responses["200"], response.Header.Get("Content-Type"), line)
	return line
}

// strictDocument returns the document, in which an answer may now have no field that is left out of it.
func strictDocument(t *testing.T, client *ctl.Client) (d document) {
	testkit.Must(t, client.Call(t.Context(), http.MethodGet, "/v1/openapi.json", nil, &d))
	for name, schema := range d.Components.Schemas {
		if name != "ToolResult" {
			schema.AdditionalProperties = &jsonschema.Schema{Not: &jsonschema.Schema{}}
		}
	}
	return d
}

func TestRealAnswersFitTheDocument(t *testing.T) {
	owner, agent, _ := served(t, map[string]string{"ws/old": "1\n", "ws/.env": "secret"})
	d, out := strictDocument(t, agent), testkit.Dir(t)
	for _, step := range [][2]string{
		{"GET /v1/tools"}, {"GET /v1/status"}, {"GET /v1/diff"}, {"GET /v1/checkpoints"}, {"GET /v1/review"},
		{"PUT /v1/files/d/new?mode=755", "caf\xe9\n"}, {"GET /v1/files/d/new"}, {"GET /v1/files/missing"},
		{"POST /v1/tools/write_file", `{"file_path": "old", "content": "2\n"}`},
		{"POST /v1/tools/read_file", `{"file_path": "none"}`},
		{"GET /v1/status?seen"}, {"GET /v1/diff?path=d&binary"}, {"GET /v1/diff?stream"},
		{"POST /v1/diff/files", `{"paths": ["old"]}`},
		{"POST /v1/checkpoints", `{"label": "one"}`}, {"POST /v1/checkpoint"}, {"GET /v1/checkpoints"},
		{"POST /v1/comments", `{"path": "old", "line": 1, "text": "why?"}`}, {"GET /v1/comments?all"},
		{"GET /v1/feedback"}, {"GET /v1/feedback?wait"}, {"GET /v1/review"}, {"POST /v1/review", `{}`},
		{"POST /v1/comments/close", `{"ids": [1]}`}, {"GET /v1/sides?path=old"},
		{"POST /v1/export", `{"dir": "` + out + `"}`}, {"POST /v1/archive", `{"file": "` + out + `/archive"}`},
		{"POST /v1/fork", `{"name": "other"}`}, {"POST /v1/sync"}, {"POST /v1/discard", `{"paths": ["old"]}`},
		{"POST /v1/restore", `{"checkpoint": "one"}`}, {"DELETE /v1/checkpoints?checkpoint=one"},
		{"POST /v1/commit?stream", `{"dry_run": true}`}, {"POST /v1/commit", `{"paths": ["old"]}`}, {"POST /v1/undo"},
		{"POST /v1/discard"}, {"POST /v1/freeze"}, {"GET /v1/info"}, {"POST /v1/requests"},
		{"GET /v1/policy"}, {"GET /v1/policy/why?path=old"}, {"GET /v1/policy/why?path=.env"}, {"GET /v1/approvals"},
		{"GET /v1/log"}, {"GET /v1/commands"}, {"GET /v1/commands/missing"}, {"GET /v1/sandbox"},
		{"POST /v1/serve", `{"read_only": true}`}, {"POST /v1/unmount"}, {"POST /v1/stop", `{"force": true}`},
	} {
		d.exchange(t, owner, step[0], step[1])
	}
}

func TestRealAnswersAboutTheOwnersDecisionsFitTheDocument(t *testing.T) {
	owner, agent, _ := served(t, map[string]string{"ws/a": "1\n", "ws/.agentfs.toml": "[[rule]]\npaths = ['asked']\nask = ['write']\n"})
	d := strictDocument(t, agent)
	info, err := owner.Info(t.Context())
	testkit.Must(t, err)
	events := request(t, owner, "GET /v1/events", nil)
	answers(t, agent, "PUT /v1/files/asked", "", "403")
	event, err := bufio.NewReader(events.Body).ReadBytes('\n')
	testkit.Must(t, err)
	d.check(t, "GET /v1/events", d.Paths["/v1/events"]["get"].Responses["200"], events.Header.Get("Content-Type"), event)

	answers(t, agent, "PUT /v1/files/a", "2\n", "200")
	testkit.Must(t, os.WriteFile(info.Workspace+"/a", []byte("the owner's\n"), 0o644))
	for _, step := range [][3]string{
		{"GET /v1/approvals", "", `"asked"`}, {"POST /v1/approvals", `{"ids": [1]}`, `"asked"`},
		{"GET /v1/status", "", `"conflict":true`}, {"GET /v1/sides?path=a", "", `"marked":"`},
		{"POST /v1/settle", `{"path": "a", "text": "Mwo="}`, `"checkpoint"`},
		{"POST /v1/touchup", `{"files": [{"path": "a", "was": "Mwo=", "now": "NAo="}]}`, `"modified"`},
		{"POST /v1/touchup", `{"files": [{"path": "a", "was": "Mwo=", "now": "NQo="}]}`, `"conflicts"`},
	} {
		if line := d.exchange(t, owner, step[0], step[1]); !strings.Contains(string(line), step[2]) {
			t.Errorf("%s gave %s, without %s", step[0], line, step[2])
		}
	}
}

func TestRealAnswersAboutCommandsFitTheDocument(t *testing.T) {
	testkit.NeedFUSE(t)
	owner, agent, _ := served(t, nil)
	d := strictDocument(t, agent)
	d.exchange(t, owner, "POST /v1/mount", `{}`)
	d.exchange(t, owner, "POST /v1/requests", "")
	d.exchange(t, owner, "POST /v1/exec", `{"command": "printf '\\377'"}`)
	d.exchange(t, owner, "POST /v1/exec?stream", `{"argv": ["true"]}`)
	var started ctl.ExecResult
	testkit.Must(t, json.Unmarshal(d.exchange(t, owner, "POST /v1/exec", `{"command": "cat", "background": true}`), &started))
	for _, step := range [][2]string{
		{"POST /v1/commands/ID/input", `{"stdin": "a"}`}, {"GET /v1/commands"}, {"GET /v1/commands/ID"}, {"GET /v1/sandbox"},
		{"GET /v1/commands/ID/output?offset=0"}, {"POST /v1/commands/ID/kill"}, {"GET /v1/commands/ID?wait"},
		{"GET /v1/commands/ID/output?follow"}, {"POST /v1/stop", `{"force": true}`},
	} {
		d.exchange(t, owner, strings.Replace(step[0], "ID", started.ID, 1), step[1])
	}
}
