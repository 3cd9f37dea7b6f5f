package merge

import "fmt"

// ConflictKind names a kind of conflict, in JSON too.
type ConflictKind string

// The kinds of conflict. Each has a row in Table.
const (
	Overlap      ConflictKind = "overlap"
	Unmergeable  ConflictKind = "unmergeable"
	OwnerDeleted ConflictKind = "owner_deleted"
	OwnerChanged ConflictKind = "owner_changed"
	OwnerAdded   ConflictKind = "owner_added"
	BothAdded    ConflictKind = "both_added"
	TypeChanged  ConflictKind = "type_changed"
	NotRead      ConflictKind = "not_read"
	Vanished     ConflictKind = "vanished"
	Database     ConflictKind = "database"
	Switched     ConflictKind = "switched"
	PutsBack     ConflictKind = "puts_back"
	Markers      ConflictKind = "markers"
	SetAside     ConflictKind = "set_aside"
	ChangedSince ConflictKind = "changed_since"
	RepoUsed     ConflictKind = "repository_used"
	Revision     ConflictKind = "revision"
	InTheWay     ConflictKind = "in_the_way"
)

// Outcome is what becomes of a change that is in conflict. Its text is the manual's.
type Outcome string

// The outcomes.
const (
	Wins     Outcome = "the agent's"
	Loses    Outcome = "dropped"
	Lines    Outcome = "by line"
	KeepBoth Outcome = "keeps both"
	Left     Outcome = "left"
	// Never is for a conflict that the verb does not meet, or that no side can win.
	Never Outcome = "-"
)

// Row says how a kind of conflict reads, and how it ends under each preference and under sync.
type Row struct {
	Words                    string
	Overlay, Workspace, Sync Outcome
}

// Table has every kind of conflict. A test checks the manual against it.
var Table = map[ConflictKind]Row{
	Overlap:      {"the owner and the agent changed the same lines", Lines, Lines, KeepBoth},
	Unmergeable:  {"both changed it, and it cannot be merged by line", Wins, Loses, Left},
	OwnerDeleted: {"the agent changed it, and the owner deleted it", Wins, Loses, Wins},
	OwnerChanged: {"the agent deleted it, and the owner changed it", Wins, Loses, Loses},
	OwnerAdded:   {"the agent deleted this folder, and the owner has added %s", Wins, Loses, Loses},
	BothAdded:    {"the owner has put something else at this path", Wins, Loses, KeepBoth},
	TypeChanged:  {"one side changed its type, and the other changed it too", Wins, Loses, KeepBoth},
	NotRead:      {"the agent overwrote it without having read the owner's last change", Wins, Loses, KeepBoth},
	Vanished:     {"the file that it was made from is gone from the workspace", Loses, Loses, Loses},
	Database:     {"both have used this database, and its files are never mixed", Wins, Loses, Left},
	Switched:     {"the owner has switched from %s to %s since it was changed", Wins, Loses, Wins},
	PutsBack:     {"it would put the file back as it was at %.7s, before the owner's HEAD moved", Wins, Loses, Loses},
	Markers:      {"it still has the conflict markers that sync put in it", Wins, Loses, Wins},
	SetAside:     {"sync set it aside, since the owner has something else of its name", Wins, Loses, Wins},
	ChangedSince: {"the owner has changed it since the commit, in a way that cannot be merged", Wins, Loses, Never},
	RepoUsed:     {"the commit made this repository, and the owner has used it since", Wins, Loses, Never},
	Revision:     {"%s", Never, Never, Never},
	InTheWay:     {"%s", Never, Never, Never},
}

// Conflict is why a change cannot be merged as it is. The zero Conflict is none.
type Conflict struct {
	Kind ConflictKind
	Why  string
}

// With returns a conflict of this kind, given what its words leave open.
func (k ConflictKind) With(args ...any) Conflict {
	return Conflict{k, fmt.Sprintf(Table[k].Words, args...)}
}

// Exists reports whether there is a conflict.
func (c Conflict) Exists() bool { return c.Kind != "" }

// Finding is a conflict at a path.
type Finding struct {
	Path string
	Conflict
}

// Refusal says that nothing can be changed, and why.
type Refusal struct{ Conflicts []Finding }

func (r *Refusal) Error() string { return fmt.Sprintf("%d conflicts", len(r.Conflicts)) }

// Refuse returns the refusal for one conflict.
func Refuse(path string, conflict Conflict) error { return &Refusal{[]Finding{{path, conflict}}} }
