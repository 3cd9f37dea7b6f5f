package sandbox

import (
	"errors"
	"io"
	"os"
	"strings"

	"github.com/agentfs-go/agentfs/internal/config"
	"github.com/agentfs-go/agentfs/internal/problem"
)

// maxEnvFile is about what the kernel lets one command's environment be.
const maxEnvFile = 1 << 20

// readFile adds the variables of a dotenv file. No error quotes the file, which holds secrets.
func (env environment) readFile(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return problem.Usage("", "--env-file: cannot read %s: %v", path, errors.Unwrap(err))
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxEnvFile+1))
	text := strings.ReplaceAll(strings.TrimPrefix(string(data), "\ufeff"), "\r\n", "\n")
	switch {
	case err != nil:
		return problem.Usage("", "--env-file: cannot read %s: %v", path, errors.Unwrap(err))
	case len(data) > maxEnvFile:
		return problem.Usage("keep only variables in it", "--env-file: %s is larger than 1 MiB", path)
	case strings.Contains(text, "\x00"):
		return problem.Usage("save it as UTF-8", "--env-file: %s is UTF-16 or binary", path)
	case strings.Contains(text, "\r") && !strings.Contains(text, "\n"):
		text = strings.ReplaceAll(text, "\r", "\n")
	}
	for rest := strings.TrimSpace(text); rest != ""; rest = strings.TrimSpace(rest) {
		start := rest
		var wrong string
		if rest, wrong = env.readEntry(rest); wrong != "" {
			line := 1 + strings.Count(text[:strings.LastIndex(text, start)], "\n")
			return problem.Usage(`each line is NAME=value, NAME="value" or a # comment`, "%s:%d: %s", path, line, wrong)
		}
	}
	return nil
}

// readEntry reads a comment or a variable, whose quoted value may span lines. Nothing is expanded.
func (env environment) readEntry(text string) (rest, wrong string) {
	line, rest, _ := strings.Cut(text, "\n")
	if line[0] == '#' {
		return rest, ""
	}
	left, value, assigns := strings.Cut(line, "=")
	name := strings.TrimSpace(strings.TrimPrefix(left, "export "))
	if !assigns || !config.IsVariableName(name) {
		return "", "this line does not set a variable"
	}
	if quoted := strings.TrimLeft(value, " \t"); strings.HasPrefix(quoted, `"`) || strings.HasPrefix(quoted, "'") {
		value, rest, closed := unquote(text[len(line)-len(quoted):])
		after, rest, _ := strings.Cut(rest, "\n")
		if after = strings.TrimSpace(after); !closed || after != "" && after[0] != '#' {
			return "", "the quotes around this value do not match"
		}
		env[name] = value
		return rest, ""
	}
	value, _, _ = strings.Cut(value, " #")
	value, _, _ = strings.Cut(value, "\t#")
	env[name] = strings.TrimSpace(value)
	return rest, ""
}

// unquote reads a quoted string at the start of text. Double quotes know \n, \" and \\.
func unquote(text string) (value, rest string, closed bool) {
	var out strings.Builder
	for i := 1; i < len(text); i++ {
		c := text[i]
		if c == text[0] {
			return out.String(), text[i+1:], true
		}
		if c == '\\' && text[0] == '"' && i+1 < len(text) {
			if at := strings.IndexByte(`n"\$`, text[i+1]); at >= 0 {
				c, i = "\n\"\\$"[at], i+1
			}
		}
		out.WriteByte(c)
	}
	return "", "", false
}
