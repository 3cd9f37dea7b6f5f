package tools

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"
)

var update = flag.Bool("update", false, "write the reference page anew")

const referencePage = "../docs/tools-reference.md"

func TestReferenceIsCurrent(t *testing.T) {
	var page strings.Builder
	page.WriteString("# Tool reference\n\nEach tool's arguments and result. [Tools](tools.md) has the rules that they share.\n" +
		"This page is generated: `go test ./tools -run Reference -update`.\n")
	for _, d := range declarations() {
		kind := "It changes state."
		if d.traits&readOnly != 0 {
			kind = "Read-only."
		}
		fmt.Fprintf(&page, "\n## %s\n\n%s %s\n\n| argument | type | default | |\n|---|---|---|---|\n", d.name, markdown(d.description), kind)
		describeArguments(t, &page, d)
		page.WriteString("\n| result | |\n|---|---|\n")
		for _, field := range reflect.VisibleFields(d.result) {
			if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); field.Tag.Get("doc") != "" {
				fmt.Fprintf(&page, "| `%s` | %s |\n", name, markdown(field.Tag.Get("doc")))
			}
		}
	}
	if *update {
		if err := os.WriteFile(referencePage, []byte(page.String()), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if saved, err := os.ReadFile(referencePage); err != nil || string(saved) != page.String() {
		t.Errorf("%s is out of date (%v): run go test ./tools -run Reference -update", referencePage, err)
	}
}

func markdown(s string) string { return strings.NewReplacer("*", `\*`, "|", `\|`).Replace(s) }

type property struct {
	Type, Description string
	Enum              []string
	Default           json.RawMessage
	Minimum, Maximum  json.Number
	Items             *property
	AnyOf             []property
}

func (p property) String() string {
	switch {
	case p.AnyOf != nil:
		return fmt.Sprint(p.AnyOf[0], " or ", p.AnyOf[1])
	case p.Items != nil:
		return fmt.Sprint("list of ", p.Items)
	case p.Enum != nil:
		return "`" + strings.Join(p.Enum, "`, `") + "`"
	case p.Maximum != "":
		return fmt.Sprintf("%s, %s to %s", p.Type, p.Minimum, p.Maximum)
	case p.Minimum != "":
		return fmt.Sprintf("%s, from %s", p.Type, p.Minimum)
	}
	return p.Type
}

// describeArguments goes by the published schema, so it checks that too.
func describeArguments(t *testing.T, page *strings.Builder, d declaration) {
	var schema struct {
		Properties map[string]property
		Required   []string
	}
	if err := json.Unmarshal(d.describe().InputSchema, &schema); err != nil {
		t.Fatalf("the schema of %s: %v", d.name, err)
	}
	for _, field := range reflect.VisibleFields(d.arguments) {
		name, _, _ := strings.Cut(field.Tag.Get("arg"), ",")
		if name == "" {
			continue
		}
		p, fallback := schema.Properties[name], ""
		if slices.Contains(schema.Required, name) {
			fallback = "required"
		} else if p.Default != nil {
			fallback = "`" + string(p.Default) + "`"
		}
		if p.Description == "" {
			t.Errorf("%s of %s has no description", name, d.name)
		}
		fmt.Fprintf(page, "| `%s` | %v | %s | %s |\n", name, p, fallback, markdown(p.Description))
	}
}
