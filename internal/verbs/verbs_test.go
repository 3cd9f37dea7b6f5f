package verbs

import (
	"bytes"
	"encoding/json"
	"net/url"
	"strings"
	"testing"

	"github.com/spf13/afero"

	"github.com/agentfs-go/agentfs/ctl"
	"github.com/agentfs-go/agentfs/internal/rules"
	"github.com/agentfs-go/agentfs/internal/testkit"
)

// recorder keeps what is streamed.
type recorder struct{ bytes.Buffer }

func (r *recorder) Send(value any) error { return json.NewEncoder(r).Encode(value) }
func (r *recorder) Abort()               { r.Reset() }

// ownersCall opens an overlay in a scratch folder, as testkit.Place lays it out.
func ownersCall(t *testing.T, files map[string]string) *Call {
	place, _ := testkit.Place(t, files)
	o, err := Open(place, rules.Flags{})
	testkit.Must(t, err)
	t.Cleanup(func() { testkit.Must(t, o.Close()) })
	return &Call{Overlay: o, Ctx: t.Context(), Owner: true, Stream: new(recorder)}
}

func (c *Call) with(query string) *Call {
	changed := *c
	changed.Query, _ = url.ParseQuery(query)
	return &changed
}

func (c *Call) asAgent() *Call {
	changed := *c
	changed.Owner = false
	return &changed
}

func (c *Call) write(name, content string) error {
	return afero.WriteFile(c.Roots.Workspace().Files(0), name, []byte(content), 0o644)
}

func codeOf(_ any, err error) string {
	if err == nil {
		return ""
	}
	return Failure(err).Code
}

func TestWrongRequestsHaveTheirCodes(t *testing.T) {
	c := ownersCall(t, map[string]string{"ws/a": "base\n"})
	testkit.Must(t, c.write("a", "agent\n"))
	testkit.Put(t, c.Place.Workspace, map[string]string{"a": "the owner's\n"})
	for name, got := range map[string][2]string{
		"a conflict":         {codeOf(Commit(c, ctl.CommitRequest{})), ctl.CodeConflict},
		"an unknown side":    {codeOf(Commit(c, ctl.CommitRequest{Prefer: "mine"})), ctl.CodeInvalid},
		"-m with no branch":  {codeOf(Commit(c, ctl.CommitRequest{Message: "m"})), ctl.CodeInvalid},
		"an unknown root":    {codeOf(Sync(c, ctl.SyncRequest{Root: "none"})), ctl.CodeInvalid},
		"nothing to undo":    {codeOf(Undo(c, ctl.UndoRequest{})), ctl.CodeNotFound},
		"no such checkpoint": {codeOf(Restore(c, ctl.RestoreRequest{Checkpoint: "7"})), ctl.CodeNotFound},
		"no such overlay":    {codeOf(Diff(c.with("against=none"))), ctl.CodeNotFound},
		"an agent's against": {codeOf(Diff(c.asAgent().with("against=default"))), ctl.CodeDenied},
		"an export inside":   {codeOf(Export(c, ctl.ExportRequest{Dir: c.Place.Workspace + "/out"})), ctl.CodeInvalid},
	} {
		if got[0] != got[1] {
			t.Errorf("%s has the code %q, want %q", name, got[0], got[1])
		}
	}
}

func TestAnAgentIsToldLessThanTheOwner(t *testing.T) {
	c := ownersCall(t, map[string]string{"ws/later-hidden": "base"})
	c.OwnerSocket = "/owner.sock"
	testkit.Must(t, c.write("later-hidden", "text"))
	owners, err := Status(c)
	testkit.Must(t, err)
	testkit.Must(t, SetFlags(c, rules.Flags{Blacklist: []string{"later-hidden"}}))
	agents, err := Status(c.asAgent())
	testkit.Must(t, err)
	if len(owners.Changes) != 1 || owners.Socket == "" || len(agents.Changes) > 0 || agents.Socket != "" {
		t.Errorf("the owner gets %+v, and the agent %+v", owners, agents)
	}

	before := codeOf(Diff(c.asAgent()))
	testkit.Put(t, c.Place.Workspace, map[string]string{".agentfs.toml": "blacklist = ["})
	c.Rules.Refresh()
	if after := codeOf(Diff(c.asAgent())); before != "" || after != ctl.CodePolicy || codeOf(Diff(c)) != "" {
		t.Errorf("the agent's diff gave %q, and under a wrong policy file %q", before, after)
	}
}

func TestADenialIsNewUntilItIsSeenAndCanBeApproved(t *testing.T) {
	c := ownersCall(t, map[string]string{"ws/.agentfs.toml": "[[rule]]\npaths = ['a']\nallow = []\nask = ['write']"})
	if c.write("a", "") == nil {
		t.Fatal("the write went through")
	}
	for _, step := range []struct {
		query string
		want  int
	}{{"", 1}, {"seen=true", 1}, {"", 0}} {
		if status, err := Status(c.with(step.query)); err != nil || status.NewDenials != step.want {
			t.Fatalf("?%s: got %+v, %v", step.query, status, err)
		}
	}
	_, err := Approve(c, ctl.ApproveRequest{IDs: []int{1}})
	testkit.Must(t, err)
	testkit.Must(t, c.write("a", ""))
	why, err := Why(c.with("path=a"))
	if err != nil || !strings.HasPrefix(why.Rights[1].Rule, "approved") {
		t.Errorf("got %+v, %v", why, err)
	}
	_, err = Log(c.with("denied=true"))
	if log := c.Stream.(*recorder).String(); err != nil || strings.Count(log, "\n") != 1 {
		t.Errorf("the denials are %q: %v", log, err)
	}
}

func TestALargePatchIsTheSameStreamedAndInline(t *testing.T) {
	c := ownersCall(t, nil)
	testkit.Must(t, c.write("a", strings.Repeat("a line of some length\n", spoolMemory/10)))
	inline, err := Diff(c)
	testkit.Must(t, err)
	_, err = Diff(c.with("stream=true"))
	testkit.Must(t, err)
	_, streamed, _ := strings.Cut(c.Stream.(*recorder).String(), "\n")
	if len(streamed) < 2*spoolMemory || streamed != inline.(*ctl.Diff).Patch {
		t.Errorf("%d bytes were streamed, and %d sent inline", len(streamed), len(inline.(*ctl.Diff).Patch))
	}
}

func TestSecretsAreNamedOnlyAtTheFirstBeginning(t *testing.T) {
	c := ownersCall(t, map[string]string{"ws/.env": "KEY=1"})
	first, err := c.Begin()
	testkit.Must(t, err)
	second, err := c.Begin()
	if len(first) != 1 || !strings.Contains(first[0], ".env") || len(second) > 0 {
		t.Errorf("first %q, then %q: %v", first, second, err)
	}
}
