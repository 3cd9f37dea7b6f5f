package state

import (
	"encoding/binary"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/agentfs-go/agentfs/overlay/internal/journal"
)

// The first byte of a journal frame says what follows.
const (
	frameBatch          = 1 // changes to the tables
	frameSynced         = 2 // an offset: the contents that all frames before it name are durable
	frameCheckpoint     = 3 // a checkpoint, and what has changed since it
	frameDropCheckpoint = 4 // a checkpoint's id
	frameSettled        = 5 // an offset: the journal had reached the disk up to it
)

// codec writes or reads, so that one function gives each record's layout for both.
// Numbers are varints; a string is its length and its bytes.
type codec struct {
	data    []byte
	reading bool
	broken  bool
}

func number[T ~uint8 | ~uint32 | ~uint64 | ~int | ~int64](c *codec, value *T) {
	if !c.reading {
		c.data = binary.AppendUvarint(c.data, uint64(*value))
		return
	}
	read, size := binary.Uvarint(c.data)
	if size <= 0 {
		c.broken = true
		return
	}
	*value, c.data = T(read), c.data[size:]
}

func (c *codec) text(value *string) {
	size := uint64(len(*value))
	number(c, &size)
	switch {
	case !c.reading:
		c.data = append(c.data, *value...)
	case size > uint64(len(c.data)):
		c.broken = true
	default:
		*value, c.data = string(c.data[:size]), c.data[size:]
	}
}

func (c *codec) flag(value *bool) {
	var bit uint8
	if *value {
		bit = 1
	}
	if number(c, &bit); c.reading {
		*value = bit != 0
	}
}

func (c *codec) xattrs(attrs *map[string]string) {
	size := uint64(len(*attrs))
	if number(c, &size); size == 0 {
		return
	}
	if !c.reading {
		for _, name := range slices.Sorted(maps.Keys(*attrs)) {
			value := (*attrs)[name]
			c.text(&name)
			c.text(&value)
		}
		return
	}
	*attrs = map[string]string{}
	for ; size > 0 && !c.broken; size-- {
		var name, value string
		c.text(&name)
		c.text(&value)
		(*attrs)[name] = value
	}
}

func (c *codec) inode(i *Inode) {
	number(c, &i.File.Ino)
	number(c, &i.Own)
	number(c, &i.Rdev)
	number(c, &i.Blob)
	for _, field := range [...]*uint32{&i.Mode, &i.UID, &i.GID, &i.HostLinks} {
		number(c, field)
	}
	for _, field := range [...]*int64{&i.File.Birth, &i.Size, &i.Atime, &i.Mtime, &i.Ctime, &i.HostMtime, &i.Since} {
		number(c, field)
	}
	c.text(&i.Origin)
	c.text(&i.Target)
	c.xattrs(&i.Xattrs)
}

func (c *codec) base(b *Base) {
	number(c, &b.Ino)
	number(c, &b.Mode)
	number(c, &b.Links)
	number(c, &b.Blob)
	number(c, &b.Flags)
	for _, field := range [...]*int64{&b.Birth, &b.Size, &b.Mtime, &b.Ctime, &b.Since} {
		number(c, field)
	}
	c.text(&b.Target)
	c.text(&b.Sum)
}

func (c *codec) op(o *op) {
	number(c, &o.key.table)
	number(c, &o.key.id)
	c.text(&o.key.name)
	c.broken = c.broken || o.key.table < inodeTable || o.key.table > noteTable
	present := o.value != nil
	if c.flag(&present); !present {
		return
	}
	switch o.key.table {
	case inodeTable:
		if c.reading {
			o.value = &Inode{ID: o.key.id}
		}
		c.inode(o.value.(*Inode))
	case entryTable:
		entry, _ := o.value.(Entry)
		number(c, &entry.Inode)
		if c.flag(&entry.Subdir); c.reading {
			o.value = entry
		}
	case baseTable:
		if c.reading {
			o.value = &Base{}
		}
		c.base(o.value.(*Base))
	case noteTable:
		text, _ := o.value.(string)
		if c.text(&text); c.reading {
			o.value = text
		}
	}
}

// ops fill the rest of a frame.
func (c *codec) ops(ops *[]op) {
	for i := 0; !c.reading && i < len(*ops); i++ {
		c.op(&(*ops)[i])
	}
	for c.reading && len(c.data) > 0 && !c.broken {
		var o op
		c.op(&o)
		*ops = append(*ops, o)
	}
}

// agentsMark ends the stored label of an agent's checkpoint. No label holds a control character of its own.
const agentsMark = "\t(agent)"

func (c *codec) checkpoint(point *Checkpoint) {
	number(c, &point.ID)
	number(c, &point.Time)
	label := point.Label
	if point.ByAgent {
		label += agentsMark
	}
	c.text(&label)
	if c.reading {
		point.Label, point.ByAgent = strings.CutSuffix(label, agentsMark)
	}
	c.flag(&point.Automatic)
}

func (c *codec) err() error {
	if c.broken {
		return fmt.Errorf("%w: a record of the journal is malformed", journal.ErrDamaged)
	}
	return nil
}

// MarshalBinary encodes the batch as the journal does.
func (b *Batch) MarshalBinary() ([]byte, error) {
	var c codec
	c.ops(&b.ops)
	return c.data, nil
}

// UnmarshalBinary undoes MarshalBinary.
func (b *Batch) UnmarshalBinary(data []byte) error {
	c := codec{data: data, reading: true}
	c.ops(&b.ops)
	return c.err()
}
