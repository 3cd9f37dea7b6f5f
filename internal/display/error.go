package display

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/agentfs-go/agentfs/ctl"
	"github.com/agentfs-go/agentfs/internal/problem"
	"github.com/agentfs-go/agentfs/policy"
)

// AsError gives any error the shape that is sent and shown. An error may bring a hint by having
// a Hint method.
func AsError(err error) *ctl.Error {
	shaped := ctl.Error{Code: string(problem.CodeOf(err))}
	var known *ctl.Error
	var hinted interface{ Hint() string }
	if errors.As(err, &known) {
		shaped = *known
	} else if errors.As(err, &hinted) {
		shaped.Hint = hinted.Hint()
	} else if IsFull(err) {
		shaped.Hint = "nothing is lost; make room on that disk: `agentfs gc --all` frees what agentfs no longer needs"
	}
	if fault := new(*policy.Error); errors.As(err, fault) {
		shaped.Code = ctl.CodePolicy
	}
	shaped.Message = err.Error()
	return &shaped
}

// Error writes "agentfs: what went wrong", any conflicts, and then "hint:" lines.
func Error(w io.Writer, err error) {
	shaped := AsError(err)
	fmt.Fprintf(w, "agentfs: %s\n", EscapeText(shaped.Message))
	for _, conflict := range shaped.Conflicts {
		fmt.Fprintf(w, "  %s: %s\n", Escape(conflict.Raw()), Escape(conflict.Why))
	}
	for line := range strings.Lines(shaped.Hint) {
		fmt.Fprintf(w, "hint: %s\n", Escape(strings.TrimSuffix(line, "\n")))
	}
}

// TakesName reports whether a verb is about the one overlay that -n chooses.
func TakesName(verb string) bool {
	return !slices.Contains([]string{"list", "remove", "doctor", "gc", "adopt"}, verb)
}

// ForOverlay adds a flag such as " -n other" to each command that a hint suggests, unless it names an overlay.
func ForOverlay(hint, flag string) string {
	parts := strings.Split(hint, "`")
	for i := 1; i < len(parts)-1; i += 2 {
		if rest, ok := strings.CutPrefix(parts[i], "agentfs "); ok && !strings.Contains(parts[i], " -n ") {
			if verb, _, _ := strings.Cut(rest, " "); TakesName(verb) {
				parts[i] = "agentfs" + flag + " " + rest
			}
		}
	}
	return strings.Join(parts, "`")
}

// Warn writes warnings, one a line.
func Warn(w io.Writer, warnings ...string) {
	for _, warning := range warnings {
		fmt.Fprintf(w, "agentfs: warning: %s\n", EscapeText(warning))
	}
}
