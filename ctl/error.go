package ctl

// Codes of an [Error]. A tool's own failures are results, not Errors, and have codes of their own.
const (
	CodeInvalid  = "invalid"   // wrong usage
	CodePolicy   = "policy"    // a policy or config file is wrong
	CodeConflict = "conflict"  // nothing was changed; see Error.Conflicts
	CodeDenied   = "denied"    // not allowed from this socket or this peer
	CodeNotFound = "not_found" // no such route, tool, root or approval
	CodeTooLarge = "too_large" // past a stated limit
	CodeBusy     = "busy"      // the overlay or its mount is in use
	CodeStopping = "stopping"  // the daemon is on its way out and did nothing: try again
	CodeNoDaemon = "no_daemon" // nothing listens on the socket
	CodeFailed   = "failed"    // anything else
)

// Error is the body of every answer whose status is not 200. It has the shape of a failed tool
// result, so that a caller needs only one check.
type Error struct {
	Success   bool   `json:"success"` // always false
	Code      string `json:"code"`
	Message   string `json:"error"`
	Hint      string `json:"hint,omitempty"`
	Conflicts []Note `json:"conflicts,omitempty"`
}

func (e *Error) Error() string { return e.Message }
