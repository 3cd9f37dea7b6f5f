// Package eventlog keeps an overlay's log of what happened.
//
// Each kind of event has files of its own, so that a build's flood of changes cannot push a denial
// or a commit out of the log. Events are written in batches, away from the request that caused them.
package eventlog

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/agentfs-go/agentfs/ctl"
	"github.com/agentfs-go/agentfs/internal/layout"
	"github.com/agentfs-go/agentfs/internal/process"
)

const (
	// maxFileBytes bounds each of the two files that a kind has: the current one and the one before.
	maxFileBytes = 1 << 20
	// batchDelay is how long an event waits for repeats to fold into it.
	batchDelay = 100 * time.Millisecond
	// maxPending bounds the events that wait for a disk that has stalled.
	maxPending = 50_000
	// maxDetail bounds text that a client chose, such as a command line.
	maxDetail = 1024
	// followerBacklog is how many batches a follower may fall behind before it is cut off.
	followerBacklog = 64
)

// Log is safe for concurrent use. Lock order: disk, then mu.
type Log struct {
	dir       string // immutable
	processes process.Cache

	mu      sync.Mutex
	pending folder
	dropped int
	closed  bool

	disk      sync.Mutex // guards the files and the fields below
	followers map[chan []ctl.Event]bool
	failing   bool
}

// Of returns the log of an overlay that the caller owns.
func Of(place layout.Place) *Log { return Open(filepath.Join(place.OverlayDir(), "log")) }

// Open returns the log kept in dir, which is made when first needed.
func Open(dir string) *Log {
	return &Log{dir: dir, followers: map[chan []ctl.Event]bool{}}
}

// Add stamps an event with the time and queues it. It never waits for the disk.
func (l *Log) Add(event ctl.Event) {
	if len(event.Detail) > maxDetail {
		event.Detail = event.Detail[:maxDetail] + "..."
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	switch waiting := len(l.pending.events); {
	case l.closed:
		return
	case waiting >= maxPending:
		l.dropped++
		return
	case waiting == 0:
		time.AfterFunc(batchDelay, l.Flush)
	}
	event.Time = time.Now()
	l.pending.add(event)
}

// AddBy is Add for what a thread did. It names the thread's process in the event, which it returns.
func (l *Log) AddBy(thread int, event ctl.Event) ctl.Event {
	by := l.processes.Of(thread)
	event.PID, event.Process = by.PID, by.Name
	event.PathBase64 = ctl.NameOf(event.Path).PathBase64
	l.Add(event)
	return event
}

// AddFromView is AddBy for what happened in a view. It leaves out the objects and lock files of
// git, which would drown all else.
func (l *Log) AddFromView(thread int, event ctl.Event) ctl.Event {
	_, inside, inGit := strings.Cut("/"+event.Path, "/.git/")
	churn := strings.HasPrefix(inside, "objects/") || strings.HasSuffix(inside, ".lock") || inside == "index"
	routine := event.Kind != ctl.EventDenied && event.Kind != ctl.EventFault
	if inGit && churn && routine {
		return event
	}
	return l.AddBy(thread, event)
}

// Flush writes what is queued.
func (l *Log) Flush() {
	l.disk.Lock()
	defer l.disk.Unlock()
	l.flushLocked()
}

// Close writes what is queued, and ignores later events.
func (l *Log) Close() {
	l.mu.Lock()
	l.closed = true
	l.mu.Unlock()
	l.Flush()
}

func (l *Log) flushLocked() {
	l.mu.Lock()
	batch, dropped := l.pending.events, l.dropped
	l.pending, l.dropped = folder{}, 0
	l.mu.Unlock()
	if len(batch) == 0 {
		return
	}
	if dropped > 0 {
		batch = append(batch, ctl.Event{Time: time.Now(), Kind: ctl.EventFault, Detail: fmt.Sprintf("%d events came too fast to be logged", dropped)})
	}
	lines := map[string][][]byte{}
	for _, event := range batch {
		line, _ := json.Marshal(event)
		lines[event.Kind] = append(lines[event.Kind], append(line, '\n'))
	}
	err := os.Mkdir(l.dir, 0o700)
	if errors.Is(err, os.ErrExist) {
		err = nil
	}
	for kind := range lines {
		err = errors.Join(err, appendLines(l.file(kind), lines[kind]))
	}
	if err != nil && !l.failing {
		log.Printf("cannot write the log: %v", err)
	}
	l.failing = err != nil

	for follower := range l.followers {
		select {
		case follower <- batch:
		default:
			delete(l.followers, follower)
			close(follower)
		}
	}
}

func (l *Log) file(kind string) string { return filepath.Join(l.dir, kind+".jsonl") }

// appendLines adds lines to a file, and sets the file aside each time that it is full.
func appendLines(path string, lines [][]byte) error {
	for {
		file, err := os.OpenFile(path, os.O_CREATE|os.O_RDWR|os.O_APPEND, 0o600)
		if err != nil {
			return err
		}
		var chunk []byte
		var size int64
		if info, err := file.Stat(); err == nil && info.Size() > 0 {
			size = info.Size()
			// A line torn by a crash must not take the next one with it.
			last := []byte{'\n'}
			if _, _ = file.ReadAt(last, size-1); last[0] != '\n' {
				chunk = append(chunk, '\n')
			}
		}
		for ; len(lines) > 0 && size+int64(len(chunk)) < maxFileBytes; lines = lines[1:] {
			chunk = append(chunk, lines[0]...)
		}
		_, err = file.Write(chunk)
		if err = errors.Join(err, file.Close()); err != nil || len(lines) == 0 {
			return err
		}
		if err := os.Rename(path, path+".old"); err != nil {
			return err
		}
	}
}

// Read returns the events of one kind, or of all if kind is empty, that came after since.
// They are oldest first, with repeats folded.
func (l *Log) Read(kind string, since time.Time) []ctl.Event {
	l.disk.Lock()
	defer l.disk.Unlock()
	return l.readLocked(kind, since)
}

// Follow is Read, and then batches of later events of every kind. The channel is closed if its
// reader falls behind.
func (l *Log) Follow(kind string, since time.Time) (past []ctl.Event, later <-chan []ctl.Event, stop func()) {
	l.disk.Lock()
	defer l.disk.Unlock()
	past = l.readLocked(kind, since)
	follower := make(chan []ctl.Event, followerBacklog)
	l.followers[follower] = true
	return past, follower, func() {
		l.disk.Lock()
		defer l.disk.Unlock()
		delete(l.followers, follower)
	}
}

func (l *Log) readLocked(kind string, since time.Time) []ctl.Event {
	l.flushLocked()
	var events []ctl.Event
	files, _ := os.ReadDir(l.dir)
	for _, file := range files {
		path := filepath.Join(l.dir, file.Name())
		if kind != "" && path != l.file(kind) && path != l.file(kind)+".old" {
			continue
		}
		// The kernel stamps files from a coarse clock, hence the slack.
		if info, err := file.Info(); err != nil || info.ModTime().Add(2*time.Second).Before(since) {
			continue
		}
		data, _ := os.ReadFile(path)
		for line := range bytes.Lines(data) {
			var event ctl.Event
			if json.Unmarshal(line, &event) == nil && event.Time.After(since) {
				events = append(events, event)
			}
		}
	}
	slices.SortStableFunc(events, func(a, b ctl.Event) int { return a.Time.Compare(b.Time) })
	var folded folder
	for _, event := range events {
		folded.add(event)
	}
	return folded.events
}
