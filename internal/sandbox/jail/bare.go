package jail

import (
	"context"
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

// Walls say what confines a jail's commands.
//
// A jail with other walls than Namespaces is bare. It mounts nothing: the source of each bind is opened where it lies,
// and the target of a View is closed. Its init is a subreaper, and its processes are that one's descendants.
type Walls string

// The walls.
const (
	Namespaces Walls = ""
	Landlock   Walls = "landlock" // with seccomp
	NoWalls    Walls = "none"
)

// bareInitName is the argv[0] of a bare jail's init.
const bareInitName = "agentfs-bare-init"

// ownWalls are those of the jail whose init this process is.
var ownWalls Walls

func init() {
	if len(os.Args) == 3 && os.Args[0] == bareInitName && Walls(os.Args[2]) != Namespaces {
		ownWalls = Walls(os.Args[2])
		runInit()
		os.Exit(0)
	}
}

// Start starts the init of a jail with these walls. An error is a [*BuildError].
func (w Walls) Start(network Net) (*Jail, error) {
	j := &Jail{walls: w}
	return j.start(network, j.pumps.open)
}

// StartKept is Start for a jail that is to Keep. It gets none of this process's streams.
func (w Walls) StartKept(network Net) (*Jail, error) {
	return (&Jail{walls: w}).start(network, nullStreams)
}

// Probe builds a jail with these walls, and runs nothing in it. It leaves this process's streams and signals alone.
func (w Walls) Probe(ctx context.Context) error {
	j, err := w.StartKept(NetHost)
	if err != nil {
		return err
	}
	kept, err := j.Keep(ctx, new(Spec))
	if err == nil {
		kept.abandon()
	}
	return err
}

func (p *initProcess) buildBare() (err error) {
	if err := unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0); err != nil {
		return os.NewSyscallError("prctl", err)
	}
	if p.streams, err = replaceStreams(p.control); err != nil {
		return fmt.Errorf("making a terminal: %w", err)
	}
	if ownWalls == NoWalls {
		return nil
	}
	return confineBare(p.spec, p.network)
}
