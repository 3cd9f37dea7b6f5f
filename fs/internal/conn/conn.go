// Package conn moves requests and replies over /dev/fuse.
//
// One worker at a time reads the device, and answers what it reads itself:
// handing a request to another thread costs as much as serving it. A second
// worker takes over the reading when a request is known to be slow, or turns
// out to be.
package conn

import (
	"encoding/binary"
	"errors"
	"sync"
	"sync/atomic"
	"time"
	"unsafe"

	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"
)

const (
	// MaxWrite is the largest read or write in one request.
	MaxWrite   = 1 << 20
	bufferSize = MaxWrite + 8<<10

	// patience is how long one request may keep the device unread.
	patience = 2 * time.Millisecond
	// maxWorkers bounds the threads that blocked requests take.
	maxWorkers = 256
	// slowSize is the read or write beyond which the device is handed over at once.
	slowSize = 256 << 10
)

// Conn is one FUSE connection.
type Conn struct {
	fd, stop int // the device, and an eventfd that ends the workers
	server   *fuse.ProtocolServer
	buffers  sync.Pool
	done     chan struct{}
	ready    chan struct{}

	// open is held for reading by whatever writes to the device unasked.
	open   sync.RWMutex
	closed bool

	stopping   atomic.Bool
	reading    atomic.Bool
	workers    atomic.Int32
	taken      atomic.Uint64
	watching   atomic.Bool
	excluded   atomic.Uint32
	fromOthers atomic.Uint64
	counts     [len(opcodes)]atomic.Uint64

	spinner spinner // only for the worker that is reading
}

// Serve answers the requests of a freshly mounted device, which it then owns.
func Serve(fd int, server *fuse.ProtocolServer) (*Conn, error) {
	stop, err := unix.Eventfd(0, unix.EFD_CLOEXEC)
	if err == nil {
		err = unix.SetNonblock(fd, true)
	}
	if err != nil {
		unix.Close(fd)
		return nil, err
	}
	c := &Conn{fd: fd, stop: stop, server: server, done: make(chan struct{}), ready: make(chan struct{})}
	c.buffers.New = func() any { return new([2 * bufferSize]byte) }
	// The connection counts as a worker until it ends: one may leave before its relief has been counted.
	c.workers.Store(1)
	c.recruit()
	select {
	case <-c.ready:
		return c, nil
	case <-c.done:
		return nil, errors.New("the kernel ended the connection before it began")
	}
}

// Done is closed when the connection has ended, and no request is being served.
func (c *Conn) Done() <-chan struct{} { return c.done }

// Cut ends the connection. Whoever still uses the mount gets ENOTCONN.
func (c *Conn) Cut() {
	// A notification in flight may need requests to be answered.
	c.open.Lock()
	if !c.closed {
		c.closed = true
		c.stopping.Store(true)
		_, _ = unix.Write(c.stop, binary.NativeEndian.AppendUint64(nil, 1))
	}
	c.open.Unlock()
	<-c.done
}

// RequestsNotFrom counts the requests that have not come from this process id, since it was first named.
func (c *Conn) RequestsNotFrom(pid int) uint64 {
	c.excluded.Store(uint32(pid))
	return c.fromOthers.Load()
}

// recruit starts a worker, if none is reading.
func (c *Conn) recruit() {
	if c.workers.Load() < maxWorkers && c.reading.CompareAndSwap(false, true) {
		c.workers.Add(1)
		go c.work()
	}
}

func (c *Conn) work() {
	buffer := c.buffers.Get().(*[2 * bufferSize]byte)
	in := buffer[:bufferSize]
	request, reply := [][]byte{nil}, [][]byte{buffer[bufferSize:]}
	for {
		n := c.next(in)
		if n == 0 {
			c.workers.Add(-1)
			break // reading stays set, so that nobody is recruited
		}
		opcode := binary.NativeEndian.Uint32(in[4:])
		c.counts[min(opcode, uint32(len(opcodes)-1))].Add(1)
		c.taken.Add(1)
		if binary.NativeEndian.Uint32(in[unsafe.Offsetof(fuse.InHeader{}.Pid):]) != c.excluded.Load() {
			c.fromOthers.Add(1)
		}
		request[0] = in[:n]
		if opcode == opInit {
			// Nobody may take over meanwhile: it writes the settings that every other request reads.
			c.answer(request, reply)
			close(c.ready)
			continue
		}
		c.reading.Store(false)
		if slow(opcode, in[:n]) {
			c.recruit()
		} else if !c.watching.Load() && c.watching.CompareAndSwap(false, true) {
			go c.watch()
		}
		// An interrupt needs no answer: no request waits on anything but the disk.
		if opcode != opInterrupt {
			c.answer(request, reply)
		}
		if !c.reading.CompareAndSwap(false, true) {
			break
		}
	}
	c.buffers.Put(buffer)
	if c.workers.Add(-1) == 0 {
		c.open.Lock()
		c.closed = true
		unix.Close(c.fd)
		unix.Close(c.stop)
		c.open.Unlock()
		close(c.done)
	}
}

func (c *Conn) answer(request, reply [][]byte) {
	if size, _ := c.server.HandleRequest(request, reply); size > 0 {
		_, _ = unix.Write(c.fd, reply[0][:size]) // it fails if the caller has gone
	}
}

func slow(opcode uint32, request []byte) bool {
	const sizeField = unsafe.Offsetof(fuse.ReadIn{}.Size)
	if opcode == opRead || opcode == opWrite {
		return binary.NativeEndian.Uint32(request[sizeField:]) > slowSize
	}
	return opcode == opFsync || opcode == opFsyncDir
}

// watch recruits a worker when one request holds the reader up. It ends when requests do.
func (c *Conn) watch() {
	for {
		before := c.taken.Load()
		time.Sleep(patience)
		if c.taken.Load() != before {
			continue
		}
		if !c.reading.Load() {
			c.recruit()
			continue
		}
		c.watching.Store(false)
		if c.taken.Load() == before || !c.watching.CompareAndSwap(false, true) {
			return
		}
	}
}

// next reads a request, or returns zero when there will be no more.
func (c *Conn) next(in []byte) int {
	c.spinner.begin()
	for !c.stopping.Load() {
		n, _, errno := unix.RawSyscall(unix.SYS_READ, uintptr(c.fd), uintptr(unsafe.Pointer(&in[0])), uintptr(len(in)))
		switch errno {
		case 0:
			c.spinner.found()
			return int(n)
		case unix.EINTR, unix.ENOENT:
		case unix.EAGAIN:
			if !c.spinner.again() {
				_, _ = unix.Poll([]unix.PollFd{{Fd: int32(c.fd), Events: unix.POLLIN}, {Fd: int32(c.stop), Events: unix.POLLIN}}, -1)
			}
		default:
			return 0
		}
	}
	return 0
}
