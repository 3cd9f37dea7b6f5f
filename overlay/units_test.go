package overlay_test

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/agentfs-go/agentfs/overlay"
	"github.com/spf13/afero"
)

// database writes a file that starts as a SQLite database does, and a log beside it.
const database = `printf 'SQLite format 3\0' > dev.db; truncate -s 4096 dev.db; echo rows > dev.db-wal; echo 1 > other; touch -d yesterday *; `

// holdOpen has another program keep a file of the workspace open.
func (p *pair) holdOpen(path string) (closeIt func()) {
	file, err := os.Open(filepath.Join(p.ws, path))
	p.must(err)
	program := exec.CommandContext(p.Context(), "cat")
	input, err := program.StdinPipe()
	program.ExtraFiles = []*os.File{file}
	p.must(errors.Join(err, program.Start(), file.Close()))
	return func() { p.must(errors.Join(input.Close(), program.Wait())) }
}

func TestADatabaseLandsOrStaysWhole(t *testing.T) {
	const checkpoints = "sub dev.db \x00\x00\x00\x00 rows; rm dev.db-wal; write other 2"
	const parts = "grep -l rows dev.db*; cat other"
	for _, test := range []struct{ name, start, agent, owner, said string }{
		{"ignored", "echo '*.db' > .gitignore", checkpoints, "", "git ignores some of them"},
		{"only its log changes", "echo '*.db' > .gitignore", "rm dev.db-wal; write other 2", "", "git ignores some of them"},
		{"its log is ignored", "echo '*-wal' > .gitignore", checkpoints, "", "git ignores some of them"},
		{"a new journal", "", checkpoints, "echo > dev.db-journal; touch -d tomorrow dev.db-journal", "never mixed"},
	} {
		t.Run(test.name, func(t *testing.T) {
			p := newPair(t, database+test.start)
			p.agent(test.agent)
			p.owner(test.owner)
			p.wantIn("the result", p.commit(""), test.said)
			p.want("where the rows are", p.owner(parts), "dev.db-wal\n2")
		})
	}
	t.Run("open", func(t *testing.T) {
		p := newPair(t, database)
		p.agent(checkpoints)
		closeIt := p.holdOpen("dev.db")
		p.wantIn("what is held", p.commit("").Held, `the owner has the database "dev.db" open`)
		p.want("where the rows are", p.owner(parts), "dev.db-wal\n2")
		closeIt()
		p.commit("")
		p.want("where the rows are once it is closed", p.owner(parts), "dev.db\n2")
	})
	t.Run("both wrote", func(t *testing.T) {
		p := newPair(t, database)
		p.agent(checkpoints)
		p.owner("echo more >> dev.db-wal")
		p.wantConflicts("dev.db database")
		p.sync()
		p.wantConflicts("dev.db database")
		p.commit("workspace")
		p.want("where the rows are", p.owner(parts), "dev.db-wal\n2")
	})
}

func TestADatabaseNeverPartsFromItsLog(t *testing.T) {
	const fill = "sub new \x00\x00\x00\x00 rows; "
	for _, test := range []struct{ name, start, agent, owner string }{
		{"moved", database, "mv dev.db moved.db", ""},
		{"replaced", database + "cp dev.db new", fill + "mv new dev.db", ""},
		{"new on both sides", database + "mv dev.db new; rm dev.db-wal", fill + "cp new dev.db", database},
	} {
		t.Run(test.name, func(t *testing.T) {
			p := newPair(t, test.start)
			p.agent(test.agent)
			p.owner(test.owner)
			const agentsLanded = "if test -e moved.db || grep -q rows dev.db; then echo landed; fi"
			p.wantIn("what is held", p.commit("overlay").Held, "dev.db-wal")
			p.want("with the log", p.owner(agentsLanded), "")
			p.owner("rm dev.db-wal")
			p.commit("overlay")
			p.want("without the log", p.owner(agentsLanded), "landed")
		})
	}
}

func TestUndoPutsNoDatabaseUnderALaterLog(t *testing.T) {
	p := newPair(t, database+"rm dev.db-wal")
	p.agent("sub dev.db \x00\x00\x00\x00 rows")
	p.commit("")
	p.owner("echo more > dev.db-wal; touch -d tomorrow dev.db-wal")
	_, err := p.o.Undo(t.Context(), "overlay")
	refusal, _ := errors.AsType[*overlay.ConflictError](err)
	if refusal == nil || refusal.Conflicts[0].ConflictKind != "in_the_way" {
		t.Fatalf("the undo gave %v, want a refusal", err)
	}
	p.owner("grep -q rows dev.db; rm dev.db-wal")
	p.undo("overlay")
	p.want("the rows", p.owner("grep -c rows dev.db || true"), "0")
}

func TestTheOwnersLaterLogStaysOutOfTheAgentsDatabase(t *testing.T) {
	p := newPair(t, database+"rm dev.db-wal; cp dev.db untouched.db")
	p.agent("sub dev.db \x00\x00\x00\x00 rows; write other 2")
	p.owner("touch -d tomorrow dev.db-wal untouched.db-wal other-wal")
	logs := func() []string {
		paths, err := afero.Glob(p.o.Fs(0), "*-wal")
		p.must(err)
		return paths
	}
	p.want("the view's logs", logs(), "[other-wal untouched.db-wal]")
	p.agent("write dev.db-wal A; rm dev.db-wal")
	p.discard("dev.db")
	p.want("the logs beside the owner's database", logs(), "[dev.db-wal other-wal untouched.db-wal]")
}

func TestAFolderWithAnOpenDatabaseDoesNotMove(t *testing.T) {
	p := newPair(t, "mkdir d; cd d; "+database)
	p.agent("mv d e")
	closeIt := p.holdOpen("d/dev.db")
	p.wantIn("what is held", p.commit("").Held, `the owner has the database "d/dev.db" open`)
	closeIt()
	p.commit("")
	p.want("the folders", p.owner("ls"), "e")
}

func TestHardLinksOutlastEveryVerb(t *testing.T) {
	for name, verbs := range map[string]func(p *pair){
		"undo":            func(p *pair) { p.commit(""); p.undo("") },
		"discard":         func(p *pair) { p.discard() },
		"discard by name": func(p *pair) { p.discard("one") },
	} {
		t.Run(name, func(t *testing.T) {
			p := newPair(t, "seq 2 > one; ln one two")
			p.agent("sub one 1 A")
			verbs(p)
			p.agent("write two B")
			p.wantView("one: B, two: B")
			p.commit("")
			p.wantWorkspace("one: B, two: B")
			p.owner("test one -ef two")
		})
	}
}

func TestAHunkIsTakenUnderEveryHardLink(t *testing.T) {
	p := newPair(t, "seq 12 > one; ln one two")
	first := map[string][]int{"one": {0}}
	p.agent("sub one 1 A; sub one 12 B")
	p.done(p.o.Commit(t.Context(), overlay.CommitOptions{Hunks: first}))
	p.want("what landed", p.owner("test one -ef two; grep [AB] two"), "A")
	p.undo("")
	p.done(p.o.Discard(t.Context(), overlay.DiscardOptions{Hunks: first}))
	p.commit("")
	p.want("what was left", p.owner("test one -ef two; grep [AB] two"), "B")
}

func TestHardLinksStayOneFile(t *testing.T) {
	const linked = "test one -ef d/two"
	p := newPair(t, "mkdir d; seq 9 > one; ln one d/two")
	p.agent("sub one 1 A")
	p.owner("printf O | dd of=one bs=1 seek=16 conv=notrunc status=none")
	p.want("the notes", p.commit("", "one").Notes, "[]")
	p.wantWorkspace("d/two: A 2 3 4 5 6 7 8 O, one: A 2 3 4 5 6 7 8 O")
	p.owner(linked)
	p.undo("")
	p.wantWorkspace("d/two: 1 2 3 4 5 6 7 8 O, one: 1 2 3 4 5 6 7 8 O")
	p.owner(linked)

	p = newPair(t, "echo 1 > one; ln one two")
	p.agent("sub one 1 A; rm one")
	p.commit("")
	p.wantWorkspace("two: A")

	p = newPair(t, "echo 1 > one; ln one two")
	p.agent("write t A; mv t one")
	p.want("the notes", p.commit("").Notes, `["one" had other hard links, which keep the old file]`)
}
