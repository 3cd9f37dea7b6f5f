package fileview

import (
	"errors"
	"strings"
	"testing"

	"github.com/spf13/afero"

	"github.com/agentfs-go/agentfs/internal/testkit"
)

func TestPathsLeadIntoARootOrNowhere(t *testing.T) {
	workspace := &Root{Paths: []string{"/ws"}, Fs: afero.NewMemMapFs()}
	notes := &Root{Slug: "notes", Fs: afero.NewMemMapFs()}
	v := &View{Roots: []*Root{workspace, notes}}
	for path, want := range map[string]*Root{
		"a": workspace, "/ws/a": workspace, "/notes/a": notes, "../a": nil, "/wsx/a": nil,
	} {
		got, err := v.Resolve(path)
		if refused := err != nil; refused != (want == nil) || !refused && (got.Root != want || got.Name != "a") {
			t.Errorf("%s leads to %+v, %v", path, got, err)
		}
	}
}

func TestAnEditThatFailsIsUndoneOnAnyFs(t *testing.T) {
	for want, outcome := range map[string]error{"old": errors.New("failed"), "new": nil} {
		files := afero.NewMemMapFs()
		testkit.Must(t, afero.WriteFile(files, "a", []byte("old"), 0o644))
		err := (&View{Roots: []*Root{{Fs: files}}}).Edit(func(e *Edit) error {
			place, err := e.Resolve("a")
			testkit.Must(t, err)
			testkit.Must(t, e.Write(place, strings.NewReader("new")))
			return outcome
		})
		if got, _ := afero.ReadFile(files, "a"); string(got) != want || !errors.Is(err, outcome) {
			t.Errorf("the file holds %q, want %q: %v", got, want, err)
		}
	}
}
