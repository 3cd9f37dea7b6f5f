package match

import (
	"errors"
	"fmt"
	"strings"
)

type byteSet [4]uint64

var everyByte = byteSet{1<<64 - 1, 1<<64 - 1, 1<<64 - 1, 1<<64 - 1}

func (s *byteSet) has(c byte) bool { return s[c/64]&(1<<(c%64)) != 0 }

func (s *byteSet) add(from, to byte) {
	for c := int(from); c <= int(to); c++ {
		s[c/64] |= 1 << (c % 64)
	}
}

// classes holds each POSIX class as pairs of first and last byte.
var classes = [...]struct{ name, ranges string }{
	{"alnum", "09AZaz"}, {"alpha", "AZaz"}, {"blank", "\t\t  "}, {"cntrl", "\x00\x1f\x7f\x7f"},
	{"digit", "09"}, {"graph", "!~"}, {"lower", "az"}, {"print", " ~"},
	{"punct", "!/:@[`{~"}, {"space", "\t\n\r\r  "}, {"upper", "AZ"}, {"xdigit", "09AFaf"},
}

func (s *byteSet) addClass(name string) error {
	for _, class := range classes {
		if class.name == name {
			for r := class.ranges; r != ""; r = r[2:] {
				s.add(r[0], r[1])
			}
			return nil
		}
	}
	return fmt.Errorf("there is no class [:%s:]", name)
}

// scanBrackets reads what follows a "[", and returns the text after its "]".
func scanBrackets(text string) (*byteSet, string, error) {
	negated := strings.HasPrefix(text, "!") || strings.HasPrefix(text, "^")
	if negated {
		text = text[1:]
	}
	set := new(byteSet)
	from := -1 // the byte at which a range could start
	for first := true; text != ""; first = false {
		if text[0] == ']' && !first {
			for i := 0; negated && i < len(set); i++ {
				set[i] = ^set[i]
			}
			return set, text[1:], nil
		}
		if class, rest, ok := cutClass(text); ok {
			if err := set.addClass(class); err != nil {
				return nil, "", err
			}
			from, text = -1, rest
			continue
		}
		isRange := text[0] == '-' && from >= 0 && len(text) > 1 && text[1] != ']'
		if isRange {
			text = text[1:]
		}
		if text[0] == '\\' && len(text) > 1 {
			text = text[1:]
		}
		if c := text[0]; isRange {
			set.add(byte(from), c)
			from = -1
		} else {
			set.add(c, c)
			from = int(c)
		}
		text = text[1:]
	}
	return nil, "", errors.New(`its "[" is never closed`)
}

// cutClass takes a leading "[:name:]" off text.
func cutClass(text string) (class, rest string, ok bool) {
	if text, ok = strings.CutPrefix(text, "[:"); ok {
		if class, rest, ok = strings.Cut(text, "]"); ok {
			class, ok = strings.CutSuffix(class, ":")
		}
	}
	return class, rest, ok
}
