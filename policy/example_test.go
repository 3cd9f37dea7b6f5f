package policy_test

import (
	"fmt"
	"log"

	"github.com/agentfs-go/agentfs/policy"
)

func Example() {
	workspace, err := policy.Parse(policy.WorkspaceFile, []byte(`
[[rule]]
paths = ["docs/"]
allow = ["read"]
`))
	if err != nil {
		log.Fatal(err)
	}
	flags, err := policy.Lists("--blacklist", []string{"*.pem"}, nil)
	if err != nil {
		log.Fatal(err)
	}
	rules := policy.New(workspace, flags)

	allow, _ := rules.Rights("docs/index.md", false)
	fmt.Println(allow, "only, by", rules.Why("docs/index.md", false, policy.Write))
	fmt.Println(rules.Hidden("deploy/key.pem", false), rules.Secret(".env"))
	// Output:
	// read only, by rule "docs/" (.agentfs.toml:3)
	// true true
}
