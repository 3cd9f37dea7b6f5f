package outline

import (
	"reflect"
	"testing"
)

type sample struct {
	Rules []struct {
		Paths []string `toml:"paths"`
	} `toml:"rule"`
}

func TestValuesAndFaultsHaveTheirLines(t *testing.T) {
	const start = "[[rule]]\npaths = ['a']\n[[rule]]\n"
	values, fault := Read([]byte(start+"paths = [\n'b']"), reflect.TypeFor[*sample]())
	if got := values["rule.1.paths.0"]; fault != nil || got != (Value{Line: 5, Text: "b"}) {
		t.Errorf("got %+v, %+v", got, fault)
	}
	for _, wrong := range []string{"Paths = ['b']", "paths = 'b'", "paths = [1]"} {
		if _, fault := Read([]byte(start+wrong), reflect.TypeFor[*sample]()); fault == nil || fault.Line != 4 {
			t.Errorf("%s: %+v", wrong, fault)
		}
	}
}
