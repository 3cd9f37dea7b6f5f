package git

import (
	"fmt"
	"strings"
)

// Git's reflog of HEAD has "checkout: moving from A to B" for a switch of the owner's.
// A landing writes its own name there.

func switchMessage(from, to Head) string {
	return fmt.Sprintf("%s: moving from %s to %s", reflogMessage, from.Name(), to.Name())
}

// Landed reports whether nothing but landings took HEAD from one branch to another.
func (r Repo) Landed(from, to Head) bool {
	log, _ := r.Git().run("log", "--walk-reflogs", "--max-count=1000", "--format=%gs", "HEAD", "--") // there may be none
	// next says, for each branch, where the last move away from it led. That is nowhere if it was the owner's.
	next := map[string]string{}
	for _, line := range fields(log, "\n") {
		mover, move, isMove := strings.Cut(line, ": moving from ")
		left, entered, _ := strings.Cut(move, " to ")
		if objectID(left) != "" {
			left = Head{}.Name()
		}
		if _, known := next[left]; known || !isMove || left == entered {
			continue
		}
		if mover != reflogMessage {
			entered = ""
		}
		next[left] = entered
	}
	at := from.Name()
	for range len(next) {
		if at = next[at]; at == to.Name() {
			return true
		}
	}
	return false
}

// TookBack reports whether an undo moved HEAD back from a commit. What that holds is then the agent's work again, and
// no past of the owner's.
func (r Repo) TookBack(commit string) bool {
	log, _ := r.Git().run("log", "--walk-reflogs", "--max-count=1000", "--format=%H %gs", "HEAD", "--") // as above
	moves := fields(log, "\n")
	for i := 1; i < len(moves); i++ {
		to, message, _ := strings.Cut(moves[i-1], " ")
		if strings.HasPrefix(moves[i], commit) && !strings.HasPrefix(moves[i-1], commit) {
			return strings.HasPrefix(message, reflogMessage) && !r.Git().isAncestor(commit, to)
		}
	}
	return false
}
