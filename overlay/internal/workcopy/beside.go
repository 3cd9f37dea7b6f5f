package workcopy

import (
	"fmt"

	"github.com/agentfs-go/agentfs/overlay/internal/host"
	"github.com/agentfs-go/agentfs/overlay/internal/tree"
)

// besideSuffix ends the name of a file that could not have its own.
const besideSuffix = ".from-copy"

// beside is where a file of the copy has been taken in, if not at its own name.
type beside struct {
	Name string
	View version
}

// putBeside keeps both versions of a file that the overlay has changed by another way, such as a mount. e may be nil.
func (t *intake) putBeside(parent tree.NodeID, e *entry, in *incoming) (*entry, error) {
	name, err := t.freeNameBeside(parent, e, in)
	if err == nil {
		err = t.create(parent, name, in.Perm(), in)
	}
	if err != nil {
		return nil, err
	}
	why := fmt.Sprintf("%v, so the command's version is now %s", errOvertaken, name)
	t.report.Refused = append(t.report.Refused, Refusal{in.path, why})
	// Its version is no file's, so the next LayOut replaces it, and a further change goes beside the view's again.
	taken := &entry{View: version{Mode: in.Mode, Size: -1}}
	if now := t.lookBeside(in, name); now != nil {
		taken.Beside = &beside{name, now.version}
	}
	return taken, nil
}

func (t *intake) lookBeside(in *incoming, name string) *shown {
	return t.look(host.Join(host.Parent(in.path), name))
}

// freeNameBeside gives a file that is still being written the name that it had at the last look, or each look would
// leave another version of it.
func (t *intake) freeNameBeside(parent tree.NodeID, e *entry, in *incoming) (string, error) {
	if e != nil && e.Beside != nil {
		if now := t.lookBeside(in, e.Beside.Name); now != nil && now.version == e.Beside.View {
			return e.Beside.Name, t.tree.Remove(tree.Own(t.caller), parent, e.Beside.Name, false)
		}
	}
	name := in.name + besideSuffix
	for n := 2; t.lookBeside(in, name) != nil; n++ {
		name = fmt.Sprint(in.name, besideSuffix, "-", n)
	}
	return name, nil
}
