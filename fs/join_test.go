package fs_test

import (
	"fmt"
	"testing"

	"github.com/spf13/afero"

	"github.com/agentfs-go/agentfs/internal/testkit"
	"github.com/agentfs-go/agentfs/overlay"
)

const (
	agentMakes = "mkdir -p d/sub; echo a > d/a; echo a > d/sub/a"
	ownerMakes = "mkdir -p d/sub; echo o > d/o; echo o > d/sub/o"
	bothMade   = "d/a: a d/o: o d/sub/a: a d/sub/o: o"
)

func (r *rig) joinsAndParts() {
	r.agent(agentMakes)
	for range 2 {
		r.cache(listing + "; test ! -e d/o; test ! -e d/sub/o")
		r.owner(ownerMakes)
		r.shows(listing, bothMade)
		r.cache(listing)
		r.owner("echo again > d/sub/o")
		r.shows("cat d/sub/o", "again")
		r.owner("mv d ../gone; rm -r ../gone")
		r.shows(listing, "d/a: a d/sub/a: a")
	}
}

func TestAFolderThatBothMadeShowsTheFilesOfBoth(t *testing.T) { newRig(t, "").joinsAndParts() }

func TestToolsSeeAFolderThatBothMade(t *testing.T) {
	r := newRig(t, "")
	r.agent(agentMakes)
	r.stop()
	r.owner(ownerMakes)
	r.start()
	text, err := afero.ReadFile(r.o.Fs(0), "d/sub/o")
	r.must(err)
	names, err := afero.Glob(r.o.Fs(0), "d/*")
	r.must(err)
	r.want("the file and the names", fmt.Sprint(string(text), names), "o\n[d/a d/o d/sub]")
	r.must(afero.WriteFile(r.o.Fs(0), "d/sub/o", []byte("edited\n"), 0o644))
	r.want("the changes", fmt.Sprint(r.changes()), "map[d/a:added d/sub/a:added d/sub/o:modified]")
}

func TestWorkInAFolderThatBothMadeLands(t *testing.T) {
	for script, want := range map[string]string{
		"true":                       bothMade,
		"echo more >> d/sub/o":       bothMade + " more",
		"rm d/o; mv d/sub/o d/sub/p": "d/a: a d/sub/a: a d/sub/p: o",
		"mv d e":                     "e/a: a e/o: o e/sub/a: a e/sub/o: o",
		"rm -r d/sub":                "d/a: a d/o: o",
	} {
		r := newRig(t, "")
		r.agent(agentMakes)
		r.owner(ownerMakes)
		r.shows(listing, bothMade)
		r.agent(script)
		r.restart()
		r.want("the view after "+script, r.agent(listing), want)
		r.commit(overlay.CommitOptions{})
		r.want("the workspace after "+script, testkit.Sh(t, r.ws, listing), want)
		r.want("what is left", fmt.Sprint(r.changes()), "map[]")
		r.undo()
		r.want("the workspace after undoing "+script, testkit.Sh(t, r.ws, listing), "d/o: o d/sub/o: o")
	}
}

func TestRepositoriesThatBothMadeShowApart(t *testing.T) {
	const makes = "mkdir -p plain clone/.git bare .git/rebase-merge; touch bare/HEAD; for d in plain clone bare .git/rebase-merge; do touch $d/%s; done"
	r := newRig(t, "mkdir .git")
	r.agent(fmt.Sprintf(makes, "agents"))
	r.owner(fmt.Sprintf(makes, "owners"))
	r.restart()
	r.want("the owner's files in the view", r.agent("find . -name owners"), "./plain/owners")
}

// Once rm has removed the .git, the rest would look like any other folder.
func TestDeletingARepositoryThatBothMadeSparesTheOwners(t *testing.T) {
	for _, mark := range []string{".git", "HEAD"} {
		r := newRig(t, "")
		r.agent(agentMakes + "; touch d/" + mark)
		r.owner(ownerMakes + "; touch d/" + mark)
		r.agent("rm d/" + mark)
		r.restart()
		r.agent("rm -r d/sub d")
		r.want("the changes", fmt.Sprint(r.changes()), "map[]")
	}
}
