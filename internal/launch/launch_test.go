package launch

import (
	"os"
	"slices"
	"testing"

	"github.com/agentfs-go/agentfs/ctl"
	"github.com/agentfs-go/agentfs/internal/display"
	"github.com/agentfs-go/agentfs/internal/header"
	"github.com/agentfs-go/agentfs/internal/layout"
	"github.com/agentfs-go/agentfs/internal/rules"
	"github.com/agentfs-go/agentfs/internal/testkit"
)

func TestWrongFlagsStartNoDaemon(t *testing.T) {
	place, _ := testkit.Place(t, nil)
	_, err := Client(layout.Position{Place: place}, rules.Flags{Blacklist: []string{"../a"}}).Info(t.Context())
	_, started := os.Stat(place.Stderr())
	if err == nil || display.AsError(err).Code != ctl.CodePolicy || started == nil {
		t.Errorf("got %v; the daemon's stderr: %v", err, started)
	}
	if _, err := Running(place).Info(t.Context()); !Absent(err) {
		t.Errorf("a client that starts nothing got %v", err)
	}
}

func TestTheModelsKeyIsThatOfTheOverlaysConfig(t *testing.T) {
	place, dir := testkit.Place(t, map[string]string{
		"agentfs/config.toml": "model.api_key_env = 'USUAL'", "own.toml": "model.api_key_env = 'OWN'",
	})
	t.Setenv("USUAL", "usual")
	t.Setenv("OWN", "own")
	for want, flags := range map[string]rules.Flags{"usual": {}, "own": {Config: new(dir + "/own.toml")}} {
		if got := Client(layout.Position{Place: place}, flags).Header.Get(header.ModelKey); got != want {
			t.Errorf("the key is %q, want %q", got, want)
		}
	}
}

func TestTheDaemonInheritsNothingOfAGitHook(t *testing.T) {
	t.Setenv("GIT_DIR", "/hook")
	t.Setenv("GIT_AUTHOR_NAME", "me")
	env := environment(layout.Place{})
	if slices.Contains(env, "GIT_DIR=/hook") || !slices.Contains(env, "GIT_AUTHOR_NAME=me") {
		t.Error("GIT_DIR must go, and GIT_AUTHOR_NAME stay")
	}
}
