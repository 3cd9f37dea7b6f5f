// Package tooltext renders the results of tools as plain text, for the shell verbs and for MCP.
package tooltext

import (
	"encoding/json"
	"errors"

	"github.com/agentfs-go/agentfs/ctl"
)

// Result holds those fields of any tool's result that its text shows.
type Result struct {
	Success   bool
	Code      string
	Error     string
	Hint      string
	Truncated bool
	Note      string

	Path       string
	Content    string
	StartLine  int `json:"start_line"`
	TotalLines int `json:"total_lines"`
	Lossy      bool
	SHA256     string
	Images     []Image
	Metadata   map[string]any

	Diff         string
	DryRun       bool `json:"dry_run"`
	File         string
	Files        json.RawMessage // names, or objects
	Written      int             `json:"bytes_written"`
	Replacements int
	OtherMatches []int `json:"other_matches"`

	Entries      []struct{ Path, Type string }
	Matches      []Match
	Skipped      []Skipped
	TotalMatches int `json:"total_matches"`
	FilesMatched int `json:"files_matched"`
	TotalSkipped int `json:"total_skipped"`

	Changes     []struct{ Path, Kind, From string }
	Omitted     []struct{ Path, Why string }
	Ignored     int
	Checkpoints []struct {
		ID    int
		Label string
	}

	Comments []ctl.Comment

	CommitError string `json:"commit_error"`

	ID             json.RawMessage // a command's is a string, and a checkpoint's a number
	Stdout, Stderr string
	ExitCode       *int `json:"exit_code"`
	TimedOut       bool `json:"timed_out"`

	// JSON is the whole result.
	JSON json.RawMessage `json:"-"`
}

// Match is a line that grep found.
type Match struct {
	File   string
	Number int      `json:"line_number"`
	Line   string   `json:"line_content"`
	Before []string `json:"context_before"`
	After  []string `json:"context_after"`
}

// Skipped is a file that grep did not search.
type Skipped struct{ File, Reason string }

// Image is a picture or a rendered page.
type Image struct {
	Path          string
	Page          int
	MIMEType      string `json:"mime_type"`
	Data          []byte
	Width, Height int
}

// Parse reads what ctl.Client.CallTool returned. A request that the daemon
// refused for its size becomes a result, as it would have in the tool.
func Parse(raw json.RawMessage, err error) (*Result, error) {
	if refusal, ok := errors.AsType[*ctl.Error](err); ok && refusal.Code == ctl.CodeTooLarge {
		raw, err = json.Marshal(refusal)
	}
	if err != nil {
		return nil, err
	}
	r := &Result{JSON: raw}
	return r, json.Unmarshal(raw, r)
}

// Err returns the failure that r reports, or nil.
func (r *Result) Err() error {
	if r.Success {
		return nil
	}
	return &ctl.Error{Code: r.Code, Message: r.Error, Hint: r.Hint}
}
