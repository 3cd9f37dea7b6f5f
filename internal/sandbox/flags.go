package sandbox

import (
	"cmp"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/agentfs-go/agentfs/internal/config"
	"github.com/agentfs-go/agentfs/internal/layout"
	"github.com/agentfs-go/agentfs/internal/problem"
)

// keptNet is the network of a kept sandbox, unless a flag or the config names one.
const keptNet = "private"

// Flags are those of the [Options] that shape a sandbox rather than one command in it, by the flag's name.
// They are how such options travel to the daemon, and stay with an overlay. One that was not given is absent.
type Flags map[string][]string

// networkFlags are those that say what the sandbox can reach, and what can reach it.
var networkFlags = [...]string{"net", "allow-host", "host-port", "publish"}

// pathFlags are those that take a path.
var pathFlags = [...]string{"allow-write", "native", "allow-read", "allow-socket", "device"}

// fields lists the options that are Flags. One that is left out here reaches only `run`.
func (o *Options) fields() (texts map[string]*string, lists map[string]*[]string) {
	texts = map[string]*string{"net": &o.Net, "profile": &o.Profile}
	lists = map[string]*[]string{"allow-host": &o.AllowHost, "allow-write": &o.AllowWrite, "native": &o.Native}
	lists["host-port"], lists["publish"], lists["secret"] = &o.HostPort, &o.Publish, &o.Secret
	lists["allow-read"], lists["allow-socket"], lists["device"] = &o.AllowRead, &o.AllowSocket, &o.Device
	texts["copy"], texts["unconfined"] = &o.Copy, &o.Unconfined
	return texts, lists
}

// flags returns the options that were given, with folders as they are meant from dir.
func (o Options) flags(dir, home string) (Flags, error) {
	f := Flags{}
	texts, lists := o.fields()
	for name, text := range texts {
		if *text != "" {
			f[name] = []string{*text}
		}
	}
	for name, list := range lists {
		for _, value := range *list {
			if !utf8.ValidString(value) {
				return nil, problem.Usage("rename it", "--%s cannot take %q, which is not UTF-8", name, value)
			}
			if slices.Contains(pathFlags[:], name) && value != "" {
				value = absolute(value, dir, home)
			}
			f[name] = append(f[name], value)
		}
	}
	return f, nil
}

func absolute(path, dir, home string) string {
	if strings.HasPrefix(path, "~/") { // a shell leaves the one in --flag=~/dir alone
		path = home + path[1:]
	}
	if !filepath.IsAbs(path) {
		return filepath.Join(dir, path)
	}
	return path
}

// setIn replaces those options that are Flags. It refuses a flag of a later release, which may have been meant to narrow.
func (f Flags) setIn(o *Options) error {
	texts, lists := o.fields()
	for _, text := range texts {
		*text = ""
	}
	for _, list := range lists {
		*list = nil
	}
	for name, values := range f {
		switch {
		case texts[name] != nil && len(values) == 1:
			*texts[name] = values[0]
		case lists[name] != nil:
			*lists[name] = values
		default:
			const fix = "use the agentfs that the overlay was started with; `agentfs stop` ends an older daemon"
			return problem.Usage(fix, "this version of agentfs does not know the sandbox's flag --%.40s", name)
		}
	}
	return nil
}

// With returns f with each given flag in place of its own. An empty value clears a list, but for --allow-host,
// where that would widen. A given network replaces all that belonged to the old one.
func (f Flags) With(given Flags, cfg *config.Config) Flags {
	merged := Flags{}
	maps.Copy(merged, f)
	if chosen := given.only("net", "allow-host"); len(chosen) > 0 {
		if !chosen.Same(f.only("net", "allow-host"), cfg) {
			merged = merged.without(networkFlags[:]...)
		}
	}
	for name, values := range given {
		if name != "allow-host" {
			values = slices.DeleteFunc(slices.Clone(values), func(value string) bool { return value == "" })
		}
		merged[name] = values
		if len(values) == 0 {
			delete(merged, name)
		}
	}
	return merged
}

func (f Flags) only(names ...string) Flags {
	chosen := Flags{}
	for _, name := range names {
		if values, given := f[name]; given {
			chosen[name] = values
		}
	}
	return chosen
}

func (f Flags) without(names ...string) Flags {
	rest := Flags{}
	maps.Copy(rest, f)
	maps.DeleteFunc(rest, func(name string, _ []string) bool { return slices.Contains(names, name) })
	return rest
}

// Same reports whether two sets of flags make the same kept sandbox.
func (f Flags) Same(other Flags, cfg *config.Config) bool {
	return maps.EqualFunc(f.normal(cfg), other.normal(cfg), slices.Equal)
}

func (f Flags) normal(cfg *config.Config) Flags {
	normal := Flags{}
	for name, values := range f {
		values = slices.Clone(values)
		switch name {
		case "copy", "unconfined":
			if !slices.Contains(values, on) {
				continue
			}
		case "allow-host", "host-port", "publish":
			values = strings.Split(strings.ReplaceAll(strings.Join(values, ","), " ", ""), ",")
		}
		if slices.Contains(pathFlags[:], name) {
			for i, path := range values {
				values[i] = filepath.Clean(path)
			}
		}
		slices.Sort(values)
		normal[name] = slices.Compact(values)
	}
	if len(f["net"])+len(f["allow-host"])+len(cfg.Sandbox.AllowHost) == 0 {
		normal["net"] = []string{cmp.Or(cfg.Sandbox.Net, keptNet)}
	}
	return normal
}

// String returns the flags as they would be typed.
func (f Flags) String() string {
	var words []string
	for _, name := range slices.Sorted(maps.Keys(f)) {
		for _, value := range f[name] {
			if name != "copy" && name != "unconfined" {
				words = append(words, "--"+name, layout.Quote(value))
			} else if value == on {
				words = append(words, "--"+name)
			}
		}
	}
	return cmp.Or(strings.Join(words, " "), "none")
}
