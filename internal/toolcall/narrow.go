package toolcall

import (
	"encoding/json"
	"sync"

	"github.com/agentfs-go/agentfs/ctl"
	"github.com/agentfs-go/agentfs/policy"
	"github.com/agentfs-go/agentfs/tools"
)

// Narrow is what --read-only and --policy take from the client of one socket. A nil Narrow takes nothing.
// The rules of the file are read for each call, and arrive in verbs.Call.Narrow.
type Narrow struct {
	ReadOnly   bool   // immutable
	PolicyFile string // immutable; may be empty
	// AtStart are the rules as they first were. They go on holding, since a sandbox may have been allowed to write the file.
	AtStart []*policy.Source // immutable

	// The tools resolve a path's links, and then the rules judge it. turn keeps the client from
	// putting a link in between the two. It is taken before Tools.landing.
	turn sync.RWMutex
}

// IsReadOnly reports whether the client may change nothing.
func (n *Narrow) IsReadOnly() bool { return n != nil && n.ReadOnly }

func (n *Narrow) takeTurn(edits bool) (done func()) {
	switch {
	case n == nil || n.ReadOnly:
		return func() {}
	case edits:
		n.turn.Lock()
		return n.turn.Unlock
	}
	n.turn.RLock()
	return n.turn.RUnlock
}

// withholds reports whether the client goes without a tool. A restore would change files whatever the rules say.
func (n *Narrow) withholds(tool tools.Tool) bool {
	return n != nil && (tool.Name == "restore" || n.ReadOnly && !tool.ReadOnly)
}

func readOnlyResult(act string) tools.Result {
	return denial("a client with --read-only cannot " + act)
}

func denial(message string) tools.Result {
	failure := ctl.Error{Code: ctl.CodeDenied, Message: message, Hint: "only the owner can change that"}
	encoded, _ := json.Marshal(failure) // it holds only strings
	return tools.Result{Code: failure.Code, Error: failure.Message, Hint: failure.Hint, JSON: encoded}
}
