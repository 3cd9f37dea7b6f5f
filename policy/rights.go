package policy

import "strings"

// Rights is a set of the things that the agent may do with a path.
type Rights uint8

// The rights. Creating or replacing a file is Write.
const (
	Read Rights = 1 << iota
	Write
	Delete
	All = Read | Write | Delete
)

var rightNames = [...]string{"read", "write", "delete"}

// String lists the rights, as in "read,write". The empty set is "none".
func (r Rights) String() string {
	var names []string
	for i, name := range rightNames {
		if r&(1<<i) != 0 {
			names = append(names, name)
		}
	}
	if names == nil {
		return "none"
	}
	return strings.Join(names, ",")
}

// ParseRight returns the right with this name: "read", "write" or "delete".
func ParseRight(name string) (right Rights, ok bool) {
	for i, known := range rightNames {
		if name == known {
			return 1 << i, true
		}
	}
	return 0, false
}
