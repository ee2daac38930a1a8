//go:build unix

package e2e

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/colab-exec/colab-exec/internal/colabtest"
)

func (w *world) copyExamples() {
	check(w.t, os.CopyFS(filepath.Join(w.dir, "examples"), os.DirFS("../examples")))
}

func TestTheReadmesFirstCommandTrainsTheExample(t *testing.T) {
	w := newWorld(t, colabtest.Options{NoJupyter: true}, "BACKEND=local")
	w.copyExamples()
	command := regexp.MustCompile(`(?s)go run ./cmd/colab-exec (.*?[^\\])\n`).FindStringSubmatch(readFile(t, "../README.md"))[1]
	o := w.cli(strings.Fields(strings.ReplaceAll(command, "\\\n", ""))...).wantExit(0)
	contains(t, "stdout", o.stdout, "epoch 1000  loss 0.0")
	contains(t, "stderr", o.stderr, "your own machine")
	equal(t, "results", tree(t, filepath.Join(w.dir, "results")), []string{"checkpoints/latest.npz", "spiral.png"})
	equal(t, "requests to Google", w.google.Count(""), 0)
}

func TestTheExampleRunsInOneCallAndAgainAfterAnEdit(t *testing.T) {
	w := newWorld(t, colabtest.Options{})
	w.copyExamples()
	h := w.serve()
	call := args{
		"file_path": "examples/spiral/train.py", "project_dir": "examples/spiral", "packages": "requirements.txt",
		"args": "--epochs 1", "output_dir": "results", "wait": 90,
	}
	first := h.call("colab_execute_file", call).wantExit(0)
	contains(t, "files", string(first.Files), filepath.Join(w.dir, "results", "spiral.png"))
	plot := w.read("results/spiral.png")
	contains(t, "the plot", plot[:4], "PNG")

	const model = "examples/spiral/spiral/model.py"
	w.write(model, strings.Replace(w.read(model), "default_rng(0)", "default_rng(1)", 1))
	second := h.call("colab_execute_file", call).wantExit(0)
	if second.stdout() == first.stdout() || w.read("results/spiral.png") == plot {
		t.Errorf("the edit made no difference: %s", second.text)
	}
	shell := w.cli("run", "examples/spiral/train.py", "--project-dir", "examples/spiral", "--", "--epochs", "1").wantExit(0)
	equal(t, "from the shell", shell.stdout, second.stdout()+"\n")
}
