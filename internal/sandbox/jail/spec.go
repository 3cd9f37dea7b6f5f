// Package jail runs commands in new namespaces, with no capabilities, on a
// read-only copy of the host's tree. It knows nothing of overlays: its caller
// says which folders to bind where, and which paths to hide.
//
// Three processes take part:
//
//	the caller    on the host. Relays the terminal and signals.
//	init          this binary again, as process 1 of the namespaces. Builds the
//	              mounts, confines itself, starts the command, reaps orphans.
//	the command   in a session whose terminal, if any, is a new one.
//
// When the command ends or the caller dies, init ends whatever is left, with
// SIGTERM and then SIGKILL, and exits. A [Kept] jail has no command at first:
// its init starts those that the caller sends, until it is told to stop.
//
// A jail does not limit CPU or memory, does not hide the host's readable files
// unless told to, and is no defence against a fault in the kernel.
package jail

import (
	"strings"
)

// Net is the network that the command gets.
type Net string

// The networks.
const (
	NetHost Net = "host"
	NetNone Net = "none" // a loopback of its own
	NetOwn  Net = "own"  // the same, and what the caller adds through a [Namespace]
)

// Bind shows a folder or file of the host at a path in the jail.
type Bind struct {
	Source, Target string
	Kind           BindKind
}

// BindKind says how far a bind is trusted.
type BindKind string

// The kinds of bind.
const (
	// View is writable and hides its own secrets. Nothing is masked in it, and
	// the targets of other binds must already be there.
	View BindKind = "view"
	// Direct is a writable folder of the host. Hidden paths in it are masked.
	Direct BindKind = "direct"
	// ReadOnly is for single files, such as a program or a socket.
	ReadOnly BindKind = "read-only"
	// Readable is a file or folder of the host, at its own path. Hidden paths and sockets in it are masked.
	Readable BindKind = "readable"
	// Socket is a socket of the host, or a read-only folder of them, to which the command may connect.
	Socket BindKind = "socket"
	// Device is a device of the host, or a folder of them.
	Device BindKind = "device"
	// Link is a symbolic link to Source, in a folder of the jail's own.
	Link BindKind = "link"
)

// Spec describes a jail. Its paths are absolute and hold no symlink.
type Spec struct {
	Command []string
	Env     []string
	Dirs    []string // the command starts in the first of these that it can enter
	Binds   []Bind
	Hide    []string // each is masked by an empty folder or file, if it exists

	kept bool // commands come later
}

// encode joins tagged fields with NUL. JSON would mangle what is not UTF-8.
func (s *Spec) encode() string {
	var text strings.Builder
	put := func(tag byte, values ...string) {
		for _, value := range values {
			text.WriteString(string(tag) + value + "\x00")
		}
	}
	put('c', s.Command...)
	put('e', s.Env...)
	put('d', s.Dirs...)
	put('h', s.Hide...)
	if s.kept {
		put('k', "")
	}
	for _, b := range s.Binds {
		put('b', b.Source, b.Target, string(b.Kind))
	}
	return text.String() + endOfSpec
}

// endOfSpec is an empty field, which nothing else is. It shows that the caller did not die half-way.
const endOfSpec = "\x00"

// decodeSpec returns nil unless text is whole.
func decodeSpec(text string) *Spec {
	if text != endOfSpec && !strings.HasSuffix(text, "\x00"+endOfSpec) {
		return nil
	}
	fields := map[byte][]string{}
	for field := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == 0 }) {
		fields[field[0]] = append(fields[field[0]], field[1:])
	}
	s := &Spec{Command: fields['c'], Env: fields['e'], Dirs: fields['d'], Hide: fields['h'], kept: fields['k'] != nil}
	for b := fields['b']; len(b) >= 3; b = b[3:] {
		s.Binds = append(s.Binds, Bind{b[0], b[1], BindKind(b[2])})
	}
	return s
}

// within reports whether path is dir or lies below it.
func within(dir, path string) bool {
	rest, ok := strings.CutPrefix(path, strings.TrimSuffix(dir, "/"))
	return ok && (rest == "" || rest[0] == '/')
}
