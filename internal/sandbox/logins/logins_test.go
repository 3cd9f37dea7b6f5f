package logins

import (
	"testing"

	"github.com/spf13/afero"

	"github.com/agentfs-go/agentfs/internal/roots"
	"github.com/agentfs-go/agentfs/internal/rules"
	"github.com/agentfs-go/agentfs/internal/testkit"
	"github.com/agentfs-go/agentfs/internal/verbs"
)

func TestOnlyARefreshedLoginReachesTheHost(t *testing.T) {
	names := []string{"refreshed", "deleted", "refused", "unlisted"}
	place, dir := testkit.Place(t, nil)
	for _, name := range names {
		testkit.Put(t, dir, map[string]string{"home/" + name: `"old"`})
	}
	o, err := verbs.Open(place, rules.Flags{})
	testkit.Must(t, err)
	defer o.Close()
	home, err := o.Roots.Add(roots.Spec{Slug: "home", Path: dir + "/home", Kind: roots.Private})
	testkit.Must(t, err)

	finish, view := Keep(home, o.Log, names[:3], []string{"command"}), home.Files(0)
	for name, content := range map[string]string{
		"refreshed": `"new"`, "refused": `{"type": "command"}`, "unlisted": `"new"`,
	} {
		testkit.Must(t, afero.WriteFile(view, name, []byte(content), 0o600))
	}
	testkit.Must(t, view.Remove("deleted"))
	if warnings := finish(); len(warnings) != 1 {
		t.Errorf("the warnings are %q", warnings)
	}
	for _, name := range names {
		if got := testkit.Read(t, home.Path, name); (got != `"old"`) != (name == "refreshed") {
			t.Errorf("the host's %s holds %s", name, got)
		}
	}

	ShowHosts(home, names[:3])
	if got, err := afero.ReadFile(view, "deleted"); string(got) != `"old"` {
		t.Errorf("the next run reads %q: %v", got, err)
	}
}
