package land

import (
	"bytes"
	"encoding/gob"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/agentfs-go/agentfs/overlay/internal/host"
	"github.com/agentfs-go/agentfs/overlay/internal/journal"
	"github.com/agentfs-go/agentfs/overlay/internal/view"
)

// sumsFile maps the name of each kept file to its CRC-32C. A record may lack it.
const sumsFile = "sums"

// eachKept visits the regular files that the record keeps for undo.
func (r *Record) eachKept(visit func(path string, version *Version)) {
	for i := range r.Entries {
		for _, version := range []*Version{&r.Entries[i].Before, &r.Entries[i].After} {
			if version.Kept != "" && version.IsRegular() && !r.Final {
				visit(r.Entries[i].Path, version)
			}
		}
	}
}

// checksum covers a version's own size, since a program that had the file open may append to it.
// A huge file is only measured.
func (r *Record) checksum(version *Version) (uint32, error) {
	file, st, err := r.Open(version)
	if err != nil {
		return 0, err
	}
	defer file.Close()
	if st.Size < version.Size {
		return 0, io.ErrUnexpectedEOF
	}
	if version.Size == 0 || version.Size > view.SumMax {
		return 0, nil
	}
	hash, buffer := crc32.New(crc32.MakeTable(crc32.Castagnoli)), make([]byte, min(version.Size, 256<<10))
	_, err = io.CopyBuffer(hash, io.NewSectionReader(file, 0, version.Size), buffer)
	return hash.Sum32(), err
}

// sumKept waits for no disk and reports no failure: without the sums, Verify still judges the sizes.
func (r *Record) sumKept() {
	sums := map[string]uint32{}
	r.eachKept(func(_ string, version *Version) {
		if sum, err := r.checksum(version); err == nil {
			sums[version.Kept] = sum
		}
	})
	var payload bytes.Buffer
	if len(sums) > 0 && gob.NewEncoder(&payload).Encode(sums) == nil {
		_ = os.WriteFile(filepath.Join(r.dir, sumsFile), journal.AppendFrame(journal.Header(), payload.Bytes()), 0o600)
	}
}

// Verify returns a journal.ErrDamaged unless the files that a finished record keeps are as they were.
func (r *Record) Verify() (err error) {
	if !r.has(finishedFile) {
		return nil
	}
	var sums map[string]uint32
	_ = r.read(sumsFile, &sums)
	r.eachKept(func(path string, version *Version) {
		sum, failed := r.checksum(version)
		want, known := sums[version.Kept]
		// A file keeps its mode, which may not let even its owner read it.
		if !errors.Is(failed, fs.ErrPermission) && (failed != nil || known && sum != want) {
			err = errors.Join(err, fmt.Errorf("%w: %s is no longer the version of %q that a commit kept",
				journal.ErrDamaged, r.KeptAt(version), path))
		}
	})
	return err
}

// Stored is a record as it lies in the state directory.
type Stored struct {
	*Record
	// Fault says why its plan cannot be read, if it cannot.
	Fault error
}

// All reads the records of a workspace, oldest first, but for those that have no plan.
func All(stateDir string) (all []Stored, err error) {
	ids, err := IDs(stateDir)
	for _, id := range ids {
		record, fault := Load(stateDir, nil, id)
		if !errors.Is(fault, fs.ErrNotExist) {
			all = append(all, Stored{record, fault})
		}
	}
	return all, err
}

// Dir is the record's folder.
func (r *Record) Dir() string { return r.dir }

// AtRest reports whether recovery has no more need of the record.
func (r *Record) AtRest() bool {
	entries, _ := os.ReadDir(r.dir)
	for _, entry := range entries {
		if pending, _ := filepath.Match("rebase-*", entry.Name()); pending {
			return false
		}
	}
	return r.has(finishedFile)
}

// Lock waits until no commit is under way in a workspace, and keeps any from starting.
func Lock(stateDir string) (io.Closer, error) {
	return host.Lock(filepath.Join(stateDir, "lock"), true)
}
