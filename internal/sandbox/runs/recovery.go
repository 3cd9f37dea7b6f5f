package runs

import (
	"bytes"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/agentfs-go/agentfs/ctl"
	"github.com/agentfs-go/agentfs/internal/durable"
	"github.com/agentfs-go/agentfs/internal/sandbox"
	"github.com/agentfs-go/agentfs/internal/verbs"
)

// A run brings rules of its own: what is hidden in home, what is masked, and which logins are kept. Its work in a copy
// is judged only when it is taken in, which after a kill is by another process. So those rules are saved.

func requestsFile(o *verbs.Overlay) string {
	return filepath.Join(o.Place.OverlayDir(), "copy", "requests")
}

// saveRequests saves those of the runs that are under way.
func (rs *Runs) saveRequests(o *verbs.Overlay) error {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	var requests []sandbox.Request
	for _, run := range rs.active {
		rules := *run
		rules.Command = ""
		requests = append(requests, rules)
	}
	data, err := json.Marshal(requests)
	if err != nil {
		return err
	}
	path := requestsFile(o)
	if saved, _ := os.ReadFile(path); bytes.Equal(saved, data) {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return durable.ReplaceUnsynced(path, data)
}

func loadRequests(o *verbs.Overlay) (requests []*sandbox.Request, err error) {
	data, err := os.ReadFile(requestsFile(o))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	err = json.Unmarshal(data, &requests)
	return requests, err
}

// Recover takes in the work that an earlier process has left in the copies, under the rules of the runs that did it.
// It is to be called before anything else looks at the overlay. Once it has succeeded, it does nothing.
func (rs *Runs) Recover(o *verbs.Overlay) error {
	rs.recovering.Lock()
	defer rs.recovering.Unlock()
	if rs.recovered || !rs.Copies.InUse(o) {
		rs.recovered = true
		return nil
	}
	h := new(Held)
	if err := rs.resumeRules(h, &verbs.Call{Overlay: o}); err != nil {
		// The work is worth more than those rules: the owner's policy still holds, and nothing lands unasked.
		o.Log.Add(ctl.Event{Kind: ctl.EventFault, Op: "copy", Detail: "the last run's own rules are lost: " + err.Error()})
	}
	err := rs.Copies.BeforeReading(o)
	rs.Copies.tellLater(h.Release())
	rs.recovered = err == nil
	return err
}

// resumeRules puts the saved rules in force until h is released.
func (rs *Runs) resumeRules(h *Held, c *verbs.Call) error {
	requests, err := loadRequests(c.Overlay)
	if err != nil {
		return err
	}
	for _, request := range requests {
		homes, _, err := rs.join(c, request)
		if err != nil {
			return err
		}
		h.undo = append(h.undo, func() { rs.leave(c, request) })
		if _, err := rs.conceal(h, c, request); err != nil {
			return err
		}
		for _, home := range homes {
			h.landLogins(c, home, request)
		}
	}
	return nil
}
