package local

import "golang.org/x/sys/unix"

func processIDs() (pids []int, err error) {
	all, err := unix.SysctlKinfoProcSlice("kern.proc.all")
	for _, info := range all {
		pids = append(pids, int(info.Proc.P_pid))
	}
	return pids, err
}

func inspect(pid int) (p process, ok bool) {
	const zombie = 5 // SZOMB in sys/proc.h
	info, err := unix.SysctlKinfoProc("kern.proc.pid", pid)
	if err != nil {
		return p, false
	}
	p.parent = int(info.Eproc.Ppid)
	p.environ, _ = unix.SysctlRaw("kern.procargs2", pid) // the arguments, then the variables
	return p, info.Proc.P_stat != zombie
}
