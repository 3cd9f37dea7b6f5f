package model

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"strings"

	"github.com/agentfs-go/agentfs/tools/internal/picture"
	"github.com/agentfs-go/agentfs/tools/internal/toolerr"
)

// What one request holds, so that it fits every provider: Anthropic tightens
// its limits past 20 images, and Gemini takes 20 MB of base64.
const (
	MaxImages     = 20
	MaxImageBytes = 14_000_000
)

// anthropicTokens is the longest answer to ask for. That API requires a number.
const anthropicTokens = 4096

type object = map[string]any

// Labelled is an image and what to call it.
type Labelled struct {
	Label string
	picture.Image
}

// Edge returns the longer side, in pixels, past which the provider shrinks an image itself.
func (c Client) Edge() int {
	if c.Provider == anthropic {
		return 1568
	}
	return 2048
}

// Ask puts a question about images. It reports whether the answer was cut at the model's limit.
func (c Client) Ask(ctx context.Context, question string, images []Labelled) (answer string, cut bool, err error) {
	var content []object
	for _, image := range images {
		data := base64.StdEncoding.EncodeToString(image.Data)
		part := object{"type": "image_url", "image_url": object{"url": "data:" + image.MIMEType + ";base64," + data}}
		if c.Provider == anthropic {
			part = object{"type": "image", "source": object{"type": "base64", "media_type": image.MIMEType, "data": data}}
		}
		content = append(content, object{"type": "text", "text": image.Label + ":"}, part)
	}
	content = append(content, object{"type": "text", "text": question})
	route, body := "chat/completions", object{"model": c.VisionModel, "messages": []object{{"role": "user", "content": content}}}
	if c.Provider == anthropic {
		route, body["max_tokens"] = "messages", anthropicTokens
	}
	var r visionReply
	if err := c.postJSON(ctx, route, body, &r); err != nil {
		return "", false, err
	}
	answer, stop, refusal := textOf(r.Content), r.StopReason, ""
	if len(r.Choices) > 0 {
		choice := r.Choices[0]
		answer, stop, refusal = textOf(choice.Message.Content), choice.FinishReason, choice.Message.Refusal
	}
	switch {
	case refusal != "" || stop == "refusal" || stop == "content_filter":
		return "", false, toolerr.Unavailable.New("the model refused: %s", c.redact(cmp.Or(refusal, answer, stop))).Hintf("reword the question, or leave out some images")
	case answer == "":
		return "", false, toolerr.Unavailable.New("the model's answer was empty (%s)", c.redact(cmp.Or(r.Error.Message, stop, "it gave no reason"))).
			Hintf("try again; if it stays so, the model may not take images")
	}
	return answer, stop == "length" || stop == "max_tokens" || stop == "model_context_window_exceeded", nil
}

// visionReply has the fields of both providers' replies.
type visionReply struct {
	Content    json.RawMessage
	StopReason string `json:"stop_reason"`

	Choices []struct {
		Message struct {
			Content json.RawMessage
			Refusal string
		}
		FinishReason string `json:"finish_reason"`
	}
	Error struct{ Message string } // some gateways send one with status 200
}

// textOf reads content that is a string, or a list of blocks of which some are text.
func textOf(content json.RawMessage) string {
	var whole string
	var blocks []struct{ Type, Text string }
	if json.Unmarshal(content, &whole) != nil && json.Unmarshal(content, &blocks) == nil {
		for _, block := range blocks {
			if block.Type == "text" {
				whole += block.Text
			}
		}
	}
	return strings.TrimSpace(whole)
}
