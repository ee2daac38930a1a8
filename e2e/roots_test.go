//go:build unix

package e2e

import (
	"net/url"
	"testing"

	"github.com/colab-exec/colab-exec/internal/colabtest"
)

func TestAHostThatStartsUsAtTheTopOfTheDisk(t *testing.T) {
	w := newWorld(t, colabtest.Options{})
	project, script := w.dir, w.write("train.py", "print('trained')")
	w.dir = "/"
	for _, w.mcpVersion = range []string{"2025-11-25", "2026-07-28"} {
		rooted := w.serve((&url.URL{Scheme: "file", Path: project}).String())
		equal(t, "the protocol", rooted.session.InitializeResult().ProtocolVersion, w.mcpVersion)
		rooted.call("colab_execute_file", args{"file_path": "train.py", "wait": patience.Seconds()}).wantOutput("trained")

		rootless := w.serve()
		for tool, a := range map[string]args{
			"colab_execute_file":     {"file_path": "train.py"},
			"colab_execute":          {"code": "1", "output_dir": "results"},
			"colab_execute_notebook": {"code": "1", "output_dir": project, "packages": "requirements.txt"},
			"colab_upload":           {"local_path": "."},
			"colab_download":         {"remote_path": "model"},
		} {
			contains(t, tool+"'s hint", rootless.fails("bad_argument", tool, a).Hint, "absolute path")
		}
		rootless.call("colab_execute_file", args{"file_path": script, "packages": "numpy", "wait": patience.Seconds()}).wantOutput("trained")
	}
}
