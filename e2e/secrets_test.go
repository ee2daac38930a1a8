//go:build unix

package e2e

import (
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/colab-exec/colab-exec/internal/colabtest"
)

func TestSecrets(t *testing.T) {
	const fromEnv, fromFile = "hf_Zq81xWv5", `p<a>ss/"Kj39 é`
	halves := []string{"hf_Zq", "1xWv5", "Kj39"}
	w := newWorld(t, colabtest.Options{}, "SECRETS=HF_TOKEN", "SECRETS_FILE=proj/secrets.txt")
	w.write("proj/secrets.txt", "\ufeff# mine\r\nexport PASSWORD='"+fromFile+"'\r\n")
	contains(t, "stderr", w.cli("run", "-c", "1").wantExit(2).stderr, "HF_TOKEN", "not set")
	w.env = append(w.env, "HF_TOKEN="+fromEnv, "UNLISTED=private")
	h := w.serve()
	const prelude = "import os, sys\nfrom google.colab import userdata\nt, p = os.environ['HF_TOKEN'], userdata.get('PASSWORD')\n"

	w.topic(h, "code reads them", func(t *testing.T, w *world, h *host) {
		h.run(prelude + "print(t[::-1], len(p), t == userdata.get('HF_TOKEN'), p == os.environ['PASSWORD'], 'UNLISTED' in os.environ)").
			wantOutput("5vWx18qZ_fh 14 True True False")
		contains(t, "stderr", h.run("userdata.get('UNLISTED')").wantExit(1).Stderr, "SecretNotFoundError")
		w.write("proj/s.py", "import os\nprint(os.environ['HF_TOKEN'], sorted(os.listdir()))")
		equal(t, "stdout", w.cli("run", "proj/s.py", "--project-dir", "proj").wantExit(0).stdout, "*** ['s.py']\n")
		h.fails("forbidden", "colab_upload", args{"local_path": "proj/secrets.txt"})
	})
	w.topic(h, "every kind of output is masked", func(t *testing.T, w *world, h *host) {
		w.write("n.ipynb", ipynb("", w.gated(prelude)+"print('first', t[:5], end='')\ngate('half')\nprint(t[5:])\n!echo $HF_TOKEN\nprint(p, file=sys.stderr)",
			"import html, json, urllib.parse\nfrom IPython.display import HTML\ndisplay(HTML(html.escape(p)), metadata={'k': t})\n"+
				"print(json.dumps(p), urllib.parse.quote(p), urllib.parse.quote_plus(p))\n{t: p}", "raise ValueError(t)"))
		job := h.call("colab_execute_file", args{"file_path": "n.ipynb", "background": true, "output_dir": "out"}).JobID
		var early reply
		w.eventually("half has been printed", func() bool {
			early = h.call("colab_poll", args{"job_id": job, "cursor": 0})
			return strings.Contains(early.Output, "first")
		})
		w.openGate("half")
		r := h.finish(job)
		equal(t, "stdout", r.Result.wantExit(1).stdout(), "first ***\n***\n***\n\"***\" *** ***\n{'***': '***'}")
		equal(t, "evalue", r.Result.Errors[0].Value, "***")
		for what, text := range map[string]string{
			"an early poll": early.text, "the result": r.text, "the log": w.cli("logs", job).stdout,
			"the saved log": w.read("out/colab-" + job + ".log"), "the notebook": w.read("out/n.executed.ipynb"),
		} {
			lacks(t, what, text, halves...)
		}
	})
	w.topic(h, "an installer's log is masked", func(t *testing.T, _ *world, h *host) {
		// The end of the log, which is all that is kept, begins inside a secret.
		r := h.run("1", args{"packages": []string{"./" + strings.Repeat("${HF_TOKEN}/", 300) + "a-1-py3-none-any.whl"}})
		log := r.wantFailedStep("packages", "bad_argument")
		contains(t, "the log", log, "***/***")
		lacks(t, "the log", log, "hf_", "v5/")
	})
}

func TestMountingNeedsTheUsersLeave(t *testing.T) {
	w := newWorld(t, colabtest.Options{NeedConsent: true})
	const mount = "from google.colab import auth, drive\ndrive.mount('/content/drive')"
	off := w.serve()
	for _, code := range []string{mount, "auth.authenticate_user()"} {
		contains(t, "stderr", off.run(code).wantExit(1).Stderr, "COLAB_EXEC_ALLOW_MOUNT")
	}
	equal(t, "requests for credentials", w.google.Count("credentials-propagation"), 0)

	w.set("ALLOW_MOUNT=1")
	on := w.serve()
	refusal := on.run(mount).wantExit(1).Stderr
	link := regexp.MustCompile(regexp.QuoteMeta(w.google.Origin().String()) + `\S+`).FindString(refusal)
	if link == "" {
		t.Fatalf("no consent link: %s", refusal)
	}
	page, err := http.Get(link)
	check(t, err)
	check(t, page.Body.Close())
	on.run(mount + "\nauth.authenticate_user()").wantOutput("Mounted at /content/drive")
	job := strings.TrimSpace(w.cli("run", "--background", "-c", mount).wantExit(0).stdout)
	on.finish(job).Result.wantOutput("Mounted at /content/drive")
}
