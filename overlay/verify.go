package overlay

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/agentfs-go/agentfs/internal/problem"
	"github.com/agentfs-go/agentfs/overlay/internal/change"
	"github.com/agentfs-go/agentfs/overlay/internal/land"
	"github.com/agentfs-go/agentfs/overlay/internal/repo"
	"github.com/agentfs-go/agentfs/overlay/internal/state"
	"github.com/agentfs-go/agentfs/overlay/internal/view"
)

// faultsNamed is how many faults one error spells out.
const faultsNamed = 10

// Verify reads a stored overlay, with all its contents and its commits' records, and reports whatever is wrong with it.
// It changes nothing, and works while the overlay is open.
func Verify(stateDir, name string) error {
	stateDir = holderOf(stateDir, name)
	if err := checkName(name); err != nil {
		return err
	}
	faults, err := findFaults(stateDir, name)
	if err == nil && len(faults) > 0 {
		// An open overlay may have moved on since its journal was read. Damage stays.
		var again []string
		again, err = findFaults(stateDir, name)
		faults = slices.DeleteFunc(faults, func(fault string) bool {
			_, stays := slices.BinarySearch(again, fault)
			return !stays
		})
	}
	if err == nil {
		err = damaged(faults)
	}
	return explain(err, stateDir, name)
}

// findFaults returns them in order.
func findFaults(stateDir, name string) (faults []string, err error) {
	db, err := state.Read(stateDir, name)
	if err != nil {
		return nil, err
	}
	defer db.Close()
	contents, err := db.Damaged()
	faults = convert(contents, state.Damage.String)
	records, unlisted := land.All(stateDir)
	others := []error{db.Check(), db.SumsFault}
	if snapshot := snapshotIn(stateDir, db); snapshot != nil {
		others = append(others, snapshot.Damaged()...)
	}
	for _, record := range records {
		others = append(others, recordFault(stateDir, record, name))
	}
	if found := errors.Join(others...); found != nil {
		for line := range strings.SplitSeq(found.Error(), "\n") {
			faults = append(faults, strings.TrimPrefix(line, ErrDamaged.Error()+": "))
		}
	}
	slices.Sort(faults)
	return faults, errors.Join(err, unlisted)
}

// recordFault judges a record for an overlay. One that cannot be read could be any overlay's.
func recordFault(stateDir string, record land.Stored, name string) error {
	if record.Fault != nil || record.Overlay != name {
		return record.Fault
	}
	if _, _, err := land.Rebase(stateDir, record.ID, name); err != nil {
		return err
	}
	return record.Verify()
}

func damaged(faults []string) error {
	if len(faults) == 0 {
		return nil
	}
	if more := len(faults) - faultsNamed; more > 0 {
		faults = append(faults[:faultsNamed:faultsNamed], fmt.Sprintf("and %d more", more))
	}
	return fmt.Errorf("%w: %s", ErrDamaged, strings.Join(faults, "; "))
}

// explain adds the overlay's name, and a hint, to a fault in what is stored.
func explain(err error, stateDir, name string) error {
	explained := &problem.Error{Cause: err, Message: fmt.Sprintf("overlay %q is %v", name, err)}
	switch {
	case errors.Is(err, ErrNewerFormat):
		explained.Fix = "use the newer agentfs; nothing was changed"
	case errors.Is(err, ErrDamaged):
		explained.Fix = fmt.Sprintf("nothing was changed in %s; `agentfs doctor --repair` keeps all that can be kept, "+
			"and lists what is lost", state.Dir(stateDir, name))
	default:
		return err
	}
	return explained
}

// verifyPaths refuses to go on with damaged content at the wanted paths.
func (o *Overlay) verifyPaths(verifier *state.Verifier, v *view.View, wanted func(path string) bool) error {
	found, err := verifier.Damaged(v.Tables, wanted)
	if err != nil {
		return err
	}
	return explain(damaged(convert(found, state.Damage.String)), o.stateDir, o.name)
}

// verify reads all that the commit may land: the chosen files and, with the history, git's own.
func (c *committer) verify(v *view.View, history *repo.Commit) error {
	if c.verifier == nil {
		c.verifier = state.NewVerifier(v.Store)
	}
	withHistory := c.takesHistory(history)
	chosen, changed := touchedBy(history.Chosen), touchedBy(history.All)
	return c.verifyPaths(c.verifier, v, func(path string) bool { return chosen(path) || withHistory && !changed(path) })
}

// touchedBy returns a test for the paths that some changes have, in the view or in the workspace.
func touchedBy(changes []*change.Change) func(path string) bool {
	paths := map[string]bool{}
	for _, c := range changes {
		paths[c.Path], paths[c.Source] = true, true
	}
	return func(path string) bool { return paths[path] }
}

// Repair makes a damaged overlay sound again. It keeps all that can be kept, moves what is damaged to a new folder
// in the state directory, and lists what the overlay has lost. If Verify finds no fault, it does nothing.
// The overlay must not be open.
func Repair(stateDir, name string) (aside string, lost []string, err error) {
	stateDir = holderOf(stateDir, name)
	if err := Verify(stateDir, name); !errors.Is(err, ErrDamaged) {
		return "", nil, err
	}
	held, err := lock(stateDir, name)
	if err != nil {
		return "", nil, err
	}
	defer held.Close()
	parent := filepath.Join(stateDir, damagedDir)
	if err := os.MkdirAll(parent, 0o700); err != nil {
		return "", nil, err
	}
	if aside, err = os.MkdirTemp(parent, name+"-"+time.Now().Format("20060102")+"-"); err != nil {
		return "", nil, err
	}
	if lost, err = state.Repair(stateDir, name, aside); err != nil {
		return aside, nil, err
	}
	undos, err := setRecordsAside(stateDir, name, aside)
	snapshot, thawErr := thawIfDamaged(stateDir, name)
	return aside, slices.Concat(lost, undos, snapshot), errors.Join(err, thawErr)
}

// damagedDir is the folder of a state directory in which Repair sets things aside.
const damagedDir = "damaged"

func setRecordsAside(stateDir, name, aside string) (lost []string, err error) {
	held, err := land.Lock(stateDir)
	if err != nil {
		return nil, err
	}
	defer held.Close()
	records, err := land.All(stateDir)
	for _, record := range records {
		if !errors.Is(recordFault(stateDir, record, name), ErrDamaged) {
			continue
		}
		folder := fmt.Sprint("commit-", record.ID)
		line := fmt.Sprintf("the undo of the commit of %s; the files that it replaced are in %s/stage",
			recordTime(record.ID).Format(time.DateTime), folder)
		if !record.AtRest() {
			line += ". That commit was interrupted, so check the workspace"
		}
		if err := os.Rename(record.Dir(), filepath.Join(aside, folder)); err != nil {
			return lost, err
		}
		lost = append(lost, line)
	}
	return lost, err
}

func recordTime(id uint64) time.Time { return time.Unix(0, int64(id)) }
