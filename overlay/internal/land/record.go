package land

import (
	"bytes"
	"encoding/gob"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/agentfs-go/agentfs/internal/durable"
	"github.com/agentfs-go/agentfs/overlay/internal/fault"
	"github.com/agentfs-go/agentfs/overlay/internal/host"
	"github.com/agentfs-go/agentfs/overlay/internal/journal"
	"github.com/agentfs-go/agentfs/overlay/internal/repo/git"
	"golang.org/x/sys/unix"
)

// The files of a record's folder, in the order in which they come to be.
const (
	stagesFile   = "stages"   // the stages in the workspace, so that none is left behind
	planFile     = "plan"     // the Record
	doneFile     = "done"     // the commit stands
	finishedFile = "finished" // git has its part, and the stages are cleared
	rescuedDir   = "rescued"
)

// Record is one commit or undo. It lives in a folder of the state directory, with the files that it displaced.
type Record struct {
	ID      uint64
	Overlay string
	// Previous is the overlay's last commit before this one, and Undoes the commit that this takes back.
	Previous, Undoes uint64
	// Final marks a record that is not kept for undo.
	Final bool
	// Stages are workspace paths. The empty one is the stage in the record's folder.
	Stages []string
	// Methods say how files pass to and from each stage, by its index.
	Methods map[int]method
	Steps   []Step
	Entries []Entry
	Git     []*git.Landing
	// Merged and Forced are the paths at which the owner's edits were merged in, and at or below which they were overridden.
	Merged, Forced []string

	dir  string
	root *host.Root
}

// Entry is what became of one path.
type Entry struct {
	Path          string
	Before, After Version
	// From is where the file now at Path was moved from.
	From string
	// Source is the other path of whose file this is a later version, if it was not simply moved from there.
	Source string
}

// Version is a file as it was or became. Its Stat is zero if there was none.
type Version struct {
	host.Stat
	Target string
	Sum    string
	// Xattrs are recorded for a file that is replaced or removed, and for what replaces it.
	Xattrs map[string]string
	// Kept names its content in the record's folder, or is empty.
	Kept string
}

// Open opens the kept content of a version.
func (r *Record) Open(version *Version) (host.File, host.Stat, error) {
	fd, err := unix.Open(r.KeptAt(version), unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return -1, host.Stat{}, err
	}
	st, err := host.StatAt(fd, "")
	if err != nil {
		unix.Close(fd)
	}
	return host.File(fd), st, err
}

// KeptAt returns the absolute path of a version's kept content.
func (r *Record) KeptAt(version *Version) string { return filepath.Join(r.dir, "stage", version.Kept) }

func commitsDir(stateDir string) string { return filepath.Join(stateDir, "commits") }

func (r *Record) has(name string) bool {
	_, err := os.Lstat(filepath.Join(r.dir, name))
	return err == nil
}

// A record's files are journals of one frame, which is in encoding/gob.
func (r *Record) write(name string, value any) error {
	var payload bytes.Buffer
	if err := errors.Join(fault.At("commit: write "+name), gob.NewEncoder(&payload).Encode(value)); err != nil {
		return err
	}
	if err := durable.Replace(filepath.Join(r.dir, name), journal.AppendFrame(journal.Header(), payload.Bytes())); err != nil {
		return err
	}
	return fault.At("commit: wrote " + name)
}

func (r *Record) read(name string, into any) error {
	path := filepath.Join(r.dir, name)
	image, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	frames, err := journal.Parse(image, nil)
	if err == nil && (len(frames) != 1 || gob.NewDecoder(bytes.NewReader(frames[0].Payload)).Decode(into) != nil) {
		err = journal.ErrDamaged
	}
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}

// Load reads a record. If there is none, the error is fs.ErrNotExist.
func Load(stateDir string, root *host.Root, id uint64) (*Record, error) {
	r := unread(stateDir, root, id)
	return r, r.read(planFile, r)
}

// Paths lists those of the workspace that a record changes.
func (r *Record) Paths() (paths []string) {
	for _, entry := range r.Entries {
		paths = append(paths, entry.Path)
	}
	return paths
}

func unread(stateDir string, root *host.Root, id uint64) *Record {
	return &Record{ID: id, dir: filepath.Join(commitsDir(stateDir), strconv.FormatUint(id, 10)), root: root}
}

// IDs lists the records of a workspace, oldest first.
func IDs(stateDir string) ([]uint64, error) {
	entries, err := os.ReadDir(commitsDir(stateDir))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	var ids []uint64
	for _, entry := range entries {
		if id, err := strconv.ParseUint(entry.Name(), 10, 64); err == nil {
			ids = append(ids, id)
		}
	}
	slices.Sort(ids)
	return ids, err
}

// MarkDone makes the commit stand. Until Settled, it keeps what its overlay must then do.
func (r *Record) MarkDone(rebase []byte) error {
	if err := r.write(r.rebaseFile(), rebase); err != nil {
		return err
	}
	return r.write(doneFile, true)
}

// rebaseFile holds the overlay's name, so that others need not read it.
func (r *Record) rebaseFile() string { return "rebase-" + r.Overlay }

// Rebase returns what MarkDone was given for an overlay, unless that is settled.
func Rebase(stateDir string, id uint64, overlay string) (rebase []byte, pending bool, err error) {
	r := unread(stateDir, nil, id)
	if r.Overlay = overlay; !r.has(doneFile) || !r.has(r.rebaseFile()) {
		return nil, false, nil
	}
	return rebase, true, r.read(r.rebaseFile(), &rebase)
}

// Settled notes that the overlay has durably taken the commit in.
func (r *Record) Settled() error {
	if err := errors.Join(fault.At("commit: settle"), os.Remove(filepath.Join(r.dir, r.rebaseFile()))); err != nil {
		return err
	}
	if err := durable.SyncDir(r.dir); err != nil || !r.Final || !r.has(finishedFile) {
		return err
	}
	return r.Remove()
}

// Remove deletes the record, but for any files that a rollback could not put back.
func (r *Record) Remove() error {
	// Without its plan it is inert, however much of the rest goes.
	if err := os.Remove(filepath.Join(r.dir, planFile)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := durable.SyncDir(r.dir); err != nil {
		return err
	}
	if r.has(rescuedDir) {
		if err := os.Rename(filepath.Join(r.dir, rescuedDir), r.rescuePath()); err != nil {
			return err
		}
	}
	if err := os.RemoveAll(r.dir); !heldOpen(err) {
		return err
	}
	return nil // recovery removes the rest
}

func (r *Record) rescuePath() string { return r.dir + "-" + rescuedDir }
