//go:build unix

package e2e

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/colab-exec/colab-exec/internal/colabtest"
)

func TestReleaseSparesTheOnlyCopyOfAResult(t *testing.T) {
	w := newWorld(t, colabtest.Options{})
	h := w.serve()
	const code = "open('model', 'w').write('weights');"
	w.write("out/model/in-the-way", "")
	blocked := h.run(code, args{"output_dir": "out", "release": true})
	blocked.wantFailedStep("output_dir", "already_exists")
	h.fails("runtime_busy", "colab_runtime", args{"action": "release"})
	h.call("colab_poll", args{"job_id": blocked.JobID, "output_dir": "other", "wait": patience.Seconds()})
	equal(t, "the file", w.read("other/model"), "weights")
	w.awaitNothingLeft()

	w.google.Fail(colabtest.Fault{Match: "PUT /upload", Status: 403, Body: "storageQuotaExceeded"})
	unsaved := h.run(code, args{"drive_save": args{"model": "model"}, "release": true})
	unsaved.wantFailedStep("drive_save", "quota_spent")
	contains(t, "hint", unsaved.Hint, "only copy")
	h.call("colab_download", args{"remote_path": "model"})
	equal(t, "the file", w.read("model"), "weights")
}

func TestAJobSurvivesAnUnreadableLeaseAndAVisitor(t *testing.T) {
	w := newWorld(t, colabtest.Options{})
	h := w.serve()
	h.run("x = 1")

	other := w.within(t) // the same account on another computer
	other.config = filepath.Join(w.home, "other")
	w.google.WriteLogins(other.config)
	other.set("CONFIG_DIR=" + other.config)
	other.cli("attach", w.runtime().Endpoint).wantExit(0)
	contains(t, "letting go", other.cli("release").wantExit(0).stderr, "still runs")
	h.run("x").wantOutput("1")

	job := h.launch(w.twoHalves("job"))
	w.reached("job")
	lease := filepath.Join(w.leases()[0], "lease.json")
	whole := readFile(t, lease)
	check(t, os.Truncate(lease, 1))
	h.call("colab_jobs", nil)
	writeFile(t, lease, whole)
	w.openGate("job")
	h.finish(job).Result.wantOutput("before\nafter")
	w.eventually("the visitor's keeper exits", func() bool { return len(other.keepers()) == 0 })
}
