// Package model asks vision and image models, over the HTTP APIs of OpenAI and Anthropic.
package model

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"io"
	"math/rand/v2"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/agentfs-go/agentfs/tools/internal/text"
	"github.com/agentfs-go/agentfs/tools/internal/toolerr"
)

const (
	attempts       = 4
	firstWait      = 500 * time.Millisecond // doubles with each attempt
	longestWait    = time.Minute            // a server that asks for more is not retried
	defaultTimeout = 3 * time.Minute
	maxReply       = 64 << 20

	anthropic = "anthropic"
	// anthropicVersion is the older of the API's two current versions, and the one that gateways know too.
	anthropicVersion = "2023-06-01"

	configHint = "the owner sets this under [model] in their config"
)

// Client calls one provider.
type Client struct {
	Provider    string
	BaseURL     string
	VisionModel string
	ImageModel  string
	APIKey      string
	Timeout     time.Duration
}

func (c Client) endpoint(route string) (string, error) {
	base := cmp.Or(c.BaseURL, "https://api.openai.com/v1")
	if c.Provider == anthropic {
		base = cmp.Or(c.BaseURL, "https://api.anthropic.com")
	} else if c.Provider != "" && c.Provider != "openai" {
		return "", toolerr.Unavailable.New("the provider %q is neither openai nor anthropic", c.Provider).Hintf(configHint)
	}
	u, err := url.Parse(base)
	if err != nil || u.Host == "" {
		return "", toolerr.Unavailable.New("the model's base_url is not a URL").Hintf(configHint)
	}
	// Anthropic's own clients take a base without the version, and OpenAI's one with it.
	if u.Path = strings.TrimRight(u.Path, "/"); u.Path == "" || c.Provider == anthropic && !strings.HasSuffix(u.Path, "/v1") {
		u.Path += "/v1"
	}
	return u.JoinPath(route).String(), nil
}

func (c Client) header(contentType string) http.Header {
	header := http.Header{"Content-Type": {contentType}, "User-Agent": {"agentfs"}}
	key := strings.TrimSpace(c.APIKey)
	if c.Provider == anthropic {
		header.Set("Anthropic-Version", anthropicVersion)
	}
	if key != "" && c.Provider == anthropic {
		header.Set("X-Api-Key", key)
	} else if key != "" {
		header.Set("Authorization", "Bearer "+key)
	}
	return header
}

// redact hides the key, which servers quote in their errors.
func (c Client) redact(s string) string {
	if key := strings.TrimSpace(c.APIKey); len(key) > 3 { // a shorter one is a placeholder, and would match anywhere
		return strings.ReplaceAll(s, key, "[key]")
	}
	return s
}

func (c Client) postJSON(ctx context.Context, route string, body, reply any) error {
	encoded, err := json.Marshal(body)
	if err != nil {
		return err
	}
	return c.post(ctx, route, "application/json", encoded, reply)
}

// post sends a request until it is answered, or is refused for good.
func (c Client) post(ctx context.Context, route, contentType string, body []byte, reply any) error {
	address, err := c.endpoint(route)
	if err != nil {
		return err
	}
	for attempt := 1; ; attempt++ {
		response, data, err := c.send(ctx, http.MethodPost, address, c.header(contentType), body)
		if _, passing := errors.AsType[*connectionError](err); passing && attempt < attempts {
			if err := pause(ctx, backoff(attempt)); err != nil {
				return err
			}
			continue
		}
		if err != nil {
			return err
		}
		if response.StatusCode == http.StatusOK {
			if json.Unmarshal(data, reply) != nil {
				return toolerr.Unavailable.New("the model's server sent no answer that could be read: %q", c.complaint(data)).Hintf("check base_url: " + configHint)
			}
			return nil
		}
		wait, again := retryAfter(response, attempt)
		// An empty account answers 429 too, and waiting does not fill it.
		if !again || attempt == attempts || wait > longestWait || bytes.Contains(data, []byte("insufficient_quota")) {
			return c.refusal(response, data, wait)
		}
		if err := pause(ctx, wait); err != nil {
			return err
		}
	}
}

func pause(ctx context.Context, wait time.Duration) error {
	select {
	case <-time.After(wait):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// connectionError marks a connection that could not be made, or broke. Another may fare better.
type connectionError struct{ error }

func (e *connectionError) Unwrap() error { return e.error }

func (c Client) send(ctx context.Context, method, address string, header http.Header, body []byte) (*http.Response, []byte, error) {
	timeout := cmp.Or(c.Timeout, defaultTimeout)
	limited, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	request, err := http.NewRequestWithContext(limited, method, address, bytes.NewReader(body))
	if err != nil {
		return nil, nil, err
	}
	request.Header = header
	// A redirect would carry the key and the images to a place that the owner did not name.
	client := http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	var data []byte
	response, err := client.Do(request)
	if err == nil {
		data, err = io.ReadAll(io.LimitReader(response.Body, maxReply))
		response.Body.Close()
	}
	if cause, ok := errors.AsType[*url.Error](err); ok {
		err = cause.Err // the URL may hold a credential
	}
	switch {
	case err == nil:
		return response, data, nil
	case ctx.Err() != nil:
		return nil, nil, ctx.Err()
	case limited.Err() != nil:
		return nil, nil, toolerr.Unavailable.New("the model did not answer within %v", timeout).Hintf("try again, with fewer images or pages")
	}
	failure := toolerr.Unavailable.New("cannot reach the model at %s: %s", request.URL.Host, c.redact(err.Error())).
		Hintf("check that its server runs, and base_url: " + configHint)
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted {
		return nil, nil, failure
	}
	return nil, nil, &connectionError{failure}
}

// retryAfter returns how long to wait, and whether another attempt can help.
func retryAfter(response *http.Response, attempt int) (time.Duration, bool) {
	if status := response.StatusCode; status != http.StatusTooManyRequests && status != http.StatusRequestTimeout && status < 500 {
		return 0, false
	}
	asked := response.Header.Get("Retry-After")
	if seconds, err := strconv.ParseFloat(asked, 64); err == nil && seconds >= 0 {
		return time.Duration(min(seconds, 1e6) * float64(time.Second)), true
	}
	if date, err := http.ParseTime(asked); err == nil {
		return max(time.Until(date), 0), true
	}
	return backoff(attempt), true
}

func backoff(attempt int) time.Duration {
	wait := firstWait << (attempt - 1)
	return wait + rand.N(wait/4)
}

func (c Client) refusal(response *http.Response, data []byte, wait time.Duration) error {
	err := toolerr.Unavailable.New("the model's server answered %d: %s", response.StatusCode, cmp.Or(c.complaint(data), http.StatusText(response.StatusCode)))
	switch status := response.StatusCode; {
	case status == http.StatusUnauthorized || status == http.StatusForbidden:
		if c.APIKey == "" {
			return err.Hintf("no API key was sent: the owner must export the variable that api_key_env names under [model]")
		}
		return err.Hintf("the API key was refused: the owner must check the variable that api_key_env names under [model]")
	case status == http.StatusNotFound || status < 400:
		return err.Hintf("check base_url and the model's name: " + configHint)
	case status == http.StatusRequestEntityTooLarge:
		err.Code = toolerr.TooLarge
		return err.Hintf("send fewer images or pages, or lower dpi")
	case wait > longestWait:
		return err.Hintf("it asks to try again in %v", wait.Round(time.Second))
	case status == http.StatusTooManyRequests || status >= 500:
		return err.Hintf("try again later")
	}
	return err
}

// complaint returns what a body says went wrong. OpenAI and Anthropic give
// error.message, Gemini a list of such, and Ollama a string as error.
func (c Client) complaint(data []byte) string {
	var body struct{ Error json.RawMessage }
	var detail struct{ Message string }
	if json.Unmarshal(bytes.Trim(data, "[] \r\n"), &body) == nil && json.Unmarshal(body.Error, &detail) != nil {
		_ = json.Unmarshal(body.Error, &detail.Message) // else the whole body will do
	}
	return text.Clip(c.redact(cmp.Or(detail.Message, string(bytes.TrimSpace(data)))), 500)
}
