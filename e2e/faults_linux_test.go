package e2e

import (
	"fmt"
	"os/exec"
	"testing"
)

func init() {
	soakFaults = append(soakFaults, soakFault{name: "full disk", during: func(s *soak) { s.fillDisk() }, after: (*soak).release})
}

// fillDisk makes every write to a file fail, in the supervisor and in what it starts from now on.
func (w *world) fillDisk() {
	w.t.Helper()
	check(w.t, exec.Command(python, "-c", fmt.Sprintf("import resource as r; r.prlimit(%d, r.RLIMIT_FSIZE, (0, 0))", w.supervisorPID())).Run())
}

func TestAFullDiskEndsNoJobInDoubt(t *testing.T) {
	w := newWorld(t, keeperOnly)
	h := w.serve()
	h.run("x = 6")
	job := h.launch(w.gatedScript("long", "for i in range(3000): print(i)\ngate('long')\nfor i in range(3000, 6000): print(i)"))
	w.reached("long")
	w.fillDisk()
	w.openGate("long")
	log, r := h.readLog(job, 0)
	sameText(t, "the log", log, numbered(0, 6000))
	r.Result.wantExit(0)

	o := w.cli("run", w.write("save.py", "print('before')\nwith open('model', 'w') as file: file.write('weights')")).wantExit(1)
	equal(t, "stdout", o.stdout, "before\n")
	contains(t, "stderr", o.stderr, "OSError")
	h.run("x * 7").wantOutput("42")
	h.run("6 * 7", args{"fresh": true, "env": args{"A": "1"}}).wantOutput("42")
	w.cli("start", "--idle", "1s").wantExit(0)
	w.awaitNothingLeft()
}
