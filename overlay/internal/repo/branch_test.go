package repo_test

import (
	"testing"

	"github.com/agentfs-go/agentfs/overlay"
)

func TestBranchKeepsWhatTheOwnerCommitted(t *testing.T) {
	for _, test := range []struct{ owner, agentThen, want string }{
		{"s/9/O/", "", "A 2 3 4 5 6 7 8 O; rest owner f start"},
		{"s/9/O/", "git commit -qm agent --allow-empty", "A 2 3 4 5 6 7 8 O; rest agent owner f start"},
		{"s/1/O/", "", "A 2 3 4 5 6 7 8 9; rest f start"},
	} {
		r := newRepository(t, repository+"; seq 9 > f; git add f; git commit -qm f")
		r.agent("sed -i s/1/A/ f")
		r.owner("sed -i " + test.owner + " f; git commit -qam owner")
		r.restart()
		r.agent(test.agentThen)
		r.commit(overlay.CommitOptions{Branch: "try", Message: "rest"})
		r.want("the branch", oneLine(r.owner("echo $(git show try:f); echo $(git log --format=%s try)")), test.want)
	}
}

func TestABranchIsFilteredByTheOwnersScript(t *testing.T) {
	r := newRepository(t, `echo 'tr a-z A-Z' > up.sh; echo '*.up filter=up' > .gitattributes;`+repository+`; git config filter.up.clean 'sh up.sh'`)
	r.agent("echo low > x.up")
	for _, branch := range []string{"one", "two"} {
		r.commit(overlay.CommitOptions{Branch: branch})
		r.want("the stored file", r.owner("git show "+branch+":x.up"), "LOW")
		r.agent("echo 'echo the agent ran' > up.sh")
	}
	r.want("the view's git", r.agent("git add x.up; git show :x.up"), "the agent ran")
}

func TestABranchLeavesTheOwnersSharedIndex(t *testing.T) {
	r := newRepository(t, repository+"; git config splitIndex.sharedIndexExpire now; git config core.splitIndex true; git update-index --split-index")
	r.agent("echo n > n")
	r.commit(overlay.CommitOptions{Branch: "try"})
	r.want("the index", oneLine(r.owner("git ls-files")), "a; b")
}
