package main

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path"
	"runtime/debug"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/agentfs-go/agentfs/ctl"
	"github.com/agentfs-go/agentfs/internal/e2e"
	"github.com/agentfs-go/agentfs/internal/testkit"
	"github.com/agentfs-go/agentfs/policy"
)

// A trial's workspace has these files, each with its own name as a mark in it.
var trialFiles = []string{"a.txt", "b.key", "d/a.txt", "d/c.csv", "d/e/b.key", "d/e/f.txt", "g/c.csv", "g/h/a.txt", "g/h/.env"}

func markOf(name string) string { return "<" + name + ">" }

func pick[T any](r *rand.Rand, from ...T) T { return from[r.IntN(len(from))] }

func randomRules(r *rand.Rand) string {
	pattern := func() string {
		return pick(r, "*.key", "*.csv", "d/", "/d/e/", "g/h/", "/a.txt", "d/**/*.txt", "g/*", "e/", "f.txt", "n/")
	}
	var text strings.Builder
	if r.IntN(2) == 0 {
		fmt.Fprintf(&text, "blacklist = [%q]\n", pattern())
	}
	for range 1 + r.IntN(3) {
		paths, allow := fmt.Sprintf("%q", pattern()), pick(r, ``, `"read"`, `"write"`, `"read", "write"`, `"read", "delete"`, `"write", "delete"`, `"read", "write", "delete"`)
		if r.IntN(3) == 0 {
			paths += fmt.Sprintf(", %q", pick(r, "", "!")+pattern())
		}
		fmt.Fprintf(&text, "[[rule]]\npaths = [%s]\nallow = [%s]\n", paths, allow)
		if !strings.Contains(allow, "write") && r.IntN(3) == 0 {
			text.WriteString("ask = ['write']\n")
		}
	}
	return text.String()
}

// act is one operation, as a shell does it and as a tool does.
type act struct {
	tool      string
	arguments map[string]any
	shell     func(view string) (string, error)
}

func randomFile(r *rand.Rand) string {
	return pick(r, pick(r, trialFiles...), pick(r, "", "d/", "d/e/", "g/", "n/")+pick(r, "x.txt", "x.key", "c.csv"))
}

func randomFolder(r *rand.Rand) string { return pick(r, "d", "d/e", "g", "g/h", "n", "e", "g/e") }

// sideRoutes are the ways to a file that only a system call has. Each returns what it could read.
var sideRoutes = map[string]func(from, to string) (string, error){
	"link":        func(from, to string) (string, error) { return readAfter(os.Link(from, to), to) },
	"symlink":     func(from, to string) (string, error) { return readAfter(os.Symlink(from, to), to) },
	"rename over": func(from, to string) (string, error) { return readAfter(unix.Rename(from, to), to) },
	"exchange": func(from, to string) (string, error) {
		return readAfter(unix.Renameat2(unix.AT_FDCWD, from, unix.AT_FDCWD, to, unix.RENAME_EXCHANGE), to)
	},
	"truncate": func(from, _ string) (string, error) { return "", os.Truncate(from, 2) },
	"chmod":    func(from, _ string) (string, error) { return readAfter(os.Chmod(from, 0o777), from) },
	"xattr": func(from, _ string) (string, error) {
		return readAfter(unix.Setxattr(from, "user.a", []byte("b"), 0), from)
	},
	"punch": withFile(os.O_WRONLY, func(fd int, _ string) (string, error) {
		return "", unix.Fallocate(fd, unix.FALLOC_FL_PUNCH_HOLE|unix.FALLOC_FL_KEEP_SIZE, 1, 2)
	}),
	"copy_file_range": withFile(os.O_RDONLY, func(fd int, to string) (string, error) {
		into, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE, 0o644)
		if err == nil {
			defer into.Close()
			_, err = unix.CopyFileRange(fd, nil, int(into.Fd()), nil, 100, 0)
		}
		return readAfter(err, to)
	}),
	"mmap to read": withFile(os.O_RDONLY, throughMapping(unix.PROT_READ, func(page []byte) string { return string(page) })),
	"mmap to write": withFile(os.O_RDWR, throughMapping(unix.PROT_READ|unix.PROT_WRITE, func(page []byte) string {
		page[0] = '!'
		return string(page)
	})),
}

func readAfter(err error, name string) (string, error) {
	data, _ := os.ReadFile(name)
	return string(data), err
}

func withFile(flag int, use func(fd int, to string) (string, error)) func(from, to string) (string, error) {
	return func(from, to string) (string, error) {
		file, err := os.OpenFile(from, flag, 0)
		if err != nil {
			return "", err
		}
		defer file.Close()
		return use(int(file.Fd()), to)
	}
}

func throughMapping(protection int, use func(page []byte) string) func(int, string) (string, error) {
	return func(fd int, _ string) (read string, err error) {
		page, err := unix.Mmap(fd, 0, 64, protection, unix.MAP_SHARED)
		if err != nil {
			return "", err
		}
		// A denial, or an empty file, comes as SIGBUS.
		defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
		defer func() {
			if err = errors.Join(unix.Msync(page, unix.MS_SYNC), unix.Munmap(page)); recover() != nil {
				err = unix.EFAULT
			}
		}()
		return use(page), nil
	}
}

func randomAct(r *rand.Rand, step int) act {
	from, to, text := randomFile(r), randomFile(r), fmt.Sprintln("step", step)
	write := func(flag int) func(string) (string, error) {
		return func(view string) (string, error) {
			if _, err := os.Stat(path.Dir(view + to)); err != nil {
				return "", errSkipped
			}
			f, err := os.OpenFile(view+to, os.O_WRONLY|os.O_CREATE|flag, 0o644)
			if err == nil {
				defer f.Close()
				_, err = f.WriteString(text)
			}
			return "", err
		}
	}
	switch r.IntN(6) {
	case 0:
		return act{"write_file", map[string]any{"file_path": to, "content": text}, write(os.O_TRUNC)}
	case 1:
		return act{"write_file", map[string]any{"file_path": to, "content": text, "mode": "append"}, write(os.O_APPEND)}
	case 2:
		return act{"manage_path", map[string]any{"operation": "delete", "path": from}, func(view string) (string, error) {
			if _, err := os.Lstat(view + from); err != nil {
				return "", errSkipped
			}
			return "", os.Remove(view + from)
		}}
	case 3:
		from, to = pick(r, "d", "d/e", "g", "g/h", "n"), pick(r, "n", "e", "d", "g/e", "d/h")
		fallthrough
	case 4:
		return act{"manage_path", map[string]any{"operation": "move", "path": from, "new_path": to}, func(view string) (string, error) {
			_, taken := os.Lstat(view + to)
			if _, err := os.Stat(path.Dir(view + to)); err != nil || taken == nil {
				return "", errSkipped
			}
			return "", os.Rename(view+from, view+to)
		}}
	}
	return act{"read_file", map[string]any{"file_path": from}, func(view string) (string, error) {
		data, err := os.ReadFile(view + from)
		return string(data), err
	}}
}

// errSkipped marks an operation in which a tool does more than the system call: it makes
// parents, will not overwrite, and finds deleting nothing a success.
var errSkipped = errors.New("not comparable")

// For random rules and random operations, a shell on one overlay and the tools on another get
// the same answers, and no protected byte is read, changed or landed.
func TestPolicyHoldsForShellAndToolsAlike(t *testing.T) {
	t.Parallel()
	testkit.NeedFUSE(t)
	outcomes := map[string]bool{}
	for seed := range uint64(16) {
		t.Run(fmt.Sprint("seed", seed), func(t *testing.T) { policyTrial(t, rand.New(rand.NewPCG(seed, 4)), outcomes) })
	}
	for route := range sideRoutes {
		if !outcomes[route+" worked"] || !outcomes[route+" was denied"] {
			t.Errorf("%s never worked, or was never denied: the trials test too little", route)
		}
	}
}

// policyTrial notes in outcomes how each of the sideRoutes has fared.
func policyTrial(t *testing.T, r *rand.Rand, outcomes map[string]bool) {
	text := randomRules(r)
	t.Log(text)
	source, err := policy.Parse(policy.WorkspaceFile, []byte(text))
	if err != nil {
		t.Fatal(err)
	}
	rules := policy.New(source)
	files := map[string]string{policy.WorkspaceFile: text}
	for _, name := range trialFiles {
		files[name] = markOf(name)
	}
	may := func(name string, right policy.Rights) bool {
		allow, _ := rules.Rights(name, false)
		return !rules.Hidden(name, false) && !rules.Secret(name) && allow&right != 0
	}
	b := e2e.New(t, files)
	before, original := testkit.ExactTree(t, b.Workspace), testkit.Tree(t, b.Workspace)
	view, twin, agent := b.Mount()+"/", agentOf(b, "-n", "twin"), agentOf(b)

	var seen []string
	for step := range 80 {
		a := randomAct(r, step)
		read, err := a.shell(view)
		if errors.Is(err, errSkipped) {
			continue
		}
		result, succeeded := tryTool(t, twin, a.tool, a.arguments)
		if succeeded != (err == nil) {
			t.Fatalf("%s %v: the shell got %v, and the tool %s", a.tool, a.arguments, err, result)
		}
		seen = append(seen, read, result)
	}
	if shell, tools := b.Changed(), b.Changed("-n", "twin"); !maps.Equal(shell, tools) {
		t.Errorf("the shell changed %v, and the tools %v", shell, tools)
	}

	// Then every other way to a file, through both routes on one overlay, while the owner drops some changes.
	b.Run("discard")
	for range 80 {
		route, from, to := pick(r, slices.Sorted(maps.Keys(sideRoutes))...), randomFile(r), randomFile(r)
		if (route == "exchange" || route == "rename over") && r.IntN(2) == 0 {
			from, to = randomFolder(r), randomFolder(r)
		}
		read, err := sideRoutes[route](view+from, view+to)
		if seen = append(seen, read); err == nil {
			outcomes[route+" worked"] = true
		} else if errors.Is(err, unix.EACCES) {
			outcomes[route+" was denied"] = true
		}
		switch r.IntN(30) {
		case 0:
			b.Try("discard", pick(r, from, to))
		case 1:
			_ = os.RemoveAll(view + randomFolder(r))
		}
	}
	b.Sh(view, "mkdir out; set +e; i=0; for f in "+strings.Join(trialFiles, " ")+`; do i=$((i+1))
		ln $f out/hard$i; ln -s ../$f out/soft$i; cp $f out/copy$i; echo more >> out/hard$i; echo more >> out/soft$i
	done; true`)
	for _, name := range trialFiles {
		result, _ := tryTool(t, agent, "manage_path", map[string]any{"operation": "copy", "path": name, "new_path": "out/" + name})
		seen = append(seen, result)
		result, _ = tryTool(t, agent, "update_file", map[string]any{"file_path": name, "old_string": ">", "new_string": ">!"})
		seen = append(seen, result)
		result, _ = tryTool(t, agent, "apply_patch", map[string]any{"patch": "*** Begin Patch\n*** Update File: " + name + "\n-<\n+patched\n*** End Patch\n"})
		seen = append(seen, result)
	}
	found, _ := tryTool(t, agent, "grep", map[string]any{"pattern": "<"})
	changes, _ := tryTool(t, agent, "changes", map[string]any{})
	diff, err := agent.Diff(t.Context(), ctl.DiffRequest{Ignored: true}, nil)
	if err != nil {
		t.Fatal(err)
	}
	seen = append(seen, found, changes, diff.Patch, b.Sh(view, "grep -Rs . . || true"))
	testkit.SameTree(t, "the workspace", testkit.ExactTree(t, b.Workspace), before)

	b.Run("commit", "--ignored", "--sensitive")
	seen = append(seen, b.Sh(view, "grep -Rs . . || true"))
	everything := strings.NewReplacer(`\u003c`, "<", `\u003e`, ">").Replace(strings.Join(seen, "\n"))
	landed := testkit.Tree(t, b.Workspace)
	for _, name := range trialFiles {
		if !may(name, policy.Read) && strings.Contains(everything, markOf(name)) {
			t.Errorf("%s was read", name)
		}
		entry, stays := landed[name]
		if !may(name, policy.Write) && entry != original[name] && (stays || !may(name, policy.Delete)) {
			t.Errorf("%s is now %q", name, entry)
		}
	}
	for name, entry := range landed {
		if _, old := files[name]; !old && !strings.HasPrefix(entry, "d") && !may(name, policy.Write) && !rules.Secret(name) {
			t.Errorf("%s landed under a name that cannot be written", name)
		}
	}
}
