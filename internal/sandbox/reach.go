package sandbox

import (
	"cmp"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/agentfs-go/agentfs/internal/config"
	"github.com/agentfs-go/agentfs/internal/sandbox/secrets"
)

// reachOf returns the flags that would give a sandbox, under any config, what these let it reach under this one.
func reachOf(options Options, cfg *config.Config) Flags {
	reach, _ := options.flags("/", "/") // a plan has met any fault
	reach = reach.only("allow-host", "host-port", "secret")
	if options.Net == "" && len(cfg.Sandbox.AllowHost) > 0 {
		reach["allow-host"] = slices.Concat(cfg.Sandbox.AllowHost, options.AllowHost)
	}
	if len(reach["allow-host"]) == 0 {
		reach["net"] = []string{cmp.Or(options.Net, cfg.Sandbox.Net, options.usualNet, "host")}
	}
	if slices.Contains(reach["net"], "host") && options.network().NeedOwn(cfg) {
		reach["net"] = []string{"private"}
	}
	return reach
}

// Network returns those of the flags that choose a network.
func (f Flags) Network() Flags { return f.only(networkFlags[:]...) }

// SecretNames returns the variables that --secret keeps from the sandbox.
func (f Flags) SecretNames() (names []string) {
	for _, flag := range f["secret"] {
		if name, _, hasHosts := strings.Cut(flag, "@"); hasHosts {
			names = append(names, name)
		}
	}
	return names
}

// width orders networks by how much they reach.
func (f Flags) width() int {
	if len(f["allow-host"]) > 0 {
		return 1
	}
	return slices.IndexFunc([]string{"none", "", "private", "host"}, func(net string) bool {
		return slices.Contains(f["net"], net)
	})
}

// Narrower reports whether the network of now reaches something that that of last did not. Both are from
// [Request.Reach], and last may be empty.
func Narrower(last, now Flags) bool {
	if len(last) == 0 || last.width() != now.width() {
		return len(last) > 0 && last.width() < now.width()
	}
	none := new(config.Config)
	last, now = last.normal(none), now.normal(none)
	return slices.ContainsFunc([]string{"allow-host", "host-port"}, func(name string) bool {
		return slices.ContainsFunc(now[name], func(entry string) bool { return !slices.Contains(last[name], entry) })
	})
}

// NoWiderThan keeps the default from widening a network that only a config had narrowed: one that has been emptied
// since, or that a caller with another environment does not find. last is from [Request.Reach], and may be empty.
func (f Flags) NoWiderThan(last Flags, cfg *config.Config) (narrowed Flags, warnings []string) {
	last = last.only("net", "allow-host")
	isChosen := len(f.only("net", "allow-host"))+len(cfg.Sandbox.AllowHost) > 0 || cfg.Sandbox.Net != ""
	if isChosen || !Narrower(last, Flags{"net": {keptNet}}) {
		return f, nil
	}
	narrowed = f.without()
	maps.Copy(narrowed, last)
	return narrowed, []string{"the config no longer names a network, so the sandbox keeps the one that it had (" +
		last.String() + "); after `agentfs stop`, --net private widens it"}
}

// ForTrial returns the flags of a sandbox that is to keep nothing, and to have an overlay's network: that of its
// kept sandbox, whose flags may be nil, or that of its last run if that was narrower.
func ForTrial(kept, last Flags, cfg *config.Config) (Flags, error) {
	options := Options{usualNet: keptNet}
	if err := kept.setIn(&options); err != nil {
		return nil, err
	}
	trial := kept.without("allow-write", "native", "publish")
	if len(last) > 0 && (kept == nil || Narrower(last, reachOf(options, cfg))) {
		trial = trial.without(networkFlags[:]...).With(last, cfg)
		if last.width() == 0 && len(trial["secret"]) > 0 { // they need a network
			trial["secret"] = []string{secrets.None}
		}
	}
	return trial, nil
}

// AsTrial returns the options of a trial: the overlay's flags, from [ForTrial], under those that were given.
// What the overlay had only as a secret stays outside, also where the trial does not have that secret.
func (o Options) AsTrial(trial Trial, cfg *config.Config, dir, home string) (Options, error) {
	given, err := o.flags(dir, home)
	if err == nil {
		err = trial.Flags.With(given, cfg).setIn(&o)
	}
	o.usualNet, o.trial = keptNet, true
	inUse, _ := secrets.Choose(o.Secret, cfg) // the plan reports a fault
	o.Environ = slices.DeleteFunc(os.Environ(), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		isRead := slices.ContainsFunc(inUse, func(s secrets.Secret) bool { return s.Name == name })
		return slices.Contains(trial.Secrets, name) && !isRead && !lists(o.Env, name)
	})
	return o, err
}
