package repo_test

import (
	"fmt"
	"io"
	"testing"

	"github.com/agentfs-go/agentfs/policy"
)

func TestAMadeRepositoryTakesNothingHiddenIntoAnArchive(t *testing.T) {
	for _, then := range []string{"true", "git commit -qm key", "git commit -qm key; git rm -q y.key; git commit -q --amend -m none"} {
		r := newRepository(t, "")
		r.agent("git init -q lib; cd lib; echo secret > y.key; echo 1 > a; git add .; " + then)
		_, err := r.o.Archive(t.Context(), io.Discard)
		r.must(err)
		withPolicy(`blacklist = ["*.key"]`)(r)
		r.restart()
		_, err = r.o.Archive(t.Context(), io.Discard)
		r.wantIn("the refusal", fmt.Sprint(err), `"lib/y.key", which policy hides`)
	}
}

func TestAnArchiveNamesWhatItTakesOfTheOwners(t *testing.T) {
	r := newRepository(t, repository+"; echo x > staged; git add staged; echo token > .env", func(r *rig) {
		reveal, err := policy.Lists("--reveal", nil, []string{".env"})
		r.must(err)
		r.options.Policy = policy.New(reveal)
	})
	r.agent("echo 2 > a; git commit -qm agent a; echo more >> .env")
	result, err := r.o.Archive(t.Context(), io.Discard)
	r.must(err)
	r.wantIn("the notes", fmt.Sprint(result.Notes), `takes along the owner's "staged"`)
	r.wantIn("the notes", fmt.Sprint(result.Notes), `".env" is a secret`)
}
