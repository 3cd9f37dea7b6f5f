package sandbox

import (
	"encoding/json"
	"net/url"
	"slices"
	"testing"

	"github.com/agentfs-go/agentfs/internal/config"
	"github.com/agentfs-go/agentfs/internal/testkit"
)

func flagsOf(t *testing.T, query string) Flags {
	values, err := url.ParseQuery(query)
	testkit.Must(t, err)
	return Flags(values)
}

func TestGivenFlagsReplaceTheSavedOnes(t *testing.T) {
	for _, c := range []struct{ saved, given, want string }{
		{"net=none&native=/a", "", "--native /a --net none"},
		{"net=none&native=/a", "native=/b", "--native /b --net none"},
		{"net=none&native=/a", "native=", "--net none"},
		{"net=host", "allow-host=a", "--allow-host a"},
		{"allow-host=a&host-port=1", "net=none", "--net none"},
		{"host-port=1", "net=private", "--host-port 1 --net private"},
		{"allow-host=a", "allow-host=", "--allow-host "}, // which a plan refuses
	} {
		if got := flagsOf(t, c.saved).With(flagsOf(t, c.given), new(config.Config)).String(); got != c.want {
			t.Errorf("%s with %s is %s, want %s", c.saved, c.given, got, c.want)
		}
	}
}

func TestFlagsAreTheSameIfTheirSandboxIs(t *testing.T) {
	offline := new(config.Config)
	offline.Sandbox.Net = "none"
	for _, c := range []struct {
		a, b string
		cfg  *config.Config
		want bool
	}{
		{"", "net=private", new(config.Config), true},
		{"", "net=private", offline, false},
		{"", "net=none", offline, true},
		{"allow-host=a, b&native=/x/", "allow-host=b&allow-host=a&native=/x", offline, true},
		{"allow-host=a", "allow-host=a,b", offline, false},
	} {
		if flagsOf(t, c.a).Same(flagsOf(t, c.b), c.cfg) != c.want {
			t.Errorf("%s and %s: not %t", c.a, c.b, c.want)
		}
	}
}

func TestAFlagOfALaterReleaseIsRefused(t *testing.T) {
	if err := flagsOf(t, "no-clock=true").setIn(new(Options)); err == nil {
		t.Error("it was ignored")
	}
}

func TestNetworksFromNarrowToWide(t *testing.T) {
	order := []string{"net=none", "allow-host=a", "allow-host=a,b", "net=private", "net=private&host-port=1", "net=host"}
	for i, last := range order {
		for j, now := range order {
			if Narrower(flagsOf(t, last), flagsOf(t, now)) != (i < j) || Narrower(nil, flagsOf(t, now)) {
				t.Errorf("%s, and then %s", last, now)
			}
		}
	}
}

func TestATrialHasTheNarrowerNetworkAndNoWayToWrite(t *testing.T) {
	for _, c := range []struct {
		kept       Flags
		last, want string
	}{
		{nil, "", "none"},
		{nil, "net=host", "--net host"},
		{Flags{}, "net=host", "none"},
		{flagsOf(t, "host-port=1&publish=2:3&allow-write=/a&native=/b"), "net=host", "--host-port 1"},
		{flagsOf(t, "net=host&profile=claude"), "net=none", "--net none --profile claude"},
		{nil, "net=private&secret=A@a", "--net private --secret 'A@a'"},
		{flagsOf(t, "secret=A@a"), "net=none", "--net none --secret none"},
	} {
		if got, err := ForTrial(c.kept, flagsOf(t, c.last), new(config.Config)); err != nil || got.String() != c.want {
			t.Errorf("%v after %s: got %v, %v", c.kept, c.last, got, err)
		}
	}
}

func TestWordsOfAnyBytesTravel(t *testing.T) {
	sent, got := Words{"", "a b/%41+", "\xff\n"}, Words{}
	data, err := json.Marshal(sent)
	testkit.Must(t, err)
	if err := json.Unmarshal(data, &got); err != nil || !slices.Equal(got, sent) {
		t.Errorf("got %q, %v", got, err)
	}
}
