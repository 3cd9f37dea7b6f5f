package review

import (
	"context"
	"encoding/json"
	"slices"

	"github.com/agentfs-go/agentfs/internal/problem"
)

// Export returns what of the workspace's review goes into an archive, or nil: the open comments and the rejections.
// Like the archive's files, it has nothing that policy keeps from the agent.
func (l *Ledger) Export(ctx context.Context) (data []byte, err error) {
	err = l.with(func(r *record) error {
		if err := l.lapse(ctx, r, ""); err != nil {
			return err
		}
		chosen := r.chosen(func(c *comment) bool { return c.Root == "" && c.forAgent() })
		shown, err := l.place(ctx, r, chosen, reader{})
		if err != nil || len(shown) == 0 {
			return err
		}
		packed := &record{LastID: r.LastID, Versions: r.Versions}
		paths := map[string]bool{}
		for _, now := range shown {
			stored, _ := r.find(now.ID)
			c := *stored
			if now.Withheld {
				c.Lines, c.Version, c.Withheld = nil, "", true
			}
			packed.Comments, paths[c.Raw()] = append(packed.Comments, &c), true
		}
		packed.Verdicts = slices.DeleteFunc(rejectionsOf(r.Verdicts), func(v *verdict) bool { return !paths[v.Raw()] })
		packed.tidy()
		data, err = json.Marshal(packed)
		return err
	})
	return data, err
}

// rejectionsOf returns copies of the workspace's verdicts with nothing but their rejections. Anyone can write an
// archive, so none may say what is to land or to be dropped.
func rejectionsOf(verdicts []*verdict) (rejections []*verdict) {
	for _, v := range verdicts {
		if v.Root != "" || v.Group || !v.has(Rejected) {
			continue
		}
		only := *v
		only.Stamp, only.Hunks = "", slices.Clone(v.Hunks)
		if only.Whole != Rejected {
			only.Whole = Undecided
		}
		for i, h := range only.Hunks {
			if h.Verdict != Rejected {
				only.Hunks[i].Verdict = Undecided
			}
		}
		rejections = append(rejections, &only)
	}
	return rejections
}

// Arrival is the review that an archive holds.
type Arrival struct{ record *record }

// Read takes what Export gave, which may be nothing.
func (a *Arrival) Read(data []byte) (err error) {
	if len(data) == 0 {
		return nil
	}
	if a.record, err = decode(data); err != nil {
		return problem.New(err, "nothing was imported; `agentfs export FILE` writes an archive",
			"the archive's comments cannot be used: %v", err)
	}
	return nil
}

// Import adds the comments and rejections of an archive. They keep their numbers, if the overlay has had no comments.
func (l *Ledger) Import(a Arrival) error {
	if a.record == nil {
		return nil
	}
	return l.with(func(r *record) error {
		for _, c := range a.record.Comments {
			const highest = 1 << 30
			r.LastID = max(r.LastID+1, min(c.ID, highest))
			c.ID, c.Root, c.New = r.LastID, "", true
			if version, ok := a.record.Versions[c.Version]; ok {
				c.Version = version.key() // so that it cannot take another's place
				r.Versions[c.Version] = version
			} else {
				c.Version = ""
			}
			r.Comments = append(r.Comments, c)
		}
		r.Verdicts = slices.DeleteFunc(r.Verdicts, func(v *verdict) bool { return v.Root == "" })
		r.Verdicts, r.dirty = append(r.Verdicts, rejectionsOf(a.record.Verdicts)...), true
		r.lapseRejections()
		return nil
	})
}
