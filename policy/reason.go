package policy

import "fmt"

// Reason names what decided about a path. The zero value says that nothing did.
type Reason struct {
	Kind    string // "blacklist", "rule", "secret", "reveal", "mask" or "root"
	Pattern string // as it was written; for a secret, the file's name
	File    string // the file or flag that holds the pattern
	Line    int    // 0 if File is not a file
}

// String gives the reason as in `rule "lib/frozen/" (.agentfs.toml:3)`.
func (r Reason) String() string {
	switch r.Kind {
	case "":
		return "no rule"
	case "secret":
		return fmt.Sprintf("built-in secret name %q", r.Pattern)
	}
	return fmt.Sprintf("%s %q (%s)", r.Kind, r.Pattern, place(r.File, r.Line))
}

func place(file string, line int) string {
	if line == 0 {
		return file
	}
	return fmt.Sprintf("%s:%d", file, line)
}

// Error is a fault in a policy file or a flag.
type Error struct {
	File    string // the file or flag
	Line    int    // 0 if the fault has no line
	Message string
	Fix     string // how to mend it, or ""
}

func (e *Error) Error() string { return place(e.File, e.Line) + ": " + e.Message }

// Hint says how to mend the fault.
func (e *Error) Hint() string { return e.Fix }
