package overlay_test

import (
	"fmt"
	"testing"

	"github.com/agentfs-go/agentfs/policy"
)

// denyReading leaves the agent every right to a path but that one.
func (p *pair) denyReading(path string) {
	p.Helper()
	source, err := policy.Parse("rules", fmt.Appendf(nil, "[[rule]]\npaths = [%q]\nallow = [\"write\", \"delete\"]\n", path))
	p.must(err)
	p.o.SetPolicy(policy.New(source))
}

func TestACopyOfAnUnreadableFileGetsNoEditsOfTheOwners(t *testing.T) {
	for denied, want := range map[string]string{"f": "g: 1 2", "other": "g: 1 2 private"} {
		for _, verb := range []func(*pair){func(p *pair) { p.sync() }, func(p *pair) { p.commit("workspace") }} {
			p := newPair(t, "seq 2 > f")
			p.denyReading(denied)
			p.agent("write g 1 2; rm f")
			p.owner("echo private >> f")
			verb(p)
			p.o.SetPolicy(policy.New())
			p.wantIn("the view", p.files(p.o.Fs(0))+".", want+".")
		}
	}
}

func TestAMoveDoesNotLandOnceItsSourceIsUnreadable(t *testing.T) {
	for _, move := range []string{"mv d/f g", "mv d e", "mv d/f g; write d/f new"} {
		p := newPair(t, "mkdir d; echo base > d/f")
		p.agent(move)
		p.denyReading("/d/f")
		p.wantIn(move, p.commit("").Held, "the new name would allow it")
		p.want("what is new", p.owner("ls"), "d")
		p.o.SetPolicy(policy.New())
		p.want("what is held without the rule", p.commit("").Held, "[]")
	}
}

func TestSyncMergesNothingIntoAFileThatTheAgentMayNotRead(t *testing.T) {
	for _, test := range []struct{ start, agent, owner, view string }{
		{"seq 5 > f", "write f A 2 3 4 5", "sed -i s/5/private/ f", "f: A 2 3 4 5"},
		{"seq 5 > f", "write f A", "echo private > f", "f: A"},
		{"", "write f A", "echo private > f", "f: A"},
	} {
		for _, begin := range []func(*testing.T, string) *pair{newPair, newFrozenPair} {
			p := begin(t, test.start)
			p.denyReading("f")
			p.agent(test.agent)
			p.owner(test.owner)
			p.wantIn("the notes", p.sync().Notes, "may not read your version")
			p.o.SetPolicy(policy.New())
			p.wantView(test.view)
			p.sync()
			p.wantIn("the view without the rule", p.files(p.o.Fs(0)), "private")
		}
	}
}
