package keeper

import (
	"encoding/json"
	"os"
	"path/filepath"

	"github.com/agentfs-go/agentfs/ctl"
	"github.com/agentfs-go/agentfs/internal/durable"
	"github.com/agentfs-go/agentfs/internal/layout"
	"github.com/agentfs-go/agentfs/internal/sandbox"
	"github.com/agentfs-go/agentfs/internal/sandbox/transcript"
)

// stored is what outlasts the daemon of the command that `agentfs start` began, besides its output.
type stored struct {
	ctl.Command
	Size sandbox.Size `json:"size"`
}

func storedPath(place layout.Place) string { return filepath.Join(place.OverlayDir(), "started.json") }
func outputPath(place layout.Place) string { return filepath.Join(place.OverlayDir(), "started.out") }

// Started returns the command that was last started in an overlay that has no daemon, or nil.
func Started(place layout.Place) *ctl.Command {
	if record := readStored(place); record != nil {
		return &record.Command
	}
	return nil
}

func readStored(place layout.Place) *stored {
	record := new(stored)
	if data, err := os.ReadFile(storedPath(place)); err != nil || json.Unmarshal(data, record) != nil {
		return nil
	}
	if record.Activity != ctl.ActivityEnded {
		record.Activity, record.Error = ctl.ActivityEnded, "the overlay's daemon died, and the command with it"
	}
	return record
}

func loadStarted(place layout.Place) *command {
	record := readStored(place)
	if record == nil {
		return nil
	}
	over := make(chan struct{})
	close(over)
	output, err := transcript.Load(outputPath(place))
	if err != nil {
		output = new(transcript.Transcript)
		output.Add([]byte("agentfs: the output is lost: "+err.Error()+"\r\n"), false)
	}
	return &command{
		id: record.ID, started: true, exited: over, done: over, state: record.Command,
		recording: &recording{transcript: output, size: record.Size},
	}
}

// keepStarted puts a new command on disk in place of the last.
// Preconditions: nothing has been added to its recording.
func (k *Keeper) keepStarted(cmd *command) (warnings []string) {
	k.storing.Lock()
	defer k.storing.Unlock()
	k.storedID = cmd.id
	output, err := transcript.Create(outputPath(k.overlay.Place))
	if err == nil {
		cmd.recording.transcript = output
		err = k.storeLocked(cmd, cmd.state)
	}
	if err != nil {
		return []string{"the command's output and status are kept only until the daemon ends: " + err.Error()}
	}
	return nil
}

// conclude gives a command its final state: on disk first, if it is the one that is kept there.
func (k *Keeper) conclude(cmd *command, state ctl.Command) {
	k.storing.Lock()
	defer k.storing.Unlock()
	if k.storedID == cmd.id {
		if err := k.storeLocked(cmd, state); err != nil {
			k.logFaults([]string{"the command's status is kept only until the daemon ends: " + err.Error()})
		}
	}
	cmd.mu.Lock()
	defer cmd.mu.Unlock()
	cmd.state = state
}

// Preconditions: k.storing is held.
func (k *Keeper) storeLocked(cmd *command, state ctl.Command) error {
	data, err := json.Marshal(stored{state, cmd.recording.currentSize()})
	if err != nil {
		return err
	}
	return durable.ReplaceUnsynced(storedPath(k.overlay.Place), data)
}
