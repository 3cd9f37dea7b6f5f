package search

import (
	"context"
	"encoding/binary"
	"regexp/syntax"
	"slices"
	"unicode/utf8"
)

// state is the offset of a row in the table of transitions, or one of these.
type state int32

const (
	unknown state = 0  // the transition is not worked out yet
	matched state = -1 // a match ended before the last character read
	dead    state = -2 // the rest of the line cannot match

	row       = 256
	lineStart = state(row)

	// Past either bound the automaton forgets its states and starts again.
	maxStates  = 2048
	maxThreads = 1 << 19
)

// endOfLine is the character that follows a line's last.
const endOfLine = -1

// automaton is a deterministic automaton whose states are sets of the
// program's instructions, worked out when first reached.
type automaton struct {
	ctx      context.Context
	program  *syntax.Prog
	anchored bool

	table   []state // by state plus ASCII byte. No line holds LF, so its column is for endOfLine
	wide    []wideStep
	states  []threads
	ids     map[string]state
	threads int // in all states

	seen        []bool // scratch, by instruction
	stack, next []uint32
	key         []byte
}

// threads is where the program stands between two characters.
type threads struct {
	at     []uint32
	before rune // stands for the kind of the previous character: none, word or other
}

// wideStep caches one transition on a character beyond ASCII.
type wideStep struct {
	from, to state
	on       rune
}

func newAutomaton(ctx context.Context, program *syntax.Prog) *automaton {
	a := &automaton{
		ctx: ctx, program: program, seen: make([]bool, len(program.Inst)),
		anchored: program.StartCond()&syntax.EmptyBeginText != 0,
	}
	a.reset()
	return a
}

func (a *automaton) reset() {
	a.table, a.states = make([]state, row, 16*row), make([]threads, 1)
	a.ids, a.threads, a.wide = map[string]state{}, 0, nil
	a.intern(threads{before: -1})
}

// feed reads part of a line. It stops early, at a match's end, if the state
// becomes matched, or if it becomes dead. Unless the part is the last, it
// leaves an incomplete character unread.
func (a *automaton) feed(s state, part []byte, last bool) (_ state, read int) {
	for i := 0; ; {
		for table := a.table; i < len(part); i++ {
			next := table[int(s)+int(part[i])]
			if next <= unknown {
				break
			}
			s = next
		}
		if i == len(part) && last {
			return a.step(s, endOfLine), i
		}
		if i == len(part) || !last && !utf8.FullRune(part[i:]) {
			return s, i
		}
		r, size := utf8.DecodeRune(part[i:])
		if s = a.step(s, r); s < 0 {
			return s, i
		}
		i += size
	}
}

func (a *automaton) step(s state, r rune) state {
	if known := *a.slot(s, r); known != unknown {
		return known
	}
	if len(a.states) > maxStates || a.threads > maxThreads {
		if a.ctx.Err() != nil {
			return dead // the scanner notices too, and reports it
		}
		current := a.states[s/row]
		a.reset()
		s = a.intern(current)
	}
	next := a.advance(a.states[s/row], r)
	*a.slot(s, r) = next
	return next
}

// slot returns where the transition from s on r is kept.
func (a *automaton) slot(s state, r rune) *state {
	if r == endOfLine {
		r = '\n'
	}
	if r < utf8.RuneSelf {
		return &a.table[s+state(r)]
	}
	if a.wide == nil {
		a.wide = make([]wideStep, 1<<14)
	}
	w := &a.wide[(int(s/row)*7919+int(r))&(1<<14-1)]
	if w.from != s || w.on != r {
		*w = wideStep{from: s, on: r}
	}
	return &w.to
}

// advance runs every thread over r, with a new one for a match that starts here.
func (a *automaton) advance(from threads, r rune) state {
	kind := r // stands for r, as threads.before does
	if isWord(r) {
		kind = 'w'
	}
	holds := syntax.EmptyOpContext(from.before, kind)
	clear(a.seen)
	a.next, a.stack = a.next[:0], append(append(a.stack[:0], from.at...), uint32(a.program.Start))
	for len(a.stack) > 0 {
		pc := a.stack[len(a.stack)-1]
		if a.stack = a.stack[:len(a.stack)-1]; a.seen[pc] {
			continue
		}
		a.seen[pc] = true
		switch inst := &a.program.Inst[pc]; inst.Op {
		case syntax.InstMatch:
			return matched
		case syntax.InstFail:
		case syntax.InstAlt, syntax.InstAltMatch:
			a.stack = append(a.stack, inst.Out, inst.Arg)
		case syntax.InstCapture, syntax.InstNop:
			a.stack = append(a.stack, inst.Out)
		case syntax.InstEmptyWidth:
			if syntax.EmptyOp(inst.Arg)&^holds == 0 {
				a.stack = append(a.stack, inst.Out)
			}
		default:
			if inst.MatchRune(r) {
				a.next = append(a.next, inst.Out)
			}
		}
	}
	if r == endOfLine || a.anchored && len(a.next) == 0 {
		return dead
	}
	slices.Sort(a.next)
	to := threads{at: slices.Compact(a.next), before: ' '}
	if kind == 'w' {
		to.before = 'w'
	}
	return a.intern(to)
}

func (a *automaton) intern(t threads) state {
	a.key = append(a.key[:0], byte(t.before))
	for _, pc := range t.at {
		a.key = binary.LittleEndian.AppendUint16(a.key, uint16(pc)) // below maxProgram
	}
	s, ok := a.ids[string(a.key)]
	if !ok {
		s = state(len(a.table))
		a.ids[string(a.key)] = s
		a.table = append(a.table, make([]state, row)...)
		a.states = append(a.states, threads{slices.Clone(t.at), t.before})
		a.threads += len(t.at)
	}
	return s
}
