package process

import (
	"os"
	"os/exec"
	"slices"
	"strconv"
	"testing"

	"github.com/agentfs-go/agentfs/internal/testkit"
)

func TestEveryThreadIsNamedByItsProcess(t *testing.T) {
	threads, err := os.ReadDir("/proc/self/task")
	testkit.Must(t, err)
	var cache Cache
	for _, thread := range threads {
		id, _ := strconv.Atoi(thread.Name())
		if got := cache.Of(id); got.PID != os.Getpid() || got.Name == "" {
			t.Errorf("the thread %d is of %v", id, got)
		}
	}
}

func TestUsingFindsAProcessThatStandsInTheFolder(t *testing.T) {
	_, dir := testkit.Place(t, nil)
	cmd := exec.Command("cat")
	cmd.Dir = dir + "/ws"
	input, err := cmd.StdinPipe()
	testkit.Must(t, err)
	testkit.Must(t, cmd.Start())
	there, beside := Using(dir+"/ws"), Using(dir+"/w")
	input.Close()
	testkit.Must(t, cmd.Wait())
	isIt := func(p Process) bool { return p.PID == cmd.Process.Pid }
	if !slices.ContainsFunc(there, isIt) || len(beside) > 0 {
		t.Errorf("in the folder: %v; beside it: %v", there, beside)
	}
}
