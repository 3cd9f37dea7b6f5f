package ctl

import (
	"context"
	"encoding/json"
	"net/http"
	"net/url"
)

// Tool describes one of the agent's tools.
type Tool struct {
	Name        string          `json:"name"`
	Description string          `json:"description"`
	InputSchema json.RawMessage `json:"input_schema"`
	ReadOnly    bool            `json:"read_only"`
	Annotations Annotations     `json:"annotations"`
}

// Annotations are the hints about a tool that the Model Context Protocol defines.
type Annotations struct {
	Title       string `json:"title"`
	Destructive bool   `json:"destructive"`
	Idempotent  bool   `json:"idempotent"`
	OpenWorld   bool   `json:"open_world"`
}

// Tools is the answer to GET /v1/tools.
type Tools struct {
	Tools []Tool `json:"tools"`
}

// Tools lists the tools that are not disabled.
func (c *Client) Tools(ctx context.Context) (*Tools, error) {
	return call[Tools](ctx, c, http.MethodGet, "/v1/tools", nil)
}

// CallTool runs a tool and returns its result. A tool that ran is no error, whatever its "success".
func (c *Client) CallTool(ctx context.Context, name string, arguments json.RawMessage) (json.RawMessage, error) {
	var result json.RawMessage
	err := c.Call(ctx, http.MethodPost, "/v1/tools/"+url.PathEscape(name), arguments, &result)
	return result, err
}
