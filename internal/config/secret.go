package config

import (
	"fmt"
	"slices"

	"github.com/agentfs-go/agentfs/policy"
)

// Secret is a [[secret]] table: a value that a sandbox can send to some hosts, and never sees.
// It comes from one of Env, File and Command, or else from the variable Name.
type Secret struct {
	Name    string   `toml:"name"`
	Hosts   []string `toml:"hosts"` // as in allow_host
	Env     string   `toml:"env"`
	File    string   `toml:"file"`    // as it was written, for [Expand]
	Command string   `toml:"command"` // for sh -c
}

// check quotes no name back: the value may have been pasted in its place.
func (s Secret) check(doc *policy.Document, table string) error {
	whole := table[:len(table)-1]
	sources := slices.DeleteFunc([]string{s.Env, s.File, s.Command}, func(source string) bool { return source == "" })
	switch {
	case !IsVariableName(s.Name):
		return doc.Fault(whole, "this secret's name is not that of a variable", `write name = "GH_TOKEN"`)
	case len(s.Hosts) == 0:
		return doc.Fault(whole, "this secret has no hosts", `write hosts = ["api.github.com"]`)
	case len(sources) > 1:
		return doc.Fault(whole, "this secret has more than one source", "keep one of env, file and command")
	case s.Env != "" && !IsVariableName(s.Env):
		return doc.Fault(table+"env", "env is not the name of a variable", "write the name, and keep the value in that variable")
	case s.File != "" && !startsAtRoot(s.File):
		return doc.Fault(table+"file", "file is not an absolute path", "start it with / or ~/")
	}
	return checkHosts(doc, table+"hosts", s.Hosts, true)
}

func checkSecrets(doc *policy.Document, table string, secrets []Secret) error {
	for i, secret := range secrets {
		own := fmt.Sprintf("%ssecret.%d", table, i)
		if err := secret.check(doc, own+"."); err != nil {
			return err
		}
		if slices.ContainsFunc(secrets[:i], func(earlier Secret) bool { return earlier.Name == secret.Name }) {
			return doc.Fault(own, "an earlier secret has this name", "list all its hosts in one [[secret]]")
		}
	}
	return nil
}
