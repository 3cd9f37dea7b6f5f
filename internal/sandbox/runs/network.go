package runs

import (
	"cmp"
	"slices"
	"sync/atomic"

	"github.com/agentfs-go/agentfs/ctl"
	"github.com/agentfs-go/agentfs/internal/sandbox"
	"github.com/agentfs-go/agentfs/internal/verbs"
)

// Event logs what a sandbox's network has refused, or done with a secret.
func Event(c *verbs.Call, event ctl.Event) (any, error) {
	event.Path = event.Path[:min(len(event.Path), maxTarget)]
	c.Record(event)
	return nil, nil
}

// Publish takes a run's ports, unless the run has ended.
func (rs *Runs) Publish(published sandbox.Published) {
	if ports, active := rs.ports.Load(published.ID); active {
		ports.(*atomic.Value).Store(published.Ports)
	}
}

// Ports returns those that the runs have published, in order.
func (rs *Runs) Ports() (all []ctl.Port) {
	for _, ports := range rs.ports.Range {
		published, _ := ports.(*atomic.Value).Load().([]ctl.Port)
		all = append(all, published...)
	}
	slices.SortFunc(all, func(a, b ctl.Port) int { return cmp.Or(a.Inside-b.Inside, a.Host-b.Host) })
	return all
}
