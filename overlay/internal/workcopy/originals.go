package workcopy

import (
	"os"
	"sync/atomic"

	"github.com/agentfs-go/agentfs/overlay/internal/view"
)

// originalsSlack is how much of the file of originals may be of no use, besides half of it.
const originalsSlack = 16 << 20

// span is a part of the file of originals.
type span struct{ At, Size int64 }

// originals has the texts of the workspace as they were laid out, one after another. It is safe for concurrent use.
type originals struct {
	file *os.File
	end  atomic.Int64
}

func openOriginals(path string) (*originals, error) {
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	info, err := file.Stat()
	if err != nil {
		file.Close()
		return nil, err
	}
	o := &originals{file: file}
	o.end.Store(info.Size())
	return o, nil
}

func (o *originals) add(text []byte) (span, error) {
	size := int64(len(text))
	at := o.end.Add(size) - size
	_, err := o.file.WriteAt(text, at)
	return span{at, size}, err
}

// of returns the text that was laid out for an entry. Without it, two edits of the file conflict and are not merged.
func (o *originals) of(e *entry) (text []byte, kept bool) {
	text = make([]byte, e.Original.Size)
	_, err := o.file.ReadAt(text, e.Original.At)
	return text, err == nil && view.Sum(text) == e.Sum
}

// compact drops the texts that no entry needs, once they are many. A kill can cost the others, but never gives a wrong one.
func (o *originals) compact(top *entry) error {
	var needed int64
	top.each(func(e *entry) { needed += e.Original.Size })
	if o.end.Load() <= 2*needed+originalsSlack {
		return nil
	}
	fresh, err := openOriginals(o.file.Name() + ".new")
	if err != nil {
		return err
	}
	defer fresh.file.Close()
	fresh.end.Store(0)
	top.each(func(e *entry) {
		if text, kept := o.of(e); kept && err == nil {
			e.Original, err = fresh.add(text)
		}
	})
	if err != nil {
		return err
	}
	return os.Rename(fresh.file.Name(), o.file.Name())
}
