package local

import (
	"bytes"
	"fmt"
	"maps"
	"os"
	"slices"
	"syscall"
	"time"
)

const (
	// stopGrace is how long a server gets to shut its kernels down, so that they can clean up.
	stopGrace = 2 * time.Second
	// killPatience is how long killed processes may take to go.
	killPatience = 10 * time.Second
)

// A process is one that is running. A zombie is not.
type process struct {
	parent  int
	environ []byte // as it was started, with a NUL after each variable; empty if not ours to read
}

func (p process) has(variable string) bool {
	return slices.ContainsFunc(bytes.Split(p.environ, []byte{0}), func(v []byte) bool { return string(v) == variable })
}

// endProcesses ends the processes that have the mark, and their descendants. If server is one of
// them, it is first asked to stop.
func endProcesses(mark string, server int) error {
	family, err := relatives(mark, nil)
	if family[server] {
		signal(server, syscall.SIGTERM)
		for deadline := time.Now().Add(stopGrace); running(server) && time.Now().Before(deadline); {
			time.Sleep(pollInterval)
		}
		family, err = relatives(mark, family)
	}
	// A process can fork while it is being killed, so only an empty round is the last.
	for deadline := time.Now().Add(killPatience); len(family) > 0; family, err = relatives(mark, family) {
		if time.Now().After(deadline) {
			return fmt.Errorf("processes %v do not end", slices.Sorted(maps.Keys(family)))
		}
		for pid := range family {
			signal(pid, syscall.SIGKILL)
		}
		time.Sleep(pollInterval)
	}
	return err
}

// relatives returns the other processes that have the mark, or were known as relatives a moment
// ago, or descend from either.
func relatives(mark string, known map[int]bool) (map[int]bool, error) {
	pids, err := processIDs()
	if err != nil {
		return nil, fmt.Errorf("list processes: %w", err)
	}
	var found []int
	children := map[int][]int{}
	for _, pid := range pids {
		switch p, ok := inspect(pid); {
		case !ok || pid == os.Getpid():
		case known[pid] || p.has(mark):
			found = append(found, pid)
		default:
			children[p.parent] = append(children[p.parent], pid)
		}
	}
	family := map[int]bool{}
	for i := 0; i < len(found); i++ {
		family[found[i]] = true
		found = append(found, children[found[i]]...)
	}
	return family, nil
}

func running(pid int) bool {
	_, ok := inspect(pid)
	return ok
}

// signal ignores failure, since the caller looks at what is still running.
func signal(pid int, sig os.Signal) {
	if p, err := os.FindProcess(pid); err == nil {
		_ = p.Signal(sig)
		_ = p.Release()
	}
}
