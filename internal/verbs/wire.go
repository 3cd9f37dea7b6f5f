package verbs

import (
	"github.com/agentfs-go/agentfs/ctl"
	"github.com/agentfs-go/agentfs/overlay"
)

// list makes a slice that is sent as [] and never as null.
func list[T any](items []T) []T {
	if items == nil {
		return []T{}
	}
	return items
}

func convert[From, To any](items []From, one func(From) To) []To {
	converted := make([]To, len(items))
	for i, item := range items {
		converted[i] = one(item)
	}
	return converted
}

func wireNotes(notes []overlay.Note) []ctl.Note {
	return convert(notes, func(n overlay.Note) ctl.Note {
		return ctl.Note{Name: ctl.NameOf(n.Path), Why: n.Why, ConflictKind: n.ConflictKind}
	})
}
