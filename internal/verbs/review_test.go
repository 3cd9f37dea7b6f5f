package verbs

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/agentfs-go/agentfs/ctl"
	"github.com/agentfs-go/agentfs/internal/review"
	"github.com/agentfs-go/agentfs/internal/testkit"
	"github.com/agentfs-go/agentfs/policy"
)

func reviewOf(t *testing.T, c *Call) *ctl.Review {
	t.Helper()
	found, err := Review(c)
	testkit.Must(t, err)
	return found
}

// decide gives the first change a verdict, or one for each hunk.
func decide(t *testing.T, c *Call, verdicts ...string) {
	t.Helper()
	change := reviewOf(t, c).Status.Changes[0]
	given := ctl.Verdict{Name: change.Name, Stamp: change.Stamp, Hunks: verdicts}
	if len(verdicts) == 1 {
		given.Verdict, given.Hunks = verdicts[0], nil
	}
	decided, err := Decide(c, ctl.DecideRequest{Verdicts: []ctl.Verdict{given}})
	if err != nil || len(decided.Stale) > 0 {
		t.Fatal(decided, err)
	}
}

func wantVerdicts(t *testing.T, c *Call, want string) {
	t.Helper()
	var got []string
	for _, v := range reviewOf(t, c).Verdicts {
		got = append(got, v.Verdict+strings.Join(v.Hunks, ","))
	}
	if strings.Join(got, " ") != want {
		t.Fatalf("the verdicts are %q, want %q", got, want)
	}
}

func TestAVerdictLastsUntilItsFileChanges(t *testing.T) {
	c := ownersCall(t, map[string]string{"ws/a": "base\n"})
	testkit.Must(t, c.write("a", "one\n"))
	shown := reviewOf(t, c).Status.Changes[0]
	decide(t, c, "accepted")
	testkit.Must(t, c.write("a", "one\n"))
	wantVerdicts(t, c, "accepted")
	testkit.Must(t, c.write("a", "two\n"))
	wantVerdicts(t, c, "")
	late := ctl.DecideRequest{Verdicts: []ctl.Verdict{{Name: shown.Name, Stamp: shown.Stamp, Verdict: "accepted"}}}
	if decided, err := Decide(c, late); err != nil || len(decided.Stale) != 1 {
		t.Errorf("a verdict on an earlier version gave %v, %v", decided, err)
	}
	wantVerdicts(t, c, "")
}

func TestAlikeHunksKeepTheirOwnVerdictsWhenOneLands(t *testing.T) {
	text := func(word string) (text string) {
		for i := range 30 {
			text += map[bool]string{true: word + "\n", false: fmt.Sprintln(i)}[i%10 == 5]
		}
		return text
	}
	c := ownersCall(t, map[string]string{"ws/a": text("old")})
	testkit.Must(t, c.write("a", text("new")))
	decide(t, c, "accepted", "rejected", "")
	request := ctl.CommitRequest{Hunks: []ctl.Hunks{{Name: ctl.NameOf("a"), Hunks: []int{0}}}, Expect: reviewOf(t, c).Status.Revision}
	_, err := Commit(c, request)
	testkit.Must(t, err)
	wantVerdicts(t, c, "rejected,")
	feedback, _, err := c.Review.Feedback(c.Ctx, 10, nil)
	if err != nil || len(feedback) != 1 || feedback[0].Line != 16 || !feedback[0].Rejected {
		t.Fatalf("the feedback is %+v, %v", feedback, err)
	}

	// The agent mends it first, and replies then.
	testkit.Must(t, c.write("a", text("newer")))
	_, err = c.Review.Reply(feedback[0].ID, "mended", false)
	testkit.Must(t, err)
	if feedback, _, _ = c.Review.Feedback(c.Ctx, 10, nil); len(feedback) > 0 {
		t.Errorf("the rejection has outlasted the change: %+v", feedback)
	}
	if comments := reviewOf(t, c).Comments; len(comments) != 1 || comments[0].Replies[0].By != "agent" {
		t.Errorf("the owner sees %+v", comments)
	}
}

func TestTheLastRoundIsTheLastThatIsFinished(t *testing.T) {
	c := ownersCall(t, nil)
	want := func(rounds, last int) {
		t.Helper()
		if found := reviewOf(t, c); len(found.Rounds) != rounds || found.Last.Number != last {
			t.Fatalf("the rounds are %+v, and the last is %+v", found.Rounds, found.Last)
		}
	}
	for _, content := range []string{"1", "2"} {
		testkit.Must(t, c.write("a", content))
		decide(t, c, "rejected")
		want(1, 1)
	}
	testkit.Must(t, c.Review.Finish(c.Ctx))
	decide(t, c, "accepted")
	want(2, 1)
	testkit.Must(t, c.Review.Finish(c.Ctx))
	decide(t, c, "rejected")
	want(2, 2)
}

func TestAnArchiveAcceptsNothing(t *testing.T) {
	c := ownersCall(t, nil)
	testkit.Must(t, c.write("a", "1\n"))
	for verdict, want := range map[string]string{"accepted": "", "discarded": "", "rejected": "rejected"} {
		decide(t, c, verdict)
		whole, err := os.ReadFile(c.Place.OverlayDir() + "/review.json")
		testkit.Must(t, err)
		var arrival review.Arrival
		testkit.Must(t, arrival.Read(whole))
		testkit.Must(t, c.Review.Import(arrival))
		wantVerdicts(t, c, want)
	}
	for _, forged := range []string{
		`{"comments": [null]}`, `{"comments": [{"path": "../x"}]}`,
		`{"comments": [{"path": "a", "line": 9, "end_line": 9, "version": "v"}], "versions": {"v": "AAAAAAAA"}}`,
	} {
		if new(review.Arrival).Read([]byte(forged)) == nil {
			t.Errorf("%s was taken", forged)
		}
	}
}

func TestADamagedReviewStopsNothingElse(t *testing.T) {
	c := ownersCall(t, nil)
	testkit.Must(t, c.write("a", "1\n"))
	testkit.Put(t, c.Place.OverlayDir(), map[string]string{"review.json": `{"comm`})
	if _, err := Review(c); err == nil || !strings.Contains(Failure(err).Hint, "removing it") {
		t.Errorf("the review gave %v", err)
	}
	_, err := Commit(c, ctl.CommitRequest{})
	testkit.Must(t, err)
}

func policyOf(t *testing.T, text string) *policy.Policy {
	t.Helper()
	source, err := policy.Parse("rules", []byte(text))
	testkit.Must(t, err)
	return policy.New(source)
}

func feedbackOf(t *testing.T, c *Call, narrow *policy.Policy) string {
	t.Helper()
	comments, _, err := c.Review.Feedback(c.Ctx, 10, narrow)
	testkit.Must(t, err)
	var told []string
	for _, one := range comments {
		told = append(told, fmt.Sprint(one.Path, " ", one.New, one.Lines))
	}
	return strings.Join(told, ", ")
}

func TestAClientWithFewerRightsTakesNoNewsFromTheOthers(t *testing.T) {
	c := ownersCall(t, map[string]string{"ws/private": "words\n"})
	_, err := Comment(c, ctl.CommentRequest{Name: ctl.NameOf("private"), Line: 1, Text: "why?"})
	testkit.Must(t, err)
	hiding := policyOf(t, `blacklist = ["private"]`)
	if news, err := c.Review.NextNews(c.Ctx, hiding); err != nil || news == nil {
		t.Errorf("a comment on a hidden file ends the wait: %v", err)
	}
	for _, step := range []struct {
		narrow *policy.Policy
		want   string
	}{{hiding, ""}, {nil, "private true [words]"}} {
		if got := feedbackOf(t, c, step.narrow); got != step.want {
			t.Errorf("the feedback is %q, want %q", got, step.want)
		}
	}

	// The lines stay those of the first name.
	testkit.Must(t, c.Roots.Workspace().Files(0).Rename("private", "public"))
	if got := feedbackOf(t, c, policyOf(t, "[[rule]]\npaths = [\"private\"]\nallow = []\n")); strings.Contains(got, "words") {
		t.Errorf("after a rename, the feedback is %q", got)
	}
}

func TestACommentKeepsNoSecretThatIsHiddenAgain(t *testing.T) {
	c := ownersCall(t, map[string]string{"ws/.env": "KEY=words\n"})
	root := c.Roots.Workspace().Overlay
	revealing, err := policy.Lists("flags", nil, []string{".env"})
	testkit.Must(t, err)
	root.SetPolicy(policy.New(revealing))
	_, err = Comment(c, ctl.CommentRequest{Name: ctl.NameOf(".env"), Line: 1, Text: "why?"})
	testkit.Must(t, err)
	if got := feedbackOf(t, c, nil); got != ".env true [KEY=words]" {
		t.Fatalf("while it is revealed, the feedback is %q", got)
	}
	root.SetPolicy(policy.New())
	if got := feedbackOf(t, c, nil); got != "" {
		t.Errorf("once it is hidden, the feedback is %q", got)
	}
	testkit.Must(t, c.write(".env", "KEY=other\n"))
	if got := feedbackOf(t, c, nil); got != ".env false []" {
		t.Errorf("with the agent's own file there, the feedback is %q", got)
	}
}

func TestAPlainCommitNamesWhatWasRejected(t *testing.T) {
	c := ownersCall(t, map[string]string{"ws/a": "base\n"})
	testkit.Must(t, c.write("a", "one\n"))
	for verdict, want := range map[string]bool{"rejected": true, "discarded": true, "accepted": false} {
		decide(t, c, verdict)
		result, err := Commit(c, ctl.CommitRequest{DryRun: true})
		testkit.Must(t, err)
		if notes := result.(*ctl.Result).Notes; strings.Contains(fmt.Sprint(notes), `"a" lands whole`) != want {
			t.Errorf("when it is %s, the notes are %q", verdict, notes)
		}
	}
}

func TestACommentFollowsARenameThatHasLanded(t *testing.T) {
	c := ownersCall(t, map[string]string{"ws/a": "one\ntwo\n"})
	_, err := Comment(c, ctl.CommentRequest{Name: ctl.NameOf("a"), Line: 2, Text: "why?"})
	testkit.Must(t, err)
	for _, move := range [][2]string{{"a", "b"}, {"b", "c"}, {"c", "a"}} {
		testkit.Must(t, c.Roots.Workspace().Files(0).Rename(move[0], move[1]))
		_, err = Commit(c, ctl.CommitRequest{})
		testkit.Must(t, err)
		if got := reviewOf(t, c).Comments[0]; got.Path != move[1] || got.Line != 2 || got.Lost {
			t.Errorf("after the move %q, the comment is %+v", move, got)
		}
	}
}
