package secrets

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"time"
	"unicode"

	"golang.org/x/sys/unix"

	"github.com/agentfs-go/agentfs/internal/config"
	"github.com/agentfs-go/agentfs/internal/problem"
)

const (
	// maxValue is more than servers take in a header.
	maxValue = 16 << 10
	// commandTimeout leaves time to unlock a password manager.
	commandTimeout = 2 * time.Minute
)

// owner is the environment of whoever asks for the sandbox.
type owner struct {
	environ []string
	getenv  func(name string) string
}

// Read gives each secret its value. environ is the owner's environment, which getenv reads.
func (set Set) Read(environ []string, getenv func(string) string) error {
	for i := range set {
		if err := set[i].read(owner{environ, getenv}); err != nil {
			return err
		}
	}
	return nil
}

func (s *Secret) read(owner owner) (err error) {
	var text, from, fix string
	switch source := s.source; {
	case source.File != "":
		path := config.ExpandIn(source.File, owner.getenv)
		from, fix = "the file "+path, "put the value alone in that file"
		text, err = readFile(path)
	case source.Command != "":
		from, fix = "its command", "see that the command prints the value alone"
		text, err = runCommand(source.Command, owner)
	default:
		variable := cmp.Or(source.Env, s.Name)
		from, fix = "that variable", "export it"
		if variable != s.Name {
			from = "the variable " + variable
		}
		text = owner.getenv(variable)
	}
	s.value = strings.TrimSpace(strings.TrimPrefix(text, "\ufeff"))
	switch {
	case err != nil:
	case len(text) > maxValue:
		err = fmt.Errorf("it gives more than %d bytes", maxValue)
	case s.value == "":
		err = errors.New("it is empty or unset")
	case strings.ContainsFunc(s.value, unicode.IsControl):
		err = errors.New("it has several lines or a control character, or is UTF-16, so no header can carry it")
	case s.source.File != "" && strings.HasPrefix(strings.TrimPrefix(s.value, "export "), s.Name+"="):
		err = errors.New("it sets a variable")
	default:
		return nil
	}
	if s.source.Name != "" {
		fix += "; --secret none leaves out the config's secrets"
	}
	return problem.Usage(fix, "cannot take the secret %s from %s: %v", s.Name, from, err)
}

func readFile(path string) (string, error) {
	file, err := os.OpenFile(path, os.O_RDONLY|unix.O_NONBLOCK, 0) // a FIFO with no writer must not hang
	if err != nil {
		return "", errors.Unwrap(err)
	}
	defer file.Close()
	_ = file.SetReadDeadline(time.Now().Add(commandTimeout)) // only a FIFO takes one
	text, err := io.ReadAll(io.LimitReader(file, maxValue+1))
	return string(text), errors.Unwrap(err)
}

// runCommand runs in home. In the workspace, what an agent has landed could change what the command does.
func runCommand(script string, owner owner) (string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), commandTimeout)
	defer cancel()
	stdout, stderr := &limited{full: cancel}, &limited{full: func() {}}
	cmd := exec.CommandContext(ctx, "/bin/sh", "-c", script)
	cmd.Dir, cmd.Env = cmp.Or(owner.getenv("HOME"), "/"), owner.environ
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = stdout, stderr, 100*time.Millisecond
	err := cmd.Run()
	text := stdout.kept.String()
	switch {
	case err == nil || errors.Is(err, exec.ErrWaitDelay) || len(text) > maxValue: // it may leave an agent of its own running
		return text, nil
	case ctx.Err() != nil:
		return "", fmt.Errorf("it did not end in %v", commandTimeout)
	}
	said, _, _ := strings.Cut(strings.TrimSpace(stderr.kept.String()), "\n")
	if said == "" {
		return "", err
	}
	return "", fmt.Errorf("%w, after %.200q", err, said)
}

// limited keeps a little more than maxValue, and calls full for what comes then.
type limited struct {
	kept bytes.Buffer
	full func()
}

func (l *limited) Write(p []byte) (int, error) {
	if l.kept.Len() > maxValue {
		l.full()
		return len(p), nil
	}
	return l.kept.Write(p)
}
