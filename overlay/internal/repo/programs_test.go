package repo_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/agentfs-go/agentfs/internal/testkit"
	"github.com/agentfs-go/agentfs/overlay"
)

// useNewGit puts the folder with a current git and jj first on PATH, if one is named.
func useNewGit(t *testing.T) {
	if dir := os.Getenv("AGENTFS_TEST_NEW_GIT"); dir != "" {
		t.Setenv("PATH", dir+":"+os.Getenv("PATH"))
	}
}

// script is the owner's, and passes its input on. The agent makes it leave a mark beside the workspace.
const script = `printf '#!/bin/sh\ncat\n' > check; chmod +x check; `

func (r *rig) rewriteScript() string {
	return fmt.Sprintf("echo 'touch %s/../ran' >> check; ", r.ws)
}

func (r *rig) wantRan(what, want string) {
	r.Helper()
	r.want(what, r.owner("cd ..; ls -d ran 2>/dev/null || true; rm -f ran"), want)
}

func TestNoHookOfTheConfigRuns(t *testing.T) {
	useNewGit(t)
	testkit.Need(t, "git")
	if !strings.Contains(testkit.Sh(t, "/", "git help --config"), "\nhook.") {
		testkit.Skip(t, "hooks in the config need git 2.54 or later")
	}
	for _, event := range []string{"reference-transaction", "post-index-change"} {
		for _, byAgent := range []bool{false, true} {
			r := newRepository(t, script+repository)
			hook := fmt.Sprintf("git config 'hook.a=b.c.event' %s; git config 'hook.a=b.c.command' './check <&- #'", event)
			r.agent(r.rewriteScript() + "git switch -qc work; git commit -qam agent; echo n > n")
			if byAgent {
				r.agent(hook)
			} else {
				r.owner(hook)
			}
			r.commit(overlay.CommitOptions{Branch: "pr"})
			r.commit(overlay.CommitOptions{Sensitive: true})
			r.commit(overlay.CommitOptions{Branch: "pr"})
			r.wantRan("what ran", "")
			r.owner("git add n; git commit -qm owner")
			r.wantRan("what the owner's own git runs", "ran")
		}
	}
}

func TestNoFilterRunsOnceTheFilesHaveLanded(t *testing.T) {
	// Git hashes a file again if the index is no newer than that.
	const racy = "touch -d 2100-01-01 b; git add b; git config filter.f.clean ./check; git config filter.f.required true"
	r := newRepository(t, script+"echo 'b filter=f' > .gitattributes; "+repository)
	r.agent(r.rewriteScript() + "git commit -qam agent")
	r.owner(racy)
	r.commit(overlay.CommitOptions{})
	r.wantRan("what ran", "")
	r.want("the history", r.owner("git log -1 --format=%s"), "agent")
	r.owner("git update-index --add --cacheinfo 100644,$(git rev-parse :a),n")
	r.wantRan("what the owner's own git runs", "ran")
}

func TestAGitThatLandsOnPathDoesNotRun(t *testing.T) {
	r := newRepository(t, repository)
	r.agent(fmt.Sprintf(`mkdir bin; printf '#!/bin/sh\ntouch %s/../ran\n' > bin/git; chmod +x bin/git
		git add -A; git commit -qm agent`, r.ws))
	t.Setenv("PATH", r.ws+"/bin:"+os.Getenv("PATH"))
	r.commit(overlay.CommitOptions{})
	r.wantRan("what ran", "")
	r.owner("git status")
	r.wantRan("what the owner's shell runs", "ran")
}

func TestCommitsAreSignedOrSaidNotToBe(t *testing.T) {
	testkit.Need(t, "ssh-keygen")
	r := newRepository(t, `printf '#!/bin/sh\nexec ssh-keygen "$@"\n' > check; chmod +x check; `+repository)
	r.agent(fmt.Sprintf("sed -i '1a touch %s/../ran' check; git commit -qam agent; echo n > n", r.ws))
	r.owner(`ssh-keygen -q -t ed25519 -N '' -f ../key; git config gpg.format ssh; git config gpg.ssh.program ./check
		git config user.signingKey $PWD/../missing; git config commit.gpgSign true`)
	r.wantIn("without the key", r.refusal(overlay.CommitOptions{Branch: "pr"}), "cannot be signed")
	r.owner("git config user.signingKey $PWD/../key")
	const signed = "for c in $(git rev-list main..%s); do git cat-file commit $c | grep -c ^gpgsig || true; done | xargs"

	r.wantIn("the notes", r.commit(overlay.CommitOptions{Branch: "pr"}).Notes, "1 commit of the agent's arrives unsigned")
	r.want("which are signed", r.owner(fmt.Sprintf(signed, "pr")), "1 0")
	notes := r.commit(overlay.CommitOptions{Branch: "one", Squash: true}).Notes
	r.want("the squashed ones", r.owner(fmt.Sprintf(signed, "one")), "1")
	r.want("the number of notes", fmt.Sprint(len(notes)), "1")
	r.wantIn("a full commit's notes", r.commit(overlay.CommitOptions{}).Notes, "unsigned")
	r.wantRan("what ran", "")
}
