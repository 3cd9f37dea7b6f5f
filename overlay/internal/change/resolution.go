package change

import "github.com/agentfs-go/agentfs/overlay/internal/merge"

// NewResolution returns a text that the owner has made of some versions, and which so stands for them.
func NewResolution(text []byte, versions ...merge.Content) *Content {
	content := NewText(text)
	content.includes = versions
	return content
}
