package model

import (
	"bytes"
	"context"
	"encoding/base64"
	"fmt"
	"mime/multipart"
	"net/http"
	"net/textproto"
	"net/url"
	"path"
	"strings"

	"github.com/agentfs-go/agentfs/tools/internal/picture"
	"github.com/agentfs-go/agentfs/tools/internal/toolerr"
)

// The limits of OpenAI's image routes.
const (
	MaxReferences  = 16
	MaxPromptChars = 32_000
)

// CanGenerate fails unless an image model is configured.
func (c Client) CanGenerate() error {
	if c.Provider == anthropic {
		return toolerr.Unavailable.New("the provider anthropic does not generate images").Hintf("an OpenAI-compatible one does: " + configHint)
	}
	if c.ImageModel == "" {
		return toolerr.Unavailable.New("no image_model is configured").Hintf(configHint)
	}
	return nil
}

type imageReply struct {
	Data []struct {
		Base64 string `json:"b64_json"`
		URL    string
	}
}

// Generate returns the bytes of a new image, made after the references if there are any.
func (c Client) Generate(ctx context.Context, prompt string, references []picture.Image) ([]byte, error) {
	fields := map[string]string{"model": c.ImageModel, "prompt": prompt}
	// GPT image models refuse this field, and others answer with a URL without it.
	const format = "response_format"
	if !strings.Contains(c.ImageModel, "gpt-image") {
		fields[format] = "b64_json"
	}
	r, err := c.generate(ctx, fields, references)
	if err != nil && fields[format] != "" && strings.Contains(err.Error(), format) { // one under another name
		delete(fields, format)
		r, err = c.generate(ctx, fields, references)
	}
	if err != nil {
		return nil, err
	}
	if len(r.Data) == 0 || r.Data[0].Base64+r.Data[0].URL == "" {
		return nil, toolerr.Unavailable.New("the model's answer was empty").Hintf("try again, or reword the prompt")
	}
	encoded, address := r.Data[0].Base64, r.Data[0].URL
	if encoded == "" && !strings.HasPrefix(address, "data:") {
		return c.download(ctx, address)
	} else if encoded == "" {
		_, encoded, _ = strings.Cut(address, ",")
	}
	data, err := base64.StdEncoding.DecodeString(encoded)
	if err != nil {
		return nil, toolerr.Unavailable.New("the model's image is not base64").Hintf("try again")
	}
	return data, nil
}

func (c Client) generate(ctx context.Context, fields map[string]string, references []picture.Image) (r imageReply, err error) {
	if len(references) == 0 {
		err = c.postJSON(ctx, "images/generations", fields, &r)
		return r, err
	}
	// Writes to a buffer cannot fail.
	var body bytes.Buffer
	form := multipart.NewWriter(&body)
	for name, value := range fields {
		_ = form.WriteField(name, value)
	}
	name := "image"
	if len(references) > 1 {
		name = "image[]"
	}
	for i, image := range references {
		part, _ := form.CreatePart(textproto.MIMEHeader{
			"Content-Disposition": {multipart.FileContentDisposition(name, fmt.Sprintf("%d.%s", i+1, path.Base(image.MIMEType)))},
			"Content-Type":        {image.MIMEType},
		})
		_, _ = part.Write(image.Data)
	}
	form.Close()
	err = c.post(ctx, "images/edits", form.FormDataContentType(), body.Bytes(), &r)
	return r, err
}

// download fetches an image, without the key, and only from the server that the owner named.
func (c Client) download(ctx context.Context, address string) ([]byte, error) {
	endpoint, _ := c.endpoint("") // it has just been used
	base, _ := url.Parse(endpoint)
	target, err := base.Parse(address)
	if err != nil || target.Scheme != base.Scheme || target.Host != base.Host {
		return nil, toolerr.Unavailable.New("the model gave a link to another host in place of the image").
			Hintf("a server that can answer with b64_json is needed: " + configHint)
	}
	response, data, err := c.send(ctx, http.MethodGet, target.String(), http.Header{}, nil)
	if err == nil && response.StatusCode != http.StatusOK {
		err = c.refusal(response, data, 0)
	}
	return data, err
}
