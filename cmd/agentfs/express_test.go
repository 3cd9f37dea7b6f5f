package main

import (
	"strings"
	"testing"

	"github.com/agentfs-go/agentfs/internal/e2e"
)

func TestAReadingToolIsAnsweredBeforeTheHeavyPackagesStart(t *testing.T) {
	t.Parallel()
	b := e2e.New(t, map[string]string{"a": "1"})
	b.Run("status")
	b.Env = append(b.Env, "GODEBUG=inittrace=1")
	for _, heavy := range []string{"init github.com/charmbracelet/ultraviolet ", "init github.com/hanwen/go-fuse/v2/fuse ", "init net/http "} {
		if !strings.Contains(b.Exits(0, "status").Stderr, heavy) {
			t.Errorf("an ordinary command does not show %q", heavy)
		}
		if strings.Contains(b.Exits(0, "tool", "read_file", `{"file_path": "a"}`).Stderr, heavy) {
			t.Errorf("the short cut comes after %q", heavy)
		}
	}
}

func TestTheShortCutAnswersAsTheCommandDoes(t *testing.T) {
	t.Parallel()
	b := e2e.New(t, map[string]string{"a": "<1>\n"})
	for _, arguments := range []string{`{"file_path": "a"}`, `{"file_path": "missing"}`, "\ufeff" + `{"file_path": "a"}`, "{nonsense", "--list", ""} {
		run := func(flags ...string) e2e.Result {
			cmd := b.Command("agentfs", append([]string{"tool", "read_file"}, flags...)...)
			cmd.Stdin = strings.NewReader(arguments)
			return b.Finish(cmd)
		}
		b.Run("stop")
		withoutDaemon, short, long := run(), run(), run("-")
		if short != long || withoutDaemon != long {
			t.Errorf("%q: with no daemon %+v, with one %+v, and the long way %+v", arguments, withoutDaemon, short, long)
		}
	}
}

func TestTheShortCutTakesAPathThroughALinkedWorkspace(t *testing.T) {
	t.Parallel()
	b := e2e.New(t, map[string]string{"a": "1"})
	b.Run("status")
	b.Sh(b.Dir, `ln -s ws one; ln -s ws two
		agentfs -C one tool read_file "{\"file_path\": \"$PWD/one/a\"}"
		cd two; agentfs tool read_file "{\"file_path\": \"$PWD/a\"}"`)
}

func BenchmarkReadFileCommand(b *testing.B) {
	box := e2e.New(b, map[string]string{"a": "1"})
	box.Run("status")
	for b.Loop() {
		box.Run("tool", "read_file", `{"file_path": "a"}`)
	}
}
