//go:build unix

package e2e

import (
	"testing"

	"github.com/colab-exec/colab-exec/internal/colabtest"
)

var scriptBehaviours = []behaviour{
	{name: "identity", code: "'''Doc.'''\nimport os, sys\n# %%\n'no doc'\nprint(__name__, __doc__, sys.argv, os.path.basename(__file__), open(__file__).read(9))\n1 + 1",
		stdout: "__main__ Doc. ['train.py', '--n', \"a 'b\"] train.py '''Doc.''", cells: "ok ok"},
	{name: "argparse", code: "import argparse\np = argparse.ArgumentParser()\np.add_argument('--n')\nprint(p.parse_args().n)", stdout: "a 'b"},
	{name: "wrong arguments", code: "import argparse\nargparse.ArgumentParser().parse_args()", exit: 2, ename: "SystemExit", stderr: []string{"usage: train.py"}},
	{name: "spawn", code: "import multiprocessing as m\ndef sq(x): return x * x\nif __name__ == '__main__':\n    with m.get_context('spawn').Pool(2) as p: print(p.map(sq, [2, 3]))", stdout: "[4, 9]"},
	{name: "future import", code: "from __future__ import annotations\n# %%\ndef f(x: Nowhere): pass\nprint('ok')", stdout: "ok"},
	{name: "exit handlers and threads", code: "import atexit, threading, time\natexit.register(print, 'bye')\nthreading.Thread(target=lambda: (time.sleep(.2), print('late'))).start()", stdout: "late\nbye"},
	{name: "traceback", code: "print('before')\n\n# %%\nraise ValueError('bad')\n# %%\nprint('after')", stdout: "before", exit: 1, cells: "ok error skipped",
		ename: "ValueError", stderr: []string{"train.py\", line 4, in <module>\n    raise ValueError('bad')\nValueError: bad"}},
	{name: "syntax error", code: "print('never')\n# %%\nx = = 1", exit: 1, ename: "SyntaxError", stderr: []string{`train.py", line 3`}},
	{name: "exit 0", code: "import sys\nsys.exit(0)"},
	{name: "exit 3", code: "import sys\nsys.exit(3)", exit: 3, ename: "SystemExit"},
	{name: "hard exit", code: "import os\nos._exit(4)", exit: 4, ename: "SystemExit"},
	{name: "crash", code: "import os\nprint('last words')\nos.abort()", stdout: "last words", exit: 134, ename: "KernelDied", reason: "kernel_died"},
	{name: "input", code: "input()", exit: 1, ename: "EOFError", stderr: []string{"no stdin"}},
	{name: "commands and magics", code: "import sys\n!echo {sys.argv[1]}\n%env A=1\nprint(__name__, __file__[-8:])", stdout: "--n\nenv: A=1\n__main__ train.py"},
	{name: "a thread that outlasts a kernel's grace", code: "import threading\n!true\nthreading.Timer(11, print, ['late']).start()", stdout: "late"},
	{name: "google.colab", code: "from google.colab import files\nfiles.upload()", exit: 1, ename: "MessageError", stderr: []string{`train.py", line 2`, "needs a browser"}},
	{name: "magic in a string", code: "s = '''\n!no\n'''\nprint('get_ipython' in dir(__builtins__))", stdout: "False"},
}

func TestScriptsBehaveAsUnderPython(t *testing.T) {
	w := newWorld(t, colabtest.Options{})
	h := w.serve()
	for _, b := range scriptBehaviours {
		t.Run(b.name, func(t *testing.T) {
			w.write("train.py", b.code)
			b.check(h.within(t).call("colab_execute_file", args{"file_path": "train.py", "args": []string{"--n", "a 'b"}, "wait": 90}))
		})
	}
	t.Run("a file of the same name is kept, and siblings import", func(t *testing.T) {
		h := h.within(t)
		h.run("open('main.py', 'w').write('mine')\nopen('helper.py', 'w').write('N = 5')")
		h.call("colab_execute_file", args{"file_path": w.write("main.py", "import helper\nprint(helper.N, open('main.py').read())")}).wantOutput("5 mine")
	})
}
