package local

import (
	"bytes"
	"fmt"
	"os"
	"strconv"
)

func processIDs() (pids []int, err error) {
	entries, err := os.ReadDir("/proc")
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil {
			pids = append(pids, pid)
		}
	}
	return pids, err
}

func inspect(pid int) (p process, ok bool) {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	if err != nil {
		return p, false
	}
	// The state and the parent follow the name, which is in brackets and may hold anything.
	var state string
	if _, err := fmt.Sscan(string(stat[bytes.LastIndexByte(stat, ')')+1:]), &state, &p.parent); err != nil {
		return p, false
	}
	p.environ, _ = os.ReadFile(fmt.Sprintf("/proc/%d/environ", pid))
	return p, state != "Z" && state != "X"
}
