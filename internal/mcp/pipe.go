package mcp

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
)

const (
	// maxMessage is well above the daemon's limit on a request, so that the daemon is the one to explain it.
	maxMessage = 64 << 20
	// grace is how long calls may go on once the client has closed its end.
	grace = 10 * time.Second
)

// pipe is the stdio transport. The SDK's own ends the session at a line that
// is not JSON, and drops the answers to a client that sends its requests and
// closes its end, as a shell pipeline does.
type pipe struct {
	messages chan jsonrpc.Message // closed when the input ends
	answered chan struct{}
	closed   chan struct{}
	once     sync.Once

	mutex   sync.Mutex // guards the rest
	out     io.Writer
	pending map[jsonrpc.ID]bool
}

func newPipe(in io.Reader, out io.Writer) *pipe {
	p := &pipe{
		messages: make(chan jsonrpc.Message), answered: make(chan struct{}, 1), closed: make(chan struct{}),
		out: out, pending: map[jsonrpc.ID]bool{},
	}
	go p.receive(bufio.NewReaderSize(in, 64<<10))
	return p
}

func (p *pipe) receive(in *bufio.Reader) {
	defer close(p.messages)
	for err := error(nil); err == nil; {
		var line []byte
		if line, err = readLine(in); len(bytes.TrimSpace(line)) == 0 {
			continue
		}
		message, malformed := jsonrpc.DecodeMessage(line)
		p.mutex.Lock()
		if request, ok := message.(*jsonrpc.Request); ok && request.IsCall() {
			p.pending[request.ID] = true
		} else if malformed != nil {
			fmt.Fprintf(p.out, `{"jsonrpc":"2.0","id":null,"error":{"code":%d,"message":"a line must be one JSON-RPC message of at most %d bytes"}}`+"\n",
				jsonrpc.CodeParseError, maxMessage)
		}
		p.mutex.Unlock()
		if malformed != nil {
			continue
		}
		select {
		case p.messages <- message:
		case <-p.closed:
			return
		}
	}
}

// readLine reads a whole line, and keeps about maxMessage bytes of it.
func readLine(in *bufio.Reader) (line []byte, err error) {
	for err = bufio.ErrBufferFull; errors.Is(err, bufio.ErrBufferFull); {
		var piece []byte
		if piece, err = in.ReadSlice('\n'); len(line) < maxMessage {
			line = append(line, piece...)
		}
	}
	return line, err
}

func (p *pipe) Connect(context.Context) (sdk.Connection, error) { return p, nil }

func (p *pipe) SessionID() string { return "" }

func (p *pipe) Close() error {
	p.once.Do(func() { close(p.closed) })
	return nil
}

func (p *pipe) Read(ctx context.Context) (jsonrpc.Message, error) {
	var deadline <-chan time.Time
	for messages := p.messages; messages != nil || p.waiting(); {
		select {
		case message, ok := <-messages:
			if ok {
				return message, nil
			}
			messages, deadline = nil, time.After(grace)
		case <-p.answered:
		case <-deadline:
			return nil, io.EOF
		case <-p.closed:
			return nil, io.EOF
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	return nil, io.EOF
}

func (p *pipe) waiting() bool {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	return len(p.pending) > 0
}

func (p *pipe) Write(_ context.Context, message jsonrpc.Message) error {
	line, err := jsonrpc.EncodeMessage(message)
	if err != nil {
		return err
	}
	p.mutex.Lock()
	defer p.mutex.Unlock()
	_, err = p.out.Write(append(line, '\n'))
	if response, ok := message.(*jsonrpc.Response); ok {
		delete(p.pending, response.ID)
		select {
		case p.answered <- struct{}{}:
		default:
		}
	}
	return err
}
