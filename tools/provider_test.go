package tools_test

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"image"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"

	"github.com/agentfs-go/agentfs/tools"
)

const apiKey = "sk-test-1234"

// provider is a loopback server that holds each request to its provider's documented shape.
type provider struct {
	*bench
	url string

	mutex    sync.Mutex // guards the rest
	script   []http.HandlerFunc
	requests int
	widest   int
}

func newProvider(b *bench, name string) *provider {
	p := &provider{bench: b}
	server := httptest.NewServer(p)
	b.Cleanup(server.Close)
	p.url = server.URL
	b.options.Model = tools.Model{Provider: name, BaseURL: server.URL + "/v1", VisionModel: "eyes", ImageModel: "gpt-image-2", APIKey: apiKey}
	return p
}

// answer has the next requests answered so, in place of the usual way.
func (p *provider) answer(script ...http.HandlerFunc) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.script, p.requests = script, 0
}

func (p *provider) wantRequests(n int) {
	p.Helper()
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if p.requests != n {
		p.Errorf("%d requests were made, want %d", p.requests, n)
	}
}

func reply(status int, body string, header ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		if header != nil {
			w.Header().Set(header[0], header[1])
		}
		w.WriteHeader(status)
		fmt.Fprint(w, body)
	}
}

func (p *provider) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	p.mutex.Lock()
	p.requests++
	handler, err := p.check(r)
	if err != nil {
		p.Errorf("%s %s: %v", r.Method, r.URL, err)
		handler = reply(400, "{}")
	} else if len(p.script) > 0 {
		handler, p.script = p.script[0], p.script[1:]
	}
	p.mutex.Unlock()
	handler(w, r)
}

func (p *provider) check(r *http.Request) (http.HandlerFunc, error) {
	key, bearer := r.Header.Get("X-Api-Key"), r.Header.Get("Authorization")
	route := r.Method + " " + r.URL.Path
	switch {
	case route == "GET /made.png" && key+bearer == "":
		return reply(200, picture("png", 8, 4)), nil
	case route == "POST /v1/messages" && key == apiKey && bearer == "" && r.Header.Get("Anthropic-Version") == "2023-06-01":
		answer, err := p.vision(r, true)
		return reply(200, fmt.Sprintf(`{"content": [{"type": "thinking", "thinking": "hm"}, {"type": "text", "text": %q}], "stop_reason": "end_turn"}`, answer)), err
	case bearer != "Bearer "+apiKey || key != "":
		return nil, errors.New("wrong headers")
	case route == "POST /v1/chat/completions":
		answer, err := p.vision(r, false)
		return reply(200, fmt.Sprintf(`{"choices": [{"message": {"content": %q, "refusal": null}, "finish_reason": "stop"}]}`, answer)), err
	}
	references, err := p.generation(r)
	made := base64.StdEncoding.EncodeToString([]byte(picture("png", 8+references, 4)))
	return reply(200, `{"data": [{"b64_json": "`+made+`"}]}`), err
}

func strictly(r *http.Request, into any) error {
	if r.Header.Get("Content-Type") != "application/json" || r.ContentLength > 20e6 {
		return errors.New("not JSON, or too much of it")
	}
	decoder := json.NewDecoder(r.Body)
	decoder.DisallowUnknownFields()
	err := decoder.Decode(into)
	_, _ = io.Copy(io.Discard, r.Body) // only then does the server notice a client that leaves
	return err
}

func (p *provider) vision(r *http.Request, anthropic bool) (string, error) {
	var body struct {
		Model     string
		MaxTokens int `json:"max_tokens"`
		Messages  []struct {
			Role    string
			Content []struct {
				Type, Text string
				ImageURL   struct{ URL string } `json:"image_url"`
				Source     struct {
					Type, Data string
					MediaType  string `json:"media_type"`
				}
			}
		}
	}
	if err := strictly(r, &body); err != nil || body.Model != "eyes" || (body.MaxTokens > 0) != anthropic ||
		len(body.Messages) != 1 || body.Messages[0].Role != "user" {
		return "", fmt.Errorf("wrong body (%w)", err)
	}
	images, question := 0, ""
	for _, part := range body.Messages[0].Content {
		mimeType, encoded := part.Source.MediaType, part.Source.Data
		switch {
		case part.Type == "text" && strings.TrimSpace(part.Text) != "":
			question = part.Text
			continue
		case part.Type == "image_url" && !anthropic:
			mimeType, encoded, _ = strings.Cut(strings.TrimPrefix(part.ImageURL.URL, "data:"), ";base64,")
		case part.Type != "image" || !anthropic || part.Source.Type != "base64":
			return "", fmt.Errorf("wrong part of type %q", part.Type)
		}
		if images++; len(encoded) > 5<<20 || images > 20 {
			return "", errors.New("too much")
		}
		if err := p.image(base64.NewDecoder(base64.StdEncoding, strings.NewReader(encoded)), mimeType); err != nil {
			return "", err
		}
	}
	return fmt.Sprintf("%d images: %s", images, question), nil
}

func (p *provider) image(data io.Reader, mimeType string) error {
	header, format, err := image.DecodeConfig(data)
	if p.widest = max(p.widest, header.Width); err != nil || mimeType != "image/"+format || format != "png" && format != "jpeg" {
		return fmt.Errorf("a %q was sent as %q (%w)", format, mimeType, err)
	}
	return nil
}

func (p *provider) generation(r *http.Request) (references int, err error) {
	var body struct {
		Model, Prompt string
		Format        string `json:"response_format"`
	}
	switch r.Method + " " + r.URL.Path {
	case "POST /v1/images/generations":
		err = strictly(r, &body)
	case "POST /v1/images/edits":
		if err := r.ParseMultipartForm(1 << 20); err != nil {
			return 0, err
		}
		body.Model, body.Prompt, body.Format = r.FormValue("model"), r.FormValue("prompt"), r.FormValue("response_format")
		single, list := r.MultipartForm.File["image"], r.MultipartForm.File["image[]"]
		if references = len(single) + len(list); references == 0 || len(single) > 1 {
			return 0, errors.New("wrong image fields")
		}
		for _, part := range append(single, list...) {
			file, _ := part.Open()
			data, _ := io.ReadAll(file)
			err = errors.Join(err, p.image(bytes.NewReader(data), part.Header.Get("Content-Type")))
		}
	default:
		return 0, errors.New("no such route")
	}
	if body.Model == "" || body.Prompt == "" || body.Format != "" && strings.HasPrefix(body.Model, "gpt-image") {
		return 0, fmt.Errorf("wrong fields %+v", body)
	}
	return references, err
}
