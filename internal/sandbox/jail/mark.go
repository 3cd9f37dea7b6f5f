package jail

import "golang.org/x/sys/unix"

// A mark tells one command's processes from the others in a kept jail, however they have left its session, its
// parentage and its environment. It is the soft RLIMIT_LOCKS, which every process inherits and which Linux has not
// enforced since 2.4.25. A cgroup would need a delegated tree, and a subreaper a further process for each command.
//
// A process can shed its mark on purpose. It still ends with the jail.
type mark uint64

// setMark gives the nth mark to the processes that this one starts from now on.
func setMark(n uint64) (mark, error) {
	var limit unix.Rlimit
	if err := unix.Getrlimit(unix.RLIMIT_LOCKS, &limit); err != nil {
		return 0, err
	}
	limit.Cur = min(limit.Max, 1<<40) - n
	return mark(limit.Cur), unix.Setrlimit(unix.RLIMIT_LOCKS, &limit)
}

// processes returns those that have the mark. Preconditions: this thread's /proc is the jail's.
func (m mark) processes() (pids []int) {
	for _, pid := range jailProcesses() {
		if pid == 1 {
			continue
		}
		var limit unix.Rlimit
		if unix.Prlimit(pid, unix.RLIMIT_LOCKS, nil, &limit) == nil && mark(limit.Cur) == m {
			pids = append(pids, pid)
		}
	}
	return pids
}
