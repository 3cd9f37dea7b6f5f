package args

import (
	"encoding/json"
	"reflect"
	"slices"
	"strings"
	"testing"
)

type sample struct {
	Path  string `arg:"path,required" doc:"A path."`
	Limit int    `arg:"limit" default:"5" min:"1" doc:"A limit."`
	Mode  string `arg:"mode" enum:"fast,slow" default:"fast" doc:"A mode."`
	Pages []int  `arg:"pages" doc:"Some pages."`
}

func TestDecodeFillsDefaultsAndNamesWhatIsWrong(t *testing.T) {
	var got sample
	err := Decode([]byte(`{"path": "a", "limit": null, "pages": 2}`), &got)
	if want := (sample{"a", 5, "fast", []int{2}}); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v", got, err)
	}
	for arguments, named := range map[string]string{
		`{}`: "path", `{"path": "a", "limit": 0}`: "limit",
		`{"path": "a", "mode": "x"}`: "mode", `{"path": "a", "lmit": 1}`: "lmit",
	} {
		if err := Decode([]byte(arguments), new(sample)); err == nil || !strings.Contains(err.Error(), named) {
			t.Errorf("%s: %v", arguments, err)
		}
	}
}

func TestTheSchemaSaysWhatDecodeChecks(t *testing.T) {
	var schema struct {
		Required   []string
		Properties map[string]struct {
			Minimum int
			Enum    []string
		}
	}
	err := json.Unmarshal(Schema(reflect.TypeFor[sample]()), &schema)
	bounded := schema.Properties["limit"].Minimum == 1 && len(schema.Properties["mode"].Enum) == 2
	if err != nil || !bounded || !slices.Equal(schema.Required, []string{"path"}) {
		t.Errorf("got %+v, %v", schema, err)
	}
}
