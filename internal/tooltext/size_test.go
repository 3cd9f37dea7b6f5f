package tooltext

import (
	"encoding/json"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/spf13/afero"

	"github.com/agentfs-go/agentfs/internal/testkit"
	"github.com/agentfs-go/agentfs/tools"
)

func TestDefaultReadsFitClaudeCodeAndLeaveNothingOut(t *testing.T) {
	const limit = 50_000
	longName := strings.Repeat(strings.Repeat("\x01", 200)+"/", 19) + "f"
	next := regexp.MustCompile(`start_line=(\d+)(?: and start_column=(\d+))?`)
	for what, file := range map[string]struct{ name, content string }{
		"code":        {"f", strings.Repeat(strings.Repeat("x", 99)+"\n", 1200)},
		"one line":    {"f", strings.Repeat("x", 120_000)},
		"emoji":       {"f", strings.Repeat("a😀😀", 40_000)},
		"not UTF-8":   {"f", strings.Repeat("caf\xe9", 30_000)},
		"a long name": {longName, strings.Repeat("x", 120_000)},
	} {
		files := afero.NewMemMapFs()
		testkit.Must(t, afero.WriteFile(files, file.name, []byte(file.content), 0o644))
		set, whole := tools.New(files, tools.Options{}), ""
		for line, column := 1, 1; ; {
			arguments, err := json.Marshal(map[string]any{"file_path": file.name, "start_line": line, "start_column": column})
			testkit.Must(t, err)
			r, err := Parse(set.Call(t.Context(), "read_file", arguments).JSON, nil)
			testkit.Must(t, err)
			testkit.Must(t, r.Err())
			if size := len(utf16.Encode([]rune(r.Text("read_file")))); size >= limit {
				t.Errorf("%s: an answer of %d units", what, size)
			}
			whole += r.Content
			if !r.Truncated {
				break
			}
			at := next.FindStringSubmatch(r.Hint)
			line, _ = strconv.Atoi(at[1])
			column, _ = strconv.Atoi(at[2]) // it may be absent
			column = max(column, 1)
		}
		if whole != string([]rune(file.content)) {
			t.Errorf("%s: the pages do not add up to the file", what)
		}
	}
}
