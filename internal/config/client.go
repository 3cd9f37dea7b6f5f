package config

import (
	"fmt"

	"github.com/agentfs-go/agentfs/policy"
)

// ClientPolicy reads the file of --policy, which has the keys of a workspace's own. An error is a [*policy.Error].
func ClientPolicy(path string) (*policy.Source, error) {
	data, err := read(path, path)
	if err == nil && data == nil {
		const fix = "--policy takes a file with a blacklist and rules, as in " + policy.WorkspaceFile
		err = &policy.Error{File: path, Message: "cannot be read: there is no such file", Fix: fix}
	}
	if err != nil {
		return nil, err
	}
	var table policy.Table
	doc, err := policy.Decode(path, data, &table)
	if err != nil {
		return nil, err
	}
	for i, rule := range table.Rules {
		if len(rule.Ask) > 0 {
			const fix = "approvals hold for the whole overlay, so put this rule in " + policy.WorkspaceFile
			return nil, doc.Fault(fmt.Sprintf("rule.%d.ask", i), "a client's own policy cannot ask", fix)
		}
	}
	return doc.Source("")
}
