package keeper

import (
	"context"
	"sync"
	"sync/atomic"
	"unicode/utf8"

	"github.com/agentfs-go/agentfs/ctl"
	"github.com/agentfs-go/agentfs/internal/sandbox"
	"github.com/agentfs-go/agentfs/internal/sandbox/screen"
	"github.com/agentfs-go/agentfs/internal/sandbox/transcript"
)

// maxAnswers is how many of a terminal's answers wait for a command that asks and does not read.
const maxAnswers = 64

// recording is what a background command has printed. It is safe for concurrent use.
type recording struct {
	// watchers counts the terminals that are attached. While there is one, it answers the command's questions.
	watchers atomic.Int32
	stop     context.CancelFunc // immutable

	mu         sync.Mutex
	transcript *transcript.Transcript
	screen     *screen.Screen // nil without a terminal
	size       sandbox.Size   // of that
	grown      chan struct{}  // closed, and replaced, when output is added
	toldUpTo   int64          // by run_command
}

func newRecording(size sandbox.Size, s *streams) *recording {
	life, stop := context.WithCancel(context.Background())
	r := &recording{stop: stop, transcript: new(transcript.Transcript), size: size, grown: make(chan struct{})}
	if s.terminal == nil {
		return r
	}
	answers := make(chan []byte, maxAnswers)
	r.screen = screen.New(int(size.Columns), int(size.Rows), func(answer []byte) {
		if r.watchers.Load() == 0 && len(answers) < maxAnswers {
			answers <- answer
		}
	})
	go func() {
		for life.Err() == nil {
			select {
			case answer := <-answers:
				_ = s.write(life, answer, false) // the command has ended
			case <-life.Done():
			}
		}
	}()
	return r
}

func (r *recording) add(output []byte, isStderr bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.transcript.Add(output, isStderr)
	if r.screen != nil {
		r.screen.Write(output)
	}
	close(r.grown)
	r.grown = make(chan struct{})
}

func (r *recording) close() {
	r.stop()
	r.mu.Lock()
	defer r.mu.Unlock()
	r.transcript.Close()
	if r.screen != nil {
		r.screen.Close()
	}
}

// since returns the output from an offset on, and a channel that is closed when there is more.
func (r *recording) since(offset int64) (ctl.ExecResult, <-chan struct{}) {
	r.mu.Lock()
	defer r.mu.Unlock()
	stdout, stderr, truncated := r.transcript.Since(offset)
	return ctl.ExecResult{Output: wireOutput(stdout, stderr), Truncated: truncated, Next: r.transcript.End()}, r.grown
}

// untold returns the output since the last call.
func (r *recording) untold() (stdout, stderr []byte, truncated bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	defer func() { r.toldUpTo = r.transcript.End() }()
	return r.transcript.Since(r.toldUpTo)
}

// picture returns the screen as render has it, and the offset from which output continues that.
// Preconditions: the command has a terminal.
func (r *recording) picture(render func(*screen.Screen) string) ctl.ExecResult {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.screen == nil { // an earlier daemon ran the command
		output, _, _ := r.transcript.Since(0)
		r.screen = screen.New(int(r.size.Columns), int(r.size.Rows), func([]byte) {})
		r.screen.Write(output)
		r.screen.Close()
	}
	return ctl.ExecResult{Output: wireOutput([]byte(render(r.screen)), nil), Next: r.transcript.End()}
}

func (r *recording) resize(size sandbox.Size) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.size = size
	r.screen.Resize(int(size.Columns), int(size.Rows))
}

func (r *recording) currentSize() sandbox.Size {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.size
}

func wireOutput(stdout, stderr []byte) ctl.Output {
	output := ctl.Output{Stdout: string(stdout), Stderr: string(stderr)}
	if !utf8.Valid(stdout) {
		output.StdoutBase64 = stdout
	}
	if !utf8.Valid(stderr) {
		output.StderrBase64 = stderr
	}
	return output
}
