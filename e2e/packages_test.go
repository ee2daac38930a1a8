//go:build unix

package e2e

import (
	"archive/zip"
	"fmt"
	"io"
	"os"
	"strings"
	"testing"

	"github.com/colab-exec/colab-exec/internal/colabtest"
)

// buildWheel writes a package whose module has its version as V, and returns the file's name.
func buildWheel(t *testing.T, dir, name, version string) string {
	t.Helper()
	var packed strings.Builder
	archive, info := zip.NewWriter(&packed), fmt.Sprintf("%s-%s.dist-info/", name, version)
	for path, content := range (contents{
		name + ".py":      "V = " + version,
		info + "METADATA": fmt.Sprintf("Metadata-Version: 2.1\nName: %s\nVersion: %s\n", name, version),
		info + "WHEEL":    "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
		info + "RECORD":   fmt.Sprintf("%s.py,,\n%sMETADATA,,\n%[2]sWHEEL,,\n%[2]sRECORD,,\n", name, info),
	}) {
		w, err := archive.Create(path)
		check(t, err)
		_, err = io.WriteString(w, content)
		check(t, err)
	}
	check(t, archive.Close())
	file := fmt.Sprintf("%s-%s-py3-none-any.whl", name, version)
	writeFile(t, dir+"/"+file, packed.String())
	return file
}

func TestPackages(t *testing.T) {
	w := newWorld(t, colabtest.Options{}, "WAIT=90s")
	h := w.serve()
	h.fails("not_found", "colab_execute", args{"code": "1", "packages": "absent.txt"})
	equal(t, "runtimes", len(w.google.Runtimes()), 0)
	contains(t, "hint", h.run("import tiny").wantExit(1).Hint, "packages")

	buildWheel(t, w.there("wheels"), "tiny", "1")
	buildWheel(t, w.there("wheels"), "tiny", "2")
	w.write("requirements.txt", "\ufeff# pinned\r\n--find-links wheels\r\ntiny==1\r\n")
	const version = "import tiny\ntiny.V"
	first := args{"packages": "requirements.txt", "fresh": true}
	equal(t, "stderr", h.run(version, first, args{"fresh": false}).wantOutput("1").Stderr, "")
	h.run(version, args{"packages": []string{"--find-links wheels", "tiny==2"}, "fresh": true}).wantOutput("2")
	h.run(version, first).wantOutput("1")

	w.topic(h, "a wheel in the project, once", func(t *testing.T, w *world, h *host) {
		wheel := "dist/" + buildWheel(t, w.here("lib/dist"), "own", "3")
		// The installer notes where it found the wheel.
		const origin = "import importlib.metadata as m\nprint(m.distribution('own').read_text('direct_url.json'))"
		options := args{"project_dir": "lib", "packages": wheel}
		contains(t, "its origin", h.run(origin, options).wantExit(0).stdout(), w.there("lib/"+wheel))
		check(t, os.RemoveAll(w.here("lib/dist")))
		h.run("import own\nown.V", options).wantOutput("3")
	})

	r := h.run("open('ran', 'w')", args{"packages": "no-such-package"}).wantExit(1)
	contains(t, "the log", r.wantFailedStep("packages", "bad_argument"), "no-such-package")
	equal(t, "the code ran", exists(w.there("ran")), false)
}
