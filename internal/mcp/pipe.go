package mcp

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
)

const (
	// maxMessage is well above the daemon's limit on a request, so that the daemon is the one to explain it.
	maxMessage = 64 << 20
	// grace is how long calls may go on once the client has closed its end, and how long one waits for earlier ones.
	grace = 10 * time.Second
)

// pipe is the stdio transport. The SDK's own ends the session at a line that
// is not JSON, and drops the answers to a client that sends its requests and
// closes its end, as a shell pipeline does.
//
// The SDK runs calls in any order. A model that sends several at once means
// them in the order given, so a call is passed on only once the edit before it is
// answered, and an edit once the reads before it are too.
type pipe struct {
	edits    map[string]bool      // the tools that later calls wait for, and whether each edits; immutable
	messages chan jsonrpc.Message // closed when the input ends
	answered chan struct{}
	closed   chan struct{}
	once     sync.Once

	mutex   sync.Mutex // guards the rest
	out     io.Writer
	pending map[jsonrpc.ID]*reply
}

// reply is the answer that a call is owed.
type reply struct {
	sent  chan struct{}
	batch *batch // if the call came in one
}

// batch gathers the answers to a line that held a list of messages, which protocol versions before 2025-06-18 allow.
type batch struct {
	calls   int
	answers [][]byte
}

func newPipe(in io.Reader, out io.Writer, edits map[string]bool) *pipe {
	p := &pipe{
		messages: make(chan jsonrpc.Message), answered: make(chan struct{}, 1), closed: make(chan struct{}),
		edits: edits, out: out, pending: map[jsonrpc.ID]*reply{},
	}
	go p.receive(bufio.NewReaderSize(in, 64<<10))
	return p
}

func (p *pipe) receive(in *bufio.Reader) {
	defer close(p.messages)
	var edit, reads []*reply // to the last edit, and to the reads since
	for err := error(nil); err == nil; {
		var line []byte
		if line, err = readLine(in); len(bytes.TrimSpace(line)) == 0 {
			continue
		}
		messages, replies := p.decode(line)
		for i, message := range messages {
			if tool := toolOf(message); tool != "" {
				await(edit)
				edit = nil
				if edits, awaited := p.edits[tool]; edits {
					await(reads)
					edit, reads = replies[i:i+1], nil
				} else if awaited {
					reads = append(slices.DeleteFunc(reads, (*reply).given), replies[i])
				}
			}
			select {
			case p.messages <- message:
			case <-p.closed:
				return
			}
		}
	}
}

// given reports whether nothing is owed any more.
func (r *reply) given() bool {
	if r == nil {
		return true
	}
	select {
	case <-r.sent:
		return true
	default:
		return false
	}
}

func await(replies []*reply) {
	deadline := time.After(grace)
	for _, r := range slices.DeleteFunc(replies, (*reply).given) {
		select {
		case <-r.sent:
		case <-deadline:
			return
		}
	}
}

// toolOf returns the tool that a message calls, or "".
func toolOf(message jsonrpc.Message) string {
	var params struct{ Name string }
	if request, ok := message.(*jsonrpc.Request); ok && request.Method == "tools/call" {
		_ = json.Unmarshal(request.Params, &params) // the SDK says what is wrong with them
	}
	return params.Name
}

// decode returns the messages of a line, and the reply that each is owed, or nil. It answers a malformed line itself.
func (p *pipe) decode(line []byte) (messages []jsonrpc.Message, replies []*reply) {
	var items []json.RawMessage
	list := new(batch)
	if json.Unmarshal(line, &items) != nil || len(items) == 0 {
		items, list = []json.RawMessage{line}, nil
	}
	p.mutex.Lock()
	defer p.mutex.Unlock()
	for _, item := range items {
		message, err := jsonrpc.DecodeMessage(item)
		if err != nil {
			fmt.Fprintf(p.out, `{"jsonrpc":"2.0","id":null,"error":{"code":%d,"message":"a line must be JSON-RPC of at most %d bytes"}}`+"\n",
				jsonrpc.CodeParseError, maxMessage)
			return nil, nil
		}
		messages = append(messages, message)
	}
	replies = make([]*reply, len(messages))
	for i, message := range messages {
		if request, ok := message.(*jsonrpc.Request); ok && request.IsCall() && p.pending[request.ID] == nil {
			replies[i] = &reply{make(chan struct{}), list}
			if p.pending[request.ID] = replies[i]; list != nil {
				list.calls++
			}
		}
	}
	return messages, replies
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
	if response, ok := message.(*jsonrpc.Response); ok && p.pending[response.ID] != nil {
		owed := p.pending[response.ID]
		delete(p.pending, response.ID)
		close(owed.sent)
		select {
		case p.answered <- struct{}{}:
		default:
		}
		if b := owed.batch; b != nil {
			if b.answers = append(b.answers, line); len(b.answers) < b.calls {
				return nil
			}
			line = fmt.Appendf(nil, "[%s]", bytes.Join(b.answers, []byte(",")))
		}
	}
	_, err = p.out.Write(append(line, '\n'))
	return err
}
