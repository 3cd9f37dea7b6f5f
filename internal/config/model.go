package config

import (
	"fmt"
	"net/url"
	"strings"

	"github.com/agentfs-go/agentfs/policy"
)

// Model is the [model] table, for the tools that call one.
type Model struct {
	Provider    string `toml:"provider"` // "openai" or "anthropic"
	BaseURL     string `toml:"base_url"`
	VisionModel string `toml:"vision_model"`
	ImageModel  string `toml:"image_model"`
	APIKeyEnv   string `toml:"api_key_env"` // the name of a variable, never the key
}

func (m Model) check(doc *policy.Document, table string) error {
	if m.Provider != "" && m.Provider != "openai" && m.Provider != "anthropic" {
		return doc.Fault(table+"provider", fmt.Sprintf("unknown provider %.40q", m.Provider), `write "anthropic", or "openai" for any OpenAI-compatible server`)
	}
	// Neither value is quoted back: a key may have been pasted into it.
	if u, err := url.Parse(m.BaseURL); m.BaseURL != "" && (err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https") {
		return doc.Fault(table+"base_url", "base_url is not an http or https address", `write it like "http://127.0.0.1:11434/v1"`)
	}
	if m.APIKeyEnv != "" && !IsVariableName(m.APIKeyEnv) {
		return doc.Fault(table+"api_key_env", "api_key_env is not the name of a variable", `write a name such as "OPENAI_API_KEY", and keep the key itself in that variable`)
	}
	return nil
}

// IsVariableName reports whether a shell would take name for a variable's.
func IsVariableName(name string) bool {
	return name != "" && (name[0] < '0' || name[0] > '9') && !strings.ContainsFunc(name, func(r rune) bool { return !isWordChar(r) })
}

func isWordChar(r rune) bool {
	return r == '_' || r >= '0' && r <= '9' || r >= 'a' && r <= 'z' || r >= 'A' && r <= 'Z'
}
