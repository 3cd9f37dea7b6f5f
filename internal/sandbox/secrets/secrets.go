// Package secrets lets a sandbox use a value that it never sees. Inside, a variable holds a
// placeholder. A [Broker] ends TLS for the secret's hosts, and swaps the placeholder for the value
// in the headers of each request that names the server that it has verified.
//
// It does not stop the sandbox from using a secret for all that its hosts allow, nor a host from
// sending the value back in another form.
package secrets

import (
	"cmp"
	"slices"
	"strings"

	"github.com/agentfs-go/agentfs/internal/config"
	"github.com/agentfs-go/agentfs/internal/dotenv"
	"github.com/agentfs-go/agentfs/internal/problem"
)

const (
	// None is the value of --secret that leaves out the config's secrets.
	None = "none"
	// minConcealed is the length from which a value is looked for in other text. A shorter one is there by chance.
	minConcealed = 8

	flagForm = "write --secret NAME@HOST[,HOST], and keep the value in the variable NAME"
)

// Placeholder returns what a sandbox sees in place of the secret of this name. It is the same in
// every sandbox, tells nothing of the value, needs no quoting, and is no part of another name's.
func Placeholder(name string) string { return dotenv.Placeholder(name) }

// Secret is one secret of a sandbox.
type Secret struct {
	Name  string
	Hosts []config.Host

	source config.Secret
	value  string // once it is read
}

// Set is the secrets of a sandbox. Their names differ.
type Set []Secret

// Choose returns the secrets that flags and config name, without their values. A flag replaces the
// hosts of the config's secret of that name, as a workspace's table replaces the general one.
func Choose(flags []string, cfg *config.Config) (Set, error) {
	sources, hosts := map[string]config.Secret{}, map[string][]string{}
	var names []string
	for _, source := range cfg.Secrets {
		sources[source.Name] = source
		if !slices.Contains(flags, None) {
			names = append(names, source.Name)
		}
	}
	for _, flag := range flags {
		name, list, _ := strings.Cut(flag, "@")
		switch {
		case flag == None:
			continue
		case !config.IsVariableName(name) || list == "": // it is not quoted back: it may be the value
			return nil, problem.Usage(flagForm, "--secret takes the name of a variable, then @ and its hosts")
		}
		names, hosts[name] = append(names, name), append(hosts[name], list)
	}
	slices.Sort(names)
	var set Set
	for _, name := range slices.Compact(names) {
		secret, listed := Secret{Name: name, source: sources[name]}, hosts[name]
		if listed == nil {
			listed = secret.source.Hosts
		}
		var err error
		if secret.Hosts, err = cfg.Hosts(listed...); err != nil {
			return nil, problem.Usage(config.HostForms+", or @PROFILE", "a secret's hosts: %v", err)
		}
		set = append(set, secret)
	}
	return set, nil
}

// IsSource reports whether a variable holds the value of one of the config's secrets, in use or not.
func IsSource(cfg *config.Config, variable string) bool {
	return slices.ContainsFunc(cfg.Secrets, func(s config.Secret) bool {
		return s.File+s.Command == "" && cmp.Or(s.Env, s.Name) == variable
	})
}

// Files returns the files that hold the values of the config's secrets, as they were written.
func Files(cfg *config.Config) (paths []string) {
	for _, secret := range cfg.Secrets {
		if secret.File != "" {
			paths = append(paths, secret.File)
		}
	}
	return paths
}

// Conceal returns texts with a placeholder wherever one has a secret's value: another variable,
// say, or an argument that the owner's shell has expanded.
func (set Set) Conceal(texts ...string) []string {
	texts = slices.Clone(texts)
	for _, secret := range set {
		if len(secret.value) < minConcealed {
			continue
		}
		for i, text := range texts {
			texts[i] = strings.ReplaceAll(text, secret.value, Placeholder(secret.Name))
		}
	}
	return texts
}
