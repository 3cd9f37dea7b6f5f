package settings

import (
	"os"
	"slices"
	"testing"

	"github.com/agentfs-go/agentfs/internal/layout"
	"github.com/agentfs-go/agentfs/internal/testkit"
)

func load(t *testing.T, stored string) (*File, layout.Place) {
	place, _ := testkit.Place(t, nil)
	testkit.Put(t, place.OverlayDir(), map[string]string{"settings.json": stored})
	f, err := Load(place)
	testkit.Must(t, err)
	t.Cleanup(f.Close)
	return f, place
}

// blockSaves makes every write of the file fail, even for root.
func blockSaves(t *testing.T, f *File) (unblock func()) {
	blocker := f.place.OverlayDir() + "/settings.json.new"
	testkit.Must(t, os.Mkdir(blocker, 0o700))
	return func() { testkit.Must(t, os.Remove(blocker)) }
}

func greet(s *Settings) bool {
	s.Greeted = true
	return true
}

func TestTheFirstReleasesFileIsRead(t *testing.T) {
	f, _ := load(t, `{"blacklist":["a"],"roots":[{"slug":"home","path":"/h","kind":"private"}],
		"granted":[{"id":1,"path":"b","right":"write"}],"last_id":1,"landings":[{"follower":true}]}`)
	got := f.Get()
	whole := got.Blacklist[0] == "a" && got.Granted[0].Path == "b" && got.Landings[0].Follower
	if !whole || got.Roots[0] != (Root{"home", "/h", "private"}) {
		t.Errorf("got %+v", got)
	}
}

func TestAChangeThatCannotBeSavedIsNotMade(t *testing.T) {
	f, place := load(t, "{}")
	hide := func(s *Settings) { s.Blacklist = []string{"a"} }
	unblock := blockSaves(t, f)
	if err := f.Save(hide); err == nil || f.Get().Blacklist != nil {
		t.Errorf("got %v, and then %+v", err, f.Get())
	}
	unblock()
	testkit.Must(t, f.Save(hide))
	if saved, err := Read(place); !slices.Equal(saved.Blacklist, []string{"a"}) {
		t.Errorf("the file holds %+v: %v", saved, err)
	}
}

func TestAnUpdateOutlivesAFailedFlush(t *testing.T) {
	f, place := load(t, "{}")
	unblock := blockSaves(t, f)
	f.Update(greet)
	if f.Flush() == nil {
		t.Fatal("the flush did not fail")
	}
	unblock()
	f.Close()
	if saved, err := Read(place); !saved.Greeted {
		t.Errorf("the file holds %+v: %v", saved, err)
	}
}

func TestAForkInheritsRulesAndNoQueue(t *testing.T) {
	f, place := load(t, `{"blacklist":["a"],"waiting":[{"id":1}],"landings":[{"workspace":true}]}`)
	testkit.Must(t, f.Save(func(s *Settings) { s.Config = "/c" }))
	fork := place.Named("fork")
	testkit.Must(t, os.Mkdir(fork.OverlayDir(), 0o700))
	testkit.Must(t, f.Fork(fork))
	got, err := Read(fork)
	if len(got.Blacklist) != 1 || got.Config != "/c" || len(got.Waiting)+len(got.Landings) > 0 {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestTheChosenConfigOutlivesTheFirstReleasesRewrite(t *testing.T) {
	f, place := load(t, "{}")
	for _, chosen := range []string{"/strict.toml", ""} {
		testkit.Must(t, f.Save(func(s *Settings) { s.Config = chosen }))
		testkit.Put(t, place.OverlayDir(), map[string]string{"settings.json": `{"greeted":true}`})
		if got, err := Read(place); got.Config != chosen || place.HasOwnConfig() != (chosen != "") {
			t.Errorf("after choosing %q: %+v, %v", chosen, got, err)
		}
	}
}

func TestAConfigThatCannotBeSavedTakesNoOtherFlagAlong(t *testing.T) {
	f, place := load(t, "{}")
	testkit.Must(t, os.Mkdir(place.ConfigChoice()+".new", 0o700))
	err := f.Save(func(s *Settings) { s.Config, s.Reveal = "/c", []string{".env"} })
	if saved, _ := Read(place); err == nil || saved.Reveal != nil {
		t.Errorf("got %v, and the files hold %+v", err, saved)
	}
}
