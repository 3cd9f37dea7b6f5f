package conn

import (
	"encoding/binary"

	"golang.org/x/sys/unix"
)

// The codes of enum fuse_notify_code.
const (
	notifyInvalInode = 2
	notifyInvalEntry = 3
)

// notify sends a header, some 64-bit words and a tail. It does not matter if
// the kernel has already forgotten what it is about.
func (c *Conn) notify(code uint32, tail []byte, words ...uint64) {
	message := binary.NativeEndian.AppendUint32(make([]byte, 0, 40), uint32(16+8*len(words)+len(tail)))
	message = binary.NativeEndian.AppendUint32(message, code)
	message = binary.NativeEndian.AppendUint64(message, 0)
	for _, word := range words {
		message = binary.NativeEndian.AppendUint64(message, word)
	}
	c.open.RLock()
	defer c.open.RUnlock()
	if !c.closed {
		_, _ = unix.Writev(c.fd, [][]byte{message, tail})
	}
}

// sized packs a 32-bit size, and the zero that follows it, into a word.
func sized(size int) uint64 {
	return binary.NativeEndian.Uint64(append(binary.NativeEndian.AppendUint32(nil, uint32(size)), 0, 0, 0, 0))
}

// InvalidateNode drops a node's attributes, and its pages too if data is set.
func (c *Conn) InvalidateNode(node uint64, data bool) {
	offset := ^uint64(0)
	if data {
		offset = 0
	}
	c.notify(notifyInvalInode, nil, node, offset, 0)
}

// InvalidateEntry drops a name.
func (c *Conn) InvalidateEntry(parent uint64, name string) {
	c.notify(notifyInvalEntry, append([]byte(name), 0), parent, sized(len(name)))
}
