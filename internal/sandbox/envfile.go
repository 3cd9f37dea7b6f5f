package sandbox

import (
	"errors"
	"io"
	"os"
	"strings"

	"github.com/agentfs-go/agentfs/internal/dotenv"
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
	switch {
	case err != nil:
		return problem.Usage("", "--env-file: cannot read %s: %v", path, errors.Unwrap(err))
	case len(data) > maxEnvFile:
		return problem.Usage("keep only variables in it", "--env-file: %s is larger than 1 MiB", path)
	case strings.Contains(string(data), "\x00"):
		return problem.Usage("save it as UTF-8", "--env-file: %s is UTF-16 or binary", path)
	}
	for entry := range dotenv.Entries(string(data)) {
		if entry.Fault != "" {
			return problem.Usage(`each line is NAME=value, NAME="value" or a # comment`, "%s:%d: %s", path, entry.Line, entry.Fault)
		}
		env[entry.Name] = entry.Value
	}
	return nil
}
