package network

import (
	"maps"
	"slices"
	"strings"
)

// Environ returns a command's environment with what its programs need to use the network, and with no secret's value.
func (n *Network) Environ(env []string) []string {
	env = n.plan.Secrets.Conceal(env...)
	getenv := func(name string) string { return lookUp(env, name) }
	variables := n.proxyVariables(getenv)
	if n.broker != nil {
		maps.Copy(variables, n.broker.Variables(getenv))
	}
	env = slices.DeleteFunc(env, func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		_, replaced := variables[name]
		return replaced
	})
	for _, name := range slices.Sorted(maps.Keys(variables)) {
		env = append(env, name+"="+variables[name])
	}
	return env
}

// proxyVariables leaves a proxy that the owner has named with --env.
func (n *Network) proxyVariables(getenv func(string) string) map[string]string {
	variables := map[string]string{}
	if n.proxyURL == "" {
		return variables
	}
	// Curl takes only the lower-case http_proxy.
	for _, name := range []string{"http_proxy", "https_proxy", "all_proxy", "HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY"} {
		if getenv(name) == "" {
			variables[name] = n.proxyURL
		}
	}
	for _, name := range []string{"no_proxy", "NO_PROXY"} {
		variables[name] = strings.Trim(n.ownHosts()+","+getenv(name), ",")
	}
	variables["NODE_USE_ENV_PROXY"] = "1"
	return variables
}

// ownHosts lists the sandbox's own loopback for NO_PROXY, but for the forms in which the proxy is the only way to the host's.
func (n *Network) ownHosts() string {
	const byName = "localhost,.localhost"
	switch {
	case !slices.ContainsFunc(loopbacks[:], n.plan.listsEveryPort):
		return byName + ",127.0.0.1,127.0.0.0/8,0.0.0.0,::1"
	case n.plan.listsLocalhost():
		return ""
	}
	return byName
}
