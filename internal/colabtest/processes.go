package colabtest

import (
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"
)

// marker is in the environment of a machine's processes, whatever session or group they move to.
// Its last character keeps it from being the start of another's.
func (m *machine) marker() string { return "COLABTEST_MACHINE=" + m.dir + "/" }

// pids returns the live processes that have the marker, and their descendants, which may not.
func (m *machine) pids() []int {
	var pids []int
	children := map[int][]int{}
	for _, p := range m.g.processes() {
		if strings.Contains(p.environment, m.marker()) {
			pids = append(pids, p.pid)
		} else {
			children[p.parent] = append(children[p.parent], p.pid)
		}
	}
	for i := 0; i < len(pids); i++ {
		pids = append(pids, children[pids[i]]...)
	}
	slices.Sort(pids)
	return pids
}

// killAll goes on until two looks find nothing, since a process in the middle of an exec shows
// no environment.
func (m *machine) killAll() {
	for empty := 0; empty < 2; time.Sleep(5 * time.Millisecond) {
		empty++
		for _, pid := range m.pids() {
			if p, err := os.FindProcess(pid); err == nil {
				if p.Kill() == nil {
					empty = 0
				}
				_ = p.Release()
			}
		}
	}
}

type process struct {
	pid, parent int
	environment string
}

// processes lists those that are not zombies.
func (g *Google) processes() (all []process) {
	add := func(pid, parent, state, environment string) {
		p := process{environment: environment}
		p.pid, _ = strconv.Atoi(pid)
		p.parent, _ = strconv.Atoi(parent)
		if p.pid > 0 && state[0] != 'Z' {
			all = append(all, p)
		}
	}
	if runtime.GOOS != "linux" {
		table, err := exec.Command("ps", "-xEww", "-o", "pid=,ppid=,state=,command=").Output()
		g.check(err)
		for line := range strings.Lines(string(table)) {
			if fields := strings.Fields(line); len(fields) > 3 {
				add(fields[0], fields[1], fields[2], line)
			}
		}
		return all
	}
	entries, err := os.ReadDir("/proc")
	g.check(err)
	for _, entry := range entries {
		pid := entry.Name()
		stat, _ := os.ReadFile("/proc/" + pid + "/stat")
		// The state and the parent follow the command's name, which is in brackets and may hold anything.
		if fields := strings.Fields(string(stat[strings.LastIndexByte(string(stat), ')')+1:])); len(fields) > 1 {
			environment, _ := os.ReadFile("/proc/" + pid + "/environ")
			add(pid, fields[1], fields[0], string(environment))
		}
	}
	return all
}
