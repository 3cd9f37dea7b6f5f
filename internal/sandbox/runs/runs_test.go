package runs

import (
	"slices"
	"testing"

	"github.com/agentfs-go/agentfs/internal/problem"
	"github.com/agentfs-go/agentfs/internal/rules"
	"github.com/agentfs-go/agentfs/internal/sandbox"
	"github.com/agentfs-go/agentfs/internal/testkit"
	"github.com/agentfs-go/agentfs/internal/verbs"
)

func newCall(t *testing.T, files map[string]string) (c *verbs.Call, dir string) {
	place, dir := testkit.Place(t, files)
	o, err := verbs.Open(place, rules.Flags{})
	testkit.Must(t, err)
	t.Cleanup(func() { testkit.Must(t, o.Close()) })
	return &verbs.Call{Overlay: o, Ctx: t.Context(), Owner: true}, dir
}

func TestALoginShowsOnlyWhileARunNeedsIt(t *testing.T) {
	c, dir := newCall(t, map[string]string{"home/.login": "token"})
	login := []string{dir + "/home/.login"}
	plain := &sandbox.Request{Home: dir + "/home", Hide: login, Native: []string{dir + "/ws/out"}}
	agent := &sandbox.Request{Home: dir + "/home", Reveal: login}
	var rs Runs
	homes, _, err := rs.join(c, plain)
	testkit.Must(t, err)
	shows := func() bool {
		_, err := homes[0].Files(0).Stat(".login")
		return err == nil
	}
	before := shows()
	_, native, err := rs.join(c, agent)
	testkit.Must(t, err)
	during := shows()
	rs.leave(c, agent)
	if before || !during || shows() {
		t.Errorf("it shows before: %t, during: %t, after: %t", before, during, shows())
	}
	if !slices.Equal(native, plain.Native) {
		t.Errorf("the second run is to bind %v", native)
	}
	if _, _, err := rs.join(c, &sandbox.Request{Home: dir + "/other"}); problem.CodeOf(err) != problem.Invalid {
		t.Errorf("a run with another home gave %v", err)
	}
}

func TestAllowWriteCannotGoAroundPolicy(t *testing.T) {
	c, dir := newCall(t, map[string]string{
		"ws/.agentfs.toml": "blacklist = ['*.pem']\n[[rule]]\npaths = ['frozen']\nallow = ['read']",
		"ws/free/a":        "", "ws/hidden/deep/a.pem": "", "ws/secret/.env": "", "ws/ruled/frozen": "",
	})
	for folder, allowed := range map[string]bool{"free": true, "hidden": false, "secret": false, "ruled": false} {
		if err := checkAllowWrite(c.Roots, []string{dir + "/ws/" + folder}); (err == nil) != allowed {
			t.Errorf("%s: %v", folder, err)
		}
	}
}
