package verbs

import (
	"fmt"

	"github.com/agentfs-go/agentfs/ctl"
	"github.com/agentfs-go/agentfs/overlay"
)

// Checkpoints lists the saved states.
func Checkpoints(c *Call) (ctl.Checkpoints, error) {
	return ctl.Checkpoints{Checkpoints: convert(c.History.Checkpoints(), wireCheckpoint)}, nil
}

// Checkpoint saves the state of every root.
func Checkpoint(c *Call, request ctl.CheckpointRequest) (ctl.Checkpoint, error) {
	save := c.History.AgentCheckpoint
	if c.Owner {
		save = c.History.Checkpoint
	}
	taken, err := save(request.Label)
	if err == nil {
		c.Record(ctl.Event{Kind: ctl.EventCommand, Op: fmt.Sprint("checkpoint ", taken.ID), Detail: request.Label})
	}
	return wireCheckpoint(taken), err
}

// DeleteCheckpoint deletes ?checkpoint.
func DeleteCheckpoint(c *Call) (any, error) {
	id, err := c.History.DeleteCheckpoint(c.Query.Get("checkpoint"))
	if id != 0 {
		c.Record(ctl.Event{Kind: ctl.EventCommand, Op: fmt.Sprint("checkpoint --delete ", id)})
	}
	return nil, err
}

// Restore goes back to a checkpoint.
func Restore(c *Call, request ctl.RestoreRequest) (ctl.Restored, error) {
	saved, result, err := c.History.Restore(c.Ctx, request.Checkpoint, c.Owner)
	restored := ctl.Restored{Saved: wireCheckpoint(saved)}
	if result != nil { // the workspace's view is restored, even if another root's is not
		restored.Result = wireResult(result)
		c.Record(ctl.Event{Kind: ctl.EventCommand, Op: "restore", Detail: request.Checkpoint})
	}
	return restored, err
}

// Fork copies the overlay under a new name.
func Fork(c *Call, request ctl.ForkRequest) (any, error) {
	err := c.History.Fork(c.Ctx, request.Name)
	if err == nil {
		c.Record(ctl.Event{Kind: ctl.EventCommand, Op: "fork", Detail: request.Name})
	}
	return nil, err
}

func wireCheckpoint(c overlay.Checkpoint) ctl.Checkpoint {
	return ctl.Checkpoint{ID: c.ID, Label: c.Label, Automatic: c.Automatic, Time: c.Time, ByAgent: c.ByAgent}
}
