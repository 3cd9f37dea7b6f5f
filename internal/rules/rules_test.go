package rules

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/agentfs-go/agentfs/ctl"
	"github.com/agentfs-go/agentfs/internal/problem"
	"github.com/agentfs-go/agentfs/internal/settings"
	"github.com/agentfs-go/agentfs/internal/testkit"
	"github.com/agentfs-go/agentfs/policy"
)

// rig is a store in a scratch folder, as testkit.Place lays it out.
type rig struct {
	*Store
	t   *testing.T
	dir string
}

func newRig(t *testing.T, files map[string]string) rig {
	place, dir := testkit.Place(t, files)
	testkit.Must(t, os.MkdirAll(place.OverlayDir(), 0o700))
	saved, err := settings.Load(place)
	testkit.Must(t, err)
	t.Cleanup(saved.Close)
	store, err := Open(Options{Place: place, Settings: saved, Apply: func(*Rules) error { return nil }}, Flags{})
	testkit.Must(t, err)
	t.Cleanup(store.Close)
	return rig{store, t, dir}
}

func (r rig) put(name, content string) { testkit.Put(r.t, r.dir, map[string]string{name: content}) }

func (r rig) policy() *policy.Policy {
	now := r.Now()
	return now.Policy("", now.Sources(r.Place.Workspace))
}

// hidden returns those of the names a to d that the workspace's policy hides.
func (r rig) hidden() (names string) {
	for _, name := range []string{"a", "b", "c", "d"} {
		if r.policy().Hidden(name, false) {
			names += name
		}
	}
	return names
}

func (r rig) hides(want string) {
	r.t.Helper()
	if got := r.hidden(); got != want {
		r.t.Errorf("%q are hidden, want %q", got, want)
	}
}

func (r rig) setFlags(flags Flags, users ...string) error {
	_, err := r.SetFlags(flags, users)
	return err
}

func TestAWrongFileKeepsItsLastRulesWhileTheOthersMoveOn(t *testing.T) {
	r := newRig(t, map[string]string{
		"ws/.agentfs.toml": `blacklist = ["a"]`, "agentfs/config.toml": `blacklist = ["b"]`,
	})
	r.hides("ab")
	r.put("ws/.agentfs.toml", `blacklist = ["../customers"]`)
	r.put("agentfs/config.toml", `blacklist = ["c"]`)
	r.Refresh()
	r.hides("ac")
	refusal := r.Now().Refusal()
	if problem.CodeOf(refusal) != problem.Policy || strings.Contains(refusal.Error(), "customers") {
		t.Errorf("an agent is told: %v", refusal)
	}
	r.put("ws/.agentfs.toml", `blacklist = ["d"]`)
	r.Refresh()
	r.hides("cd")
	testkit.Must(t, r.Now().Refusal())
}

func TestTheWatchSeesAConfigInAFolderThatIsNew(t *testing.T) {
	r := newRig(t, nil)
	r.Watch()
	r.put("agentfs/config.toml", `blacklist = ["a"]`)
	testkit.Soon(t, "the reload", func() bool { return r.hidden() == "a" })
}

func TestFlagsChangeOnlyIfTheyAreSoundAndTheOverlayIsUnused(t *testing.T) {
	r := newRig(t, nil)
	testkit.Must(t, r.setFlags(Flags{Blacklist: []string{"a", "b"}}))
	testkit.Must(t, r.setFlags(Flags{Blacklist: []string{"b", "a"}}, "mount"))
	inUse := r.setFlags(Flags{Blacklist: []string{"c"}}, "mount")
	unsound := r.setFlags(Flags{Blacklist: []string{"../c"}})
	if inUse == nil || unsound == nil {
		t.Error("a change was accepted")
	}
	testkit.Must(t, r.setFlags(Flags{Reveal: []string{".env"}}))
	r.hides("ab")
	testkit.Must(t, r.setFlags(Flags{Blacklist: []string{""}}))
	r.hides("")
}

func TestAChosenConfigTakesThePlaceOfTheUsualOne(t *testing.T) {
	r := newRig(t, map[string]string{
		"agentfs/config.toml": `blacklist = ["a"]`, "own.toml": `blacklist = ["b"]`, "bad": "?",
	})
	if !r.Now().IgnoresConfig(r.dir+"/own.toml") || r.Now().IgnoresConfig(r.dir+"/agentfs/../agentfs/config.toml") {
		t.Error("configs are not told apart by what they say")
	}
	testkit.Must(t, r.setFlags(Flags{Config: new(r.dir + "/own.toml")}))
	for _, wrong := range []string{"/bad", "/missing"} {
		if r.setFlags(Flags{Config: new(r.dir + wrong)}) == nil {
			t.Errorf("%s was accepted", wrong)
		}
	}
	r.hides("b")
	if cfg, err := Config(r.Place, Flags{}); err != nil || cfg.Path != r.dir+"/own.toml" {
		t.Errorf("another process finds %+v, %v", cfg, err)
	}
	testkit.Must(t, r.setFlags(Flags{Config: new("")}))
	r.hides("a")
}

func TestAChosenConfigCannotComeToLieInARoot(t *testing.T) {
	r := newRig(t, map[string]string{"notes/own.toml": `blacklist = ["a"]`})
	testkit.Must(t, r.setFlags(Flags{Config: new(r.dir + "/notes/own.toml")}))
	r.put("notes/own.toml", "[[root]]\npath = \""+r.dir+"/notes\"")
	r.Refresh()
	if r.Now().Broken() == nil || len(r.Now().Roots()) > 0 {
		t.Errorf("the fault is %v, and the roots are %v", r.Now().Fault, r.Now().Roots())
	}
}

func TestAChosenConfigAndAnotherOverlaysRootStayApart(t *testing.T) {
	r := newRig(t, map[string]string{"notes/own.toml": ""})
	r.put("roots.toml", "[[root]]\npath = '"+r.dir+"/notes'")
	other := r.Place.Named("other")
	chosen, err := ChooseConfig(other, r.dir+"/notes/own.toml")
	testkit.Must(t, err)

	testkit.Must(t, r.setFlags(Flags{Config: new(r.dir + "/roots.toml")}))
	if _, err := ChooseConfig(other, chosen); err == nil || len(r.Now().Roots()) != 1 {
		t.Errorf("inside the roots %v, the file gave %v", r.Now().Roots(), err)
	}

	// The other way about: the root comes second.
	testkit.Must(t, r.setFlags(Flags{Config: new("")}))
	testkit.Put(t, filepath.Dir(other.ConfigChoice()), map[string]string{filepath.Base(other.ConfigChoice()): chosen})
	testkit.Must(t, r.setFlags(Flags{Config: new(r.dir + "/roots.toml")}))
	if now := r.Now(); len(now.Roots()) > 0 || len(now.Warnings) != 1 {
		t.Errorf("the roots are %v, with the warnings %q", now.Roots(), now.Warnings)
	}
}

func TestAChosenConfigFollowsItsLink(t *testing.T) {
	r := newRig(t, map[string]string{
		"all/a.toml": `blacklist = ["a"]`, "all/b.toml": `blacklist = ["b"]`, "ws/c.toml": "", "links/": "",
	})
	point := func(link, target string) {
		testkit.Must(t, os.Symlink(r.dir+target, r.dir+"/next"))
		testkit.Must(t, os.Rename(r.dir+"/next", r.dir+link))
	}
	point("/links/middle", "/all/a.toml")
	point("/current", "/links/middle")
	chosen, err := ChooseConfig(r.Place, r.dir+"/ws/../current")
	if err != nil || chosen != r.dir+"/current" {
		t.Fatalf("got %q, %v", chosen, err)
	}
	testkit.Must(t, r.setFlags(Flags{Config: &chosen}))
	r.Watch()
	point("/links/middle", "/all/b.toml")
	testkit.Soon(t, "the reload", func() bool { return r.hidden() == "b" })

	point("/links/middle", "/ws/c.toml")
	r.Refresh()
	r.hides("b")
	if r.Now().Broken() == nil {
		t.Error("a link into the workspace was followed")
	}
	if _, err := ChooseConfig(r.Place, "/proc/self/root"+r.dir+"/all/a.toml"); err == nil {
		t.Error("a path that each process reads in its own way was accepted")
	}
}

func TestFlagsSurviveTheSocketButNoneOfALaterRelease(t *testing.T) {
	sent := Flags{Blacklist: []string{"a b", "&"}, Config: new("")}
	got, err := ParseFlags(sent.Encode())
	if err != nil || !got.Same(sent) || got.Config == nil || got.Reveal != nil {
		t.Errorf("got %+v, %v", got, err)
	}
	if _, err := ParseFlags("mask=.env"); problem.CodeOf(err) != problem.Invalid {
		t.Errorf("an unknown flag gave %v", err)
	}
}

func TestAnApprovalGrantsWhatWasAskedOnceItIsSaved(t *testing.T) {
	r := newRig(t, map[string]string{
		"ws/.agentfs.toml": "[[rule]]\npaths = ['db/']\nallow = []\nask = ['write', 'delete']",
	})
	for range 2 {
		Ask(r.Settings, ctl.Event{Path: "db/a"}, policy.Write|policy.Delete)
	}
	state := func(wantWaiting int, want policy.Rights) {
		t.Helper()
		allowed, _ := r.policy().Rights("db/other", false)
		if waiting := r.Settings.Get().Waiting; len(waiting) != wantWaiting || allowed != want {
			t.Errorf("%v wait, and %v is allowed", waiting, allowed)
		}
	}
	testkit.Must(t, r.Settings.Flush())
	_, unknown := r.Approve(ctl.ApproveRequest{IDs: []int{1, 9}, Folder: true})
	blocker := r.Place.OverlayDir() + "/settings.json.new"
	testkit.Must(t, os.Mkdir(blocker, 0o700))
	_, unsaved := r.Approve(ctl.ApproveRequest{IDs: []int{1}, Folder: true})
	if unknown == nil || unsaved == nil {
		t.Errorf("an unknown id gave %v, and a failed save %v", unknown, unsaved)
	}
	state(2, 0)

	testkit.Must(t, os.Remove(blocker))
	for _, request := range []ctl.ApproveRequest{
		{IDs: []int{1}, Folder: true}, {IDs: []int{2}, Folder: true, Deny: true},
	} {
		_, err := r.Approve(request)
		testkit.Must(t, err)
	}
	state(0, policy.Write)
}
