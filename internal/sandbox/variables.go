package sandbox

import (
	"maps"
	"slices"
	"strings"

	"github.com/agentfs-go/agentfs/internal/display"
)

// Variables are what stays with an overlay of its kept sandbox's --env and --env-file: NAME for a variable that is
// passed in, and NAME= for one that was given a value. A value may be a key, so it is only ever in memory.
type Variables []string

// With returns the variables of a sandbox that a caller brings up. The caller may be nil.
func (v Variables) With(caller *Caller) Variables {
	if caller == nil || len(caller.Env) == 0 {
		return v
	}
	given := Variables{}
	for name := range environmentOf(pick(caller.Environ, caller.Env)) {
		given = append(given, name)
	}
	for name := range environmentOf(assignments(caller.Env)) {
		given = append(given, name+"=")
	}
	slices.Sort(given)
	return given
}

// passed returns the names of those that come from the caller's environment.
func (v Variables) passed() []string { return slices.DeleteFunc(slices.Clone(v), assigns) }

// values returns NAME=value for each that a caller has a value for.
func (v Variables) values(caller *Caller) []string {
	return slices.Concat(pick(caller.Environ, v.passed()), assignments(caller.Env))
}

// resumed says what a sandbox gets of them, and what it lacks, when it comes up again without those flags.
func (v Variables) resumed(values []string) (warnings []string) {
	var had, lacked []string
	known := environmentOf(values)
	for _, entry := range v {
		name := strings.TrimSuffix(entry, "=")
		if _, has := known[name]; has {
			had = append(had, name)
		} else {
			lacked = append(lacked, name)
		}
	}
	if len(had) > 0 {
		warnings = append(warnings, "the overlay's --env passes in "+display.Some(had)+"; after `agentfs stop`, --env '' ends that")
	}
	if len(lacked) > 0 {
		warnings = append(warnings, "the values of --env and --env-file are never stored, so give these again: "+display.Some(lacked))
	}
	return warnings
}

// OtherVariables names those for which a caller's --env and --env-file ask for another sandbox than this one.
func (k *Kept) OtherVariables(caller *Caller) (names []string) {
	if caller == nil {
		return nil
	}
	asked := k.Variables.With(caller)
	if slices.Contains(caller.Env, "") { // it asks for no others
		names = slices.DeleteFunc(slices.Clone(k.Variables), func(entry string) bool { return slices.Contains(asked, entry) })
	}
	names = append(names, slices.DeleteFunc(slices.Clone(asked), func(entry string) bool { return slices.Contains(k.Variables, entry) })...)
	had := environmentOf(k.given)
	for name, value := range environmentOf(assignments(caller.Env)) {
		if earlier, known := had[name]; known && earlier != value {
			names = append(names, name)
		}
	}
	return slices.Sorted(maps.Keys(environmentOf(names)))
}

// ownVariables returns the entries of a caller's Env, but for the empty one that clears the overlay's.
func ownVariables(caller *Caller) []string {
	return slices.DeleteFunc(slices.Clone(caller.Env), func(entry string) bool { return entry == "" })
}

func assigns(entry string) bool { return strings.Contains(entry, "=") }

func assignments(entries []string) []string {
	return slices.DeleteFunc(slices.Clone(entries), func(entry string) bool { return !assigns(entry) })
}
