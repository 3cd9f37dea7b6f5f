// Package doctor checks what agentfs needs of the machine, and what it has stored. It leaves nothing changed.
package doctor

import (
	"context"
	"errors"
	"fmt"
	iofs "io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/agentfs-go/agentfs/internal/config"
	"github.com/agentfs-go/agentfs/internal/display"
	"github.com/agentfs-go/agentfs/internal/launch"
	"github.com/agentfs-go/agentfs/internal/layout"
	"github.com/agentfs-go/agentfs/internal/overlays"
	"github.com/agentfs-go/agentfs/internal/rules"
	"github.com/agentfs-go/agentfs/internal/sandbox"
	"github.com/agentfs-go/agentfs/internal/sandbox/jail"
)

// Verdict is how a check came out.
type Verdict string

// The verdicts. With a Warning everything runs, but less well.
const (
	OK      Verdict = "ok"
	Warning Verdict = "warning"
	Fault   Verdict = "fault"
)

const (
	// fewWatches is less than the folders of a large project with its dependencies.
	fewWatches = 30000
	// littleSpace is about what one install of dependencies takes.
	littleSpace = 500 << 20
)

// Finding is the outcome of one check.
type Finding struct {
	Check   string  `json:"check"`
	Verdict Verdict `json:"verdict"`
	Detail  string  `json:"detail"`
	Fix     string  `json:"fix,omitempty"`
}

// judge gives an error as a fault, with its hint as the fix.
func judge(check string, err error, fine string) Finding {
	if err == nil {
		return Finding{check, OK, fine, ""}
	}
	shaped := display.AsError(err)
	return Finding{check, Fault, shaped.Message, shaped.Hint}
}

// Examine runs every check.
func Examine(ctx context.Context, place layout.Place, flags rules.Flags) []Finding {
	fuse, namespaces := tryMount(ctx, place)
	findings := []Finding{
		fuse, namespaces, appArmor(namespaces), landlock(), copies(ctx, namespaces), watches(), git(),
		policyFiles(place, flags), stateFolder(place), tryRenames(place),
	}
	for _, one := range Scope(place) {
		for _, finding := range stored(ctx, one) {
			if one.Workspace != place.Workspace {
				finding.Check += " of " + one.Workspace
			}
			findings = append(findings, finding)
		}
	}
	return findings
}

// aboveState reports whether the user only stands in the home folder, or above it, where the state lies by default.
func aboveState(place layout.Place) bool {
	home, _ := layout.Resolve(os.Getenv("HOME"))
	return layout.Holds(place.Workspace, place.State) && layout.Holds(place.Workspace, home)
}

// Scope returns the workspaces whose overlays are checked: this one, or from the home folder all.
func Scope(place layout.Place) []layout.Place {
	if !aboveState(place) {
		return []layout.Place{place}
	}
	all, _ := layout.Workspaces(place.State) // the check of the state folder reports why not
	return all
}

func setting(name string) int {
	text, _ := os.ReadFile("/proc/sys/" + name)
	number, _ := strconv.Atoi(strings.TrimSpace(string(text)))
	return number
}

func appArmor(namespaces Finding) Finding {
	switch {
	case setting("kernel/apparmor_restrict_unprivileged_userns") == 0:
		return Finding{"AppArmor", OK, "does not restrict user namespaces", ""}
	case namespaces.Verdict == OK:
		return Finding{"AppArmor", OK, "restricts user namespaces, and lets agentfs make them", ""}
	}
	return Finding{"AppArmor", Warning, "restricts user namespaces", "see user namespaces, above"}
}

func landlock() Finding {
	if jail.ScopesSockets() {
		return Finding{"Landlock", OK, "keeps the sandbox from the host's abstract sockets", ""}
	}
	return Finding{"Landlock", Warning, sandbox.LacksLandlock, "boot Linux 6.12 or later with landlock in its lsm= list, or run with --allow-host or --net none"}
}

// copies says what confines a command that is given --copy.
func copies(ctx context.Context, namespaces Finding) Finding {
	const check, fix = "--copy", "see user namespaces, above"
	switch {
	case namespaces.Verdict == OK || jail.Namespaces.Probe(ctx) == nil:
		return Finding{check, OK, "needs no FUSE, and has the usual sandbox", ""}
	case jail.Landlock.Probe(ctx) == nil:
		return Finding{check, Warning, "works with no FUSE and no user namespaces, under Landlock, which is weaker", fix}
	}
	return Finding{check, Warning, "works only with --unconfined: there are no user namespaces, and no Landlock", fix}
}

func watches() Finding {
	const check = "watch limits"
	fd, err := unix.InotifyInit1(unix.IN_CLOEXEC)
	if err != nil {
		return Finding{check, Warning, "no folder can be watched, so a mount is slow: " + err.Error(), "sudo sysctl -w fs.inotify.max_user_instances=1024"}
	}
	defer unix.Close(fd)
	limit := setting("fs/inotify/max_user_watches")
	if _, err := unix.InotifyAddWatch(fd, "/", unix.IN_DELETE_SELF); errors.Is(err, unix.ENOSPC) || limit < fewWatches {
		return Finding{check, Warning, fmt.Sprintf("%d watches are too few; a folder without one is slower to read", limit),
			fmt.Sprintf("sudo sysctl -w fs.inotify.max_user_watches=%d", max(2*limit, 524288))}
	}
	return Finding{check, OK, fmt.Sprintf("%d folders can be watched", limit), ""}
}

func git() Finding {
	path, err := exec.LookPath("git")
	if err != nil {
		return Finding{"git", Warning, "git is not installed, so edits cannot be merged and the agent's commits cannot land", "install git"}
	}
	return Finding{"git", OK, path, ""}
}

func policyFiles(place layout.Place, flags rules.Flags) Finding {
	_, err := rules.Config(place, flags)
	if err == nil {
		_, err = config.WorkspacePolicy(place.Workspace)
	}
	return judge("policy", err, "the config and the workspace's policy file are sound, or absent")
}

func stateFolder(place layout.Place) Finding {
	const check, elsewhere = "state", "or set AGENTFS_STATE_DIR to another folder"
	if err := place.Check(); err != nil && !aboveState(place) {
		return judge(check, err, "")
	}
	dir := place.State
	info, err := os.Stat(dir)
	for ; errors.Is(err, iofs.ErrNotExist); info, err = os.Stat(dir) {
		dir = filepath.Dir(dir)
	}
	var disk unix.Statfs_t
	if err == nil {
		err = errors.Join(unix.Access(dir, unix.W_OK|unix.X_OK), unix.Statfs(dir, &disk))
	}
	switch free := int64(disk.Bavail) * disk.Bsize; {
	case err != nil || !info.IsDir():
		return Finding{check, Fault, "cannot write in " + dir, "make it a folder of your own, " + elsewhere}
	case dir == place.State && info.Mode().Perm()&0o077 != 0:
		return Finding{check, Warning, "other users can look into " + dir, "chmod 700 " + dir}
	case disk.Type == unix.TMPFS_MAGIC:
		return Finding{check, Warning, dir + " is in memory, so changes are lost at a restart", "commit before then, " + elsewhere}
	case free < littleSpace:
		return Finding{check, Warning, fmt.Sprintf("%s has only %s free", dir, display.Bytes(free)),
			"`agentfs gc --all` frees what is old, " + elsewhere}
	default:
		return Finding{check, OK, fmt.Sprintf("%s, with %s free", place.State, display.Bytes(free)), ""}
	}
}

// stored checks the stored state of each of the workspace's overlays.
func stored(ctx context.Context, place layout.Place) (findings []Finding) {
	names, err := overlays.Names(place)
	if err != nil && !errors.Is(err, iofs.ErrNotExist) {
		return []Finding{judge("overlays", err, "")}
	}
	for _, name := range names {
		one := place.Named(name)
		err := overlays.Verify(one)
		finding := judge("overlay "+name, err, "its stored changes are whole")
		if err != nil && finding.Fix == "" {
			finding.Fix = fmt.Sprintf("copy %s to a safe place; `agentfs remove --force %s` then starts afresh", place.Dir(), name)
		}
		if _, absent := launch.Running(one).Info(ctx); err == nil && launch.Absent(absent) && len(one.Mounts()) > 0 {
			finding = Finding{finding.Check, Fault, "its daemon died and left a dead mount at " + display.Some(one.Mounts()), "agentfs stop -n " + name}
		}
		findings = append(findings, finding)
	}
	return findings
}
