package policy_test

import (
	"testing"

	"github.com/agentfs-go/agentfs/policy"
)

func TestBothSpellingsOfALetterMatch(t *testing.T) {
	spellings := []string{"\u00e9", "e\u0301"}
	for _, typed := range spellings {
		file := "blacklist = ['" + typed + "/" + typed + "/']\n[[rule]]\npaths = ['*." + typed + "']\nallow = []\n"
		source, err := policy.Parse("test", []byte(file))
		if err != nil {
			t.Fatal(err)
		}
		rules := policy.New(source)
		for _, outer := range spellings {
			for _, inner := range spellings {
				if path := outer + "/" + inner + "/a"; !rules.Hidden(path, false) {
					t.Errorf("%+q does not hide %+q", typed, path)
				}
			}
			if allow, _ := rules.Rights("a."+outer, false); allow != 0 || rules.Why("a."+outer, false, policy.Read).Line != 3 {
				t.Errorf("%+q does not rule %+q", typed, outer)
			}
		}
		if rules.Hidden("e/e/a", false) {
			t.Errorf("%+q hides a name without the accent", typed)
		}
	}
}

func TestAMaskMatchesBothSpellings(t *testing.T) {
	spellings := []string{"\u00e9", "e\u0301"}
	for _, typed := range spellings {
		source, err := policy.Mask("test", []string{"/" + typed + "/keys"}, nil)
		if err != nil {
			t.Fatal(err)
		}
		rules := policy.New(source)
		for _, folder := range spellings {
			if why, _ := rules.Masked(folder + "/keys"); why == nil {
				t.Errorf("%+q does not mask %+q", typed, folder)
			}
		}
		if why, _ := rules.Masked("e/keys"); why != nil {
			t.Errorf("%+q masks a name without the accent", typed)
		}
	}
}
